"""A model that describes images by a learned dictionary, and predicts with a linear layer."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

from croton_models.architectures import build_network, output_for
from croton_models.data import Dataset, Examples
from croton_models.data.features import Features, Pixels, mean_and_deviation
from croton_models.dictionaries.layers import PatchCodes, Standardise
from croton_models.dictionaries.learning import learn_dictionary, sample_patches
from croton_models.dictionaries.settings import MODEL, FeatureSettings
from croton_models.errors import InputError
from croton_models.files import Arrays
from croton_models.layers import FLOAT, Rng
from croton_models.memory import require_memory
from croton_models.model import Model
from croton_models.network import Network
from croton_models.recipes import choose_recipe
from croton_models.training import Training

IMAGES_AT_ONCE = 256
STANDARD_GAIN = 64  # Standardised images get about the contrast of a photograph's bytes.


class FeaturePipeline:
    """`learn`, then `encode`. What is left is to train the last layer on the result."""

    def __init__(
        self, data: Dataset, settings: FeatureSettings, loss: str, device: str | None = None
    ) -> None:
        features = data.features
        if len(features.shape) != 3:
            raise InputError(f"{MODEL} needs images; `croton cluster` takes tables")
        assert data.target is not None
        self.data, self.settings = data, settings
        atoms = settings.atoms(channels=features.shape[0])
        rows = sum(len(split) for split in (data.train, data.valid, data.test) if split)
        require_memory(16 * atoms * rows, "the features", "pass fewer --centroids")
        gain = 256 / features.ceiling if isinstance(features, Pixels) else STANDARD_GAIN
        self.encoder = PatchCodes(
            atoms, settings.patch, settings.stride, settings.chosen_code, settings.alpha, gain
        )
        self.standardise = Standardise()
        layers = [self.encoder, self.standardise, output_for(data.target, loss)]
        self.model = Model(Network(features.shape, layers), features, data.target, device)

    def learn(self, seed: int) -> None:
        rng, device, encoder = Rng(seed), self.model.device, self.encoder
        images = self.data.all_training_inputs
        patches = sample_patches(images, encoder.gain, self.settings, rng, device)
        encoder.mean.set_value(patches.mean)
        encoder.whitening.set_value(patches.whitening)
        atoms = learn_dictionary(patches.rows, encoder.atoms, self.settings, rng, device)
        encoder.dictionary.set_value(atoms)

    def encode(self, show_progress: bool = False) -> Dataset:
        """The data, with each image replaced by its standardised features."""
        encode = self.model.compile(self.encoder)
        progress = partial(trange, desc="encoding", leave=False, disable=not show_progress)
        width = 4 * self.encoder.atoms
        splits = {}
        for name in ("train", "valid", "test"):
            if split := getattr(self.data, name):
                codes = np.empty((len(split), width), FLOAT)
                for start in progress(0, len(split), IMAGES_AT_ONCE):
                    span = np.s_[start : start + IMAGES_AT_ONCE]
                    codes[span] = encode(split.inputs[span])
                splits[name] = Examples(codes, split.targets)

        mean, deviation = np.array(mean_and_deviation(splits["train"].inputs), FLOAT)
        deviation = np.sqrt(deviation**2 + 0.01)  # A feature that is all but unused stays small.
        self.standardise.mean.set_value(mean)
        self.standardise.deviation.set_value(deviation)
        for split in splits.values():
            np.divide(np.subtract(split.inputs, mean, split.inputs), deviation, split.inputs)
        return Dataset(Features((width,)), self.data.target, **splits)

    def save(self, path: Path, weights: Arrays) -> None:
        """Write the model, given the weights of a network that is its last layer alone."""
        network = self.model.network
        depth = str(len(network.layers) - 1)
        last = {depth + name.removeprefix("0"): array for name, array in weights.items()}
        self.model.save(path, network.get_weights() | last)


def linear_training(encoded: Dataset, device: str | None = None, **options: Any) -> Training:
    """Logistic regression, with the heavy weight decay that so many features need."""
    defaults = {"l2": 0.005}
    recipe = choose_recipe("logreg", encoded, **defaults | options)
    return Training(replace(recipe, model=MODEL), encoded, build_network(recipe, encoded), device)
