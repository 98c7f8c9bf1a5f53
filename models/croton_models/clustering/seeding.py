"""Where K-means starts."""

import math
from collections.abc import Callable

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import with_totals
from croton_models.clustering.distances import squared_distances
from croton_models.layers import Rng

Seeding = Callable[[np.ndarray, int, Rng, str | None], np.ndarray]


def random_rows(points: np.ndarray, count: int, rng: Rng, device: str | None = None) -> np.ndarray:
    return points[rng.choice(len(points), count, replace=count > len(points))]


def spread_rows(points: np.ndarray, count: int, rng: Rng, device: str | None = None) -> np.ndarray:
    """Greedy k-means++: draw a few rows far from those so far, and keep the one that helps most."""
    trials = 2 + int(math.log(count))
    misses = np.full(len(points), np.inf, points.dtype)
    candidates = np.full(trials, rng.randint(len(points)))
    chosen = []
    for _ in range(count):
        outcomes, inertias = _try([points, misses], points[candidates], device=device)
        best = inertias.argmin()
        chosen.append(candidates[best])
        misses = outcomes[:, best].copy()
        odds = misses.cumsum(dtype=np.float64)
        candidates = odds[:-1].searchsorted(rng.uniform(size=trials) * odds[-1], side="right")
    return points[chosen]


@with_totals(1)
def _try(
    present: Variable, points: Variable, misses: Variable, candidates: Variable
) -> tuple[Variable, Variable]:
    outcomes = T.minimum(squared_distances(points, candidates), misses[:, None])
    return outcomes, T.cast(T.dot(present, outcomes), "float64")


SEEDINGS: dict[str, Seeding] = {"k-means++": spread_rows, "random": random_rows}
