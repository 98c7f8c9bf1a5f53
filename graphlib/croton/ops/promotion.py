"""Casts, and the dtype in which several operands meet.

Tensors promote as in NumPy. Python numbers and lengths are *weak*: they take the float dtype of a
tensor beside them, so that `0.1 * x` and `x / x.shape[0]` leave float32 alone.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from croton.configuration import config
from croton.graph import Constant, Gradients, Primitive, TensorType, Variable, describe
from croton.ops.constants import as_variable, constant


class Cast(Primitive):
    """`x` in another dtype. Floats become integers by truncation."""

    dtype: str

    def infer(self, x: Variable) -> TensorType:
        return TensorType(self.dtype, x.broadcastable)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return x.astype(self.dtype)

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [g]  # `grad` gives it the dtype of x, if it has further to go.


def cast(x: Variable, dtype: str) -> Variable:
    """`x` in `dtype`. A weak float is converted from its exact value, not from its rounded one."""
    if x.dtype == dtype:
        return x
    if isinstance(x, Constant) and x.weak:
        with np.errstate(all="ignore"):
            return constant(x.literal, dtype=dtype)
    if x.weak and x.dtype == "float32" and x.owner and isinstance(x.owner.op, Cast):
        return cast(x.owner.inputs[0], dtype)
    return Cast(dtype)(x)


def weaken(x: Variable) -> Variable:
    """Mark a new result of weak operands as weak. A float shows as floatX, but stays exact."""
    if x.is_float:
        x = cast(x, config.floatX)
    x.weak = True
    return x


@cache
def upcast(*dtypes: str) -> str:
    """The smallest dtype that holds values of all of `dtypes`."""
    return np.result_type(*dtypes).name


def roomy(dtype: str) -> str:
    """The dtype of a total. Theano keeps that of the terms, in which 256 bytes count as none."""
    return "int64" if np.dtype(dtype).itemsize < 4 else dtype


def common_dtype(operands: Sequence[Variable]) -> str:
    """The dtype in which `operands` are combined."""
    strong = [x.dtype for x in operands if not x.weak]
    weak = [x for x in operands if x.weak]
    dtype = upcast("bool", *strong)
    if dtype.startswith("float"):
        return dtype
    if any(x.is_float for x in weak):
        return config.floatX
    return upcast(dtype, *(_integer_dtype_beside(x, dtype) for x in weak))


def _integer_dtype_beside(weak: Variable, dtype: str) -> str:
    """The dtype that a weak integer asks for: `dtype` if it is sure to fit."""
    if not isinstance(weak, Constant):
        return dtype if dtype == "uint64" else "int64"
    for candidate in (dtype, "int8", "int16", "int32"):
        if candidate != "bool" and np.iinfo(candidate).min <= weak.data <= np.iinfo(candidate).max:
            return candidate
    return weak.dtype


def promote(*values: Any) -> list[Variable]:
    """`values` as variables of one dtype."""
    operands = [as_variable(value) for value in values]
    dtype = common_dtype(operands)
    if all(x.weak for x in operands) and not dtype.startswith("float"):
        dtype = "int64"
    return [cast(x, dtype) for x in operands]


def as_size(value: Any) -> Variable:
    """A length, a bound or a step as an int64 scalar."""
    if isinstance(value, int | np.integer):
        return constant(int(value))
    x = as_variable(value)
    if x.ndim or x.is_float:
        raise TypeError(f"expected an integer scalar, but got {describe(x)}")
    return cast(x, "int64")
