"""Primitives that pass a value through, and change only its type, its gradient or its checks."""

from typing import Any

import numpy as np

from croton.graph import Apply, Gradients, Primitive, TensorType, Variable, describe
from croton.ops.constants import as_variable
from croton.ops.promotion import cast
from croton.ops.shape import DimShuffle


class Identity(Primitive):
    """A new variable with the value of `x`."""

    def infer(self, x: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return x

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [g]


class Unbroadcast(Identity):
    """Forgets that `axes` are known to have length 1."""

    axes: tuple[int, ...]

    def infer(self, x: Variable) -> TensorType:
        pattern = [unit and axis not in self.axes for axis, unit in enumerate(x.broadcastable)]
        return TensorType(x.dtype, pattern)


class ZeroGrad(Identity):
    """Lets no gradient through."""

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [None]


class DisconnectedGrad(ZeroGrad):
    """Lets no gradient through, and makes it an error to ask for one that has no other way."""

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False]]


class GradClip(Identity):
    """Clips the gradient that passes."""

    lower: float
    upper: float

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [g.clip(self.lower, self.upper)]


class GradScale(Identity):
    """Multiplies the gradient that passes."""

    factor: float

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [g * self.factor]


class Assert(Primitive):
    """`Assert(message)(x, *conditions)` is `x`, or an AssertionError if a condition is false."""

    message: str = "a symbolic assertion failed"

    def make_node(self, *inputs: Any) -> Apply:
        x, *conditions = map(as_variable, inputs)
        return super().make_node(x, *(cast(condition, "bool") for condition in conditions))

    def infer(self, x: Variable, *conditions: Variable) -> TensorType:
        for condition in conditions:
            if condition.ndim:
                raise TypeError(f"a condition must be a scalar, but got {describe(condition)}")
        return x.type

    def evaluate(self, x: np.ndarray, *conditions: np.ndarray) -> np.ndarray:
        if not all(conditions):
            raise AssertionError(self.message)
        return x

    def pullback(self, g: Variable, z: Variable, x: Variable, *conditions: Variable) -> Gradients:
        return [g]


def conform(value: Any, expected: TensorType, role: str) -> Variable:
    """`value` as a variable that can stand for one of type `expected`. `role` is for the error."""
    x = as_variable(value)
    if x.weak and (expected.dtype.startswith("float") or not x.is_float):
        x = cast(x, expected.dtype)
    if (x.dtype, x.ndim) != (expected.dtype, expected.ndim):
        advice = f"; give all its parts one dtype, or use .astype('{expected.dtype}')"
        raise TypeError(
            f"{role} must be {expected}, but is {describe(x)}" + advice * (x.ndim == expected.ndim)
        )
    pairs = zip(x.broadcastable, expected.broadcastable, strict=True)
    unproven = [must and not known for known, must in pairs]
    if not any(unproven):
        return x
    # Dropping an axis and adding it again checks that its length is 1.
    return DimShuffle(tuple("x" if check else a for a, check in enumerate(unproven)))(x)
