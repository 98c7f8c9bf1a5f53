"""Places every temporary buffer in one arena, reusing the space of those that are dead."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..ir import Buffer
from ..ir.layout import CACHE_LINE, round_up


@dataclass(frozen=True)
class Arena:
    offsets: dict[Buffer, int]
    size: int


def plan_memory(steps: Sequence[Sequence[Buffer]], sizes: Mapping[Buffer, int]) -> Arena:
    """`steps` has the buffers that each kernel uses, and `sizes` the bytes of those to place."""
    last_use = {buffer: n for n, used in enumerate(steps) for buffer in used}
    offsets: dict[Buffer, int] = {}
    lengths = {buffer: round_up(size, CACHE_LINE) for buffer, size in sizes.items()}
    holes: list[tuple[int, int]] = []  # (length, offset), smallest first
    end = 0
    for n, used in enumerate(steps):
        temporaries = [buffer for buffer in used if buffer in sizes]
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
            if last_use[buffer] == n:
                insort(holes, (lengths[buffer], offsets[buffer]))
    return Arena(offsets, end)
