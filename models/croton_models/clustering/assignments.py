"""Each point's nearest centroid and each cluster's sum, kept up to date as the centroids move."""

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import with_totals
from croton_models.clustering.distances import all_nearest, squared_lengths
from croton_models.clustering.screen import CrowdScreen, Screen
from croton_models.data.spread import Spread

# In rows x columns x (clusters + 16): below these, further calls cost more than they save.
LEAST_TRACKED, LEAST_SCREENED = 2**20, 2**26
LEAST_BOUNDED = 64  # columns x clusters, below which a point's bound costs more than its distances
LEAST_CROWD = 512  # clusters


class Assignment:
    """Of the points that are on this rank."""

    labels: np.ndarray
    sums: np.ndarray  # in float64, of the points less `origin`
    sizes: np.ndarray
    squares: np.ndarray  # each point's squared distance from `origin`

    def __init__(self, spread: Spread, device: str | None) -> None:
        self.spread, self.ranks, self.device = spread, spread.ranks, device
        self.points = points = np.ascontiguousarray(spread.here)
        # Measuring from the middle lets data far from zero keep its digits.
        sample = np.sort(points[:: 1 + len(points) // 64], axis=0)
        self.origin = self.ranks.gather(sample[len(sample) // 2])[0]

    def follow(self, centroids: np.ndarray, steps: np.ndarray) -> bool:
        """Catch up with centroids that took steps of these lengths. Has any label changed?"""
        raise NotImplementedError

    def transfer(self, rows: np.ndarray, labels: np.ndarray) -> None:
        """Put some points into other clusters."""
        if len(rows):
            before, self.labels[rows] = self.labels[rows], labels
            moved = [self.points.take(rows, axis=0), before, labels]
            sums, sizes = _gains(moved, self.sums, self.origin, device=self.device)
            self.sums += sums
            self.sizes += sizes

    def variance(self) -> float:
        """The mean of the columns' variances, over all ranks."""
        mean = self.ranks.total(self.sums.sum(axis=0)) / len(self.spread)
        return (self.spread.mean(self.squares) - mean @ mean) / len(mean)


class Afresh(Assignment):
    """Assigns and adds up all the points every time, in one call."""

    def __init__(self, spread: Spread, centroids: np.ndarray, device: str | None) -> None:
        super().__init__(spread, device)
        points = self.points
        grain = max(512, 2 ** len(points).bit_length() // 8)  # Similar lengths share their kernels.
        size = -(-len(points) // grain) * grain
        self.padded = np.resize(points, (size, points.shape[1]))
        self.present = (np.arange(size) < len(points)).astype(np.float32)
        self.function = _assign.for_one_block(self.padded, centroids, self.origin, device=device)
        self.assign(centroids)

    def assign(self, centroids: np.ndarray) -> None:
        found = self.function(self.present, self.padded, centroids, self.origin)
        *rowwise, self.sums, self.sizes = found
        self.labels, self.squares = (array[: len(self.points)] for array in rowwise)

    def follow(self, centroids: np.ndarray, steps: np.ndarray) -> bool:
        before = self.labels
        self.assign(centroids)
        return bool((self.labels != before).any())


class Tracked(Assignment):
    """Moves only the points that change between the sums."""

    def __init__(self, spread: Spread, centroids: np.ndarray, device: str | None) -> None:
        super().__init__(spread, device)
        found = _assign([self.points], centroids, self.origin, device=device)
        self.labels, self.squares, self.sums, self.sizes = found

    def follow(self, centroids: np.ndarray, steps: np.ndarray) -> bool:
        labels = all_nearest([self.points], centroids, device=self.device)
        rows = (labels != self.labels).nonzero()[0]
        self.transfer(rows, labels[rows])
        return len(rows) > 0


class Screened(Tracked):
    """Assigns only the points that are in doubt."""

    def __init__(self, spread: Spread, centroids: np.ndarray, device: str | None) -> None:
        super().__init__(spread, centroids, device)
        kind = Screen if len(centroids) < LEAST_CROWD else CrowdScreen
        self.screen = kind(self.points, self.origin, self.squares, device)

    def follow(self, centroids: np.ndarray, steps: np.ndarray) -> bool:
        rows = self.screen.doubtful(self.labels, centroids, steps)
        if len(rows) > 0.8 * len(self.points):
            return super().follow(centroids, steps)
        if not len(rows):
            return False
        labels, sums, sizes = _reassign(
            [self.points, self.labels], centroids, self.origin, chosen=rows, device=self.device
        )
        before, self.labels[rows] = self.labels[rows], labels
        self.sums += sums
        self.sizes += sizes
        return bool((labels != before).any())

    def transfer(self, rows: np.ndarray, labels: np.ndarray) -> None:
        super().transfer(rows, labels)
        self.screen.margins[rows] = 0


def assign(points: Spread, centroids: np.ndarray, device: str | None) -> Assignment:
    work = points.here.size * (len(centroids) + 16)
    if work >= LEAST_SCREENED and centroids.size >= LEAST_BOUNDED:
        return Screened(points, centroids, device)
    return (Afresh if work < LEAST_TRACKED else Tracked)(points, centroids, device)


@with_totals(2)
def _assign(present: Variable, points: Variable, centroids: Variable, origin: Variable) -> tuple:
    labels, squares = T.nearest(points, centroids), squared_lengths(points - origin)
    return labels, squares, *_totals(present, points, labels, centroids, origin)


@with_totals(2)
def _gains(
    present: Variable,
    points: Variable,
    before: Variable,
    after: Variable,
    sums: Variable,
    origin: Variable,
) -> tuple:
    lost, won = (_totals(present, points, labels, sums, origin) for labels in (before, after))
    return won[0] - lost[0], won[1] - lost[1]


@with_totals(2)
def _reassign(
    present: Variable, points: Variable, before: Variable, centroids: Variable, origin: Variable
) -> tuple:
    labels = T.nearest(points, centroids)
    moves = present * T.neq(labels, before)
    return labels, *_gains.expression(moves, points, before, labels, centroids, origin)


def _totals(
    present: Variable, points: Variable, labels: Variable, like: Variable, origin: Variable
) -> tuple[Variable, Variable]:
    """The sum and the size of each cluster. `like` has a row for each."""
    offsets = (T.cast(points, "float64") - origin) * present[:, None]
    sums = T.inc_subtensor(T.zeros(like.shape, "float64")[labels], offsets)
    return sums, T.inc_subtensor(T.zeros(like.shape[0], "int64")[labels], T.cast(present, "int64"))
