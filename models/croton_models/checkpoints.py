"""Saving a training run as it goes, and taking it up again."""

import time
from collections.abc import Callable
from pathlib import Path

from croton_models.data import Dataset
from croton_models.errors import InputError
from croton_models.files import Arrays, read_archive, write_archive
from croton_models.run_folder import RunFolder
from croton_models.training import Training

FORMAT_VERSION = 1
WORK_PER_SAVE = 40  # Train this many times as long as a save took, before the next one.

SaveModel = Callable[[Path, Arrays], None]


class Checkpoints:
    def __init__(
        self, folder: RunFolder, training: Training, data: Dataset, save_model: SaveModel
    ) -> None:
        """`data` and `save_model` are those of the whole model, of which a part may be trained."""
        self.save_model = save_model
        self.folder = folder
        self.training = training
        self.data_checksum = data.checksum()
        self.due = 0.0

    def read(self) -> tuple[dict, Arrays]:
        """What `Training.restore` takes."""
        header, arrays = read_archive(self.folder.checkpoint, "checkpoint", FORMAT_VERSION)
        if header["data_checksum"] != self.data_checksum:
            raise InputError(f"cannot resume {self.folder.path}: the data has changed since")
        return header, arrays

    def save(self) -> None:
        start = time.monotonic()
        header, arrays = self.training.snapshot()
        header["data_checksum"] = self.data_checksum
        write_archive(self.folder.checkpoint, "checkpoint", FORMAT_VERSION, header, arrays)
        self.save_best_model()
        self.due = start + (1 + WORK_PER_SAVE) * (time.monotonic() - start)

    def save_if_due(self) -> None:
        if time.monotonic() >= self.due:
            self.save()

    def save_best_model(self) -> None:
        if self.training.best_weights:
            self.save_model(self.folder.model, self.training.best_weights)
