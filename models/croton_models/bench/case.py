"""What the benchmark needs to know of a piece of work, whichever engine does it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import ClassVar, Self

import numpy as np

Shape = tuple[int, ...]
Arrays = list[np.ndarray]


@dataclass(frozen=True)
class Case(ABC):
    """Its fields are the sizes that a user may change."""

    calls_before_check: ClassVar[int] = 1
    slack: ClassVar[float] = 1  # times the square root of the dtype's epsilon

    @property
    @abstractmethod
    def shapes(self) -> list[Shape]:
        """Of the operands."""

    @property
    def flops(self) -> int:
        """Of one call, by the direct, dense method. Most kernels do one for each result."""
        return self.written

    @property
    @abstractmethod
    def written(self) -> int:
        """The numbers that one call must store."""

    @property
    def read(self) -> int:
        """The numbers that one call must load."""
        return self.held

    @property
    def held(self) -> int:
        return sum(map(prod, self.shapes))

    @property
    def without_noise(self) -> Self:
        """The same work, but such that all engines should give the same answer."""
        return self

    def operands(self, dtype: str) -> Arrays:
        rng = np.random.default_rng(0)
        return [rng.random(shape, np.dtype(dtype)) - 0.5 for shape in self.shapes]

    def comparable(self, results: Arrays, operands: Arrays) -> np.ndarray:
        """The part of the results on which engines must agree."""
        (result,) = results
        return result if result.dtype.kind == "f" else result.astype(operands[0].dtype)


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def slid(window: int, over: Shape, stride: int = 1) -> Shape:
    """The places that a square window has in an image."""
    image = "x".join(map(str, over))
    require(window <= min(over), f"a {window}x{window} window does not fit in {image} pixels")
    return tuple((side - window) // stride + 1 for side in over)
