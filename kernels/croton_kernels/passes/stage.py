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
        corner, shape = [], []
        for at, size in zip(read.index, read.buffer.sizes, strict=True):
            terms, offset = terms_of(at)
            moving = [(term, weight) for term, weight in terms if term.axes]
            still = [item for item in terms if item not in moving]
            if isinstance(only := linear(moving), Axis):
                corner.append(linear(still, offset))
                shape.append(only.extent)
            elif all(isinstance(term, Axis) and not term.limit for term, _ in moving):
                low, high = bounds(linear(moving))
                corner.append(linear(still, offset + low))
                shape.append(high - low + 1)
            else:
                corner.append(ZERO)
                shape.append(size)
        return Region(read.buffer, tuple(corner), tuple(shape))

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
