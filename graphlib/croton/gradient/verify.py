"""Checking a symbolic gradient against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from croton.compile import function
from croton.gradient.derivatives import grad
from croton.graph import TensorType, Variable

__all__ = ["GradientError", "verify_grad"]

_STEP = {"float32": 1e-2, "float64": 1e-6}
_TOLERANCE = {"float32": 1e-2, "float64": 1e-5}


class GradientError(Exception):
    """A symbolic gradient disagrees with finite differences."""


def verify_grad(
    fun: Callable[..., Variable],
    pt: Sequence[Any],
    n_tests: int = 2,
    rng: Any = None,
    eps: float | None = None,
    out_type: Any = None,
    abs_tol: float | None = None,
    rel_tol: float | None = None,
    mode: Any = None,
    **hints: Any,
) -> None:
    """Raise GradientError unless `fun` has the right gradient at the float arrays `pt`.

    Each of `n_tests` trials weighs the result at random. An element fails if its error is above
    both tolerances.
    """
    point = [np.array(value, order="C") for value in pt]
    if not all(value.dtype.name in _STEP for value in point):
        raise TypeError("a gradient can only be verified at arrays of floats")
    coarsest = min(value.dtype.name for value in point)
    rng = np.random.default_rng(0) if rng is None else rng

    inputs = [TensorType(x.dtype, [False] * x.ndim)(f"input {i}") for i, x in enumerate(point)]
    result = fun(*inputs)
    weights = TensorType("float64", [False] * result.ndim)("weights")
    slopes = grad((result * weights).sum(), inputs, disconnected_inputs="ignore")
    evaluate = function(inputs, result, mode, on_unused_input="ignore")
    differentiate = function([weights, *inputs], slopes, mode, on_unused_input="ignore")

    for _ in range(n_tests):
        weighing = rng.uniform(0.5, 1.5, evaluate(*point).shape)
        for position, symbolic in enumerate(differentiate(weighing, *point)):
            numeric = _central_differences(
                evaluate, weighing, point, position, eps or _STEP[coarsest]
            )
            if symbolic.shape != numeric.shape:
                raise GradientError(
                    f"input {position} has shape {numeric.shape}, its gradient {symbolic.shape}"
                )
            allowed = np.maximum(
                abs_tol or _TOLERANCE[coarsest],
                (rel_tol or _TOLERANCE[coarsest]) * (abs(symbolic) + abs(numeric)),
            )
            for index in map(tuple, np.argwhere(~(abs(symbolic - numeric) <= allowed))):
                raise GradientError(
                    f"the gradient of input {position} at {[int(i) for i in index]} is "
                    f"{symbolic[index]}, but finite differences give {numeric[index]}"
                )


def _central_differences(
    evaluate: Callable[..., np.ndarray],
    weights: np.ndarray,
    point: list[np.ndarray],
    position: int,
    step: float,
) -> np.ndarray:
    x = point[position]
    slopes = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        centre = x[index]
        x[index] = centre + step
        above = evaluate(*point)
        x[index] = centre - step
        below = evaluate(*point)
        x[index] = centre
        slopes[index] = (weights * (above - below)).sum() / (2 * step)
    return slopes
