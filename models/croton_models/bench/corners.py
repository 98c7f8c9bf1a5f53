"""Cases that are not the heart of a training step, but must not be slow either."""

from dataclasses import dataclass
from math import prod
from tempfile import NamedTemporaryFile
from types import ModuleType
from typing import IO, Any

import numpy as np

from croton_models.bench.case import Arrays, Case, Shape, require
from croton_models.bench.kernels import Chain, Formula, Gemm, Reduction, Sum


class GemmOfTransposedLeft(Gemm):
    @property
    def shapes(self) -> list[Shape]:
        return [(self.k, self.m), (self.k, self.n)]

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        left, right = operands
        return left.T @ right


class GemmOfTransposedRight(Gemm):
    @property
    def shapes(self) -> list[Shape]:
        return [(self.m, self.k), (self.n, self.k)]

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        left, right = operands
        return left @ right.T


@dataclass(frozen=True)
class BatchedGemm(Gemm):
    batch: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.batch, *shape) for shape in super().shapes]

    @property
    def flops(self) -> int:
        return self.batch * super().flops

    @property
    def written(self) -> int:
        return self.batch * super().written


@dataclass(frozen=True)
class Outer(Formula):
    m: int
    n: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.m,), (self.n,)]

    @property
    def written(self) -> int:
        return self.m * self.n

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        return library.outer(*operands)


@dataclass(frozen=True)
class Prediction(Formula):
    """The class that a perceptron gives each row."""

    batch: int
    inputs: int
    hidden: int
    outputs: int

    @property
    def shapes(self) -> list[Shape]:
        first = [(self.inputs, self.hidden), (self.hidden,)]
        return [(self.batch, self.inputs), *first, (self.hidden, self.outputs), (self.outputs,)]

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.hidden * (self.inputs + self.outputs)

    @property
    def written(self) -> int:
        return self.batch

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        x, w, b, w_out, b_out = operands
        return (library.tanh(x @ w + b) @ w_out + b_out).argmax(1)


@dataclass(frozen=True)
class Rescaling(Formula):
    """Each channel of each image times one number, plus another."""

    batch: int
    image: Shape

    @property
    def shapes(self) -> list[Shape]:
        per_channel = self.image[0], *[1] * len(self.image[1:])
        return [(self.batch, *self.image), per_channel, per_channel]

    @property
    def written(self) -> int:
        return self.batch * prod(self.image)

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        x, scale, shift = operands
        return x * scale + shift


class Waves(Chain):
    def formula(self, library: ModuleType, *operands: Any) -> Any:
        a, b, c = operands
        return library.sin(9 * a) * library.cos(b) + c


class Powers(Chain):
    def formula(self, library: ModuleType, *operands: Any) -> Any:
        a, b, c = operands
        return (a + 1) ** b * library.log1p(c)


@dataclass(frozen=True)
class Gelu(Case):
    """Spelled with the error function, which NumPy lacks."""

    length: int

    @property
    def written(self) -> int:
        return self.length

    @property
    def shapes(self) -> list[Shape]:
        return [(self.length,)]


class Max(Sum):
    def formula(self, library: ModuleType, *operands: Any) -> Any:
        # PyTorch's `max` finds the positions too.
        return getattr(library, "amax", library.max)(*operands, self.axis)


class Argmax(Sum):
    def formula(self, library: ModuleType, *operands: Any) -> Any:
        return library.argmax(*operands, self.axis)


class Cumsum(Reduction, Formula):
    def formula(self, library: ModuleType, *operands: Any) -> Any:
        return library.cumsum(*operands, self.axis)


class Normalisation(Reduction):
    """To a mean of 0 and a variance of 1 along the axis."""

    epsilon = 1e-5


@dataclass(frozen=True)
class Transpose(Formula):
    """Swaps `axis` with the next."""

    shape: Shape
    axis: int

    def __post_init__(self) -> None:
        require(self.axis + 1 < len(self.shape), f"no axis follows axis {self.axis}")

    @property
    def shapes(self) -> list[Shape]:
        return [self.shape]

    @property
    def written(self) -> int:
        return prod(self.shape)

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        return library.swapaxes(*operands, self.axis, self.axis + 1)


@dataclass(frozen=True)
class Stencil(Formula):
    """The five-point Laplacian."""

    rows: int
    columns: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.rows + 2, self.columns + 2)]

    @property
    def written(self) -> int:
        return self.rows * self.columns

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        (u,) = operands
        return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


class Concatenation(Reduction, Formula):
    @property
    def shapes(self) -> list[Shape]:
        return super().shapes * 3

    def formula(self, library: ModuleType, *operands: Any) -> Any:
        return library.concatenate(operands, self.axis)


@dataclass(frozen=True)
class Gather(Case):
    """Rows of a table, by their numbers."""

    rows: int
    columns: int
    picks: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.rows, self.columns)]

    @property
    def written(self) -> int:
        return self.picks * self.columns

    @property
    def read(self) -> int:
        return self.picks * self.columns

    def operands(self, dtype: str) -> Arrays:
        numbers = np.random.default_rng(1).integers(self.rows, size=self.picks)
        return [*super().operands(dtype), numbers]


class Scatter(Gather):
    """Adds rows into a table of zeros, as the gradient of a gather does."""

    @property
    def shapes(self) -> list[Shape]:
        return [(self.picks, self.columns)]

    @property
    def written(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class Uniform(Case):
    """Random numbers, in the dtype of the one operand."""

    slack = 30  # Each engine draws its own.

    length: int

    def __post_init__(self) -> None:
        require(self.length >= 10**6, "the check of the moments needs a length of a million")

    @property
    def shapes(self) -> list[Shape]:
        return [(1,)]

    @property
    def written(self) -> int:
        return self.length

    def comparable(self, results: Arrays, operands: Arrays) -> np.ndarray:
        return np.array([results[0].mean(), results[0].std()], "float32")


class Normal(Uniform):
    pass


@dataclass(frozen=True)
class Recurrence(Case):
    """The last state of `h = tanh(x[t] + h @ w)`, from zeros."""

    steps: int
    batch: int
    units: int

    @property
    def shapes(self) -> list[Shape]:
        return [(self.steps, self.batch, self.units), (self.units, self.units)]

    @property
    def flops(self) -> int:
        return 2 * self.steps * self.written * self.units

    @property
    def written(self) -> int:
        return self.batch * self.units

    def operands(self, dtype: str) -> Arrays:
        x, w = super().operands(dtype)
        return [x, w / self.units**0.5]  # Larger weights would be chaotic, and engines disagree.


@dataclass(frozen=True)
class TableFile(Case):
    """Reading a CSV file of numbers, and standardising its columns."""

    rows: int
    columns: int

    def __post_init__(self) -> None:
        require(self.rows > 1, "a column needs two rows to have a deviation")

    @property
    def shapes(self) -> list[Shape]:
        return [(self.rows, self.columns)]

    @property
    def written(self) -> int:
        return self.rows * self.columns

    def saved(self, values: np.ndarray) -> IO[str]:
        """The file lasts as long as this object."""
        file = NamedTemporaryFile("w", suffix=".csv")  # noqa: SIM115
        header = ",".join(f"x{n}" for n in range(self.columns))
        np.savetxt(file.name, values, "%.6f", ",", header=header, comments="")
        return file

    def comparable(self, results: Arrays, operands: Arrays) -> np.ndarray:
        return results[0].astype("float32")  # as croton encodes it
