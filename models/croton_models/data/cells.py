"""What the text in a table's cells means: a number, a category, or nothing."""

import re

import numpy as np
import pandas as pd

from croton_models.data.spelling import fold
from croton_models.errors import InputError

MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "<na>", "null"}
NO_NUMBER = {"-", "--", ".", "none"}  # Among words, these may well be categories.
DRESSED_NUMBER = re.compile(r"[-+\u2212('$€£¥\s]*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[-%)$€£¥\s]*")
COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
CELLS_SAMPLED = 1000


def find_column(table: pd.DataFrame, name: str) -> pd.Series:
    found = [column for column in table.columns if fold(column).lower() == fold(name).lower()]
    if not found:
        raise InputError(
            f"{table.attrs.get('path', 'the table')} has no column {name!r}; its header has "
            + ", ".join(map(repr, table.columns[:20]))
            + (", ..." if len(table.columns) > 20 else "")
        )
    return table[name if name in found else found[0]]


def where(column: pd.Series, chosen: pd.Series | np.ndarray) -> str:
    """The first chosen cell, as a message names it."""
    row, cell = next(iter(column[chosen].items()))
    return f"{column.attrs.get('path', 'the table')}, row {row}, column {column.name!r}: {cell!r}"


def is_missing(column: pd.Series, markers: set[str] = MISSING) -> pd.Series:
    return column.isna() | column.isin([cell for cell in column.unique() if fold(cell) in markers])


def is_empty(column: pd.Series) -> bool:
    return all(pd.isna(cell) or fold(cell) in MISSING for cell in column)


def looks_numeric(column: pd.Series) -> bool:
    """Whether most cells are meant as numbers, so that one slip does not make categories."""
    sample = column.iloc[:: max(1, len(column) // CELLS_SAMPLED)]
    others = sample[pd.to_numeric(sample, errors="coerce").isna()]
    plain, filled = len(sample) - len(others), others[~is_missing(others, MISSING | NO_NUMBER)]
    return (plain + _matches(filled, DRESSED_NUMBER).sum()) * 2 > plain + len(filled)


def numbers(column: pd.Series, advice: str) -> np.ndarray:
    """The column as float64, with NaN for missing cells."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    doubtful = column[~np.isfinite(values)]
    if (wrong := ~is_missing(doubtful, MISSING | NO_NUMBER)).any():
        raise InputError(f"{where(doubtful, wrong)} is not a plain, finite number; {advice}")
    return values


def with_decimal_points(table: pd.DataFrame, comma_expected: bool) -> pd.DataFrame:
    """Turn 3,14 into 3.14, and refuse 1,234 where nothing tells which is meant."""
    numeric = [column for _, column in table.items() if looks_numeric(column)]

    def having(mark: str) -> list[pd.Series]:
        marked = (column for column in numeric if mark in "".join(column.to_numpy()))
        return [column[column.str.contains(mark, regex=False)] for column in marked]

    commas = [found for each in having(",") if (found := each[_matches(each, COMMA_NUMBER)]).size]
    if not commas:
        return table
    points = having(".")
    proven = any(not _matches(column, THOUSANDS).all() for column in commas)
    comma_is_decimal = proven or (comma_expected and not points)
    for column in points if comma_is_decimal else commas:
        if (doubtful := _matches(column, THOUSANDS)).any():
            raise InputError(
                f"{where(column, doubtful)} could be a fraction or over a thousand; "
                "save numbers with one kind of decimal mark, and no thousands separator"
            )
    for column in commas:
        table.loc[column.index, column.name] = column.str.replace(",", ".")
    return table


def _matches(column: pd.Series, pattern: re.Pattern[str]) -> np.ndarray:
    return np.array([pattern.fullmatch(str(cell)) is not None for cell in column], bool)
