"""Last layers. Each turns scores into predictions, and knows its own loss."""

import math
from dataclasses import dataclass

import croton.tensor as T
from croton import Variable
from croton_models.layers import FLOAT, Layer, Noise, Rng, Shape, zeros


@dataclass
class Output(Layer):
    units: int = 1

    def build(self, shape: Shape, rng: Rng) -> Shape:
        self.w = zeros((math.prod(shape), self.units), "w")
        self.b = zeros(self.units, "b")
        return (self.units,)

    def scores(self, x: Variable) -> Variable:
        return T.dot(x.flatten(2), self.w) + self.b

    def cost(self, x: Variable, y: Variable) -> Variable:
        """The mean loss of predicting the targets `y` from this layer's inputs `x`."""
        raise NotImplementedError


@dataclass
class Softmax(Output):
    """The probability of each of `units` classes."""

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        return T.nnet.softmax(self.scores(x))

    def cost(self, x: Variable, y: Variable) -> Variable:
        return -T.mean(T.log(self(x))[T.arange(y.shape[0]), y])


@dataclass
class Logistic(Output):
    """The probabilities of two classes, from one unit."""

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        score = self.scores(x)
        return T.nnet.sigmoid(T.concatenate([-score, score], axis=1))

    def cost(self, x: Variable, y: Variable) -> Variable:
        p = T.nnet.sigmoid(self.scores(x)[:, 0])
        return T.mean(cross_entropy(p, T.cast(y, p.dtype)))


@dataclass
class Hinge(Output):
    """A support vector machine for each of `units` classes, under the squared hinge loss."""

    def build(self, shape: Shape, rng: Rng) -> Shape:
        shape = super().build(shape, rng)
        self.b.set_value(self.b.get_value() + 2 / self.units - 1)  # All classes equally likely.
        return shape

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        # This loss aims a score at twice the probability less one. A soft floor keeps their order.
        odds = T.nnet.softplus(16 * (self.scores(x) + 1))
        return T.nnet.softmax(T.log(odds + 1e-30))

    def cost(self, x: Variable, y: Variable) -> Variable:
        signs = T.cast(2 * T.eq(y[:, None], T.arange(self.units, dtype=y.dtype)) - 1, FLOAT)
        return T.mean(T.sum(T.maximum(1 - signs * self.scores(x), 0) ** 2, axis=1))


@dataclass
class Identity(Output):
    """Numbers. The squared loss aims at their mean, and the absolute loss at their median."""

    loss: str = "squared"

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        return self.scores(x)

    def cost(self, x: Variable, y: Variable) -> Variable:
        miss = self(x) - y
        return T.mean(abs(miss) if self.loss == "absolute" else miss**2)


def cross_entropy(p: Variable, truth: Variable) -> Variable:
    return -(truth * T.log(p) + (1 - truth) * T.log(1 - p))
