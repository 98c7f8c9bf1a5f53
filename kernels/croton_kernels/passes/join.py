"""Makes an elementwise kernel the epilogue of the kernel that feeds it.

Fusion gives a value to only one of its readers. This brings in the others, such as the second
moment and the step of Adam, which would each cost a kernel and a pass over memory.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ..ir import Axis, Expr, Kernel, Routine
from ..ir.expr import walk
from ..ir.kernel import stores_to_each

FARTHEST = 32  # kernels to look back over
LARGEST_KERNEL = 160  # expressions


def join_epilogues(routine: Routine) -> Routine:
    result: list[Kernel] = []
    readers = Counter(buffer for kernel in routine.kernels for buffer in kernel.read)
    readers.update(routine.wanted)
    writers = stores_to_each(routine.kernels)
    for kernel in routine.kernels:
        place, joined = len(result), kernel
        is_patch = any(writers[buffer] > 1 for buffer in kernel.written)  # it may work in place
        reach = 0 if is_patch else FARTHEST
        for n in reversed(range(max(0, len(result) - reach), len(result))):
            between = result[n + 1 :]
            if both := as_one(result[n], kernel):
                if can_pass(kernel, between) and not any(other.checks for other in between):
                    place, joined = n, both
                elif can_pass(result[n], between):
                    place, joined = len(result) - 1, both
                else:
                    continue
                readers.subtract(kernel.read & result.pop(n).written)
                joined = joined.keeping(lambda buffer: readers[buffer] > 0)
                break
        result.insert(place, joined)
    return replace(routine, kernels=result)


def can_pass(kernel: Kernel, others: Iterable[Kernel]) -> bool:
    return all(
        kernel.written.isdisjoint(other.buffers) and other.written.isdisjoint(kernel.buffers)
        for other in others
    )


def is_plain(kernel: Kernel) -> bool:
    accumulates = any(store.merge for store in kernel.stores)
    return bool(kernel.axes) and not accumulates and kernel.independent == set(kernel.axes)


def as_one(first: Kernel, second: Kernel) -> Kernel | None:
    """Both, if each point of `second` depends on one point of `first` and on no other."""
    stores = {store.buffer: store for store in first.stores}
    link = next((found for found in second.loads if found.buffer in stores), None)
    if not link or second.reductions or not (is_plain(first) and is_plain(second)):
        return None
    pairs = zip(link.index, stores[link.buffer].index, strict=True)
    axes: dict[Expr, Expr] = {
        a: b
        for a, b in pairs
        if isinstance(a, Axis) and isinstance(b, Axis) and (a.size, a.limit) == (b.size, b.limit)
    }
    if set(axes) != set(second.axes) or set(axes.values()) != set(first.axes):
        return None
    second = second.substitute(axes)
    places = {store.buffer: store.index for store in (*first.stores, *second.stores)}
    accesses = (*first.accesses, *second.accesses)
    if second.written & first.written or any(
        access.index != places.get(access.buffer, access.index) for access in accesses
    ):
        return None
    fed = (found for found in second.loads if found.buffer in stores)
    second = second.substitute({found: stores[found.buffer].value for found in fed})
    origins = tuple(dict.fromkeys(first.origins + second.origins))
    both = replace(first, stores=first.stores + second.stores, origins=origins)
    return both if len(list(walk(*both.roots))) <= LARGEST_KERNEL else None
