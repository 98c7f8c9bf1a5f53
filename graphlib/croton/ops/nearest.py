"""K-means assignment."""

from collections.abc import Sequence

import numpy as np

from croton.graph import Primitive, TensorType, Variable

DIFFERENCES_AT_ONCE = 2**22


class Nearest(Primitive):
    """For each row of `points`, the first row of `centroids` at the least distance in float64."""

    def infer(self, points: Variable, centroids: Variable) -> TensorType:
        return TensorType("int64", points.broadcastable[:1])

    def check(self, points: Sequence[int], centroids: Sequence[int]) -> None:
        if points[1] != centroids[1]:
            raise ValueError(f"points have {points[1]} columns, but centroids have {centroids[1]}")
        if not centroids[0]:
            raise ValueError("there are no centroids to choose from")

    def evaluate(self, points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        self.check(points.shape, centroids.shape)
        blocks = np.array_split(points, 1 + len(points) * centroids.size // DIFFERENCES_AT_ONCE)
        exact = centroids.astype("float64")
        return np.concatenate([((x[:, None] - exact) ** 2).sum(2).argmin(1) for x in blocks])
