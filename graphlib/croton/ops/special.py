"""The scalar functions that NumPy lacks."""

from collections.abc import Callable
from importlib import import_module

import numpy as np

import croton
from croton.graph import Gradients, Primitive, TensorType, Variable


def sigmoid(x: np.ndarray) -> np.ndarray:
    small = np.exp(-np.abs(x))
    return np.where(x >= 0, 1, small) / (1 + small)


def softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def gate(g: np.ndarray, d: np.ndarray) -> np.ndarray:
    return np.where(g == 0, np.zeros((), g.dtype), g * d)


def from_scipy(name: str) -> Callable[..., np.ndarray]:
    """A function of `scipy.special`, which is slow to import and seldom needed."""
    return lambda *arguments: getattr(import_module("scipy.special"), name)(*arguments)


def gammaln(x: np.ndarray) -> np.ndarray:
    """As in C, which kernels call: SciPy's has the other sign at minus infinity."""
    return np.where(np.isinf(x), np.inf, from_scipy("gammaln")(x))


class Polygamma(Primitive):
    """Derivative number `order + 1` of `gammaln`."""

    order: int

    def infer(self, x: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return from_scipy("polygamma")(self.order, x.astype("float64"))

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [croton.ops.gate(g, Polygamma(self.order + 1)(x))]
