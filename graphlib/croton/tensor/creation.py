"""Tensors made from a shape and a rule."""

from typing import Any

from croton import ops
from croton.graph import Variable, describe, dtype_name
from croton.ops import as_size, as_variable, constant_value, sizes
from croton.ops.promotion import common_dtype
from croton.ops.scalars import ceil, eq, ge, maximum
from croton.tensor.arguments import as_shape
from croton.tensor.arithmetic import cast

__all__ = [
    "alloc", "arange", "as_tensor_variable", "eye", "fill", "identity_like", "ones", "ones_like",
    "tri", "zeros", "zeros_like",
]  # fmt: skip


def as_tensor_variable(x: Any, name: str | None = None, ndim: int | None = None) -> Variable:
    """`x` as a variable, with leading axes added to reach `ndim`."""
    x = as_variable(x, name)
    if ndim is not None and ndim < x.ndim:
        raise ValueError(f"{describe(x)} has more than {ndim} axes")
    return x if ndim is None else ops.with_rank(x, ndim)


def alloc(value: Any, *shape: Any) -> Variable:
    """`value` broadcast to `shape`."""
    value = as_variable(value)
    if value.ndim > len(shape):
        raise TypeError(f"cannot broadcast {describe(value)} to {len(shape)} axes")
    value = ops.cast(value, common_dtype([value]))
    return ops.Broadcast()(ops.with_rank(value, len(shape)), *map(as_size, shape))


def fill(model: Any, value: Any) -> Variable:
    """`value` broadcast to the shape of `model`."""
    return alloc(value, *sizes(as_variable(model)))


def zeros(shape: Any, dtype: Any = None) -> Variable:
    """Zeros, in `config.floatX` unless a dtype is given."""
    return ops.filled(0, dtype_name(dtype), as_shape(shape))


def ones(shape: Any, dtype: Any = None) -> Variable:
    """Ones, in `config.floatX` unless a dtype is given."""
    return ops.filled(1, dtype_name(dtype), as_shape(shape))


def zeros_like(model: Any, dtype: Any = None) -> Variable:
    """Zeros in the shape of `model`, and by default in its dtype."""
    model = as_variable(model)
    return zeros(sizes(model), dtype or model.dtype)


def ones_like(model: Any, dtype: Any = None) -> Variable:
    """Ones in the shape of `model`, and by default in its dtype."""
    model = as_variable(model)
    return ones(sizes(model), dtype or model.dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Variable:
    """Evenly spaced numbers from `start` up to, but without, `stop`."""
    given = [as_variable(x) for x in ((0, start, step) if stop is None else (start, stop, step))]
    if constant_value(given[2]) == 0:
        raise ValueError("the step of arange cannot be zero")
    if any(x.is_float for x in given):
        start, stop, step = (ops.cast(x, "float64") for x in given)
        count = maximum(cast(ceil((stop - start) / step), "int64"), 0)
        values = start + step * cast(ops.Iota()(count), "float64")
        return cast(values, dtype or common_dtype(given))
    start, stop, step = map(as_size, given)
    if constant_value(start) == 0 and constant_value(step) == 1:
        return cast(ops.Iota()(stop), dtype or "int64")
    count = maximum(-((start - stop) // step), 0)
    return cast(start + step * ops.Iota()(count), dtype or "int64")


def eye(n: Any, m: Any = None, k: Any = 0, dtype: Any = None) -> Variable:
    """An `n` by `m` matrix with ones on diagonal `k`, and zeros elsewhere."""
    return cast(eq(k, _diagonal_numbers(n, m)), dtype)


def identity_like(x: Any) -> Variable:
    """`eye` in the shape and dtype of the matrix `x`."""
    x = as_variable(x)
    return eye(ops.length(x, 0), ops.length(x, 1), dtype=x.dtype)


def tri(n: Any, m: Any = None, k: Any = 0, dtype: Any = None) -> Variable:
    """An `n` by `m` matrix with ones on and below diagonal `k`, and zeros above."""
    return cast(ge(k, _diagonal_numbers(n, m)), dtype)


def _diagonal_numbers(rows: Any, columns: Any) -> Variable:
    return arange(rows if columns is None else columns) - ops.along(arange(rows), [0], 2)
