"""Primitives that cut, pad and join along one axis."""

from typing import Any

import numpy as np

from croton.graph import Gradients, Primitive, TensorType, Variable
from croton.ops.constants import constant, constant_value
from croton.ops.elementwise import switch
from croton.ops.promotion import as_size
from croton.ops.shape import broadcast_pattern, integers, length

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


class Slice(Primitive):
    """`x[start:stop:step]` along an axis, as Python means it. Its adjoint is Unslice."""

    axis: int

    def infer(self, x: Variable, start: Variable, stop: Variable, step: Variable) -> TensorType:
        return _resized(x, self.axis)

    def evaluate(self, x: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
        return x[_key(self.axis, bounds)]

    def pullback(self, g: Variable, z: Variable, x: Variable, *bounds: Variable) -> Gradients:
        return [Unslice(self.axis)(g, length(x, self.axis), *bounds)]


class Unslice(Primitive):
    """Zeros of a given length along an axis, with `x` at `[start:stop:step]`."""

    axis: int

    def infer(self, x: Variable, size: Variable, *bounds: Variable) -> TensorType:
        return _resized(x, self.axis)

    def evaluate(self, x: np.ndarray, size: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
        result = np.zeros((*x.shape[: self.axis], int(size), *x.shape[self.axis + 1 :]), x.dtype)
        result[_key(self.axis, bounds)] = x
        return result

    def pullback(
        self, g: Variable, z: Variable, x: Variable, size: Variable, *bounds: Variable
    ) -> Gradients:
        return [Slice(self.axis)(g, *bounds)]


class Pad(Primitive):
    """`x` with `before` and `after` more elements along an axis, all equal to `fill`."""

    axis: int
    fill: float = 0

    def infer(self, x: Variable, before: Variable, after: Variable) -> TensorType:
        return _resized(x, self.axis)

    def evaluate(self, x: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        widths = [(int(before), int(after)) if a == self.axis else (0, 0) for a in range(x.ndim)]
        return np.pad(x, widths, constant_values=self.fill)

    def pullback(
        self, g: Variable, z: Variable, x: Variable, before: Variable, after: Variable
    ) -> Gradients:
        return [sliced(g, self.axis, before, before + length(x, self.axis))]


class Concatenate(Primitive):
    """Tensors of one dtype, joined along an axis."""

    axis: int

    def infer(self, *parts: Variable) -> TensorType:
        pattern = broadcast_pattern(parts)
        pattern[self.axis] &= len(parts) == 1
        return TensorType(parts[0].dtype, pattern)

    def evaluate(self, *parts: np.ndarray) -> np.ndarray:
        return np.concatenate(parts, self.axis)

    def pullback(self, g: Variable, z: Variable, *parts: Variable) -> Gradients:
        gradients = []
        start: Variable = constant(0)
        for part in parts:
            stop = start + length(part, self.axis)
            gradients.append(sliced(g, self.axis, start, stop))
            start = stop
        return gradients


def sliced(
    x: Variable, axis: int, start: Any = None, stop: Any = None, step: Any = None
) -> Variable:
    """`x[start:stop:step]` along `axis`. Each bound is an integer, a scalar variable or None."""
    step = as_size(1 if step is None else step)
    if constant_value(step) == 0:
        raise ValueError("the step of a slice cannot be zero")
    start = _absent_bound(step, 0, _HIGHEST) if start is None else as_size(start)
    stop = _absent_bound(step, _HIGHEST, _LOWEST) if stop is None else as_size(stop)
    return Slice(axis)(x, start, stop, step)


def _absent_bound(step: Variable, forwards: int, backwards: int) -> Variable:
    known = constant_value(step)
    if known is None:
        return switch(step > 0, forwards, backwards)
    return constant(forwards if known > 0 else backwards)


def _key(axis: int, bounds: tuple[np.ndarray, ...]) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(*integers(bounds)))


def _resized(x: Variable, axis: int) -> TensorType:
    return TensorType(x.dtype, [unit and a != axis for a, unit in enumerate(x.broadcastable)])
