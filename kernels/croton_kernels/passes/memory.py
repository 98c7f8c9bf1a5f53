"""Places every temporary buffer in one arena, reusing the space of those that are dead."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..ir import Buffer, Kernel
from ..ir.layout import CACHE_LINE, round_up


@dataclass(frozen=True)
class Arena:
    offsets: dict[Buffer, int]
    size: int


def plan_memory(kernels: Sequence[Kernel], sizes: Mapping[Buffer, int]) -> Arena:
    """`sizes` gives the bytes of each buffer to be placed."""
    last_use = {buffer: kernel for kernel in kernels for buffer in kernel.buffers}
    offsets: dict[Buffer, int] = {}
    lengths = {buffer: round_up(size, CACHE_LINE) for buffer, size in sizes.items()}
    holes: list[tuple[int, int]] = []  # (length, offset), smallest first
    end = 0
    for kernel in kernels:
        temporaries = [buffer for buffer in kernel.buffers if buffer in sizes]
        for buffer in temporaries:
            if buffer in offsets:
                continue
            need = lengths[buffer]
            tightest = bisect_left(holes, (need, 0))
            if tightest < len(holes):
                lengths[buffer], offsets[buffer] = holes.pop(tightest)
            else:
                offsets[buffer] = end
                end += need
        for buffer in temporaries:
            if last_use[buffer] is kernel:
                insort(holes, (lengths[buffer], offsets[buffer]))
    return Arena(offsets, end)
