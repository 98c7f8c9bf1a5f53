"""Lloyd's K-means."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from croton_models.clustering.assignments import Assignment, assign
from croton_models.clustering.distances import all_squared_misses, inertia
from croton_models.data.spread import Rows, Spread
from croton_models.errors import InputError


@dataclass(frozen=True)
class Clustering:
    centroids: np.ndarray
    labels: np.ndarray  # each point's nearest centroid
    inertia: float  # the sum of the squared distances to them
    iterations: int


def kmeans(
    points: Rows,
    starts: Iterable[np.ndarray],
    iterations: int = 300,
    tolerance: float = 1e-4,
    device: str | None = None,
) -> Clustering:
    """The best of one run from each set of starting centroids. `points` are float32 or float64.

    A run ends when no point changes cluster, or when the centroids' squared steps add up to no
    more than `tolerance` times the mean variance of the columns. If the points are `Spread`, every
    rank must pass the same starts, and gets the whole result.
    """
    spread = Spread.of(points)
    if len(spread) < spread.ranks.size:
        raise InputError(f"{spread.ranks.size} ranks cannot share {len(spread)} rows")
    with np.errstate(all="ignore"):
        runs = (_lloyd(spread, start, iterations, tolerance, device) for start in starts)
        best = min(runs, key=lambda run: run.inertia)
    if not np.isfinite(best.inertia):
        raise InputError(f"the squares of the data overflow {spread.here.dtype}; scale it down")
    return replace(best, labels=spread.of_all_rows(best.labels))


def _lloyd(
    spread: Spread, start: np.ndarray, iterations: int, tolerance: float, device: str | None
) -> Clustering:
    centroids, total = start.astype(spread.here.dtype), spread.ranks.total
    assignment = assign(spread, centroids, device)
    negligible = tolerance * assignment.variance()
    done, is_settled = 0, False
    while done < iterations:
        done += 1
        if is_settled:  # scikit-learn counts the iteration that finds nothing to do.
            break
        before, centroids = centroids, _means(assignment, centroids)
        moves = (centroids - before).astype(np.float64)
        squared_steps = np.vecdot(moves, moves)
        has_changed = assignment.follow(centroids, np.sqrt(squared_steps))
        is_settled = not total(np.array(int(has_changed)))
        if squared_steps.sum() <= negligible:
            break
    labels = assignment.labels
    misses = total(np.array(inertia(assignment.points, centroids, device, labels)))
    return Clustering(centroids, labels, float(misses), done)


def _means(assignment: Assignment, centroids: np.ndarray) -> np.ndarray:
    total = assignment.ranks.total
    if not (sizes := total(assignment.sizes)).all():
        _seed_empty_clusters(assignment, centroids, np.flatnonzero(sizes == 0))
        sizes = total(assignment.sizes)
    sizes = sizes[:, None]
    means = (total(assignment.sums) / sizes + assignment.origin).astype(centroids.dtype)
    return means if sizes.all() else np.where(sizes, means, centroids)


def _seed_empty_clusters(assignment: Assignment, centroids: np.ndarray, empty: np.ndarray) -> None:
    """Each takes one of the points that are furthest from their centroids."""
    assignment.sums[empty] = 0  # as they are, but for rounding
    rows, spread = [assignment.points, assignment.labels], assignment.spread
    misses = spread.of_all_rows(all_squared_misses(rows, centroids, device=assignment.device))
    furthest = np.argpartition(misses, -len(empty))[: -len(empty) - 1 : -1]
    furthest = furthest[misses[furthest] > 0]
    is_here = spread.is_here[furthest]
    assignment.transfer(spread.places(furthest[is_here]), empty[: len(furthest)][is_here])
