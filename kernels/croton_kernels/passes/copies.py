"""Lets a buffer be a result itself, where fusion has left a kernel that only copies it into one.

Such a buffer is written in pieces, as by a concatenation, or changed in a few rows by a scatter.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ..ir import Buffer, Kernel, Load, Routine, Store
from ..ir.kernel import shape_of


def drop_final_copies(routine: Routine) -> Routine:
    writers: defaultdict[Buffer, list[Kernel]] = defaultdict(list)
    sources: dict[Buffer, Buffer] = {}
    kernels, taken = [], set(routine.wanted)
    for kernel in routine.kernels:
        source = copied_by(kernel)
        if source and source in writers and source not in taken:
            target, (first, *_) = kernel.stores[0].buffer, writers[source]
            # A product does better in a layout of its own, but not at the price of every row.
            is_patched = target in routine.updates and copied_by(first) is routine.updates[target]
            is_light = len(source.shape) < 2 or not any(writer.flops for writer in writers[source])
            if target in routine.wanted and (is_patched or is_light):
                sources[target] = source
                taken.add(source)
                continue
        kernels.append(kernel)
        for store in kernel.stores:
            writers[store.buffer].append(kernel)
    results = [sources.get(buffer, buffer) for buffer in routine.results]
    updates = {sources.get(new, new): old for new, old in routine.updates.items()}
    return replace(routine, kernels=kernels, results=results, updates=updates)


def copied_by(kernel: Kernel) -> Buffer | None:
    """The buffer of which `kernel` makes an exact copy, if that is all it does."""
    match kernel.stores:
        case (Store(target, index, Load(source, read, None), merge=None),):
            covered = shape_of(index)
            # Last, because to compare open sizes is to bind the routine to the answer.
            if read == index and not kernel.checks and source.sizes == target.sizes == covered:
                return source
    return None
