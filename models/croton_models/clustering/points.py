"""Data as points to cluster, and as variables to describe the clusters by."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from croton_models.data.columns import Columns, NumberColumn
from croton_models.data.features import Features, Numbers, Pixels
from croton_models.data.table import Table
from croton_models.layers import FLOAT
from croton_models.memory import require_memory

log = logging.getLogger(__name__)


def keep_units(features: Features) -> None:
    """Leave numbers centred, but not divided by their deviations."""
    if isinstance(features, Numbers):
        features.deviation = (1.0,) * len(features.deviation)
    for column in features.columns if isinstance(features, Columns) else ():
        if isinstance(column, NumberColumn):
            column.deviation = 1.0


def points_and_variables(inputs: Any, features: Features) -> tuple[np.ndarray, pd.DataFrame]:
    """Variables are in the data's units: NaN where missing, and 0 or 1 for each category."""
    if isinstance(features, Columns):
        return _of_table(Table.of(inputs), features)
    encoded = features.encode(inputs)
    if isinstance(features, Pixels):
        require_memory(4 * encoded.size, "the images as float32", "use fewer or smaller ones")
    points = encoded.reshape(len(encoded), -1).astype(FLOAT, copy=False)
    if inputs.ndim == 4:  # Single pixels say little.
        means = pd.DataFrame(inputs.mean(axis=(2, 3), dtype=float))
        return points, means.add_prefix("mean of channel ")
    return points, pd.DataFrame(inputs, columns=features.feature_names, copy=False)


def _of_table(table: Table, features: Columns) -> tuple[np.ndarray, pd.DataFrame]:
    values, names = features.values(table), features.feature_names
    missing = np.isnan(values)
    for n in np.flatnonzero(missing.any(axis=1)):
        cell = table.where(table.find(names[n]), missing[n])
        message = "%s is missing, and counts as the column's mean (%d such cells)"
        log.warning(message, cell, missing[n].sum())
    blocks = ((block, values[block]) for block in table.in_blocks(range(len(values))))
    points = features.standardised(blocks, len(table))
    return points, pd.DataFrame(values.T, columns=names, copy=False)
