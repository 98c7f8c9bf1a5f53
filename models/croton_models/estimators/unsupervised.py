"""Estimators that learn centroids or a dictionary."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from croton_models.blockwise import Blockwise
from croton_models.clustering import distances
from croton_models.clustering.kmeans import kmeans
from croton_models.clustering.seeding import SEEDINGS
from croton_models.dictionaries import codes
from croton_models.dictionaries.sparse import sparse_coding
from croton_models.dictionaries.spherical import all_best_atoms, spherical_kmeans
from croton_models.estimators.base import COMMON, COUNT, POSITIVE, WEIGHT, Estimator

_all_thresholds = Blockwise(codes.soft_threshold)
_all_lassos = Blockwise(codes.lasso)


class Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    device: str | None

    def _apply(self, graph: Blockwise, rows: np.ndarray, *whole: Any) -> np.ndarray:
        """Run a graph in the dtype of the rows."""
        arrays = (np.asarray(value, rows.dtype) for value in whole)
        return graph([rows], *arrays, device=self.device)

    def _rows_to_cluster(self, X: Any, clusters: int) -> np.ndarray:
        rows = self._training_data(X)
        if len(rows) < clusters:
            raise ValueError(f"n_samples={len(rows)} is too few for n_clusters={clusters}")
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(eq=False, repr=False)
class KMeans(ClusterMixin, Encoder):
    """K-means. Parameters and attributes mean what they do in `sklearn.cluster.KMeans`."""

    n_clusters: int = 8
    _: KW_ONLY
    init: str | Callable | np.ndarray = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = None
    device: str | None = None

    _parameter_constraints: ClassVar = COMMON | {
        "n_clusters": COUNT,
        "init": [StrOptions(set(SEEDINGS)), callable, "array-like"],
        "n_init": [*COUNT, StrOptions({"auto"})],
        "tol": WEIGHT,
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._rows_to_cluster(X, self.n_clusters)
        found = kmeans(rows, self._starts(rows), self.max_iter, self.tol, self.device)
        self.cluster_centers_, self.labels_ = found.centroids, found.labels.astype(np.int32)
        self.inertia_, self.n_iter_ = found.inertia, found.iterations
        self._n_features_out = self.n_clusters
        if (used := np.count_nonzero(np.bincount(found.labels))) < self.n_clusters:
            message = f"only {used} of the {self.n_clusters} clusters have rows; do rows repeat?"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return self._apply(distances.all_nearest, rows, self.cluster_centers_).astype(np.int32)

    def transform(self, X: Any) -> np.ndarray:
        """The distance to each centroid."""
        rows = self._new_rows(X)
        return np.sqrt(self._apply(distances.all_squared_distances, rows, self.cluster_centers_))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the inertia of these rows."""
        rows = self._new_rows(X)
        return -distances.inertia(rows, self.cluster_centers_.astype(rows.dtype), self.device)

    def _starts(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        init, count = self.init, self.n_clusters
        if not isinstance(init, str) and not callable(init):
            yield self._checked_start(init, rows)
            return
        rng = check_random_state(self.random_state)
        usual = 1 if init == "k-means++" else 10
        for _ in range(usual if self.n_init == "auto" else int(self.n_init)):
            if callable(init):
                yield self._checked_start(init(rows, count, random_state=rng), rows)
            else:
                yield SEEDINGS[init](rows, count, rng, self.device)

    def _checked_start(self, centroids: Any, rows: np.ndarray) -> np.ndarray:
        start, wanted = np.asarray(centroids, rows.dtype), (self.n_clusters, rows.shape[1])
        if start.shape != wanted or not np.isfinite(start).all():
            raise ValueError(f"init needs finite numbers of shape {wanted}, and has {start.shape}")
        return start


@dataclass(eq=False, repr=False)
class SphericalKMeans(Encoder):
    """Lines through the origin that fit the rows. `transform` is the soft threshold at `alpha`."""

    n_clusters: int = 8
    _: KW_ONLY
    alpha: float = 0.25
    max_iter: int = 10
    random_state: Any = None
    device: str | None = None

    _parameter_constraints: ClassVar = COMMON | {"n_clusters": COUNT, "alpha": WEIGHT}

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._rows_to_cluster(X, self.n_clusters)
        rng = check_random_state(self.random_state)
        atoms = spherical_kmeans(rows, self.n_clusters, self.max_iter, rng, self.device)
        self.cluster_centers_ = self.components_ = atoms
        self.labels_ = self._apply(all_best_atoms, rows, atoms)
        self.n_iter_, self._n_features_out = self.max_iter, self.n_clusters
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._apply(all_best_atoms, self._new_rows(X), self.components_)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    def transform(self, X: Any) -> np.ndarray:
        return self._apply(_all_thresholds, self._new_rows(X), self.components_, self.alpha)


@dataclass(eq=False, repr=False)
class SparseCoding(Encoder):
    """A dictionary under an L1 penalty of weight `alpha`; by default, two atoms for each column."""

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 1.0
    max_iter: int = 50
    transform_max_iter: int = 200
    random_state: Any = None
    device: str | None = None

    _parameter_constraints: ClassVar = COMMON | {
        "n_components": [*COUNT, None],
        "alpha": POSITIVE,
        "transform_max_iter": COUNT,
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        rows, rng = self._training_data(X), check_random_state(self.random_state)
        count = self.n_components or 2 * rows.shape[1]
        self.components_ = sparse_coding(rows, count, self.max_iter, rng, self.device, self.alpha)
        self.n_iter_, self._n_features_out = self.max_iter, count
        return self

    def transform(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return self._apply(_all_lassos, rows, self.components_, self.alpha, self.transform_max_iter)

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return check_array(X) @ self.components_
