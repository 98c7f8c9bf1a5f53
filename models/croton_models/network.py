"""Layers in a row."""

from collections.abc import Sequence

import numpy as np

import croton
import croton.tensor as T
from croton import SharedVariable, Variable
from croton_models.autoencoder import Autoencoder
from croton_models.files import Arrays
from croton_models.layers import FLOAT, Layer, Noise, Rng, Shape
from croton_models.outputs import Output


class Network:
    def __init__(self, shape: Shape, layers: Sequence[Layer], seed: int = 0) -> None:
        """Build the layers, first to last, for input rows of this shape."""
        self.layers = tuple(layers)
        rng = Rng(seed)
        if any(isinstance(layer, Autoencoder) for layer in layers):
            rng.randint(2**30)  # The published autoencoders spent their first draw on the masks.
        for layer in layers:
            shape = layer.build(shape, rng)

    def __call__(self, x: Variable, noise: Noise = None, depth: int | None = None) -> Variable:
        """The output of the first `depth` layers, or of all."""
        for layer in self.layers[:depth]:
            x = layer(x, noise)
        return x

    def cost(self, x: Variable, y: Variable, noise: Noise = None, l2: float = 0.0) -> Variable:
        """The output layer's loss, plus `l2` times the sum of squared weights."""
        output = self.layers[-1]
        assert isinstance(output, Output), "only an output layer has a loss"
        cost = output.cost(self(x, noise, depth=-1), y)
        if not l2:
            return cost
        weight = croton.shared(np.array(l2, FLOAT), "l2")  # As a constant, each would be compiled.
        return cost + weight * sum(T.sum(w**2) for w in self.params if w.ndim > 1)

    @property
    def params(self) -> list[SharedVariable]:
        return [param for layer in self.layers for param in layer.params]

    @property
    def variables(self) -> dict[str, SharedVariable]:
        return {
            f"{depth}.{name}": variable
            for depth, layer in enumerate(self.layers)
            for name, variable in layer.variables.items()
        }

    def get_weights(self) -> Arrays:
        return {name: variable.get_value() for name, variable in self.variables.items()}

    def set_weights(self, weights: Arrays) -> None:
        for name, variable in self.variables.items():
            variable.set_value(weights[name])
