"""One run of `croton cluster`, from its options to its results."""

import argparse
from pathlib import Path

import numpy as np

from croton_models.cli.train_options import column_options
from croton_models.clustering import description, fitting
from croton_models.clustering.distances import inertia
from croton_models.data import read
from croton_models.data.examples import item_names
from croton_models.data.features import fit_features
from croton_models.files import write_atomically, write_json
from croton_models.run_folder import RunFolder
from croton_models.spreadsheet import as_csv

MOST_STARTS = 10
WORK_FOR_STARTS = 2 * 10**9  # rows x columns x clusters x starts


class ClusterJob:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        splits = read(arguments.data)
        self.names = [name for split in splits for name in item_names(splits, split)]
        parts = [split.inputs for split in splits.values()]
        inputs = parts[0] if len(parts) == 1 else np.concatenate(parts)
        self.features = fit_features(inputs, **column_options(vars(arguments)))
        if arguments.keep_units:
            fitting.keep_units(self.features)
        self.points = fitting.as_points(inputs, self.features)
        self.clusters = self.fit()
        values = description.variables(inputs, self.features)
        self.summary = description.summarise(values, self.clusters.labels)

    def fit(self) -> fitting.Clusters:
        given, points = self.arguments, self.points
        if given.method == "hierarchical":
            return fitting.by_hierarchy(points, given.k, given.height, given.linkage or "ward")
        starts = given.starts or np.clip(WORK_FOR_STARTS // (points.size * given.k), 1, MOST_STARTS)
        return fitting.by_kmeans(points, given.k, starts, given.seed, given.device)

    def save(self, folder: RunFolder) -> None:
        given, clusters = self.arguments, self.clusters
        rows = zip(self.names, clusters.labels.tolist(), strict=True)
        write_atomically(folder.clusters, as_csv([("item", "cluster"), *rows]))
        summary = self.summary.astype(object).where(self.summary.notna(), "")
        write_atomically(folder.summary, as_csv([summary.columns, *summary.to_numpy()]))
        text = description.describe(self.summary)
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
