"""Prefetching for a product that reads its rows of a dataset once, from main memory.

The first pass over a slab of rows would wait for memory, and the later passes would leave memory
idle. Asking for the next slab evenly, through all passes, overlaps the two.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import prod

from ..ir import Buffer, Kernel, Layout, Load
from ..ir.algebra import ZERO, linear, substitute, terms_of
from ..ir.kernel import is_indirect
from ..ir.layout import CACHE_LINE, ceil_div
from .schedule import Schedule, Stream

BEYOND_CACHE = 32 * 2**20
LARGEST_SLAB = 128 * 2**10


def stream_for(
    kernel: Kernel, schedule: Schedule, layouts: Mapping[Buffer, Layout]
) -> Stream | None:
    for dot in kernel.reductions:
        for read in dot.body.children if dot.op == "dot" and not dot.share else ():
            if not isinstance(read, Load) or read.guard or read.buffer.nbytes < BEYOND_CACHE:
                continue
            if read.buffer not in layouts:  # a temporary, for which a later kernel will choose
                continue
            loops = [
                a for a in schedule.order if a in dot.axes or a in dot.over or a in kernel.axes
            ]
            outer, *inner = [axis for axis in loops if schedule.tiles(axis) > 1] or loops
            if is_indirect(*read.index):
                continue
            offset, _ = layouts[read.buffer].locate(read.index, None)
            slab = dict(terms_of(offset)[0]).get(outer, 0) * schedule.step(outer)
            lines = ceil_div(slab * read.buffer.itemsize, CACHE_LINE)
            passes = prod(map(schedule.tiles, inner))
            if not 16 * CACHE_LINE <= lines * CACHE_LINE <= LARGEST_SLAB or lines > 4 * passes:
                continue
            # The inner loops, read as the digits of one counter, move a pointer through the slab.
            progress, stretch = [], slab
            for axis in inner:
                progress.append((axis, round(stretch / schedule.tiles(axis) / schedule.step(axis))))
                stretch //= schedule.tiles(axis)
            start = substitute(offset, {axis: ZERO for axis in loops if axis is not outer})
            return Stream(
                dot, read.buffer, linear([(start, 1), *progress], slab), ceil_div(lines, passes)
            )
    return None
