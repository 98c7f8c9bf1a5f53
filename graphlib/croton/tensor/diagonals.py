"""Diagonals and triangles of matrices."""

from typing import Any

from croton.graph import Variable, describe
from croton.ops import as_size, as_variable, length, switch
from croton.ops.scalars import minimum
from croton.tensor.arguments import one_axis
from croton.tensor.creation import arange, tri, zeros
from croton.tensor.indexing import inc_subtensor

__all__ = ["diag", "diagonal", "trace", "tril", "triu"]


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Variable:
    """The diagonal of two axes, as a new last axis. A positive `offset` is above the main one."""
    a = as_variable(a)
    axes = [one_axis(axis1, a), one_axis(axis2, a)]
    a = a.dimshuffle([axis for axis in range(a.ndim) if axis not in axes] + axes)
    row, column = max(-offset, 0), max(offset, 0)
    steps = arange(minimum(length(a, -2) - row, length(a, -1) - column))
    return a[..., row + steps, column + steps]


def trace(a: Any) -> Variable:
    """The sum of the main diagonal."""
    return diagonal(a).sum(axis=-1)


def diag(v: Any, k: int = 0) -> Variable:
    """Diagonal `k` of a matrix, or the matrix that has a vector there."""
    v = as_variable(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag needs a vector or a matrix, but got {describe(v)}")
    side, steps = length(v, 0) + abs(k), arange(length(v, 0))
    return inc_subtensor(zeros((side, side), v.dtype)[max(-k, 0) + steps, max(k, 0) + steps], v)


def tril(m: Any, k: Any = 0) -> Variable:
    """`m` with zeros above diagonal `k`."""
    m = as_variable(m)
    return switch(tri(length(m, -2), length(m, -1), k, "bool"), m, m.zeros_like())


def triu(m: Any, k: Any = 0) -> Variable:
    """`m` with zeros below diagonal `k`."""
    m = as_variable(m)
    return switch(tri(length(m, -2), length(m, -1), as_size(k) - 1, "bool"), m.zeros_like(), m)
