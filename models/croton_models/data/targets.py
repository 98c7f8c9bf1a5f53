"""What a model predicts: one of some classes, or numbers."""

import logging
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from croton_models.data.features import Statistics, mean_and_deviation
from croton_models.errors import InputError
from croton_models.records import Record

log = logging.getLogger(__name__)

Task = Literal["classify", "regress"]
FEW_VALUES = 20


@dataclass
class Classes(Record):
    labels: tuple[str | float, ...]

    @classmethod
    def fit(cls, targets: np.ndarray) -> "Classes":
        if targets.dtype.kind == "f" and _are_whole(targets):
            if (longest := abs(targets).max()) >= 2**53:
                raise InputError(
                    f"class {longest:.3g} has too many digits; put a letter before each"
                )
            targets = targets.astype(np.int64)
        labels, numbers = numbered(targets)
        counts = np.bincount(numbers)
        if len(labels) < 2:
            raise InputError(f"every training row has the class {labels[0]!r}; two are needed")
        if counts.min() == 1 < counts.max():
            log.warning("class %r has one training row; is it misspelt?", labels[counts.argmin()])
        return cls(labels)

    def encode(self, targets: np.ndarray) -> np.ndarray:
        indices = {label: index for index, label in enumerate(self.labels)}
        try:
            return np.fromiter(map(indices.__getitem__, targets.tolist()), np.int32, len(targets))
        except KeyError as label:
            raise InputError(f"class {label} is in the held-out data but not in train") from None

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        return np.array(self.labels)[probabilities.argmax(axis=1)]


@dataclass
class Quantities(Record):
    """The network learns them standardised, so that one rate suits any unit."""

    mean: Statistics
    deviation: Statistics

    @classmethod
    def fit(cls, targets: np.ndarray) -> "Quantities":
        return cls(*mean_and_deviation(targets.reshape(len(targets), -1)))

    def encode(self, targets: np.ndarray) -> np.ndarray:
        return ((targets.reshape(len(targets), -1) - self.mean) / self.deviation).astype(np.float32)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        values = outputs * self.deviation + self.mean
        return values[:, 0] if len(self.mean) == 1 else values


Target = Classes | Quantities


def kind_of_target(targets: np.ndarray, task: Task | None) -> type[Target]:
    """Text is a class, and so are whole numbers that are few, or that count from 0 or 1."""
    if task not in (None, *get_args(Task)):
        raise InputError(f"task must be classify or regress, and is {task!r}")
    numeric = targets.dtype.kind in "biuf"
    if task == "regress" and not numeric:
        raise InputError(f"cannot regress on the target {targets[0]!r}, which is not a number")
    if task == "classify" and targets.ndim > 1:
        raise InputError(f"cannot classify by {targets.shape[1]} targets a row")
    if task == "regress" or targets.ndim > 1:
        return Quantities
    if task == "classify" or not numeric:
        return Classes
    values = np.unique(targets)
    counted = values[0] in (0, 1) and int(values[-1]) - int(values[0]) == len(values) - 1
    repeated = len(targets) >= 2 * len(values)
    like_classes = _are_whole(values) and repeated and (counted or len(values) <= FEW_VALUES)
    return Classes if like_classes else Quantities


def numbered(targets: np.ndarray) -> tuple[tuple, np.ndarray]:
    """The distinct targets in order, and each row's place among them."""
    # np.unique would sort all the rows, and compare text in Python to do so.
    rows = targets.tolist()
    places = {label: place for place, label in enumerate(sorted(set(rows)))}
    return tuple(places), np.fromiter(map(places.__getitem__, rows), int, len(rows))


def _are_whole(values: np.ndarray) -> bool:
    return bool((values % 1 == 0).all())
