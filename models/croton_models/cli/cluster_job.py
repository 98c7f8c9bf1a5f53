"""One run of `croton cluster`, from its options to its results."""

import argparse
from pathlib import Path

import numpy as np

from croton.ranks import Ranks
from croton_models.cli.train_options import column_options
from croton_models.clustering import description, fitting
from croton_models.clustering.distances import inertia
from croton_models.clustering.points import keep_units, points_and_variables
from croton_models.data import read
from croton_models.data.examples import item_names
from croton_models.data.features import fit_features
from croton_models.data.spread import kept_on_first
from croton_models.files import write_atomically, write_json
from croton_models.run_folder import RunFolder
from croton_models.spreadsheet import as_csv

MOST_STARTS = 10
WORK_FOR_STARTS = 2 * 10**9  # rows x columns x clusters x starts


class ClusterJob:
    """All ranks take part in K-means. Only the first reads and saves."""

    def __init__(self, arguments: argparse.Namespace, ranks: Ranks) -> None:
        self.arguments = arguments
        self.points = kept_on_first(self.read, lambda points: points[:0], ranks)
        self.clusters = self.fit(ranks)

    def read(self) -> np.ndarray:
        given = self.arguments
        splits = read(given.data, header=given.header)
        self.names = [name for split in splits for name in item_names(splits, split)]
        parts = [split.inputs for split in splits.values()]
        inputs = parts[0] if len(parts) == 1 else np.concatenate(parts)
        self.features = fit_features(inputs, **column_options(vars(given)))
        if given.keep_units:
            keep_units(self.features)
        points, self.variables = points_and_variables(inputs, self.features)
        return points

    def fit(self, ranks: Ranks) -> fitting.Clusters:
        given, points = self.arguments, self.points
        if given.method == "hierarchical":
            linkage = given.linkage or "ward"
            return ranks.from_first(fitting.by_hierarchy, points, given.k, given.height, linkage)
        work = ranks.from_first(np.size, points) * given.k
        starts = given.starts or np.clip(WORK_FOR_STARTS // work, 1, MOST_STARTS)
        return fitting.by_kmeans(points, given.k, starts, given.seed, given.device, ranks)

    def save(self, folder: RunFolder) -> None:
        given, clusters = self.arguments, self.clusters
        summary = description.summarise(self.variables, clusters.labels)
        folder.clear()  # only now that there is something to put in its place
        rows = zip(self.names, clusters.labels.tolist(), strict=True)
        write_atomically(folder.clusters, as_csv([("item", "cluster"), *rows]))
        cells = summary.astype(object).where(summary.notna(), "")
        write_atomically(folder.summary, as_csv([cells.columns, *cells.to_numpy()]))
        text = description.describe(summary)
        write_atomically(folder.description, text.encode() + b"\n")
        clusters.model(self.features).save(folder.model)
        metrics = {
            "data": Path(given.data).name,
            "method": given.method,
            "sizes": np.bincount(clusters.labels).tolist(),
            "inertia": inertia(self.points, clusters.centroids, given.device, clusters.labels),
        }
        write_json(folder.metrics, metrics)
        if not given.no_pictures:
            from croton_models.pictures.clusters import draw_clusters

            draw_clusters(self.points, clusters, self.features.shape, given.height, folder)
        print(f"{text}\nsaved in {folder.path}")
