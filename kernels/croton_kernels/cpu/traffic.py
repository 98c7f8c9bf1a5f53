"""Estimates how long the caches take to deliver a kernel's data under a schedule."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from ..ir import Access, Axis, Buffer, Expr, Layout
from ..ir.algebra import bounds, terms_of
from ..ir.layout import CACHE_LINE, ceil_div, round_up
from .schedule import Schedule
from .target import Target

L2_RATE, L3_RATE, OTHER_CORE_RATE, MEMORY_RATE = 24, 12, 6, 6  # bytes a cycle
STRIDED = 1.7  # what a byte from afar costs if no prefetcher follows it
USABLE_L2 = 0.8
STREAMS = 32  # the most rows that prefetchers can follow side by side
ALL_CACHES = 2**23  # bytes
FROM_MEMORY = 2 * ALL_CACHES  # bytes, of which most have to come from main memory

Reach = Mapping[Axis, int]
"""How many values each axis takes."""


class Laid(NamedTuple):
    """An access, and the layout that its buffer will have."""

    access: Access
    layout: Layout

    def touched(self, reach: Reach) -> float:
        """The bytes that it covers."""
        buffer, layout = self.access.buffer, self.layout
        total, rows = float(buffer.itemsize), 1
        for dim, (at, size) in enumerate(zip(self.access.index, buffer.shape, strict=True)):
            count = min(size, values_taken(at, reach))
            if dim == layout.inner:
                line = min(CACHE_LINE // buffer.itemsize, layout.block or size)
                count = min(round_up(count, line), size)
            elif layout.strides[dim] * buffer.itemsize >= CACHE_LINE:
                rows *= count
            total *= count
        return max(total, rows * CACHE_LINE)  # however short, a row takes a line

    def is_streamed(self, nest: Nest, loops: Sequence[Axis]) -> bool:
        """Whether the inner loops move it to nearby memory, in few rows at a time."""
        index, layout, itemsize = self.access.index, self.layout, self.access.buffer.itemsize
        along = set() if layout.inner is None or layout.block else index[layout.inner].axes
        rows, outer = 1, list(loops)
        while outer:
            axis = outer.pop()
            dims = [dim for dim, at in enumerate(index) if nest.shares.get(axis, axis) in at.axes]
            if layout.inner in dims:  # a short row ends before a prefetcher has noticed it
                if layout.block or nest.extents[axis] * itemsize > 4 * CACHE_LINE:
                    break
            elif dims:
                if min(layout.strides[dim] for dim in dims) * itemsize <= 8 * CACHE_LINE:
                    # Of rows this near, prefetchers bring the whole, even if only a strip is used.
                    return rows <= STREAMS and along.isdisjoint(outer)
                rows *= nest.extents[axis]
        return rows <= STREAMS

    def is_foreign(self, divided: set[Axis]) -> bool:
        """Whether threads that divide these axes will find their data in each other's caches.

        All kernels prefer to divide a buffer along its outermost dimension, and so agree on who
        has which part.
        """
        index, layout = self.access.index, self.layout
        dims = [
            dim
            for dim, size in enumerate(self.access.buffer.shape)
            if index[dim].axes and size > (4 * layout.block if dim == layout.inner else 1)
        ]
        outermost = max(dims, key=lambda dim: layout.strides[dim], default=None)
        return outermost is not None and divided.isdisjoint(index[outermost].axes)


class Nest(NamedTuple):
    """The loops around a kernel's busiest reduction. `shares` maps a run's number to its axis."""

    loops: list[Axis]
    extents: Reach
    shares: Mapping[Axis, Axis]

    def delivery(
        self, schedule: Schedule, accesses: Sequence[Laid], target: Target, threads: int
    ) -> float:
        """Grows the nest from the inside: a loop reuses data if one pass of it fits the cache."""
        passes = {axis: ceil_div(self.extents[axis], schedule.step(axis)) for axis in self.loops}
        moving = [axis for axis in self.loops if passes[axis] > 1]
        weights = [1 if laid.is_streamed(self, moving) else STRIDED for laid in accesses]
        reach = {**self.extents, **{axis: schedule.step(axis) for axis in moving}}

        def footprint() -> tuple[float, float]:
            """The bytes in reach, and what they count for if they come from afar."""
            wide = dict(reach)
            for part, axis in self.shares.items():
                wide[axis] *= reach[part]
            sizes = [laid.touched(wide) for laid in accesses]
            return sum(sizes), sum(n * weight for n, weight in zip(sizes, weights, strict=True))

        repeats, (size, far) = prod(passes.values()), footprint()
        into_l1, into_l2 = size * repeats, far * repeats
        for axis in reversed(moving):
            reach[axis], repeats, one_pass = self.extents[axis], repeats // passes[axis], size
            size, far = footprint()
            if one_pass <= target.l1:
                into_l1 = size * repeats
            if one_pass <= USABLE_L2 * target.l2:
                into_l2 = far * repeats
        if into_l2 == far and size <= threads * target.l2:
            into_l2 = size / 4  # most of it is still there from the kernel before
        return max(into_l1 / L2_RATE, into_l2 / L3_RATE)

    def exchange(
        self, schedule: Schedule, accesses: Sequence[Laid], unchanging: frozenset[Buffer]
    ) -> float:
        """The cycles in which data crosses from core to core."""
        leading = [axis for axis in schedule.order[: schedule.threaded] if schedule.tiles(axis) > 1]
        if not leading:
            return 0
        divided = {leading[0], self.shares.get(leading[0], leading[0])}
        everything = {axis: axis.size for axis in self.extents}
        total = 0.0
        for laid in accesses:
            buffer, used = laid.access.buffer, laid.touched(everything)
            # Each core keeps its own copy of what never changes, unless each call reads a new part.
            is_kept = buffer.owner in unchanging and 2 * used > buffer.nbytes
            if not is_kept and laid.is_foreign(divided):
                total += min(used, ALL_CACHES) / OTHER_CORE_RATE
        return total


def values_taken(at: Expr, reach: Reach) -> int:
    if isinstance(at, Axis):
        return reach[at]
    most, spread = 1, 0
    for term, weight in terms_of(at)[0]:
        if isinstance(term, Axis):
            count, span = reach[term], reach[term] - 1
        else:
            low, high = bounds(term)
            count = min(high - low + 1, prod([reach[axis] for axis in term.axes]))
            span = high - low if count > 1 else 0
        most, spread = most * count, spread + abs(weight) * span
    return min(most, spread + 1)


def copy_cycles(buffer: Buffer) -> float:
    rate = L3_RATE if buffer.nbytes < FROM_MEMORY else MEMORY_RATE
    return 2 * buffer.nbytes / rate + buffer.size / 4
