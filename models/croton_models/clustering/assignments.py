"""Each point's nearest centroid and each cluster's sum, kept up to date as the centroids move."""

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import with_totals
from croton_models.clustering.distances import squared_lengths
from croton_models.clustering.screen import Screen

LEAST_SCREENED = (
    2**20
)  # rows x columns x (clusters + 16); below it, bounds cost more than they save


class Assignment:
    labels: np.ndarray
    sums: np.ndarray  # in float64, of the points less `origin`
    sizes: np.ndarray
    squares: np.ndarray  # each point's squared distance from `origin`

    def __init__(self, points: np.ndarray, clusters: int, device: str | None) -> None:
        self.points, self.clusters, self.device = points, clusters, device
        # Measuring from the middle lets data far from zero keep its digits.
        sample = np.sort(points[:: 1 + len(points) // 64], axis=0)
        self.origin = sample[len(sample) // 2]

    def follow(self, centroids: np.ndarray, steps: np.ndarray) -> bool:
        """Catch up with centroids that took steps of these lengths. Has any label changed?"""
        raise NotImplementedError

    def transfer(self, rows: np.ndarray, labels: np.ndarray) -> None:
        """Put a few points into other clusters than their nearest."""
        offsets = self.points[rows].astype(np.float64) - self.origin
        np.subtract.at(self.sums, self.labels[rows], offsets)
        np.add.at(self.sums, labels, offsets)
        self.labels[rows] = labels
        self.sizes = self.count(self.labels)

    def variance(self) -> float:
        """The mean of the columns' variances."""
        mean = self.sums.sum(axis=0) / len(self.points)
        return (self.squares.mean(dtype=np.float64) - mean @ mean) / len(mean)

    def count(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=self.clusters)


class Afresh(Assignment):
    """Assigns all the points every time, in one call."""

    def __init__(self, points: np.ndarray, centroids: np.ndarray, device: str | None) -> None:
        super().__init__(points, len(centroids), device)
        size = max(512, 2 ** (len(points) - 1).bit_length())  # Similar lengths share their kernels.
        self.padded = np.resize(points, (size, points.shape[1]))
        self.present = (np.arange(size) < len(points)).astype(np.float32)
        self.function = _assign.for_one_block(self.padded, centroids, self.origin, device=device)
        self.assign(centroids)

    def assign(self, centroids: np.ndarray) -> None:
        *rowwise, self.sums = self.function(self.present, self.padded, centroids, self.origin)
        self.labels, self.squares = (array[: len(self.points)] for array in rowwise)
        self.sizes = self.count(self.labels)

    def follow(self, centroids: np.ndarray, steps: np.ndarray) -> bool:
        before = self.labels
        self.assign(centroids)
        return bool((self.labels != before).any())


class Screened(Assignment):
    """Assigns only the points that are in doubt, and moves those that change between the sums."""

    def __init__(self, points: np.ndarray, centroids: np.ndarray, device: str | None) -> None:
        super().__init__(points, len(centroids), device)
        found = _assign([points], centroids, self.origin, device=device)
        self.labels, self.squares, self.sums = found
        self.sizes = self.count(self.labels)
        self.screen = Screen(points, self.origin, self.squares, device)

    def follow(self, centroids: np.ndarray, steps: np.ndarray) -> bool:
        rows = self.screen.doubtful(self.labels, centroids, steps)
        if not len(rows):
            return False
        labels, gains = _reassign(
            [self.points, self.labels], centroids, self.origin, chosen=rows, device=self.device
        )
        before = self.labels[rows]
        self.labels[rows] = labels
        self.sums += gains
        self.sizes += self.count(labels) - self.count(before)
        return bool((labels != before).any())

    def transfer(self, rows: np.ndarray, labels: np.ndarray) -> None:
        super().transfer(rows, labels)
        self.screen.margins[rows] = 0


def assign(points: np.ndarray, centroids: np.ndarray, device: str | None) -> Assignment:
    is_small = points.size * (len(centroids) + 16) < LEAST_SCREENED
    return (Afresh if is_small else Screened)(points, centroids, device)


@with_totals(1)
def _assign(present: Variable, points: Variable, centroids: Variable, origin: Variable) -> tuple:
    labels, squares = T.nearest(points, centroids), squared_lengths(points - origin)
    return labels, squares, _sums(present, points, labels, centroids, origin)


@with_totals(1, longest=2048)  # Few points change at a time.
def _reassign(
    present: Variable, points: Variable, before: Variable, centroids: Variable, origin: Variable
) -> tuple:
    labels = T.nearest(points, centroids)
    moves = present * T.neq(labels, before)
    arrivals, departures = (_sums(moves, points, at, centroids, origin) for at in (labels, before))
    return labels, arrivals - departures


def _sums(
    weights: Variable, points: Variable, labels: Variable, centroids: Variable, origin: Variable
) -> Variable:
    offsets = (T.cast(points, "float64") - origin) * weights[:, None]
    return T.inc_subtensor(T.zeros(centroids.shape, "float64")[labels], offsets)
