"""From points to their clusters, and a model that places new rows in them."""

from dataclasses import dataclass

import numpy as np

from croton.ranks import ALONE, Ranks
from croton_models.clustering import hierarchy
from croton_models.clustering.distances import all_nearest
from croton_models.clustering.kmeans import kmeans
from croton_models.clustering.layer import Nearest
from croton_models.clustering.seeding import spread_rows
from croton_models.data.features import Features
from croton_models.data.spread import Spread
from croton_models.errors import InputError
from croton_models.layers import FLOAT, Rng
from croton_models.model import Model
from croton_models.network import Network


@dataclass(frozen=True)
class Clusters:
    """Numbered from 0, the largest first."""

    labels: np.ndarray
    centroids: np.ndarray
    tree: np.ndarray | None = None

    def model(self, features: Features, device: str | None = None) -> Model:
        layer = Nearest(len(self.centroids))
        network = Network(features.shape, [layer])
        layer.centroids.set_value(self.centroids)
        return Model(network, features, None, device)


def by_kmeans(
    points: np.ndarray, k: int, starts: int, seed: int, device: str | None, ranks: Ranks = ALONE
) -> Clusters:
    """Of the first rank's points."""
    ranks.from_first(_require_distinct, points, k)
    rng, shares = Rng(seed), Spread.from_first(points, ranks)
    seeds = (ranks.from_first(spread_rows, points, k, rng, device) for _ in range(starts))
    found = kmeans(shares, seeds, device=device)
    centroids = found.centroids[_largest_first(found.labels, k)]
    labels = all_nearest([shares.here], centroids, device=device)
    return Clusters(shares.of_all_rows(labels), centroids)


def by_hierarchy(points: np.ndarray, k: int | None, height: float, linkage: str) -> Clusters:
    """Cut into `k` clusters, or without `k` at `height`."""
    _require_distinct(points, k or 1)
    tree = hierarchy.grow_tree(points, linkage)
    k = k or hierarchy.clusters_at(tree, height)
    branches = hierarchy.cut(tree, k)
    labels = _largest_first(branches, k).argsort()[branches]
    means = [points[labels == label].mean(axis=0, dtype=np.float64) for label in range(k)]
    return Clusters(labels, np.array(means, FLOAT), tree)


def _largest_first(labels: np.ndarray, k: int) -> np.ndarray:
    return np.argsort(-np.bincount(labels, minlength=k), kind="stable")


def _require_distinct(points: np.ndarray, k: int) -> None:
    distinct = set()
    for point in points:
        distinct.add((point + 0).tobytes())  # Adding zero turns -0.0 into 0.0.
        if len(distinct) >= k:
            return
    raise InputError(
        f"cannot make {k:,} clusters of {len(distinct):,} distinct "
        f"row{'s' * (len(distinct) > 1)}; pass a smaller -k"
    )
