"""Running totals, sorting and counting."""

from typing import Any

from croton import ops
from croton.graph import Variable, describe
from croton.ops import length, sliced
from croton.ops.promotion import roomy
from croton.ops.scalars import maximum, neq
from croton.tensor.arguments import of_rank
from croton.tensor.arithmetic import cast
from croton.tensor.creation import arange, ones, zeros
from croton.tensor.indexing import compress, set_subtensor
from croton.tensor.joining import concatenate, repeat
from croton.tensor.shaping import lines_of, squeeze

__all__ = [
    "argsort", "bincount", "compress", "cumprod", "cumsum", "diff", "fill_diagonal", "repeat",
    "sort", "squeeze", "to_one_hot", "unique",
]  # fmt: skip


def cumsum(x: Any, axis: int | None = None) -> Variable:
    """The running sum. Booleans and integers of under 32 bits give int64."""
    return _cumulative("sum", *lines_of(x, axis))


def cumprod(x: Any, axis: int | None = None) -> Variable:
    """The running product, in the dtype that `cumsum` would have."""
    return _cumulative("prod", *lines_of(x, axis))


def _cumulative(kind: str, x: Variable, axis: int) -> Variable:
    return ops.Cumulative(kind, axis)(cast(x, roomy(x.dtype)))


def diff(x: Any, n: int = 1, axis: int = -1) -> Variable:
    """The differences between neighbours, taken `n` times over."""
    x, axis = lines_of(x, axis)
    for _ in range(n):
        x = sliced(x, axis, 1) - sliced(x, axis, None, -1)
    return x


def argsort(a: Any, axis: int | None = -1, kind: Any = None, order: Any = None) -> Variable:
    """The indices that sort `a` along an axis. The sort is stable, whatever its `kind`."""
    a, axis = lines_of(a, axis)
    return ops.Order(axis)(a)


def sort(a: Any, axis: int | None = -1, kind: Any = None, order: Any = None) -> Variable:
    """`a` in ascending order along an axis."""
    a, axis = lines_of(a, axis)
    return ops.Sort(axis)(a)


def unique(x: Any) -> Variable:
    """The distinct elements of `x`, in ascending order."""
    ordered = sort(x, axis=None)
    is_new = concatenate([ones(1, "bool"), neq(ordered[1:], ordered[:-1])])
    return ordered[is_new[: length(ordered, 0)]]


def bincount(
    x: Any, weights: Any = None, minlength: Any = None, assert_nonneg: bool = False
) -> Variable:
    """How often each of 0, 1, 2... occurs in `x`, or the total of its `weights`."""
    x = _integer_vector(x, "the argument of bincount")
    weights = ones(1, roomy(x.dtype)) if weights is None else of_rank(weights, 1, "the weights")
    highest = ops.Pad(0, -1)(cast(x, "int64"), ops.as_size(1), ops.as_size(0)).max()
    bins = zeros(maximum(highest + 1, 0 if minlength is None else minlength), weights.dtype)
    return ops.Scatter("add", wrap=False)(bins, weights, x)


def to_one_hot(y: Any, nb_class: Any, dtype: Any = None) -> Variable:
    """A row for each label in `y`, with a one in that column. A bad label is an IndexError."""
    y = _integer_vector(y, "the labels")
    blank = zeros((length(y, 0), nb_class), dtype)
    return ops.Scatter("set", wrap=False)(blank, ones(1, dtype), arange(length(y, 0)), y)


def _integer_vector(value: Any, role: str) -> Variable:
    x = of_rank(value, 1, role)
    if x.is_float:
        raise TypeError(f"{role} must be integers, but got {describe(x)}")
    return cast(x, "int64") if x.dtype == "bool" else x


def fill_diagonal(a: Any, val: Any) -> Variable:
    """The matrix `a` with `val` all along its main diagonal."""
    a = of_rank(a, 2, "the argument of fill_diagonal")
    steps = arange(ops.elementwise("minimum", length(a, 0), length(a, 1)))
    return set_subtensor(a[steps, steps], val)
