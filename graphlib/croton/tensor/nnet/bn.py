"""Batch normalisation.

`axes` are those that the statistics run over: "per-activation" for the first, "spatial" for all
but the second, or a tuple. Parameters have either the rank of the inputs or only the other axes.
"""

from typing import Any

from croton import ops
from croton.graph import Variable, describe
from croton.ops import as_variable
from croton.ops.scalars import sqrt
from croton.tensor.arguments import some_axes
from croton.tensor.arithmetic import as_float, cast
from croton.tensor.reductions import count


def batch_normalization(
    inputs: Any, gamma: Any, beta: Any, mean: Any, std: Any, mode: str = "low_mem"
) -> Variable:
    """`(inputs - mean) * gamma / std + beta`."""
    return (as_float(inputs) - mean) * (as_variable(gamma) / std) + beta


def batch_normalization_train(
    inputs: Any,
    gamma: Any,
    beta: Any,
    axes: Any = "per-activation",
    epsilon: Any = 1e-4,
    running_average_factor: Any = 0.1,
    running_mean: Any = None,
    running_var: Any = None,
) -> tuple[Variable, ...]:
    """The output, the mean, the inverse deviation, and then any updated running statistics."""
    x, gamma = as_variable(inputs), as_variable(gamma)
    over = _statistics_axes(axes, x)
    keepdims = gamma.ndim == x.ndim
    mean, variance = x.mean(over, keepdims=keepdims), x.var(over, keepdims=keepdims)
    output = batch_normalization_test(x, gamma, beta, mean, variance, over, epsilon)
    results = [output, mean, 1 / sqrt(variance + epsilon)]
    unbiased = variance * (count(x, over) / (count(x, over) - 1))
    for running, seen in ((running_mean, mean), (running_var, unbiased)):
        if running is not None:
            running = as_variable(running)
            results.append(cast(running + running_average_factor * (seen - running), running.dtype))
    return tuple(results)


def batch_normalization_test(
    inputs: Any,
    gamma: Any,
    beta: Any,
    mean: Any,
    var: Any,
    axes: Any = "per-activation",
    epsilon: Any = 1e-4,
) -> Variable:
    """The inputs normalised by given statistics."""
    x = as_variable(inputs)
    kept = [axis for axis in range(x.ndim) if axis not in _statistics_axes(axes, x)]
    gamma, beta, mean, var = (_spread(as_variable(p), kept, x) for p in (gamma, beta, mean, var))
    return batch_normalization(x, gamma, beta, mean, sqrt(var + epsilon))


def _statistics_axes(axes: Any, x: Variable) -> tuple[int, ...]:
    if not isinstance(axes, str):
        return some_axes(axes, x)
    if axes not in ("per-activation", "spatial"):
        raise ValueError(f"axes must be 'per-activation', 'spatial' or a tuple, not {axes!r}")
    return (0, *range(2, x.ndim)) if axes == "spatial" else (0,)


def _spread(parameter: Variable, axes: list[int], x: Variable) -> Variable:
    if parameter.ndim not in (x.ndim, len(axes)):
        raise ValueError(
            f"to normalise {describe(x)}, {describe(parameter)} needs {x.ndim} axes or {len(axes)}"
        )
    return parameter if parameter.ndim == x.ndim else ops.along(parameter, axes, x.ndim)
