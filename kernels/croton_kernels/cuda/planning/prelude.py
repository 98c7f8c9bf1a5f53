"""Moves to the host the checks that it can decide, so that a step need read nothing back.

A training step checks its batch index and its labels. The host knows both.
"""

from collections.abc import Iterable
from dataclasses import replace

from ...ir import Buffer, Kernel, Routine
from ...ir.kernel import stores_to_each
from .spread import work

MOST_WORK = 2**14  # terms of one kernel
LARGEST_HOST_COPY = 16 * 2**20  # bytes
MOST_SCALARS = 64


def take_prelude(routine: Routine) -> tuple[Routine, list[Kernel]]:
    """What the host runs first, and the device's kernels, which read the scalars that it gives."""
    possible = decidable(routine)
    checked = {load.buffer for kernel in needed(possible, wanted=()) for load in kernel.loads}
    stored = [s.buffer for k in possible for s in k.stores if k.checks or s.buffer in checked]
    scalars = [b for b in stored if not b.shape and b not in routine.results][:MOST_SCALARS]
    on_host = needed(possible, scalars)

    def remainder(kernel: Kernel) -> Kernel:
        if kernel not in possible:
            return kernel
        stores = tuple(store for store in kernel.stores if store.buffer not in scalars)
        return replace(kernel, stores=stores, checks=())

    read = {buffer for kernel in on_host for buffer in kernel.buffers}
    arguments = {b: layout for b, layout in routine.arguments.items() if b in read}
    constants = {b: array for b, array in routine.constants.items() if b in read}
    prelude = Routine(on_host, arguments, scalars, {}, constants)
    return prelude, [remainder(kernel) for kernel in routine.kernels]


def decidable(routine: Routine) -> list[Kernel]:
    """The small kernels that read only what the host knows, up to the first check that is not."""
    writers = stores_to_each(routine.kernels)
    given = [*routine.arguments, *routine.constants]
    known = {b for b in given if b.nbytes <= LARGEST_HOST_COPY and not writers[b]}
    found = []
    for kernel in routine.kernels:
        if (
            work(kernel) <= MOST_WORK
            and kernel.read <= known
            and all(writers[b] == 1 and b not in routine.arguments for b in kernel.written)
        ):
            found.append(kernel)
            known |= kernel.written
        elif kernel.checks:
            break  # of two checks that fail, the earlier must be the one reported
    return found


def needed(kernels: list[Kernel], wanted: Iterable[Buffer]) -> list[Kernel]:
    """Only the checks, the stores to `wanted`, and what those depend on."""
    live, kept = set(wanted), []
    for kernel in reversed(kernels):
        kernel = kernel.keeping(live.__contains__)
        if kernel.stores or kernel.checks:
            kept.append(kernel)
            live |= kernel.read
    return kept[::-1]
