"""From images to a dictionary of their patches."""

from typing import NamedTuple

import numpy as np

from croton.ranks import ALONE, Ranks
from croton_models.blockwise import Blockwise
from croton_models.clustering.kmeans import kmeans
from croton_models.data.spread import Spread
from croton_models.dictionaries.atoms import random_atoms
from croton_models.dictionaries.layers import whitened
from croton_models.dictionaries.patches import normalised, random_patches
from croton_models.dictionaries.principal import principal_components
from croton_models.dictionaries.settings import USUAL_ITERATIONS, FeatureSettings
from croton_models.dictionaries.sparse import sparse_coding
from croton_models.dictionaries.spherical import spherical_kmeans
from croton_models.errors import InputError
from croton_models.layers import FLOAT, Rng
from croton_models.memory import require_memory

_all_normalised = Blockwise(normalised)
_all_whitened = Blockwise(whitened)


class Patches(NamedTuple):
    """A sample that is ready to learn from, and what made it so."""

    rows: np.ndarray
    mean: np.ndarray
    whitening: np.ndarray

    def without_rows(self) -> "Patches":
        return self._replace(rows=self.rows[:0])


def sample_patches(
    images: np.ndarray, gain: float, settings: FeatureSettings, rng: Rng, device: str | None = None
) -> Patches:
    pixels = images.shape[1] * settings.patch**2
    size = 12 * settings.patches * pixels + 32 * pixels**2
    require_memory(size, "the patches", "pass fewer --patches or a smaller --patch")
    raw = random_patches(images, settings.patch, settings.patches, rng)
    rows = _all_normalised([raw], np.float32(gain), device=device)
    components = principal_components(rows, device)
    if not components.variances.any():
        raise InputError("the patches are all alike, so there is nothing to learn from them")
    damping = 0.1 if settings.patch <= 8 else 0.01
    matrix = np.eye(pixels) if settings.no_whitening else components.whitening(damping)
    mean, whitening = components.mean, matrix.astype(FLOAT)
    return Patches(_all_whitened([rows], mean, whitening, device=device), mean, whitening)


def learn_dictionary(
    rows: np.ndarray,
    count: int,
    settings: FeatureSettings,
    rng: Rng,
    device: str | None = None,
    ranks: Ranks = ALONE,
) -> np.ndarray:
    """From the first rank's rows. The others help with K-means."""
    iterations = settings.iterations or USUAL_ITERATIONS[settings.method]
    if count > (patches := ranks.from_first(len, rows)):
        raise InputError(f"{patches:,} patches are too few for {count:,} centroids")
    match settings.method:
        case "kmeans":
            start = ranks.from_first(random_atoms, rows, count, rng)
            return kmeans(Spread.from_first(rows, ranks), [start], iterations, 0, device).centroids
        case "spherical":
            return ranks.from_first(spherical_kmeans, rows, count, iterations, rng, device)
        case "sparse":
            return ranks.from_first(
                sparse_coding, rows, count, iterations, rng, device, settings.penalty
            )
    if count > rows.shape[1]:
        raise InputError(
            f"a patch has {rows.shape[1]} principal components, fewer than --centroids {count}"
        )
    return ranks.from_first(principal_components, rows, device).axes[:count].astype(rows.dtype)
