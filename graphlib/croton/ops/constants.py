"""From Python and NumPy values to variables, and back."""

from typing import Any

import numpy as np

import croton
from croton.configuration import config
from croton.graph import Constant, Variable, dtype_name


def constant(
    x: Any, name: str | None = None, ndim: int | None = None, dtype: Any = None
) -> Constant:
    """A constant with the value `x`. A Python int or float without a `dtype` is weak."""
    if dtype is None and not ndim and type(x) in (int, float):
        with np.errstate(over="ignore"):
            return Constant(np.array(x, config.floatX if type(x) is float else None), name, x)
    data = np.asarray(x) if dtype is None else np.asarray(x).astype(dtype_name(dtype))
    return Constant(np.array(data, ndmin=ndim or 0, copy=None), name)


def as_variable(x: Any, name: str | None = None) -> Variable:
    """`x` itself, a constant, or the stack of a list that holds variables."""
    if isinstance(x, Variable):
        return x
    if _holds_variables(x):
        return croton.tensor.stack(list(x))
    if np.asarray(x).dtype.kind not in "biuf":
        raise TypeError(f"cannot use {x!r} as a tensor")
    return constant(x, name)


def _holds_variables(x: Any) -> bool:
    return isinstance(x, list | tuple) and any(
        isinstance(item, Variable) or _holds_variables(item) for item in x
    )


def constant_value(x: Variable) -> Any:
    """The Python number that `x` is, if it is a constant with one element. Otherwise None."""
    while x.owner and isinstance(x.owner.op, croton.ops.DimShuffle):
        x = x.owner.inputs[0]
    return x.data.item() if isinstance(x, Constant) and x.data.size == 1 else None
