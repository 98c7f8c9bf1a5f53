"""Softmax and its logarithm, along the last axis."""

import numpy as np

from croton.graph import Gradients, Primitive, TensorType, Variable
from croton.ops.elementwise import elementwise
from croton.ops.shape import accurate_sum


class Softmax(Primitive):
    def infer(self, x: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        weights = np.exp(_below_maximum(x))
        return weights / accurate_sum(weights, (-1,), keepdims=True)

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [z * (g - (g * z).sum(axis=-1, keepdims=True))]


class LogSoftmax(Primitive):
    def infer(self, x: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        shifted = _below_maximum(x)
        return shifted - np.log(accurate_sum(np.exp(shifted), (-1,), keepdims=True))

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        return [g - elementwise("exp", z) * g.sum(axis=-1, keepdims=True)]


def _below_maximum(x: np.ndarray) -> np.ndarray:
    return x - x.max(axis=-1, keepdims=True, initial=-np.inf)
