"""A data set that the first rank reads, and of which each rank then keeps a share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from croton.ranks import Ranks
from croton_models.data.dataset import Dataset
from croton_models.data.examples import Examples
from croton_models.data.spread import Spread, kept_on_first


@dataclass(frozen=True)
class SharedOut(Dataset):
    """Its arrays are `Spread`, so a `Training` on it runs on all their ranks."""

    whole_checksum: int = 0

    @cached_property
    def all_training_inputs(self) -> Any:
        if not self.unlabelled:
            return self.train.inputs
        return Spread.joined([*map(Spread.of, [self.train.inputs, *self.unlabelled])])

    def checksum(self) -> int:
        return self.whole_checksum


def share_out(load: Callable[[], Dataset], ranks: Ranks) -> Dataset:
    """Only the first rank calls `load`, so the others need neither the files nor room for them."""
    if ranks.size == 1:
        return load()
    data = kept_on_first(load, _emptied, ranks)
    checksum = ranks.from_first(data.checksum)
    shares = _mapped(lambda rows: Spread.from_first(rows, ranks), data)
    return SharedOut(
        data.features, data.target, is_mnist=data.is_mnist, whole_checksum=checksum, **shares
    )


def held_out_on_first(data: Dataset) -> Dataset:
    """The data, with the whole of its validation and test splits back on the first rank."""
    held_out = {"valid": data.valid, "test": data.test}
    gathered: dict[str, Any] = {
        name: _each(lambda rows: Spread.of(rows).on_first(), split)
        for name, split in held_out.items()
    }
    return replace(data, **gathered)


def _emptied(data: Dataset) -> Dataset:
    return replace(data, **_mapped(lambda rows: rows[:0], data))


def _mapped(function: Callable[[Any], Any], data: Dataset) -> dict[str, Any]:
    """The fields of `data` that hold arrays, with `function` applied to each array."""
    splits = {name: _each(function, getattr(data, name)) for name in ("train", "valid", "test")}
    return {**splits, "unlabelled": tuple(map(function, data.unlabelled))}


def _each(function: Callable[[Any], Any], split: Examples | None) -> Examples | None:
    if split is None:
        return None
    inputs, targets = split.inputs, split.targets
    return Examples(function(inputs), None if targets is None else function(targets))
