"""The layers that turn an image into a vector of features."""

from dataclasses import dataclass

import numpy as np

import croton.tensor as T
from croton import SharedVariable, Variable
from croton_models.data.features import mean_and_deviation
from croton_models.dictionaries import codes
from croton_models.dictionaries.patches import normalised, quadrant_pixels
from croton_models.dictionaries.principal import leading_components
from croton_models.errors import InputError
from croton_models.layers import FLOAT, Layer, Noise, Rng, Shape, zeros
from croton_models.memory import require_memory

LASSO_STEPS = 50
ROWS_SAMPLED = 10_000
MOST_VARIANCE = 0.4


@dataclass
class Frozen(Layer):
    """A layer whose weights are not learned by descent."""

    @property
    def params(self) -> list[SharedVariable]:
        return []


@dataclass
class PatchCodes(Frozen):
    """The codes of an image's whitened patches, summed over each quadrant."""

    atoms: int
    size: int
    stride: int
    code: str
    alpha: float
    gain: float

    def build(self, shape: Shape, rng: Rng) -> Shape:
        channels, height, width = shape
        if min(height, width) < self.size + self.stride:
            raise InputError(
                f"images of {width}x{height} are too small for four quadrants of patches of "
                f"{self.size} at stride {self.stride}; pass a smaller --patch or --stride"
            )
        pixels = channels * self.size**2
        patches = height * width // self.stride**2
        self.workspace = patches * max(pixels, self.atoms)
        require_memory(16 * self.workspace, "encoding one image", "pass a larger --stride")
        self.pixels = quadrant_pixels(shape, self.size, self.stride)
        self.mean = zeros(pixels, "mean")
        self.whitening = zeros((pixels, pixels), "whitening")
        self.dictionary = zeros((self.atoms, pixels), "dictionary")
        return (4 * self.atoms,)

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        _, patches, pixels = self.pixels.shape
        rows = x.flatten(2)[:, self.pixels].reshape((-1, pixels))
        encoded = self.encode(whitened(normalised(rows, self.gain), self.mean, self.whitening))
        sums = T.sum(encoded.reshape((-1, patches, self.atoms)), axis=1)
        return sums.reshape((-1, 4 * self.atoms))

    def encode(self, rows: Variable) -> Variable:
        match self.code:
            case "triangle":
                return codes.triangle(rows, self.dictionary)
            case "threshold":
                return codes.soft_threshold(rows, self.dictionary, self.alpha)
        return abs(codes.lasso(rows, self.dictionary, self.alpha, LASSO_STEPS))


@dataclass
class Level(Frozen):
    """Standardises features, and then shrinks them along the `axes` where they vary most.

    Codes rise and fall together. Without this, a few directions would have a thousand times the
    variance of the rest, and descent could take only tiny steps.
    """

    axes: int

    def build(self, shape: Shape, rng: Rng) -> Shape:
        self.mean, self.deviation = zeros(shape, "mean"), zeros(shape, "deviation")
        self.directions = zeros((self.axes, *shape), "directions")
        self.excess = zeros(self.axes, "excess")
        return shape

    def fit(self, rows: np.ndarray) -> None:
        mean, deviation = np.array(mean_and_deviation(rows), FLOAT)
        deviation = np.sqrt(deviation**2 + 0.01)  # A feature that is all but unused stays small.
        sample = (rows[:: 1 + len(rows) // ROWS_SAMPLED] - mean) / deviation
        components = leading_components(sample, self.axes)
        excess = 1 - np.sqrt(MOST_VARIANCE / components.variances.clip(MOST_VARIANCE))
        values = mean, deviation, components.axes, excess
        for variable, value in zip(self.variables.values(), values, strict=True):
            variable.set_value(value.astype(FLOAT))

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        x = (x - self.mean) / self.deviation
        return x - T.dot(T.dot(x, self.directions.T) * self.excess, self.directions)


def whitened(rows: Variable, mean: Variable, whitening: Variable) -> Variable:
    return T.dot(rows - mean, whitening)
