"""From what a reader returns to the arrays that training takes."""

import logging
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from croton_models.data import mnist
from croton_models.data.examples import Examples, Splits
from croton_models.data.features import Features, fit_features
from croton_models.data.splitting import divide, held_out_rows
from croton_models.data.targets import Classes, Target, Task, kind_of_target
from croton_models.errors import InputError

log = logging.getLogger(__name__)

HOLD_OUT = {"test": 0.15, "valid": 0.15}


@dataclass(frozen=True)
class Dataset:
    """Encoded splits, and the encodings, which were fitted on the training split alone."""

    features: Features
    target: Target | None
    train: Examples
    valid: Examples | None = None
    test: Examples | None = None
    unlabelled: tuple[np.ndarray, ...] = ()
    is_mnist: bool = False  # all of it, split as in the published results

    @cached_property
    def all_training_inputs(self) -> np.ndarray:
        """What an autoencoder learns from: the inputs with a label and those without."""
        if not self.unlabelled:
            return self.train.inputs
        return np.concatenate([self.train.inputs, *self.unlabelled])

    def checksum(self) -> int:
        arrays = list(self.unlabelled)
        for split in filter(None, (self.train, self.valid, self.test)):
            arrays += [split.inputs] if split.targets is None else [split.inputs, split.targets]
        return zlib.crc32(np.array([zlib.crc32(np.ascontiguousarray(a).data) for a in arrays]).data)


def prepare(
    splits: Splits,
    *,
    supervised: bool = True,
    task: Task | None = None,
    labels: int | None = None,
    unlabelled: Any = None,
    hold_out: Mapping[str, float] = HOLD_OUT,
    seed: int = 0,
    **column_options: Any,
) -> Dataset:
    """Make the splits of `hold_out` that are missing, then fit and apply the encodings.

    `labels` keeps that many training labels. The other training rows, those that came without a
    target, and the inputs in `unlabelled` serve for pre-training only. For tables,
    `column_options` are `ordinal`, `categorical` and `ignore`.
    """
    if "train" not in splits:
        raise InputError(f"the data has no training split, only {' and '.join(splits)}")
    splits = dict(splits)
    rng = np.random.default_rng(seed)
    spare = [] if unlabelled is None else [unlabelled]

    is_mnist = splits.keys() == {"train", "test"} and mnist.is_mnist(splits["train"])
    if is_mnist:
        splits["valid"] = splits["train"].take(np.s_[mnist.TRAINING_ROWS :])
        splits["train"] = splits["train"].take(np.s_[: mnist.TRAINING_ROWS])

    kind = None
    if supervised:
        spare += _set_aside_unlabelled(splits)
        kind = kind_of_target(_targets(splits["train"]), task)

    rows = len(splits["train"])
    for name, fraction in hold_out.items():
        if name not in splits:
            kept = len(splits["train"]) - held_out_rows(rows, fraction)
            splits["train"], splits[name] = divide(splits["train"], kept, kind is Classes, rng)

    features = fit_features(splits["train"].inputs, **column_options)
    if labels is not None and labels != len(splits["train"]):
        if labels > len(splits["train"]):
            raise InputError(f"--labels {labels}: training has only {len(splits['train']):,} rows")
        splits["train"], rest = divide(splits["train"], labels, kind is Classes, rng)
        spare.append(rest.inputs)
        is_mnist = False
    target = kind.fit(_targets(splits["train"])) if kind else None

    encoded = {
        name: Examples(
            features.encode(split.inputs), target.encode(_targets(split)) if target else None
        )
        for name, split in splits.items()
    }
    spare_inputs = tuple(map(features.encode, spare))
    return Dataset(features, target, **encoded, unlabelled=spare_inputs, is_mnist=is_mnist)


def _targets(examples: Examples) -> np.ndarray:
    assert examples.targets is not None
    return examples.targets


def _set_aside_unlabelled(splits: Splits) -> list[Any]:
    """Remove the rows that have no target, and return the inputs of those from training."""
    spare = []
    for name, split in list(splits.items()):
        known = split.labelled()
        if known.all():
            continue
        if name == "train" and not known.any():
            raise InputError(
                "the data has no targets: a table needs --target COLUMN, "
                "an .npz an array y, and images a folder for each class"
            )
        unknown = split.take(~known)
        first = np.argmin(known) if unknown.names is None else unknown.names[0]
        log.warning("setting aside %d row(s) with no target (first: %s)", len(unknown), first)
        if name == "train":
            spare.append(unknown.inputs)
        if known.any():
            splits[name] = split.take(known)
        else:
            del splits[name]
    return spare
