"""What each cluster holds, and what sets it apart, in the data's own units."""

from typing import Any

import numpy as np
import pandas as pd

from croton_models.data.columns import Columns
from croton_models.data.features import Features
from croton_models.data.table import Table

STATISTICS = {"mean": "mean", "std": "deviation", "min": "min", "median": "median", "max": "max"}
MOST_TELLING = 3
LEAST_CONTRAST = 0.25


def variables(inputs: Any, features: Features) -> pd.DataFrame:
    """A column for each number, with NaN where it is missing, and a 0 or 1 for each category.

    Single pixels say little, so an image is described by the mean of each channel.
    """
    if isinstance(features, Columns):
        values = np.empty((features.shape[0], len(inputs)))
        for places, _, block in features.in_blocks(Table.of(inputs)):
            values[places] = block
        return pd.DataFrame(values.T, columns=features.feature_names, copy=False)
    if inputs.ndim == 4:
        return pd.DataFrame(inputs.mean(axis=(2, 3), dtype=float)).add_prefix("mean of channel ")
    return pd.DataFrame(inputs, columns=features.feature_names, dtype=float)


def summarise(values: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    """A row for each cluster and variable.

    `contrast` is the cluster's mean less that of all other rows, in deviations of all rows.
    """
    names, values = values.columns, values.set_axis(range(values.shape[1]), axis=1)  # may repeat
    groups = values.groupby(labels)
    tables = {name: groups.agg(statistic) for statistic, name in STATISTICS.items()}
    counts, overall = groups.count(), values.mean()
    others = (values.count() - counts).replace(0, np.nan)
    tables["elsewhere"] = overall - (tables["mean"] - overall) * counts / others
    spread = values.std(ddof=0).where(values.max() > values.min())
    tables["contrast"] = ((tables["mean"] - tables["elsewhere"]) / spread).fillna(0)
    clusters = counts.index.repeat(len(names))
    return pd.DataFrame(
        {
            "cluster": clusters,
            "size": np.bincount(labels)[clusters],
            "variable": np.tile(names, len(counts)),
            **{name: table.to_numpy().ravel() for name, table in tables.items()},
        }
    )


def describe(summary: pd.DataFrame) -> str:
    """Each cluster's size, and the few variables in which it differs most from the other rows."""
    rows = summary.drop_duplicates("cluster")["size"].sum()
    lines = []
    for cluster, table in summary.groupby("cluster"):
        size = int(table["size"].iloc[0])
        lines.append(f"cluster {cluster}: {size:,} row{'s' * (size > 1)} ({size / rows:.1%})")
        telling = table.loc[table["contrast"].abs().nlargest(MOST_TELLING).index]
        for row in telling[telling["contrast"].abs() >= LEAST_CONTRAST].itertuples():
            here, elsewhere = _told_apart(row.mean, row.elsewhere)
            name = " ".join(row.variable.split())
            side = "higher" if row.contrast > 0 else "lower"
            lines.append(f"  {name} is {side}: {here} against {elsewhere} elsewhere")
    return "\n".join(lines)


def _told_apart(first: float, second: float) -> list[str]:
    """Both numbers, rounded to three digits of their difference."""
    decimals = 2 - int(np.floor(np.log10(abs(first - second))))
    return [f"{round(value, decimals) + 0:.15g}" for value in (first, second)]
