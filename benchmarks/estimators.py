"""The estimators beside scikit-learn's: `kmeans [NUMBER...]`, `rows`, `mnist DATA` or `tables`."""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import cluster, datasets, neural_network
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import croton_models
from croton_models.data import read

HUGE = 10**11  # rows x columns x clusters
TABLES = [  # rows, columns, clusters
    (5_000, 4, 4),
    (5_000, 64, 100),
    (100_000, 4, 4),
    (100_000, 4, 200),
    (100_000, 32, 16),
    (100_000, 32, 2_000),
    (100_000, 128, 200),
    (1_000_000, 8, 32),
    (1_000_000, 128, 4),
    (1_000_000, 128, 2_000),
]


def timed(fit: Callable[[], Any]) -> tuple[float, Any]:
    """The least time of as many fits as start within half a second."""
    time.sleep(0.2)  # The other library's threads go on spinning for a while.
    times: list[float] = []
    while sum(times) < 0.5:
        start = time.perf_counter()
        model = fit()
        times.append(time.perf_counter() - start)
    return min(times), model


def table(rows: int, columns: int, blobs: int) -> np.ndarray:
    """Gaussian blobs whose centres are spread as widely as their points; one blob is only noise."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((rows, columns), np.float32)
    points += rng.standard_normal((blobs, columns), np.float32)[rng.integers(blobs, size=rows)]
    return points


def fit_kmeans(kind: type, points: np.ndarray, k: int, **options: Any) -> tuple[float, Any]:
    model = kind(k, init=points[:k], n_init=1, **options)
    if kind is croton_models.KMeans:
        model.fit(points if points.size * k < HUGE else points[:20_000])  # Most compiles now.
    return timed(lambda: model.fit(points))


def kmeans(*numbers: str) -> None:
    ratios = []
    for rows, columns, k in [TABLES[int(number)] for number in numbers] or TABLES:
        iterations = 3 if rows * columns * k >= HUGE else 30
        for name, blobs in [("blobs", k), ("noise", 1)]:
            points = table(rows, columns, blobs)
            (ours, model), (theirs, peer) = (
                fit_kmeans(kind, points, k, max_iter=iterations)
                for kind in (croton_models.KMeans, cluster.KMeans)
            )
            ratios.append(theirs / ours)
            print(
                f"{rows:>9,} x {columns:<3} k={k:<4} {name}: {ours:8.4f} s against {theirs:8.4f} s,"
                f" {ratios[-1]:4.2f}x; iterations {model.n_iter_} and {peer.n_iter_},"
                f" inertia {model.inertia_ / peer.inertia_ - 1:+.0e}",
                flush=True,
            )
    print(f"geometric mean {np.exp(np.mean(np.log(ratios))):.2f}x, least {min(ratios):.2f}x")


def rows() -> None:
    for count in (10_000, 100_000, 1_000_000):
        seconds, _ = fit_kmeans(croton_models.KMeans, table(count, 32, 1), 100, max_iter=20, tol=0)
        print(f"{count:>9,} x 32, k=100, 20 iterations: {seconds:.3f} s")


def mnist(source: str) -> None:
    (x, y), (test_x, test_y) = (
        (split.inputs.reshape(-1, 784) / np.float32(255), split.targets)
        for split in map(read(source).get, ["train", "test"])
    )
    for home in (croton_models, neural_network):
        home.MLPClassifier(max_iter=1).fit(x, y)
        model = home.MLPClassifier(max_iter=10, random_state=0)
        seconds, _ = timed(lambda model=model: model.fit(x, y))
        print(f"{home.__name__}: {seconds:.2f} s, test accuracy {model.score(test_x, test_y):.2%}")


def tables() -> None:
    sets = {
        name: (*getattr(datasets, f"load_{name}")(return_X_y=True), "MLPClassifier")
        for name in ("iris", "wine", "breast_cancer", "digits")
    }
    sets["diabetes"] = (*datasets.load_diabetes(return_X_y=True), "MLPRegressor")
    sets["friedman1"] = (*datasets.make_friedman1(500, noise=1, random_state=0), "MLPRegressor")
    folds = KFold(5, shuffle=True, random_state=0)
    for name, (x, y, kind) in sets.items():
        scores = [
            cross_val_score(make_pipeline(*first, model), x, y, cv=folds).mean()
            for first in ([], [StandardScaler()])
            for home in (croton_models, neural_network)
            for model in [getattr(home, kind)(random_state=0)]
        ]
        print(name, "raw {:.3f} against {:.3f}, scaled {:.3f} against {:.3f}".format(*scores))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Fits of a fixed length end before they converge.
    {run.__name__: run for run in (kmeans, rows, mnist, tables)}[sys.argv[1]](*sys.argv[2:])
