"""Agglomerative clustering: a tree of merges, and its cuts."""

import numpy as np
from scipy.cluster import hierarchy

from croton_models.errors import InputError
from croton_models.memory import require_memory


def grow_tree(points: np.ndarray, linkage: str) -> np.ndarray:
    """SciPy's linkage matrix: for each merge, its two branches, its height and its size."""
    if len(points) < 2:
        raise InputError("a hierarchy needs two rows or more")
    what = f"the distances between {len(points):,} rows"
    require_memory(8 * len(points) ** 2, what, "use --method kmeans")
    return hierarchy.linkage(points, linkage)


def clusters_at(tree: np.ndarray, height: float) -> int:
    return 1 + int(np.sum(tree[:, 2] > height))


def cut(tree: np.ndarray, clusters: int) -> np.ndarray:
    """Each row's cluster, once the last merges are undone."""
    ranked = tree.copy()
    ranked[:, 2] = np.arange(1, len(tree) + 1)  # No height would part merges that tie.
    return hierarchy.fcluster(ranked, len(tree) + 1 - clusters, "distance") - 1
