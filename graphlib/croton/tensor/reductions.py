"""Sums, extremes and statistics. `axis` is one axis, several, or None for all."""

from typing import Any

from croton import ops
from croton.graph import Variable, dtype_name
from croton.ops import as_variable, length, switch
from croton.ops.promotion import upcast
from croton.ops.scalars import eq, neq, sqrt
from croton.tensor.arguments import entries, some_axes
from croton.tensor.arithmetic import cast, isclose, mul, sqr

__all__ = [
    "all", "allclose", "any", "argmax", "argmin", "max", "max_and_argmax", "mean", "min", "norm",
    "prod", "ptp", "std", "sum", "var",
]  # fmt: skip


def sum(
    input: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False, acc_dtype: Any = None
) -> Variable:
    """The sum. Integers and booleans are widened to 64 bits."""
    return _accumulate("sum", _terms(input), axis, dtype, keepdims, acc_dtype)


def prod(
    input: Any,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    acc_dtype: Any = None,
    no_zeros_in_input: bool = False,
) -> Variable:
    """The product. That of a shape is a weak scalar, like a length."""
    x = as_variable(input)
    if x.weak and x.ndim and axis is None and dtype is None and not keepdims:
        return mul(*entries(x))
    return _accumulate("prod", x, axis, dtype, keepdims, acc_dtype)


def _terms(value: Any) -> Variable:
    if isinstance(value, bool):  # `T.mean(predicted == labels)` would always be 0.
        raise TypeError(f"got {value}, as == and != compare identity: use T.eq or T.neq")
    return as_variable(value)


def _accumulate(
    kind: str, x: Variable, axis: Any, dtype: Any, keepdims: bool, acc_dtype: Any
) -> Variable:
    natural = x.dtype if x.is_float else "uint64" if x.dtype.startswith("u") else "int64"
    result = natural if dtype is None else dtype_name(dtype)
    # An integer result is summed in 64 bits of its own sign: uint64 with int64 would be a float.
    working = upcast(natural, result) if x.is_float or result.startswith("float") else natural
    if acc_dtype is not None and dtype_name(acc_dtype) == "float64":
        working = "float64"
    return cast(_reduce(ops.Reduce, kind, cast(x, working), axis, keepdims), result)


def _reduce(
    op: type[ops.Reduce | ops.ArgReduce], kind: str, x: Any, axis: Any, keepdims: bool
) -> Variable:
    x = as_variable(x)
    axes = some_axes(axis, x)
    if not axes:
        return x if op is ops.Reduce else x.zeros_like("int64")
    result = op(kind, axes)(x)
    return ops.Reduce(kind, axes).keepdims(result) if keepdims else result


def max(x: Any, axis: Any = None, keepdims: bool = False) -> Variable:
    """The maximum, or NaN if there is one. At a tie, the first takes the whole gradient."""
    return _reduce(ops.Reduce, "max", x, axis, keepdims)


def min(x: Any, axis: Any = None, keepdims: bool = False) -> Variable:
    """The minimum, or NaN if there is one. At a tie, the first takes the whole gradient."""
    return _reduce(ops.Reduce, "min", x, axis, keepdims)


def argmax(x: Any, axis: Any = None, keepdims: bool = False) -> Variable:
    """The position of the first maximum."""
    return _reduce(ops.ArgReduce, "max", x, axis, keepdims)


def argmin(x: Any, axis: Any = None, keepdims: bool = False) -> Variable:
    """The position of the first minimum."""
    return _reduce(ops.ArgReduce, "min", x, axis, keepdims)


def max_and_argmax(a: Any, axis: Any = None, keepdims: bool = False) -> list[Variable]:
    """`max` and `argmax`, from one pass."""
    return [max(a, axis, keepdims), argmax(a, axis, keepdims)]


def ptp(a: Any, axis: Any = None) -> Variable:
    """The maximum less the minimum."""
    return max(a, axis) - min(a, axis)


def any(x: Any, axis: Any = None, keepdims: bool = False) -> Variable:
    """Whether any element is not zero."""
    return max(cast(x, "bool"), axis, keepdims)


def all(x: Any, axis: Any = None, keepdims: bool = False) -> Variable:
    """Whether no element is zero."""
    return min(cast(x, "bool"), axis, keepdims)


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Variable:
    """As `numpy.allclose`."""
    return all(isclose(a, b, rtol, atol, equal_nan))


def count(x: Variable, axis: Any) -> Variable:
    """How many elements a reduction of `x` over `axis` combines."""
    return mul(*(length(x, a) for a in some_axes(axis, x)))


def mean(
    input: Any,
    axis: Any = None,
    dtype: Any = None,
    op: bool = False,
    keepdims: bool = False,
    acc_dtype: Any = None,
) -> Variable:
    """The mean. That of integers or booleans is float64."""
    x = _terms(input)
    natural = x.dtype if x.is_float else "float64"
    result = natural if dtype is None or not dtype_name(dtype).startswith("float") else dtype
    total = sum(x, axis, upcast(natural, dtype_name(result)), keepdims, acc_dtype)
    return cast(total / count(x, axis), result)


def var(
    input: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False, corrected: bool = False
) -> Variable:
    """The variance, from deviations, so that a large mean costs no digits."""
    x = as_variable(input)
    squares = sum(sqr(x - mean(x, axis, keepdims=True)), axis, keepdims=keepdims)
    return squares / (count(x, axis) - ddof)


def std(
    input: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False, corrected: bool = False
) -> Variable:
    """The root of `var`. Its gradient is 0 where all elements are equal."""
    return _root(var(input, axis, ddof, keepdims), 2)


def norm(x: Any, L: float, axis: Any = None, keepdims: bool = False) -> Variable:
    """The `L`-norm of the elements. 0 counts those that aren't zero, and inf takes the largest."""
    x = as_variable(x)
    x = x if x.is_float else cast(x, "float64")
    if L == 0:
        return sum(neq(x, 0), axis, keepdims=keepdims)
    if abs(L) == float("inf"):
        return (max if L > 0 else min)(abs(x), axis, keepdims)
    return _root(sum(sqr(x) if L == 2 else abs(x) ** L, axis, keepdims=keepdims), L)


def _root(x: Variable, degree: float) -> Variable:
    """The root, whose gradient at 0 is 0: an infinite one would reach every input as NaN."""
    return switch(eq(x, 0), 0, sqrt(x) if degree == 2 else x ** (1 / degree))
