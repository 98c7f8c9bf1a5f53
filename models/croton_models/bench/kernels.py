"""Cases of a single operation."""

from abc import abstractmethod
from dataclasses import dataclass
from math import prod
from types import ModuleType
from typing import Any

import numpy as np

from croton_models.bench.case import Arrays, Case, Shape, require, slid


class Formula(Case):
    """Work that every engine spells alike."""

    @abstractmethod
    def formula(self, library: ModuleType, *operands: Any) -> Any: ...


@dataclass(frozen=True)
class Gemm(Formula):
    m: int
    k: int
    n: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.m, self.k), (self.k, self.n)]

    @property
    def flops(self) -> int:
        return 2 * self.m * self.k * self.n

    @property
    def written(self) -> int:
        return self.m * self.n

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        left, right = operands
        return left @ right


@dataclass(frozen=True)
class Chain(Formula):
    """Elementwise work on three vectors. Each chain has five operations."""

    length: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.length,)] * 3

    @property
    def flops(self) -> int:
        return 5 * self.length

    @property
    def written(self) -> int:
        return self.length


class Arithmetic(Chain):
    def formula(self, library: ModuleType, *operands: Any) -> Any:
        a, b, c = operands
        return (a - b) * (a + c) + 2 * b


class Transcendental(Chain):
    def formula(self, library: ModuleType, *operands: Any) -> Any:
        a, b, c = operands
        return library.tanh(a + b) * library.exp(c) + a


@dataclass(frozen=True)
class Reduction(Case):
    rows: int
    columns: int
    axis: int

    def __post_init__(self) -> None:
        require(self.axis < 2, f"a matrix has axes 0 and 1, not {self.axis}")

    @property
    def shapes(self) -> list[Shape]:
        return [(self.rows, self.columns)]

    @property
    def written(self) -> int:
        return self.read


class Sum(Reduction, Formula):
    @property
    def flops(self) -> int:
        return self.read

    @property
    def written(self) -> int:
        return self.rows if self.axis else self.columns

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        (matrix,) = operands
        return matrix.sum(self.axis)


class Softmax(Reduction):
    @property
    def flops(self) -> int:
        return 5 * self.read  # max, subtract, exp, sum, divide


@dataclass(frozen=True)
class Windowed(Case):
    """A square window over images, which are (batch, channel, row, column)."""

    batch: int
    image: Shape
    window: int

    def __post_init__(self) -> None:
        require(len(self.image) == 3, "an image is CHANNELSxROWSxCOLUMNS")
        slid(self.window, self.image[1:])

    @property
    def images(self) -> Shape:
        return self.batch, *self.image


class MaxPool(Windowed):
    """The windows do not overlap, and partial ones are dropped."""

    @property
    def shapes(self) -> list[Shape]:
        return [self.images]

    @property
    def flops(self) -> int:
        return self.written * self.window**2

    @property
    def written(self) -> int:
        channels, rows, columns = self.image
        return self.batch * channels * (rows // self.window) * (columns // self.window)


@dataclass(frozen=True)
class Conv(Windowed):
    """Feature maps from images and filters: a correlation without padding."""

    filters: int
    stride: int = 1
    groups: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        is_even = not (self.image[0] % self.groups or self.filters % self.groups)
        require(is_even, f"{self.groups} groups cannot share the channels and the filters evenly")

    @property
    def weights(self) -> Shape:
        return self.filters, self.image[0] // self.groups, self.window, self.window

    @property
    def maps(self) -> Shape:
        return self.batch, self.filters, *slid(self.window, self.image[1:], self.stride)

    @property
    def shapes(self) -> list[Shape]:
        return [self.images, self.weights]

    @property
    def flops(self) -> int:
        return 2 * prod(self.maps) * prod(self.weights[1:])

    @property
    def written(self) -> int:
        """Whichever of the three arrays is not read."""
        return sum(map(prod, [self.images, self.weights, self.maps])) - self.read


class ConvImageGradient(Conv):
    @property
    def shapes(self) -> list[Shape]:
        return [self.maps, self.weights]


class ConvFilterGradient(Conv):
    @property
    def shapes(self) -> list[Shape]:
        return [self.images, self.maps]


@dataclass(frozen=True)
class Assignment(Case):
    """The index of each point's nearest centroid."""

    points: int
    dimensions: int
    centroids: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.points, self.dimensions), (self.centroids, self.dimensions)]

    @property
    def flops(self) -> int:
        return 2 * self.points * self.dimensions * self.centroids

    @property
    def written(self) -> int:
        return self.points

    def comparable(self, results: Arrays, operands: Arrays) -> np.ndarray:
        """Squared distances, because rounding may choose either of two that are all but equal."""
        (chosen,), (points, centroids) = results, operands
        return np.square(points - centroids[chosen]).sum(axis=1)
