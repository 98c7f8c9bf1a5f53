"""Lloyd's K-means, in which an iteration touches only the points that might change cluster.

After Hamerly, each point has a margin: how much further its second nearest centroid is than its
own, at least. A move of the centroids uses up no more of it than their steps are long. When it is
spent it is measured again, and only a point that then has none is assigned again. The result is
that of assigning every point in every iteration.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import Blockwise, with_totals
from croton_models.clustering.distances import (
    all_squared_misses,
    inertia,
    squared_lengths,
    squared_misses,
)
from croton_models.errors import InputError

WORTH_PICKING = 0.7  # Over this share of the rows, reading them all beats copying some.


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
    with np.errstate(over="ignore", invalid="ignore"):
        runs = (Lloyd(points, start, device).run(iterations, tolerance) for start in starts)
        best = min(runs, key=lambda run: run.inertia)
    if not np.isfinite(best.inertia):
        raise InputError(f"the squares of the data overflow {points.dtype}; scale it down")
    return best


class Lloyd:
    def __init__(self, points: np.ndarray, start: np.ndarray, device: str | None) -> None:
        self.points, self.device = points, device
        self.centroids = start.astype(points.dtype)
        # Sums and products are taken from here, so that data far from zero keeps its digits.
        self.origin = np.sort(self.centroids, axis=0)[len(start) // 2]
        self.margins = np.zeros(len(points), np.float32)
        self.labels, self.sums = _assign([points], self.centroids, self.origin, device=device)
        self.sizes = self.count(self.labels)

    def run(self, iterations: int, tolerance: float) -> Clustering:
        negligible = tolerance and tolerance * self.variance()
        done, is_settled = 0, False
        while done < iterations:
            done += 1
            if is_settled:  # scikit-learn counts the iteration that finds nothing to do.
                break
            steps = self.move_centroids()
            is_settled = not self.reassign(steps)
            if steps @ steps <= negligible:
                break
        return Clustering(self.centroids, self.labels, self.inertia(self.centroids), done)

    def move_centroids(self) -> np.ndarray:
        """Put each at the mean of its points, and return the lengths of their steps."""
        if not self.sizes.all():
            self.seed_empty_clusters()
        before, sizes = self.centroids, self.sizes[:, None]
        means = np.where(sizes, self.origin + self.sums / sizes.clip(1), before)
        self.centroids = means.astype(before.dtype)
        steps = self.centroids - before
        return np.sqrt(np.einsum("ij,ij->i", steps, steps, dtype=np.float64))

    def reassign(self, steps: np.ndarray) -> bool:
        """Give each point its nearest centroid, and tell whether any has changed."""
        self.margins -= (steps + steps.max()).astype(np.float32).take(self.labels)
        doubtful = (~(self.margins > 0)).nonzero()[0]  # An overflow leaves NaN, which is in doubt.
        rows, whole = [self.points, self.labels], [self.centroids, self.origin]
        if len(doubtful) > WORTH_PICKING * len(self.points):
            self.margins = _margins(rows, *whole, device=self.device)
            doubtful = (~(self.margins > 0)).nonzero()[0]
        elif len(doubtful):
            margins = _margins(rows, *whole, chosen=doubtful, device=self.device)
            self.margins[doubtful] = margins
            doubtful = doubtful[~(margins > 0)]
        if not len(doubtful):
            return False
        labels, gains = _reassign(rows, *whole, chosen=doubtful, device=self.device)
        self.sums += gains
        return self.relabel(doubtful, labels)

    def seed_empty_clusters(self) -> None:
        """Each takes one of the points that are furthest from their centroids."""
        self.sums[self.sizes == 0] = 0  # but for rounding
        empty = np.flatnonzero(self.sizes == 0)
        misses = all_squared_misses([self.points, self.labels], self.centroids, device=self.device)
        furthest = np.argpartition(misses, -len(empty))[: -len(empty) - 1 : -1]
        furthest = furthest[misses[furthest] > 0]
        empty = empty[: len(furthest)]
        offsets = self.points[furthest].astype(np.float64) - self.origin
        np.subtract.at(self.sums, self.labels[furthest], offsets)
        self.sums[empty] = offsets
        self.margins[furthest] = 0
        self.relabel(furthest, empty)

    def relabel(self, rows: np.ndarray, labels: np.ndarray) -> bool:
        before = self.labels[rows]
        self.labels[rows] = labels
        self.sizes += self.count(labels) - self.count(before)
        return bool((labels != before).any())

    def count(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(self.centroids))

    def inertia(self, centroids: np.ndarray) -> float:
        return inertia(self.points, centroids, self.device, self.labels)

    def variance(self) -> float:
        everywhere = np.empty_like(self.centroids)
        everywhere[:] = self.origin + self.sums.sum(axis=0) / len(self.points)
        return self.inertia(everywhere) / self.points.size


@Blockwise
def _margins(points: Variable, labels: Variable, centroids: Variable, origin: Variable) -> Variable:
    """One float32 product serves any dtype, as each term gives up what rounding might add."""
    x, c = T.cast(points - origin, "float32"), T.cast(centroids - origin, "float32")
    sure = 1 - T.cast(x.shape[1] + 8, "float32") * 2.0**-23
    scores = sure * squared_lengths(c) + T.dot(x, -2 * c.T)
    is_own = T.eq(T.cast(labels, "int32")[:, None], T.arange(c.shape[0], dtype="int32"))
    rival = T.min(T.switch(is_own, np.inf, scores), axis=1) + sure * squared_lengths(x)
    own = T.cast(squared_misses(points, labels, centroids), "float32")
    # Squares that are too small or too large for float32 prove nothing.
    return T.sqrt(T.clip(rival, 0, 1e36)) - T.sqrt(own / sure + 1e-30)


@with_totals(1)
def _assign(
    present: Variable, points: Variable, centroids: Variable, origin: Variable
) -> tuple[Variable, Variable]:
    labels = T.nearest(points, centroids)
    return labels, _sums(present, points, labels, centroids, origin)


@with_totals(1)
def _reassign(
    present: Variable, points: Variable, before: Variable, centroids: Variable, origin: Variable
) -> tuple[Variable, Variable]:
    labels = T.nearest(points, centroids)
    moves = present * T.neq(labels, before)
    arrivals, departures = (_sums(moves, points, at, centroids, origin) for at in (labels, before))
    return labels, arrivals - departures


def _sums(
    weights: Variable, points: Variable, labels: Variable, centroids: Variable, origin: Variable
) -> Variable:
    offsets = (T.cast(points, "float64") - origin) * weights[:, None]
    return T.inc_subtensor(T.zeros(centroids.shape, "float64")[labels], offsets)
