"""Activation functions."""

from typing import Any

from croton import ops
from croton.graph import Variable, describe
from croton.ops import as_variable, switch
from croton.ops.scalars import expm1
from croton.tensor.arithmetic import as_float, clip

__all__ = ["elu", "hard_sigmoid", "logsoftmax", "relu", "selu", "softmax", "softsign"]

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def softmax(c: Any) -> Variable:
    """Each row of a matrix as probabilities. A vector counts as a matrix of one row."""
    return ops.Softmax()(_rows(c))


def logsoftmax(c: Any) -> Variable:
    """The logarithm of `softmax`."""
    return ops.LogSoftmax()(_rows(c))


def _rows(value: Any) -> Variable:
    x = as_variable(value)
    if x.ndim not in (1, 2):
        raise ValueError(f"softmax needs a vector or a matrix, but got {describe(x)}")
    return ops.with_rank(as_float(x), 2)


def relu(x: Any, alpha: Any = 0) -> Variable:
    """`x` where it is positive, and `alpha * x` elsewhere. At 0 the two slopes are averaged."""
    x, alpha = as_variable(x), as_variable(alpha)
    below = 0 if ops.constant_value(alpha) == 0 else alpha * x
    return switch(x < 0, below, switch(x > 0, x, 0.5 * (1 + alpha) * x))


def elu(x: Any, alpha: Any = 1) -> Variable:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    x = as_variable(x)
    return switch(x > 0, x, alpha * expm1(x))


def selu(x: Any) -> Variable:
    """`elu`, scaled so that a layer keeps its mean and variance."""
    return _SELU_SCALE * elu(x, _SELU_ALPHA)


def hard_sigmoid(x: Any) -> Variable:
    """Three straight pieces in the place of the sigmoid."""
    return clip(0.2 * as_variable(x) + 0.5, 0, 1)


def softsign(x: Any) -> Variable:
    """`x / (1 + abs(x))`."""
    x = as_float(x)
    return x / (1 + abs(x))
