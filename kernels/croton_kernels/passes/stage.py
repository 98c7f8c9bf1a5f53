"""Copies the part of a buffer that a load covers, so that the copy may have another layout."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir import Axis, Buffer, Expr, Kernel, Load, Size
from ..ir.algebra import ZERO, bounds, linear, load, terms_of
from ..ir.expr import limit_of
from ..ir.kernel import tabulate


@dataclass(frozen=True, eq=False)
class Region:
    """A box within `source`. Its corner may vary from call to call, as a minibatch's does."""

    source: Buffer
    corner: tuple[Expr, ...]
    shape: tuple[Size, ...]

    @staticmethod
    def under(read: Load) -> Region:
        sides = list(map(covered, read.index, read.buffer.sizes))
        corner, shape = tuple(start for start, _ in sides), tuple(length for _, length in sides)
        return Region(read.buffer, corner, shape)

    @property
    def key(self) -> tuple[object, ...]:
        return self.source, self.corner, *(limit_of(size) or size for size in self.shape)

    def blank(self) -> Buffer:
        return Buffer(self.shape, self.source.dtype)

    def local(self, read: Load) -> tuple[Expr, ...]:
        """The index of `read`, counted from the corner."""
        pairs = zip(read.index, self.corner, strict=True)
        return tuple(linear([(at, 1), (first, -1)]) for at, first in pairs)

    def copy_to(self, target: Buffer, origins: tuple[str, ...]) -> Kernel:
        def element(index: tuple[Expr, ...]) -> Expr:
            pairs = zip(index, self.corner, strict=True)
            return load(self.source, [linear([(at, 1), (first, 1)]) for at, first in pairs])

        return tabulate(target, element, origins)


def covered(at: Expr, size: Size) -> tuple[Expr, Size]:
    """The start and the length of what `at` ranges over, along a dimension of that size."""
    terms, offset = terms_of(at)
    moving = [(term, weight) for term, weight in terms if term.axes]
    still = [(term, weight) for term, weight in terms if not term.axes]
    motion = linear(moving)
    if isinstance(motion, Axis):
        return linear(still, offset), motion.extent
    if all(isinstance(term, Axis) and not term.limit for term, _ in moving):
        low, high = bounds(motion)
        return linear(still, offset + low), high - low + 1
    return ZERO, size
