"""The layers of a network, each a few lines of graph."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import croton
import croton.tensor as T
from croton import SharedVariable, Variable
from croton.tensor.shared_randomstreams import RandomStreams
from croton.tensor.signal.pool import pool_2d
from croton_models.errors import InputError
from croton_models.memory import require_memory
from croton_models.records import Record

FLOAT = "float32"
Shape = tuple[int, ...]  # of one row, without the batch axis
Rng = np.random.RandomState  # The published weights come from this generator.
Noise = RandomStreams | None  # None outside training

ACTIVATIONS: dict[str, Callable[[Variable], Variable]] = {
    "relu": lambda x: T.maximum(x, 0),
    "tanh": T.tanh,
    "sigmoid": T.nnet.sigmoid,
    "identity": lambda x: x,
}


@dataclass
class Layer(Record):
    """Its fields are its settings. Its attributes that are shared variables are its weights."""

    workspace = 0  # the numbers that it holds for one row, where they far outnumber the inputs

    def build(self, shape: Shape, rng: Rng) -> Shape:
        """Make the weights for inputs of this shape, and return the shape of the outputs."""
        return shape

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        raise NotImplementedError

    @property
    def variables(self) -> dict[str, SharedVariable]:
        return {name: v for name, v in vars(self).items() if isinstance(v, SharedVariable)}

    @property
    def params(self) -> list[SharedVariable]:
        """The variables that the layer's output depends on."""
        return list(self.variables.values())


@dataclass
class Rescale(Layer):
    """Bytes to floats, channel by channel. By default they land between 0 and 1."""

    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (256.0,)

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        mean, deviation = np.array([self.mean, self.deviation], FLOAT)[..., None, None]
        return (T.cast(x, FLOAT) - mean) * (1 / deviation)


@dataclass
class Dense(Layer):
    units: int
    activation: str = "relu"

    def build(self, shape: Shape, rng: Rng) -> Shape:
        n_in = math.prod(shape)
        self.w = random_weights((n_in, self.units), n_in, self.units, self.activation, rng)
        self.b = zeros(self.units, "b")
        return (self.units,)

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        return ACTIVATIONS[self.activation](T.dot(x.flatten(2), self.w) + self.b)


@dataclass
class Conv(Layer):
    """Convolution, max pooling if asked for, bias and activation."""

    filters: int
    size: int
    activation: str = "relu"
    pool: int = 1
    stride: int = 1
    pad: int = 0
    groups: int = 1

    def build(self, shape: Shape, rng: Rng) -> Shape:
        channels, *sides = shape
        if channels % self.groups or self.filters % self.groups:
            raise InputError(
                f"{channels} channels and {self.filters} filters do not make {self.groups} groups"
            )
        sides = [(side + 2 * self.pad - self.size) // self.stride + 1 for side in sides]
        if len(sides) != 2 or min(sides) < self.pool:
            raise InputError(f"inputs of shape {shape} are too small for {self}")
        filter_shape = (self.filters, channels // self.groups, self.size, self.size)
        n_out = self.filters * self.size**2 // self.pool**2
        n_in = math.prod(filter_shape[1:])
        self.w = random_weights(filter_shape, n_in, n_out, self.activation, rng)
        self.b = zeros(self.filters, "b")
        return (self.filters, *(side // self.pool for side in sides))

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        maps = T.nnet.conv2d(
            x,
            self.w,
            border_mode=(self.pad, self.pad),
            subsample=(self.stride, self.stride),
            num_groups=self.groups,
        )
        if self.pool > 1:
            maps = pool_2d(maps, (self.pool, self.pool), ignore_border=True)
        return ACTIVATIONS[self.activation](maps + self.b.dimshuffle("x", 0, "x", "x"))


@dataclass
class MaxPool(Layer):
    """Windows overlap where `stride` is less than `size`, and shrink to fit a smaller map."""

    size: int
    stride: int

    def build(self, shape: Shape, rng: Rng) -> Shape:
        channels, *sides = shape
        self.window = tuple(min(self.size, side) for side in sides)
        return (channels, *(max(0, side - self.size) // self.stride + 1 for side in sides))

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        return pool_2d(x, self.window, ignore_border=True, stride=(self.stride, self.stride))


@dataclass
class ResponseNorm(Layer):
    """Each response is damped by those of the channels within `reach` of it."""

    reach: int = 2
    k: float = 2.0
    alpha: float = 1e-4
    beta: float = 0.75

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        squares = T.sqr(x).dimshuffle(0, 2, 3, 1)  # Pooling works on the last axes.
        window, pad = (1, 2 * self.reach + 1), (0, self.reach)
        sums = pool_2d(squares, window, ignore_border=True, stride=(1, 1), pad=pad, mode="sum")
        return x * (self.k + self.alpha * sums.dimshuffle(0, 3, 1, 2)) ** -self.beta


@dataclass
class Dropout(Layer):
    rate: float = 0.5

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        return x if noise is None else drop(x, self.rate, noise) * (1 / (1 - self.rate))


def drop(x: Variable, rate: float, noise: RandomStreams) -> Variable:
    """Set each element to zero with probability `rate`."""
    return x * noise.binomial(size=x.shape, n=1, p=1 - rate, dtype=FLOAT) if rate else x


def random_weights(
    shape: Shape, n_in: int, n_out: int, activation: str, rng: Rng
) -> SharedVariable:
    """Uniform weights that keep a signal's variance: He's for ReLU, and otherwise Glorot's."""
    # Adam and a checkpoint together hold about eight copies.
    require_memory(8 * 4 * math.prod(shape), f"training weights of {shape}", "use smaller layers")
    bound = math.sqrt(6 / (n_in if activation == "relu" else n_in + n_out))
    gain = 4 if activation == "sigmoid" else 1
    return croton.shared(gain * rng.uniform(-bound, bound, shape).astype(FLOAT), "w", borrow=True)


def zeros(shape: int | Shape, name: str) -> SharedVariable:
    return croton.shared(np.zeros(shape, FLOAT), name, borrow=True)
