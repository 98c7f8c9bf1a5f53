"""Primitives that measure, rearrange and repeat. Sizes are int64 scalar variables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from croton.graph import Apply, Gradients, Primitive, TensorType, Variable
from croton.ops.constants import constant, constant_value


class Length(Primitive):
    """The length of one axis of `x`."""

    axis: int

    def infer(self, x: Variable) -> TensorType:
        return TensorType("int64", ())

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return np.array(x.shape[self.axis], "int64")

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False]]


class DimShuffle(Primitive):
    """The axes of `x` in another order. "x" adds an axis; one left out must have length 1."""

    order: tuple[int | str, ...]

    def infer(self, x: Variable) -> TensorType:
        pattern = [isinstance(axis, str) or x.broadcastable[axis] for axis in self.order]
        return TensorType(x.dtype, pattern)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        kept = [axis for axis in self.order if isinstance(axis, int)]
        dropped = [axis for axis in range(x.ndim) if axis not in kept]
        for axis in dropped:
            if x.shape[axis] != 1:
                raise ValueError(f"axis {axis} must have length 1, but has {x.shape[axis]}")
        shape = [1 if isinstance(axis, str) else x.shape[axis] for axis in self.order]
        return x.transpose(kept + dropped).reshape(shape)

    def inverse(self, rank: int) -> DimShuffle:
        """The shuffle that restores an input of `rank` axes."""
        order = self.order
        return DimShuffle(tuple(order.index(a) if a in order else "x" for a in range(rank)))

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [self.inverse(x.ndim)(g)]


class Reshape(Primitive):
    """The elements of `x`, in row-major order, with the given sizes. One size may be -1."""

    def infer(self, x: Variable, *shape: Variable) -> TensorType:
        return TensorType(x.dtype, map(is_one, shape))

    def evaluate(self, x: np.ndarray, *shape: np.ndarray) -> np.ndarray:
        return x.reshape(integers(shape))

    def pullback(self, g: Variable, z: Variable, x: Variable, *shape: Variable) -> Gradients:
        return [Reshape()(g, *sizes(x))]


class Broadcast(Primitive):
    """`x` with its axes of length 1 repeated to the given sizes. Its adjoint is SumTo."""

    def infer(self, x: Variable, *shape: Variable) -> TensorType:
        return TensorType(x.dtype, map(is_one, shape))

    def evaluate(self, x: np.ndarray, *shape: np.ndarray) -> np.ndarray:
        wanted = integers(shape)
        if any(have not in (1, want) for have, want in zip(x.shape, wanted, strict=True)):
            raise ValueError(f"cannot broadcast shape {x.shape} to {wanted}")
        return np.broadcast_to(x, wanted)

    def pullback(self, g: Variable, z: Variable, x: Variable, *shape: Variable) -> Gradients:
        return [SumTo()(g, *sizes(x))]


class SumTo(Primitive):
    """`x` summed over each axis whose size is given as 1: the gradient of a broadcast."""

    def infer(self, x: Variable, *shape: Variable) -> TensorType:
        return TensorType(x.dtype, map(is_one, shape))

    def evaluate(self, x: np.ndarray, *shape: np.ndarray) -> np.ndarray:
        axes = tuple(a for a, n in enumerate(integers(shape)) if n == 1 and x.shape[a] != 1)
        return accurate_sum(x, axes, keepdims=True) if axes else x

    def pullback(self, g: Variable, z: Variable, x: Variable, *shape: Variable) -> Gradients:
        return [Broadcast()(g, *sizes(x))]


class Iota(Primitive):
    """The vector 0, 1, ..., n - 1, which is empty unless `n` is positive."""

    def infer(self, n: Variable) -> TensorType:
        return TensorType("int64", [is_one(n)])

    def evaluate(self, n: np.ndarray) -> np.ndarray:
        return np.arange(int(n), dtype="int64")


def accurate_sum(x: np.ndarray, axes: tuple[int, ...], keepdims: bool = False) -> np.ndarray:
    """A sum in the dtype of `x`. NumPy's own is pairwise only along the last axis."""
    accumulator = "float64" if x.dtype.kind == "f" else x.dtype
    return x.sum(axes, accumulator, keepdims=keepdims).astype(x.dtype, copy=False)


def integers(scalars: Iterable[np.ndarray]) -> tuple[int, ...]:
    return tuple(int(scalar) for scalar in scalars)


def is_one(x: Variable) -> bool:
    return constant_value(x) == 1


def broadcast_pattern(variables: Iterable[Variable]) -> list[bool]:
    """Which axes are known to have length 1 once `variables` are broadcast together."""
    return [all(units) for units in zip(*(v.broadcastable for v in variables), strict=True)]


def length(x: Variable, axis: int) -> Variable:
    """The length of an axis as a weak scalar, which is constant if the type of `x` fixes it."""
    if x.broadcastable[axis]:
        return constant(1)
    result = Length(axis % x.ndim)(x)
    result.weak = True
    return result


def sizes(x: Variable) -> list[Variable]:
    return [length(x, axis) for axis in range(x.ndim)]


def with_rank(x: Variable, rank: int) -> Variable:
    """`x` with enough leading axes of length 1 to have `rank` axes."""
    return x if x.ndim == rank else along(x, range(rank - x.ndim, rank), rank)


def along(x: Variable, axes: Sequence[int], rank: int) -> Variable:
    """`x` laid along `axes` of a tensor with `rank` axes. The others have length 1."""
    return DimShuffle(tuple(axes.index(a) if a in axes else "x" for a in range(rank)))(x)


def filled(value: Any, dtype: str, shape: Sequence[Variable]) -> Variable:
    """A tensor that holds one number everywhere."""
    return Broadcast()(with_rank(constant(value, dtype=dtype), len(shape)), *shape)
