"""What every reader returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "val", "validation", "dev"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class Examples:
    """Rows of inputs, each with its target. Images are (row, channel, height, width)."""

    inputs: Any  # an array, or a Table or DataFrame that is still to be encoded
    targets: np.ndarray | None = None  # None or NaN in a row where the target is unknown
    names: np.ndarray | None = None  # how the user would find each row: a file, or a row number

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: np.ndarray | slice) -> Examples:
        return Examples(
            getattr(self.inputs, "iloc", self.inputs)[rows],
            None if self.targets is None else self.targets[rows],
            None if self.names is None else self.names[rows],
        )

    def labelled(self) -> np.ndarray:
        """Which rows have a target."""
        if self.targets is None:
            return np.zeros(len(self), bool)
        known = self.targets == self.targets
        if self.targets.dtype == object:
            known &= self.targets != np.array(None)
        return known.reshape(len(self), -1).all(axis=1)


# Some of "train", "valid" and "test". Data that comes undivided is all "train".
Splits = dict[str, Examples]


def item_names(splits: Splits, split: str) -> list:
    """What results call the rows of one split."""
    examples = splits[split]
    if examples.names is not None:
        return examples.names.tolist()
    return [f"{split}/{row}" if len(splits) > 1 else row for row in range(len(examples))]
