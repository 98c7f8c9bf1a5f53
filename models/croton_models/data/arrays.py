"""Arrays as users hold them, brought to one layout."""

import numpy as np
from numpy.typing import ArrayLike

from croton_models.errors import InputError

NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}


def as_inputs(value: ArrayLike, name: str) -> np.ndarray:
    """Finite numbers as (row, feature), or as images in (row, channel, height, width)."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {array.dtype} values, not numbers")
    if not 1 <= array.ndim <= 4 or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}; expected rows of numbers, or images")
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        row = finite.reshape(len(array), -1).all(axis=1).argmin()
        raise InputError(f"{name} holds NaN or infinity in row {row}, counting from 0")
    if array.ndim in (1, 3):
        return array[:, None]
    if array.ndim == 4 and array.shape[3] < array.shape[1] and array.shape[3] <= 4:
        return np.ascontiguousarray(array.transpose(0, 3, 1, 2))
    return array


def as_targets(value: ArrayLike, rows: int, name: str) -> np.ndarray:
    """One label or number a row, or several numbers. One-hot rows become labels."""
    array = np.asarray(value)
    if array.dtype == object:
        array = _unboxed(array)
    if array.ndim not in (1, 2) or len(array) != rows or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}, but there are {rows:,} rows of inputs")
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "replace")
    if array.dtype.kind == "f" and np.isinf(array).any():
        raise InputError(f"{name} holds infinity in row {np.argwhere(np.isinf(array))[0, 0]}")
    if array.ndim == 1 or array.shape[1] == 1:
        return array.ravel()
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} has {array.shape[1]} labels a row; expected one")
    if np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        return array.argmax(axis=1)
    return array


def _unboxed(objects: np.ndarray) -> np.ndarray:
    """Numbers with NaN where they are missing, or other labels with None."""
    import pandas as pd  # Few but its own columns hold objects.

    labels = np.where(pd.isna(objects), np.array(None), objects)
    is_numeric = pd.api.types.infer_dtype(labels.ravel()) in NUMERIC_OBJECTS
    return labels.astype(float) if is_numeric else labels
