"""Distances between points and centroids."""

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import Blockwise


def squared_distances(points: Variable, centroids: Variable) -> Variable:
    """As (point, centroid), from differences, which stay accurate far from the origin."""
    return T.sum((points[:, None] - centroids) ** 2, axis=2)


def squared_misses(points: Variable, labels: Variable, centroids: Variable) -> Variable:
    """From each point to its own centroid."""
    return T.sum((points - centroids[labels]) ** 2, axis=1)


def squared_lengths(rows: Variable) -> Variable:
    return T.sum(rows**2, axis=1)


all_squared_distances = Blockwise(squared_distances)
all_squared_misses = Blockwise(squared_misses)
all_nearest = Blockwise(T.nearest)


def inertia(
    points: np.ndarray,
    centroids: np.ndarray,
    device: str | None = None,
    labels: np.ndarray | None = None,
) -> float:
    """The sum of the points' squared distances to their centroids: by default, the nearest."""
    if labels is None:
        labels = all_nearest([points], centroids, device=device)
    misses = all_squared_misses([points, labels], centroids, device=device)
    return float(misses.sum(dtype=np.float64))
