"""K-means assignment in scikit-learn."""

from collections.abc import Iterator
from functools import partial

import sklearn
from sklearn.cluster import KMeans

from croton_models.bench.case import Arrays, Case
from croton_models.bench.engines import Variant, repeating
from croton_models.bench.kernels import Assignment


def start(device: str) -> str:
    sklearn.set_config(assume_finite=True)
    return sklearn.__version__


def variants(case: Case, operands: Arrays, device: str) -> Iterator[Variant]:
    if isinstance(case, Assignment):
        points, centroids = operands
        model = KMeans(case.centroids, init=centroids, n_init=1, max_iter=1).fit(centroids)
        yield repeating("", partial(model.predict, points))
