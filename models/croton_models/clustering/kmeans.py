"""Lloyd's K-means."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from croton_models.clustering.assignments import Assignment, assign
from croton_models.clustering.distances import all_squared_misses, inertia
from croton_models.errors import InputError


@dataclass(frozen=True)
class Clustering:
    centroids: np.ndarray
    labels: np.ndarray  # each point's nearest centroid
    inertia: float  # the sum of the squared distances to them
    iterations: int


def kmeans(
    points: np.ndarray,
    starts: Iterable[np.ndarray],
    iterations: int = 300,
    tolerance: float = 1e-4,
    device: str | None = None,
) -> Clustering:
    """The best of one run from each set of starting centroids. `points` are float32 or float64.

    A run ends when no point changes cluster, or when the centroids' squared steps add up to no
    more than `tolerance` times the mean variance of the columns.
    """
    points = np.ascontiguousarray(points)
    with np.errstate(all="ignore"):
        runs = (_lloyd(points, start, iterations, tolerance, device) for start in starts)
        best = min(runs, key=lambda run: run.inertia)
    if not np.isfinite(best.inertia):
        raise InputError(f"the squares of the data overflow {points.dtype}; scale it down")
    return best


def _lloyd(
    points: np.ndarray, start: np.ndarray, iterations: int, tolerance: float, device: str | None
) -> Clustering:
    centroids = start.astype(points.dtype)
    assignment = assign(points, centroids, device)
    negligible = tolerance * assignment.variance()
    done, is_settled = 0, False
    while done < iterations:
        done += 1
        if is_settled:  # scikit-learn counts the iteration that finds nothing to do.
            break
        before, centroids = centroids, _means(assignment, centroids)
        moves = (centroids - before).astype(np.float64)
        squared_steps = np.vecdot(moves, moves)
        is_settled = not assignment.follow(centroids, np.sqrt(squared_steps))
        if squared_steps.sum() <= negligible:
            break
    labels = assignment.labels
    return Clustering(centroids, labels, inertia(points, centroids, device, labels), done)


def _means(assignment: Assignment, centroids: np.ndarray) -> np.ndarray:
    if not assignment.sizes.all():
        _seed_empty_clusters(assignment, centroids)
    sizes = assignment.sizes[:, None]
    means = (assignment.sums / sizes + assignment.origin).astype(centroids.dtype)
    return means if sizes.all() else np.where(sizes, means, centroids)


def _seed_empty_clusters(assignment: Assignment, centroids: np.ndarray) -> None:
    """Each takes one of the points that are furthest from their centroids."""
    empty = np.flatnonzero(assignment.sizes == 0)
    assignment.sums[empty] = 0  # as they are, but for rounding
    rows = [assignment.points, assignment.labels]
    misses = all_squared_misses(rows, centroids, device=assignment.device)
    furthest = np.argpartition(misses, -len(empty))[: -len(empty) - 1 : -1]
    furthest = furthest[misses[furthest] > 0]
    assignment.transfer(furthest, empty[: len(furthest)])
