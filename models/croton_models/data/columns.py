"""Encoding a table: numbers are standardised, and categories become one-hot or ordinal."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from croton_models.data import cells
from croton_models.data.features import Features, mean_and_deviation
from croton_models.data.spelling import fold
from croton_models.data.table import Table
from croton_models.errors import InputError
from croton_models.memory import require_memory
from croton_models.records import Record

log = logging.getLogger(__name__)

MOST_CATEGORIES = 1000
# id, customer_id, ID number, PassengerId, and the index of a file that pandas has saved twice
ID_NAME = re.compile(r"(?i:(?<![^\W_])id([ _]number)?$)|[a-z]I[Dd]$|^Unnamed: 0$")


@dataclass
class Column(Record):
    name: str

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    @property
    def scales(self) -> list[tuple[float, float]]:
        """What is taken from each feature, and what it is then divided by."""
        return [(0.0, 1.0)] * len(self.feature_names)

    def values(self, column: pd.Series) -> np.ndarray:
        """The column as (feature, row), in its own units. A missing number is NaN."""
        raise NotImplementedError


@dataclass
class NumberColumn(Column):
    mean: float = 0.0
    deviation: float = 1.0

    @property
    def scales(self) -> list[tuple[float, float]]:
        return [(self.mean, self.deviation)]

    def values(self, column: pd.Series) -> np.ndarray:
        advice = "correct it, or train with --categorical or --ignore for it"
        return cells.numbers(column, advice)[None]

    def fit(self, column: pd.Series) -> "NumberColumn":
        self.mean, self.deviation = _statistics(self.values(column)).get(0, (0.0, 1.0))
        return self


@dataclass
class OrdinalColumn(NumberColumn):
    order: tuple[str, ...] = ()

    def values(self, column: pd.Series) -> np.ndarray:
        ranks, unknown = _positions(column, self.order)
        if unknown.any():
            raise InputError(f"{cells.where(column, unknown)} is not one of {list(self.order)}")
        return np.where(ranks < 0, np.nan, ranks)[None]


@dataclass
class CategoryColumn(Column):
    categories: tuple[str, ...]

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def values(self, column: pd.Series) -> np.ndarray:
        positions, unknown = _positions(column, self.categories)
        if unknown.any():
            log.warning(
                "%s did not occur in training, and counts as missing (%d such cells)",
                cells.where(column, unknown),
                unknown.sum(),
            )
        return positions == np.arange(len(self.categories))[:, None]


@dataclass
class Columns(Features):
    columns: tuple[Column, ...]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    def encode(self, inputs: object) -> np.ndarray:
        table = self._table(inputs)
        return self.standardised(self._in_blocks(table), len(table))

    def values(self, inputs: object) -> np.ndarray:
        """As (feature, row), in their own units. A missing number is NaN."""
        table = self._table(inputs)
        values = np.empty((self.shape[0], len(table)))
        for features, block in self._in_blocks(table):
            values[features] = block
        return values

    def standardised(self, blocks: Iterable[tuple[Any, np.ndarray]], rows: int) -> np.ndarray:
        """The encoded rows, from the places of some features and their `values` at a time."""
        scales = [scale for column in self.columns for scale in column.scales]
        means, deviations = np.array(scales).T[..., None]
        encoded = np.empty((self.shape[0], rows), self.dtype)
        for features, values in blocks:
            values = values - means[features]
            values /= deviations[features]
            values[np.isnan(values)] = 0
            encoded[features] = values
        return np.ascontiguousarray(encoded.T)

    def _table(self, inputs: object) -> Table:
        if not isinstance(inputs, Table | pd.DataFrame):
            names = [column.name for column in self.columns]
            raise InputError(f"the model takes a table with the columns {names}")
        require_memory(8 * len(inputs) * self.shape[0], "the encoded table", "--ignore columns")
        return Table.of(inputs)

    def _in_blocks(self, table: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The places of some features, and their values.

        Plain numbers come many columns at once, as pandas is slow over a wide table's Series.
        """
        found = np.array([table.find(column.name) for column in self.columns])
        starts = np.cumsum([0, *(len(column.feature_names) for column in self.columns)])
        is_number = np.array([type(column) is NumberColumn for column in self.columns])
        is_ready = is_number & table.sheet.is_plain[found]
        for block in table.in_blocks(np.flatnonzero(is_ready)):
            yield starts[block], table.numbers(found[block])
        others = np.flatnonzero(~is_ready)
        for n, text in zip(others, table.text(found[others].tolist()), strict=True):
            values = self.columns[n].values(text)
            for part in table.in_blocks(range(len(values))):
                yield starts[n] + part, values[part]


def fit_columns(
    inputs: Table | pd.DataFrame,
    ordinal: Mapping[str, Sequence[str]] | None = None,
    categorical: Iterable[str] = (),
    ignore: Iterable[str] = (),
) -> Columns:
    """Choose each column's encoding. An empty order in `ordinal` means alphabetical."""
    table = Table.of(inputs)
    orders = {table.find(name): order for name, order in (ordinal or {}).items()}
    forced = {*map(table.find, categorical), *table.sheet.categorical}
    ignored = set(map(table.find, ignore))
    wanted = [n for n in table.columns if n not in ignored]
    special = {*orders, *forced, *(n for n in wanted if _is_id(table.columns[n]))}
    plain = [n for n in wanted if table.sheet.is_plain[n] and n not in special]
    fitted = _fit_numbers(table, plain)
    others = [n for n in wanted if n not in fitted]
    for n, column in zip(others, table.text(others), strict=True):
        name = table.columns[n]
        if cells.is_empty(column):
            log.warning("ignoring column %r, which is empty", name)
        elif n in orders:
            order = tuple(map(fold, orders[n])) or _categories(column)
            fitted[n] = OrdinalColumn(str(name), order=order).fit(column)
        elif n not in forced and _identifies_rows(column):
            log.warning("ignoring column %r, which seldom repeats; --categorical keeps it", name)
        elif n not in forced and cells.looks_numeric(column):
            fitted[n] = NumberColumn(str(name)).fit(column)
        else:
            fitted[n] = CategoryColumn(str(name), _categories(column))
    if not fitted:
        raise InputError(f"{table.sheet.path} has no column to learn from")
    columns = tuple(fitted[n] for n in sorted(fitted))
    return Columns((sum(len(column.feature_names) for column in columns),), columns)


def _fit_numbers(table: Table, plain: list[int]) -> dict[int, Column]:
    """Those of the plain columns that hold a number."""
    fitted: dict[int, Column] = {}
    for block in table.in_blocks(plain):
        for n, statistics in _statistics(table.numbers(block)).items():
            fitted[block[n]] = NumberColumn(str(table.columns[block[n]]), *statistics)
    return fitted


def _statistics(values: np.ndarray) -> dict[int, tuple[float, float]]:
    """The mean and the deviation of each row of `values` that holds a number."""
    missing = np.isnan(values)
    means, deviations = mean_and_deviation(values.T, missing.T if missing.any() else None)
    return {n: (means[n], deviations[n]) for n in np.flatnonzero(~missing.all(axis=1)).tolist()}


def _is_id(name: object) -> bool:
    return ID_NAME.search(str(name)) is not None


def _identifies_rows(column: pd.Series) -> bool:
    if _is_id(column.name) and not cells.matches(column, cells.FRACTION).any():
        return column.is_unique or _seldom_repeats(column)
    return not cells.looks_numeric(column) and _seldom_repeats(column)


def _seldom_repeats(column: pd.Series) -> bool:
    return column.nunique() > min(MOST_CATEGORIES, max(20, len(column) / 2))


def _categories(column: pd.Series) -> tuple[str, ...]:
    return tuple(sorted(set(map(fold, column[~cells.is_missing(column)].unique()))))


def _positions(column: pd.Series, categories: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place among the categories or -1, and which cells are filled yet have none."""
    places = {cells.with_point(category): place for place, category in enumerate(categories)}
    codes, spellings = pd.factorize(column, use_na_sentinel=False)
    found = [places.get(cells.with_point(fold(cell)), -1) for cell in spellings]
    positions = np.array(found, int)[codes]
    return positions, (positions < 0) & ~cells.is_missing(column).to_numpy()
