"""Which points might have a new nearest centroid, found without assigning them all.

After Hamerly, each point has a margin: how much further its second nearest centroid is than its
own, at least. A move of the centroids uses up no more of it than their steps are long. When it is
spent it is measured again, and only a point that then has none is in doubt.
"""

import numpy as np

import croton
import croton.tensor as T
from croton import Variable
from croton_models.blockwise import Blockwise
from croton_models.clustering.distances import squared_lengths, squared_misses

SWIFT_SHARE = 1 / 8
TRIAL_ROWS, LEAST_LASTING = 512, 0.3


class Screen:
    """It works on a centred copy in float32, and gives up whatever rounding might have added."""

    def __init__(
        self, points: np.ndarray, origin: np.ndarray, squares: np.ndarray, device: str | None
    ) -> None:
        """`squares` are the points' squared distances from `origin`."""
        self.origin, self.device = origin, device
        self.squares = squares.astype(np.float32, copy=False)
        self.margins = np.zeros(len(points), np.float32)
        # Tables of similar lengths share their kernels. The spare rows are never touched.
        self.table = np.empty((2 ** len(points).bit_length(), points.shape[1]), np.float32)
        self.points = np.subtract(points, origin, out=self.table[: len(points)])

    def doubtful(self, labels: np.ndarray, centroids: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The rows in doubt, now that the centroids have taken steps of these lengths."""
        centroids = (centroids - self.origin).astype(np.float32, copy=False)
        return self._follow(labels, centroids, steps.astype(np.float32))

    def _follow(self, labels: np.ndarray, centroids: np.ndarray, steps: np.ndarray) -> np.ndarray:
        self.margins -= (steps + steps.max()).take(labels)
        return self._renew(labels, centroids)

    def _renew(self, labels: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """Measure the spent margins, and give the rows that still have none."""
        is_spent, everyone = _lacking(self.margins), np.arange(len(centroids), dtype=np.int32)
        # Picking a row costs about as much as comparing it with 16 centroids.
        if np.count_nonzero(is_spent) * (len(centroids) + 24) > len(labels) * (len(centroids) + 4):
            rows = [self.points, self.squares, labels]
            self.margins = _all_margins(rows, centroids, everyone, device=self.device)
            return _lacking(self.margins).nonzero()[0]
        spent = is_spent.nonzero()[0]
        self.margins[spent] = margins = self._measure(spent, labels, centroids, everyone)
        return spent[_lacking(margins)]

    def _measure(
        self, chosen: np.ndarray, labels: np.ndarray, centroids: np.ndarray, rivals: np.ndarray
    ) -> np.ndarray:
        if not len(chosen):
            return self.margins[:0]
        rest, whole = [self.squares.take(chosen), labels.take(chosen)], (centroids, rivals)
        if (self.device or croton.config.device) == "cpu":
            return _picked_margins([chosen, *rest], self.table, *whole, device=self.device)
        # Another device would be sent the whole table with every block.
        return _all_margins([self.table[chosen], *rest], *whole, device=self.device)


class CrowdScreen(Screen):
    """For many centroids, of which a few always move far, and would use up every margin.

    A point whose margin outlasts the steps of all but the swiftest is measured against them alone.
    """

    def _follow(self, labels: np.ndarray, centroids: np.ndarray, steps: np.ndarray) -> np.ndarray:
        ranked = steps.argsort().astype(np.int32)
        swift = ranked[-int(SWIFT_SHARE * len(steps)) :]
        slow_step, longest_step = steps[swift[[0, -1]]]
        wear = (steps + slow_step).take(labels)
        among_slow = self.margins - wear
        self.margins = among_slow - (longest_step - slow_step)
        rows = ((among_slow > 0) & _lacking(self.margins)).nonzero()[0]
        among_swift = self._measure(rows, labels, centroids, swift)
        self.margins[rows] = np.minimum(among_slow[rows], among_swift)
        # To assign a point costs no more than to measure it, which pays only if the margin lasts.
        tried = np.linspace(0, len(labels) - 1, TRIAL_ROWS, dtype=np.intp)
        lasts = self._measure(tried, labels, centroids, ranked) > wear[tried]
        if lasts.mean() < LEAST_LASTING:
            return _lacking(self.margins).nonzero()[0]
        return self._renew(labels, centroids)


def _lacking(margins: np.ndarray) -> np.ndarray:
    return ~(margins > 0)  # An overflow leaves NaN, which proves nothing.


def _margins(
    x: Variable, squares: Variable, labels: Variable, centroids: Variable, rivals: Variable
) -> Variable:
    """Against the centroids that `rivals` lists."""
    sure, others = 1 - T.cast(x.shape[1] + 32, "float32") * 2.0**-23, centroids[rivals]
    scores = sure * squared_lengths(others) + T.dot(x, -2 * others.T)
    is_own = T.eq(T.cast(labels, "int32")[:, None], rivals)
    rival = T.min(T.switch(is_own, np.inf, scores), axis=1) + sure * squares
    own = squared_misses(x, labels, centroids) / sure
    # Nor do squares that are too small or too large for float32.
    return T.sqrt(T.clip(rival, 0, 1e36)) - T.sqrt(own + 1e-30)


_all_margins = Blockwise(_margins)


@Blockwise
def _picked_margins(
    chosen: Variable, squares: Variable, labels: Variable, table: Variable, *whole: Variable
) -> Variable:
    return _margins(table[chosen], squares, labels, *whole)
