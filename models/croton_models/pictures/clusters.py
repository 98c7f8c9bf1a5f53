"""Pictures of clusters: in the plane of greatest variance, as a tree, and as mean images."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from croton_models.clustering.fitting import Clusters
from croton_models.data.splitting import stratified_order
from croton_models.layers import Shape
from croton_models.pictures import mosaics
from croton_models.pictures.canvas import new_figure, save
from croton_models.run_folder import RunFolder

MOST_POINTS = 2000
MOST_LEAVES = 60
_PAIRS = [to_hex(colormaps["tab20"](number)) for number in range(20)]
COLOURS = np.array(_PAIRS[::2] + _PAIRS[1::2])  # the strong ones first


def draw_clusters(
    points: np.ndarray, clusters: Clusters, shape: Shape, height: float | None, folder: RunFolder
) -> None:
    save(principal_plane(points, clusters), folder.pictures["clusters"])
    if clusters.tree is not None:
        save(dendrogram(clusters.tree, clusters.labels, height), folder.pictures["dendrogram"])
    if len(shape) == 3:
        images = clusters.centroids.reshape(-1, *shape)
        save(mosaics.filters(images, "centroids, from cluster 0 on"), folder.pictures["centroids"])


def principal_plane(points: np.ndarray, clusters: Clusters) -> Figure:
    shown = stratified_order(clusters.labels, np.random.default_rng(0))[:MOST_POINTS]
    mean = points.mean(axis=0, dtype=np.float64).astype(points.dtype)
    sample = points[shown] - mean
    _, spreads, directions = np.linalg.svd(sample, full_matrices=False)
    # Zeros stand in for the second component of data that has only one.
    plane = np.pad(directions[:2], [(0, 1), (0, 0)])[:2].T
    variances = np.append(spreads.astype(float) ** 2, 0)
    shares = variances / (variances.sum() or 1)

    figure = new_figure(7, 6)
    axes = figure.subplots()
    across, up = (sample @ plane).T
    axes.scatter(across, up, s=14, c=_colour(clusters.labels[shown]), alpha=0.6, lw=0)
    for label, place in enumerate((clusters.centroids[: len(COLOURS)] - mean) @ plane):
        badge = dict(boxstyle="circle", facecolor="white", edgecolor=COLOURS[label], linewidth=2)
        axes.annotate(str(label), place, ha="center", va="center", bbox=badge)
    rows = f"{len(shown):,} of " * (len(shown) < len(points)) + f"{len(points):,} rows"
    axes.set(
        title=f"{len(clusters.centroids):,} clusters, {rows}",
        xlabel=f"first principal component ({shares[0]:.0%} of the variance)",
        ylabel=f"second principal component ({shares[1]:.0%})",
    )
    return figure


def dendrogram(tree: np.ndarray, labels: np.ndarray, height: float | None) -> Figure:
    rows, k = len(labels), labels.max() + 1
    owners = labels.tolist()  # The merges within a cluster come first, and inherit its number.
    for left in tree[: rows - k, 0].astype(int):
        owners.append(owners[left])
    sizes = [1] * rows + tree[:, 3].astype(int).tolist()

    figure = new_figure(10, 5)
    axes = figure.subplots()
    hierarchy.dendrogram(
        tree,
        MOST_LEAVES,
        "lastp",
        ax=axes,
        link_color_func=lambda node: str(_colour(owners[node])) if node < len(owners) else "black",
        leaf_label_func=lambda node: str(sizes[node]),
        leaf_rotation=90,
    )
    if height is None and k > 1:
        height = np.append(0, tree[:, 2])[rows - k : rows - k + 2].mean()
    if height is not None:
        axes.axhline(height, color="grey", linestyle="--", linewidth=1)
    axes.set(title=f"{k:,} clusters", xlabel="rows in the branch", ylabel="height")
    return figure


def _colour(labels: np.ndarray) -> np.ndarray:
    return COLOURS[labels % len(COLOURS)]
