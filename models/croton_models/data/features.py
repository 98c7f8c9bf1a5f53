"""How inputs become the array that a network takes. Fitted on the training split, and saved."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from croton_models.data.arrays import as_inputs
from croton_models.errors import InputError
from croton_models.memory import require_memory
from croton_models.records import Record

Statistics = tuple[float, ...]


@dataclass
class Features(Record):
    """Arrays of one shape, taken as they are."""

    shape: tuple[int, ...]  # of one encoded row
    dtype: ClassVar[str] = "float32"

    @property
    def feature_names(self) -> list[str]:
        return [f"x{index}" for index in range(self.shape[0])]

    def encode(self, inputs: Any) -> np.ndarray:
        return self.checked(inputs).astype(self.dtype, copy=False)

    def checked(self, inputs: Any) -> np.ndarray:
        if is_table(inputs):
            raise InputError(f"the model takes arrays or images of shape {self.shape}, not a table")
        array = as_inputs(inputs, "the data")
        if array.shape[1:] != self.shape:
            raise InputError(f"the model takes rows of shape {self.shape}, not {array.shape[1:]}")
        return array


@dataclass
class Numbers(Features):
    """Arrays, standardised by feature or by channel."""

    mean: Statistics
    deviation: Statistics

    def encode(self, inputs: Any) -> np.ndarray:
        array = self.checked(inputs)
        require_memory(4 * array.size, "the data as float32", "store images as uint8")
        along_channels = (-1,) + (1,) * (array.ndim - 2)
        # Subtracting in float64 keeps the detail of data that lies far from the origin.
        centred = np.empty(array.shape, self.dtype)
        np.subtract(array, np.reshape(self.mean, along_channels), out=centred)
        return np.divide(centred, np.reshape(self.deviation, along_channels), out=centred)


@dataclass
class Pixels(Features):
    """Images. They stay bytes, and the network's first layer scales each batch."""

    mean: Statistics
    deviation: Statistics
    ceiling: int = 256  # the least power of two that no training pixel exceeds
    dtype: ClassVar[str] = "uint8"

    def encode(self, inputs: Any) -> np.ndarray:
        array = self.checked(inputs)
        pixels = array.astype(self.dtype, copy=False)
        if pixels is not array and (pixels != array).any():
            raise InputError("the model takes pixels that are whole numbers from 0 to 255")
        return pixels

    @property
    def is_like_ink(self) -> bool:
        """Whether pixels are mostly black or white, which gives the most variance for a mean."""
        mean = np.array(self.mean)
        return bool((np.square(self.deviation) > mean * (self.ceiling - mean) / 2).all())


def is_table(inputs: object) -> bool:
    return hasattr(inputs, "columns")  # Asking pandas would mean importing it.


def fit_features(inputs: Any, **column_options: Any) -> Features:
    if is_table(inputs):
        from croton_models.data.columns import fit_columns

        return fit_columns(inputs, **column_options)
    if given := [name for name, value in column_options.items() if value]:
        raise InputError(f"--{given[0]} applies only to tables")
    mean, deviation = mean_and_deviation(inputs)
    if inputs.ndim == 4 and inputs.dtype == np.uint8:
        ceiling = 2 ** (int(inputs.max()) - 1).bit_length()
        return Pixels(inputs.shape[1:], mean, deviation, ceiling)
    return Numbers(inputs.shape[1:], mean, deviation)


@np.errstate(over="ignore", invalid="ignore")
def mean_and_deviation(
    array: np.ndarray, missing: np.ndarray | None = None
) -> tuple[Statistics, Statistics]:
    """For each feature or channel, but for `missing` cells. A constant gets a deviation of 1."""
    axes = (0, *range(2, array.ndim))
    count: Any = array.size // array.shape[1]
    if missing is not None:
        array, count = np.where(missing, 0, array), np.maximum(1, count - missing.sum(axes))
    mean = np.sum(array, axes, np.float64) / count
    centre = np.expand_dims(mean, axes)
    if missing is not None:
        array = np.where(missing, centre, array)
    blocks = np.array_split(array, 1 + array.size // 2**20)  # to bound the float64 temporaries
    deviation = np.sqrt(sum(np.square(block - centre).sum(axes) for block in blocks) / count)
    if not np.isfinite(deviation).all():
        raise InputError(f"numbers up to {abs(array).max():.3g} are too large to standardise")
    varies = deviation > 1e-12 * np.abs(mean)
    return tuple(mean.tolist()), tuple(np.where(varies, deviation, 1.0).tolist())
