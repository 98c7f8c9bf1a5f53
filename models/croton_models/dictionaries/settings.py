"""Every setting of feature learning. The defaults are those of Coates and Ng."""

from dataclasses import dataclass

MODEL = "kmeans-features"
USUAL_ITERATIONS = {"kmeans": 50, "spherical": 10, "sparse": 50, "pca": 1}
METHODS = list(USUAL_ITERATIONS)
CODES = ["triangle", "threshold", "lasso"]


@dataclass(frozen=True)
class FeatureSettings:
    method: str = "kmeans"
    centroids: int | None = None  # by default 400, or all the principal components
    iterations: int | None = None
    patch: int = 6
    patches: int = 400_000
    stride: int = 1
    no_whitening: bool = False
    code: str | None = None  # by default the triangle for kmeans, and otherwise the threshold
    alpha: float = 0.25  # the threshold, or the weight of the L1 penalty of the lasso code
    penalty: float = 1.0  # the weight of the L1 penalty while sparse coding learns

    def atoms(self, channels: int) -> int:
        return self.centroids or (channels * self.patch**2 if self.method == "pca" else 400)

    @property
    def chosen_code(self) -> str:
        return self.code or ("triangle" if self.method == "kmeans" else "threshold")
