"""Cases of a whole training step: take a batch, find the cost and its gradient, and update."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from math import prod, sqrt
from typing import Self

import numpy as np

from croton_models.bench.case import Arrays, Case, Shape, require, slid

DIGIT = (1, 28, 28)
DIGIT_ROWS = 50_000  # as in MNIST, so that a batch comes from memory and not from a cache
OTHER_BATCHES = 50
ACTIVATIONS = ("tanh", "sigmoid", "relu")
ADAM_EPSILON = 1e-5  # The usual 1e-8 would blow the rounding of a tiny gradient up to a whole step.


@dataclass(frozen=True, kw_only=True)
class Step(Case):
    """Its operands are the rows, their labels, and the parameters. Its results are the last."""

    calls_before_check = 2
    slack = 30  # Rounding can move a pooled maximum, and all of its gradient with it.

    batch: int
    image: Shape = DIGIT
    outputs: int = 10
    rate: float = 0.1
    optimiser: str = "sgd"

    def __post_init__(self) -> None:
        require(self.optimiser in ("sgd", "adam"), "the optimisers are sgd and adam")

    @property
    @abstractmethod
    def parameters(self) -> list[Shape]: ...

    @property
    def pixels(self) -> int:
        return prod(self.image)

    @property
    def batches(self) -> int:
        return max(1, DIGIT_ROWS // self.batch) if self.image == DIGIT else OTHER_BATCHES

    @property
    def shapes(self) -> list[Shape]:
        rows = self.batches * self.batch
        return [(rows, self.pixels), (rows,), *self.parameters]

    @property
    def written(self) -> int:
        return sum(map(prod, self.parameters))

    @property
    def read(self) -> int:
        return self.batch * self.pixels + self.written

    def operands(self, dtype: str) -> Arrays:
        rng = np.random.default_rng(0)
        count = self.batches * self.batch
        if self.image == DIGIT:
            from croton_models.data import read  # Peers are handed the arrays, and never get here.

            digits = read("mnist-sample")["train"]
            rows = np.resize(digits.inputs.astype(dtype) / 256, (count, self.pixels))
            labels = np.resize(np.asarray(digits.targets, "int32"), count) % self.outputs
        else:
            rows = rng.random((count, self.pixels), np.dtype(dtype))
            labels = rng.integers(0, self.outputs, count, "int32")
        return [rows, labels, *(initial(shape, rng).astype(dtype) for shape in self.parameters)]

    def comparable(self, results: Arrays, operands: Arrays) -> np.ndarray:
        """How far the parameters have moved."""
        moves = (end - start for end, start in zip(results, operands[2:], strict=True))
        return np.concatenate([move.ravel() for move in moves])


@dataclass(frozen=True, kw_only=True)
class Classifier(Step):
    """Convolutions, each pooled 2x2, then hidden layers, then softmax."""

    filters: Shape = ()
    window: int = 5
    hidden: Shape = ()
    activation: str = "tanh"
    l2: float = 0.0
    dropout: float = 0.0  # after each hidden layer

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.activation in ACTIVATIONS, f"the activations are {', '.join(ACTIVATIONS)}")
        require(len(self.image) == 3 or not self.filters, "an image is CHANNELSxROWSxCOLUMNS")
        require(self.dropout < 1, "dropout is a fraction under 1")
        self.layers()

    @property
    def without_noise(self) -> Self:
        return replace(self, dropout=0.0)

    def layers(self) -> list[tuple[Shape, int]]:
        """The shape of each layer's weights, and how often one row uses them."""
        found: list[tuple[Shape, int]] = []
        image = self.image
        for filters in self.filters:
            places = slid(self.window, image[1:])
            require(min(places) >= 2, "the image is too small to pool after every convolution")
            found.append(((filters, image[0], self.window, self.window), prod(places)))
            image = filters, *(side // 2 for side in places)
        for units in (*self.hidden, self.outputs):
            found.append(((prod(image), units), 1))
            image = (units,)
        return found

    @property
    def parameters(self) -> list[Shape]:
        pairs = ((w, w[:1] if len(w) == 4 else w[1:]) for w, _ in self.layers())
        return [shape for weights_and_bias in pairs for shape in weights_and_bias]

    @property
    def flops(self) -> int:
        """Three products a layer, except that the inputs need no gradient."""
        products = [2 * self.batch * prod(weights) * uses for weights, uses in self.layers()]
        return 3 * sum(products) - products[0]


@dataclass(frozen=True, kw_only=True)
class Autoencoder(Step):
    """Denoising, with tied weights, sigmoid units and cross-entropy."""

    corruption: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.corruption < 1, "corruption is a fraction under 1")

    @property
    def parameters(self) -> list[Shape]:
        return [(self.pixels, self.outputs), (self.outputs,), (self.pixels,)]

    @property
    def flops(self) -> int:
        return 5 * 2 * self.batch * self.pixels * self.outputs

    @property
    def without_noise(self) -> Self:
        return replace(self, corruption=0.0)


def initial(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Zeros for a bias, and Glorot's range for weights."""
    if len(shape) == 1:
        return np.zeros(shape)
    bound = sqrt(6 / (sum(shape[:2]) * prod(shape[2:])))
    return rng.uniform(-bound, bound, shape)
