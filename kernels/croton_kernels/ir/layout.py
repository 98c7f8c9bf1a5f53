"""Where each element of a buffer lies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from .algebra import call, const, linear, terms_of
from .expr import Axis, Buffer, Expr, limit_of

CACHE_LINE = 64


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return ceil_div(a, multiple) * multiple


def power_at_least(n: int) -> int:
    return 1 << max(0, n - 1).bit_length()


def power_at_most(n: int) -> int:
    return 1 << max(0, n.bit_length() - 1)


def staggered(pitch: int, itemsize: int) -> int:
    """Long rows an even number of cache lines apart would use only some of each cache's sets."""
    line = CACHE_LINE // itemsize
    return pitch + line if pitch >= 8 * line and pitch % (2 * line) == 0 else pitch


@dataclass(frozen=True)
class Layout:
    """Strides in elements. `inner` is the dimension whose neighbours are adjacent in memory.

    With a `block`, only that many are: the inner dimension is cut into blocks, and its stride
    leads from one block to the next. `padding` is a number to whose next multiple the inner
    dimension may be read and written without harm.
    """

    strides: tuple[int, ...]
    size: int
    inner: int | None
    block: int = 0
    padding: int = 1

    @staticmethod
    def dense(shape: Sequence[int]) -> Layout:
        inner = max((dim for dim, size in enumerate(shape) if size > 1), default=None)
        strides = tuple(prod(shape[dim + 1 :]) for dim in range(len(shape)))
        return Layout(strides, prod(shape), inner)

    @staticmethod
    def rows(buffer: Buffer, inner: int, lanes: int) -> Layout:
        """Row-major but for `inner`, which comes last and is padded to whole vectors."""
        others = [size for dim, size in enumerate(buffer.shape) if dim != inner]
        pitch = staggered(round_up(buffer.shape[inner], lanes), buffer.itemsize)
        strides = [pitch * stride for stride in Layout.dense(others).strides]
        strides.insert(inner, 1)
        return Layout(tuple(strides), pitch * prod(others), inner, padding=lanes)

    @staticmethod
    def blocks(buffer: Buffer, inner: int, lanes: int, outer: int = 0) -> Layout:
        """One vector's worth of `inner` at a time, each followed through the other dimensions.

        The first `outer` dimensions stay outermost.
        """
        others = [size for dim, size in enumerate(buffer.shape) if outer <= dim != inner]
        strides = [lanes * stride for stride in Layout.dense(others).strides]
        pitch = staggered(lanes * prod(others), buffer.itemsize)
        pitch = round_up(pitch, lanes)  # `locate` divides it by the block
        strides.insert(inner - outer, pitch)
        whole = Layout.dense([*buffer.shape[:outer], ceil_div(buffer.shape[inner], lanes) * pitch])
        return Layout((*whole.strides[:-1], *strides), whole.size, inner, lanes, padding=lanes)

    def locate(self, index: Sequence[Expr], lane: Axis | None) -> tuple[Expr, int | None]:
        """The offset of an element, and how it grows from lane to lane: None if irregularly.

        The offset is right only where `lane` is at the start of a vector.
        """
        parts, correction = [], 0
        for dim, (at, stride) in enumerate(zip(index, self.strides, strict=True)):
            if dim != self.inner or not self.block:
                parts.append((at, stride))
            elif at is lane:
                # Right at the start of each block. Within one, the step is 1 instead.
                parts.append((at, stride // self.block))
                correction = 1 - stride // self.block
            else:
                shift = const(self.block.bit_length() - 1)
                parts.append((call("shr", at, shift), stride))
                parts.append((call("and", at, const(self.block - 1)), 1))
        offset = linear(parts)
        if lane is None:
            return offset, 0
        terms = dict(terms_of(offset)[0])
        if any(lane in term.axes and term is not lane for term in terms):
            return (self.locate(index, None)[0] if correction else offset), None
        return offset, terms.get(lane, 0) + correction

    def pads(self, buffer: Buffer, index: Sequence[Expr], lane: Axis, lanes: int) -> bool:
        """Whether the lanes past the end of `lane` fall on padding."""
        return (
            self.inner is not None
            and self.padding % lanes == 0
            and index[self.inner] is lane
            and buffer.shape[self.inner] == lane.size
            and limit_of(buffer.sizes[self.inner]) is lane.limit
            and sum(lane in at.axes for at in index) == 1
        )
