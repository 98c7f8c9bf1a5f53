"""A model that describes images by a learned dictionary, and predicts with a linear layer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

from croton_models.architectures import output_for
from croton_models.blockwise import Blockwise
from croton_models.data import Dataset, Examples
from croton_models.data.features import Features, Pixels
from croton_models.data.sharing import share_out
from croton_models.data.spread import Spread, kept_on_first
from croton_models.data.targets import Classes
from croton_models.dictionaries.layers import Level, PatchCodes
from croton_models.dictionaries.learning import Patches, learn_dictionary, sample_patches
from croton_models.dictionaries.settings import MODEL, FeatureSettings
from croton_models.errors import InputError
from croton_models.files import Arrays
from croton_models.layers import FLOAT, Rng
from croton_models.memory import require_memory
from croton_models.model import Model
from croton_models.network import Network
from croton_models.outputs import Hinge
from croton_models.recipes import choose_recipe
from croton_models.training import Training

LEAST_EPOCHS = 25
LEVELLED_AXES = 256
ROWS_AT_ONCE = 512
STANDARD_GAIN = 64  # Standardised images get about the contrast of a photograph's bytes.


class FeaturePipeline:
    """`learn`, then `encode`, then run the `training` on the result."""

    def __init__(
        self, data: Dataset, settings: FeatureSettings, loss: str, device: str | None = None
    ) -> None:
        features = data.features
        if len(features.shape) != 3:
            raise InputError(f"{MODEL} needs images; `croton cluster` takes tables")
        assert data.target is not None
        self.data, self.settings, self.ranks = data, settings, Spread.of(data.train.inputs).ranks
        atoms = settings.atoms(channels=features.shape[0])
        rows = sum(len(split) for split in (data.train, data.valid, data.test) if split)
        require_memory(16 * atoms * rows, "the features", "pass fewer --centroids")
        gain = 256 / features.ceiling if isinstance(features, Pixels) else STANDARD_GAIN
        self.encoder = PatchCodes(
            atoms, settings.patch, settings.stride, settings.chosen_code, settings.alpha, gain
        )
        self.level = Level(min(LEVELLED_AXES, 4 * atoms))
        target = data.target
        last = (
            Hinge(len(target.labels)) if isinstance(target, Classes) else output_for(target, loss)
        )
        layers = [self.encoder, self.level, last]
        self.model = Model(Network(features.shape, layers), features, data.target, device)

    def learn(self, seed: int) -> None:
        rng, device, encoder = Rng(seed), self.model.device, self.encoder
        images = Spread.of(self.data.all_training_inputs).on_first()
        sample = partial(sample_patches, images, encoder.gain, self.settings, rng, device)
        patches = kept_on_first(sample, Patches.without_rows, self.ranks)
        encoder.mean.set_value(patches.mean)
        encoder.whitening.set_value(patches.whitening)
        atoms = learn_dictionary(
            patches.rows, encoder.atoms, self.settings, rng, device, self.ranks
        )
        encoder.dictionary.set_value(atoms)

    def encode(self, show_progress: bool = False) -> Dataset:
        """The data, with each image replaced by its features. Each rank encodes its share."""
        encode, width = self.model.compile(self.encoder), 4 * self.encoder.atoms
        splits: dict[str, Any] = {}
        for name in ("train", "valid", "test"):
            if split := getattr(self.data, name):
                images, targets = Spread.of(split.inputs), Spread.of(split.targets)
                codes = Spread(np.empty((len(images.here), width), FLOAT), images.homes, self.ranks)
                _fill(codes.here, encode, images.here, show_progress)
                splits[name] = Examples(codes.on_first(), targets.on_first())
        encoded = Dataset(Features((width,)), self.data.target, **splits)
        return share_out(partial(self.levelled, encoded), self.ranks)

    def levelled(self, encoded: Dataset) -> Dataset:
        self.level.fit(encoded.train.inputs)
        apply = Blockwise(self.level)
        for split in filter(None, (encoded.train, encoded.valid, encoded.test)):
            _fill(split.inputs, lambda rows: apply([rows], device=self.model.device), split.inputs)
        return encoded

    def training(self, encoded: Dataset, **options: Any) -> Training:
        """Of the last layer alone. `options` are a `Recipe`'s fields."""
        epochs = max(LEAST_EPOCHS, choose_recipe("logreg", encoded).epochs)
        defaults = dict(l2=0.001, epochs=epochs, patience=epochs, decay=0.01 ** (1 / epochs))
        if len(encoded.train) >= 10_000:
            defaults["batch"] = 256
        if options.get("optimiser", "adam") == "adam":
            defaults["rate"] = 0.002
        recipe = replace(choose_recipe("logreg", encoded, **defaults | options), model=MODEL)
        network = Network(encoded.features.shape, self.model.network.layers[-1:])
        return Training(recipe, encoded, network, self.model.device)

    def save(self, path: Path, weights: Arrays) -> None:
        """Write the model, given the weights of a network that is its last layer alone."""
        network = self.model.network
        depth = str(len(network.layers) - 1)
        last = {depth + name.removeprefix("0"): array for name, array in weights.items()}
        self.model.save(path, network.get_weights() | last)


def _fill(
    results: np.ndarray, function: Callable, rows: np.ndarray, show_progress: bool = False
) -> None:
    """A part at a time, so that the features are never in memory twice."""
    for start in trange(0, len(rows), ROWS_AT_ONCE, leave=False, disable=not show_progress):
        span = np.s_[start : start + ROWS_AT_ONCE]
        results[span] = function(rows[span])
