"""What each cluster holds, and what sets it apart, in the data's own units."""

import numpy as np
import pandas as pd

STATISTICS = {"mean": "mean", "std": "deviation", "min": "min", "median": "median", "max": "max"}
MOST_TELLING = 3
LEAST_CONTRAST = 0.25


def summarise(values: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    """A row for each cluster and variable.

    `contrast` is the cluster's mean less that of all other rows, in deviations of all rows.
    """
    names = values.columns  # They may repeat.
    values = values.set_axis(range(len(names)), axis=1).astype(float)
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
