"""The denoising autoencoder: a dense layer that can also learn without labels."""

import math
from dataclasses import dataclass

import croton.tensor as T
from croton import SharedVariable, Variable
from croton.ranks import ALONE, Ranks
from croton.tensor.shared_randomstreams import RandomStreams
from croton_models.layers import Dense, Rng, Shape, drop, zeros
from croton_models.outputs import cross_entropy


@dataclass
class Autoencoder(Dense):
    """Called, it encodes. It decodes with the same weights, transposed."""

    activation: str = "sigmoid"
    corruption: float = 0.3  # the fraction of inputs that training sets to zero
    bounded: bool = True  # whether inputs lie between 0 and 1
    sparsity: float = 0.0  # the weight of the penalty on units that are too often active
    activity: float = 0.05  # the mean activation that this penalty asks for

    def build(self, shape: Shape, rng: Rng) -> Shape:
        self.b_back = zeros(math.prod(shape), "b_back")
        return super().build(shape, rng)

    @property
    def params(self) -> list[SharedVariable]:
        return [self.w, self.b]

    def corrupt(self, x: Variable, noise: RandomStreams) -> Variable:
        return drop(x, self.corruption, noise)

    def decode(self, code: Variable) -> Variable:
        scores = T.dot(code, self.w.T) + self.b_back
        return T.nnet.sigmoid(scores) if self.bounded else scores

    def cost(self, x: Variable, noise: RandomStreams, ranks: Ranks = ALONE) -> Variable:
        """How badly the clean input is rebuilt from a corrupted one. `ranks` share the batch."""
        x = x.flatten(2)
        code = self(self.corrupt(x, noise))
        rebuilt = self.decode(code)
        loss = cross_entropy(rebuilt, x) if self.bounded else (rebuilt - x) ** 2 / 2
        cost = T.mean(T.sum(loss, axis=1))
        return cost + self.sparsity * self.excess_activity(code, ranks) if self.sparsity else cost

    def excess_activity(self, code: Variable, ranks: Ranks = ALONE) -> Variable:
        """The Kullback-Leibler divergence of the units' mean activations from `activity`."""
        wanted = self.activity
        total, rows = ranks.sum([T.sum(code, axis=0), T.cast(code.shape[0], code.dtype)])
        actual = T.clip(total / rows, 1e-6, 1 - 1e-6)
        return T.sum(
            wanted * T.log(wanted / actual) + (1 - wanted) * T.log((1 - wanted) / (1 - actual))
        )

    def reconstruction_error(self, x: Variable) -> Variable:
        """Each row's mean squared error, with corruption replaced by its average effect."""
        rebuilt = self.decode(self(x * (1 - self.corruption)))
        return T.mean((rebuilt - x.flatten(2)) ** 2, axis=1)
