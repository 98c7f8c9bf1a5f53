"""Dictionaries of grey 16x16 patches, after Coates and Ng: `compare IMAGES PNG`, `data IMAGES`."""

import sys
import time
from pathlib import Path

import numpy as np

from croton_models.data import read
from croton_models.dictionaries.learning import learn_dictionary, sample_patches
from croton_models.dictionaries.settings import METHODS, FeatureSettings
from croton_models.dictionaries.spherical import all_best_atoms
from croton_models.layers import Rng
from croton_models.pictures import mosaics
from croton_models.pictures.canvas import new_figure, save

ATOMS = 256
HELD_OUT = 20_000


def grey(source: str) -> np.ndarray:
    return read(source)["train"].inputs.mean(axis=1, keepdims=True, dtype=np.float32)


def compare(source: str, picture: str) -> None:
    """What each method learns with and without whitening, and how long it takes."""
    images, figure = grey(source), new_figure(12, 6.6)
    for row, plain in zip(figure.subplots(2, len(METHODS)), (True, False), strict=True):
        settings = FeatureSettings(patch=16, patches=100_000, no_whitening=plain)
        rows = sample_patches(images, 1, settings, Rng(0)).rows
        for axes, method in zip(row, METHODS, strict=True):
            learn_dictionary(rows, ATOMS, FeatureSettings(method, iterations=3), Rng(0))  # compiles
            start = time.perf_counter()
            atoms = learn_dictionary(rows, ATOMS, FeatureSettings(method), Rng(0))
            title = f"{method}, {'not whitened' if plain else 'whitened'}"
            print(f"{title}: {time.perf_counter() - start:.2f} s", flush=True)
            tiles = mosaics.stretched(atoms[:49].reshape(-1, 1, 16, 16))
            mosaics.show(axes, title, mosaics.mosaic(tiles, 7))
    save(figure, Path(picture))


def data(source: str) -> None:
    """The variance of unseen patches that spherical K-means explains, against its most."""
    images, counts = grey(source), (2_500, 10_000, 40_000, 160_000)
    print("patch", *(f"{count:>9,}" for count in counts))
    for side in (6, 10, 16):
        settings = FeatureSettings("spherical", patch=side, patches=HELD_OUT + counts[-1])
        unseen, rows = np.split(sample_patches(images, 1, settings, Rng(0)).rows, [HELD_OUT])
        explained = []
        for count in counts:
            atoms = learn_dictionary(rows[:count], ATOMS, settings, Rng(0))
            explained.append(np.sum(np.vecdot(unseen, atoms[all_best_atoms([unseen], atoms)]) ** 2))
        print(f"{side:>5}", *(f"{share / explained[-1]:9.0%}" for share in explained))


if __name__ == "__main__":
    {"compare": compare, "data": data}[sys.argv[1]](*sys.argv[2:])
