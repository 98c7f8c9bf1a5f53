"""Encoding a table: numbers are standardised, and categories become one-hot or ordinal."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from croton_models.data import cells
from croton_models.data.features import Features, mean_and_deviation
from croton_models.data.spelling import fold
from croton_models.errors import InputError
from croton_models.memory import require_memory
from croton_models.records import Record

log = logging.getLogger(__name__)

MOST_CATEGORIES = 1000


@dataclass
class Column(Record):
    name: str

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    def encode(self, column: pd.Series) -> np.ndarray:
        """The column as (row, feature). A missing cell gives zeros."""
        raise NotImplementedError


@dataclass
class NumberColumn(Column):
    mean: float = 0.0
    deviation: float = 1.0

    def values(self, column: pd.Series) -> np.ndarray:
        return cells.numbers(column, "correct it, or train with --categorical or --ignore for it")

    def fit(self, column: pd.Series) -> "NumberColumn":
        values = self.values(column)
        (self.mean,), (self.deviation,) = mean_and_deviation(values[~np.isnan(values), None])
        return self

    def encode(self, column: pd.Series) -> np.ndarray:
        return np.nan_to_num((self.values(column) - self.mean) / self.deviation)[:, None]


@dataclass
class OrdinalColumn(NumberColumn):
    order: tuple[str, ...] = ()

    def values(self, column: pd.Series) -> np.ndarray:
        ranks, unknown = _positions(column, self.order)
        if unknown.any():
            raise InputError(f"{cells.where(column, unknown)} is not one of {list(self.order)}")
        return np.where(ranks < 0, np.nan, ranks)


@dataclass
class CategoryColumn(Column):
    categories: tuple[str, ...]

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def encode(self, column: pd.Series) -> np.ndarray:
        positions, unknown = _positions(column, self.categories)
        if unknown.any():
            log.warning(
                "%s did not occur in training, and counts as missing (%d such cells)",
                cells.where(column, unknown),
                unknown.sum(),
            )
        return positions[:, None] == np.arange(len(self.categories))


@dataclass
class Columns(Features):
    columns: tuple[Column, ...]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    def encode(self, inputs: object) -> np.ndarray:
        if not isinstance(inputs, pd.DataFrame):
            names = [column.name for column in self.columns]
            raise InputError(f"the model takes a table with the columns {names}")
        require_memory(8 * len(inputs) * self.shape[0], "the encoded table", "--ignore columns")
        blocks = [column.encode(cells.find_column(inputs, column.name)) for column in self.columns]
        return np.concatenate(blocks, axis=1, dtype=self.dtype)


def fit_columns(
    table: pd.DataFrame,
    ordinal: Mapping[str, Sequence[str]] | None = None,
    categorical: Iterable[str] = (),
    ignore: Iterable[str] = (),
) -> Columns:
    """Choose each column's encoding. An empty order in `ordinal` means alphabetical."""
    orders = {cells.find_column(table, name).name: order for name, order in (ordinal or {}).items()}
    forced = {cells.find_column(table, name).name for name in categorical}
    ignored = {cells.find_column(table, name).name for name in ignore}
    columns: list[Column] = []
    for name, column in table.items():
        if name in ignored:
            continue
        if cells.is_empty(column):
            log.warning("ignoring column %r, which is empty", name)
        elif name in orders:
            order = tuple(map(fold, orders[name])) or _categories(column)
            columns.append(OrdinalColumn(str(name), order=order).fit(column))
        elif name not in forced and _identifies_rows(column):
            log.warning("ignoring column %r, which names rows; --categorical keeps it", name)
        elif name not in forced and cells.looks_numeric(column):
            columns.append(NumberColumn(str(name)).fit(column))
        else:
            columns.append(CategoryColumn(str(name), _categories(column)))
    if not columns:
        raise InputError(f"{table.attrs.get('path', 'the table')} has no column to learn from")
    width = sum(len(column.feature_names) for column in columns)
    return Columns((width,), tuple(columns))


def _identifies_rows(column: pd.Series) -> bool:
    if fold(column.name) == "id":
        return column.is_unique
    if cells.looks_numeric(column):
        return False
    return column.nunique() > min(MOST_CATEGORIES, max(20, len(column) / 2))


def _categories(column: pd.Series) -> tuple[str, ...]:
    return tuple(sorted(set(map(fold, column[~cells.is_missing(column)].unique()))))


def _positions(column: pd.Series, categories: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place among the categories or -1, and which cells are filled yet have none."""
    places = {category: place for place, category in enumerate(categories)}
    codes, spellings = pd.factorize(column, use_na_sentinel=False)
    positions = np.array([places.get(fold(cell), -1) for cell in spellings], int)[codes]
    return positions, (positions < 0) & ~cells.is_missing(column).to_numpy()
