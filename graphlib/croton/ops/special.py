"""The scalar functions that NumPy lacks."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import croton
from croton.graph import Gradients, Primitive, TensorType, Variable

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
_ASYMPTOTIC_FROM = 20


def sigmoid(x: np.ndarray) -> np.ndarray:
    small = np.exp(-np.abs(x))
    return np.where(x >= 0, 1, small) / (1 + small)


def softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def gate(g: np.ndarray, d: np.ndarray) -> np.ndarray:
    return np.where(g == 0, np.zeros((), g.dtype), g * d)


def _on_arrays(function: Callable[[float], float]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: np.vectorize(function, otypes=[x.dtype])(x)


def _log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


erf, erfc, gammaln = _on_arrays(math.erf), _on_arrays(math.erfc), _on_arrays(_log_gamma)


@dataclass(frozen=True)
class Polygamma(Primitive):
    """Derivative number `order + 1` of `gammaln`."""

    order: int

    def infer(self, x: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        # The recurrence carries x up to where the asymptotic series is exact in float64.
        n, factorial = self.order, math.factorial
        at, total = x.astype("float64"), np.zeros(x.shape)
        at[(at <= 0) & (at == np.floor(at))] = np.nan
        while (low := at < _ASYMPTOTIC_FROM).any():
            total += np.where(low, factorial(n) / at ** (n + 1), 0)
            at += low
        total += factorial(n - 1) / at**n if n else -np.log(at)
        total += factorial(n) / (2 * at ** (n + 1))
        for k, bernoulli in _BERNOULLI.items():
            total += bernoulli * factorial(k + n - 1) / (factorial(k) * at ** (k + n))
        return ((-1) ** (n + 1) * total).astype(x.dtype)

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [croton.ops.gate(g, Polygamma(self.order + 1)(x))]
