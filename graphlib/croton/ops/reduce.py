"""Reductions over some axes, and the position of an extreme."""

import math
from collections.abc import Sequence

import numpy as np

from croton.graph import Gradients, Primitive, TensorType, Variable
from croton.ops.elementwise import elementwise, gate, switch
from croton.ops.promotion import cast
from croton.ops.shape import Broadcast, Iota, accurate_sum, along, length, sizes


class Reduce(Primitive):
    """The "sum", "prod", "max" or "min" of `x` over ascending `axes`, in the dtype of `x`.

    With `or_lowest`, the max of no floats is minus infinity, and not an error.
    """

    kind: str
    axes: tuple[int, ...]
    or_lowest: bool = False

    def infer(self, x: Variable) -> TensorType:
        return TensorType(x.dtype, [x.broadcastable[a] for a in _other_axes(self.axes, x.ndim)])

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        if self.kind == "sum":
            return accurate_sum(x, self.axes)
        if self.kind == "prod":
            return x.prod(self.axes, x.dtype)
        if x.dtype == bool:  # Unlike max and min, these have an answer for no elements.
            return np.asarray(x.any(self.axes) if self.kind == "max" else x.all(self.axes))
        if self.or_lowest:
            return x.max(self.axes, initial=-np.inf)
        return x.max(self.axes) if self.kind == "max" else x.min(self.axes)

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        g = self.keepdims(g)
        if self.kind == "sum":
            return [Broadcast()(g, *sizes(x))]
        if self.kind == "prod":
            return [gate(g, self._product_of_others(x))]
        # Going by position, not by value, gives a tie to the first alone and lets x be discarded.
        winner = self.keepdims(ArgReduce(self.kind, self.axes)(x))
        return [switch(elementwise("eq", winner, positions(x, self.axes)), g, 0)]

    def keepdims(self, reduced: Variable) -> Variable:
        """A result of this reduction, with axes of length 1 where it dropped some."""
        rank = reduced.ndim + len(self.axes)
        return along(reduced, _other_axes(self.axes, rank), rank)

    def _product_of_others(self, x: Variable) -> Variable:
        """For each factor, the product of the rest, without dividing by zero."""

        def over_others(kind: str, terms: Variable) -> Variable:
            whole = self.keepdims(Reduce(kind, self.axes)(terms))
            return whole - terms if kind == "sum" else whole / terms

        is_zero = elementwise("eq", x, 0)
        other_zeros = over_others("sum", cast(is_zero, "int64"))
        # A lone zero among the others stays in the expression: it has a derivative of its own.
        lone_zero = over_others("sum", switch(is_zero, x, 0))
        zeros = switch(other_zeros > 1, 0, switch(other_zeros, lone_zero, 1))
        return zeros * over_others("prod", switch(is_zero, 1, x))


class ArgReduce(Primitive):
    """Where the "max" or "min" is, counted in row-major order within `axes`.

    The first of several equal extremes wins, and the first NaN beats everything.
    """

    kind: str
    axes: tuple[int, ...]

    def infer(self, x: Variable) -> TensorType:
        return TensorType("int64", [x.broadcastable[a] for a in _other_axes(self.axes, x.ndim)])

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        kept = _other_axes(self.axes, x.ndim)
        shape = [x.shape[a] for a in kept] + [math.prod(x.shape[a] for a in self.axes)]
        rows = x.transpose([*kept, *self.axes]).reshape(shape)
        return rows.argmax(-1) if self.kind == "max" else rows.argmin(-1)


def positions(x: Variable, axes: Sequence[int]) -> Variable:
    """The row-major position of each element of `x` within `axes`. Other axes have length 1."""
    first, *rest = (along(Iota()(length(x, axis)), [axis], x.ndim) for axis in axes)
    for axis, coordinate in zip(axes[1:], rest, strict=True):
        first = first * length(x, axis) + coordinate
    return first


def _other_axes(axes: tuple[int, ...], rank: int) -> list[int]:
    return [axis for axis in range(rank) if axis not in axes]
