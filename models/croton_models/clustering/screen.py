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


class Screen:
    """It works on a centred copy in float32, and gives up whatever rounding might have added."""

    def __init__(
        self, points: np.ndarray, origin: np.ndarray, squares: np.ndarray, device: str | None
    ) -> None:
        """`squares` are the points' squared distances from `origin`."""
        self.origin, self.device = origin, device
        self.squares = squares.astype(np.float32)
        self.margins = np.zeros(len(points), np.float32)
        # Tables of similar lengths share their kernels. The spare rows are never touched.
        self.table = np.empty((2 ** len(points).bit_length(), points.shape[1]), np.float32)
        self.points = np.subtract(points, origin, out=self.table[: len(points)])

    def doubtful(self, labels: np.ndarray, centroids: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The rows in doubt, now that the centroids have taken steps of these lengths."""
        centroids = (centroids - self.origin).astype(np.float32, copy=False)
        self.margins -= (steps + steps.max()).astype(np.float32).take(labels)
        is_spent = _lacking(self.margins)
        spent = np.count_nonzero(is_spent)
        # Picking a row costs about as much as comparing it with 16 centroids.
        if spent * (len(centroids) + 24) > len(labels) * (len(centroids) + 4):
            rows = [self.points, self.squares, labels]
            self.margins = _all_margins(rows, centroids, device=self.device)
            return _lacking(self.margins).nonzero()[0]
        chosen = is_spent.nonzero()[0]
        if not spent:
            return chosen
        self.margins[chosen] = margins = self._measure(chosen, labels, centroids)
        return chosen[_lacking(margins)]

    def _measure(self, chosen: np.ndarray, labels: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        rest = [self.squares.take(chosen), labels.take(chosen)]
        if (self.device or croton.config.device) == "cpu":
            return _picked_margins([chosen, *rest], self.table, centroids, device=self.device)
        # Another device would be sent the whole table with every block.
        return _all_margins([self.points[chosen], *rest], centroids, device=self.device)


def _lacking(margins: np.ndarray) -> np.ndarray:
    return ~(margins > 0)  # An overflow leaves NaN, which proves nothing.


def _margins(x: Variable, squares: Variable, labels: Variable, centroids: Variable) -> Variable:
    sure = 1 - T.cast(x.shape[1] + 32, "float32") * 2.0**-23
    scores = sure * squared_lengths(centroids) + T.dot(x, -2 * centroids.T)
    is_own = T.eq(T.cast(labels, "int32")[:, None], T.arange(centroids.shape[0], dtype="int32"))
    rival = T.min(T.switch(is_own, np.inf, scores), axis=1) + sure * squares
    own = squared_misses(x, labels, centroids) / sure
    # Nor do squares that are too small or too large for float32.
    return T.sqrt(T.clip(rival, 0, 1e36)) - T.sqrt(own + 1e-30)


_all_margins = Blockwise(_margins)


@Blockwise
def _picked_margins(
    chosen: Variable, squares: Variable, labels: Variable, table: Variable, centroids: Variable
) -> Variable:
    return _margins(table[chosen], squares, labels, centroids)
