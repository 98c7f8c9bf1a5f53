"""What the text in a table's cells means: a number, a category, or nothing."""

import re
from collections.abc import Collection, Hashable, Iterable

import numpy as np
import pandas as pd

from croton_models.data.spelling import fold
from croton_models.errors import InputError

MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "<na>", "null"}
NO_NUMBER = {"-", "--", ".", "none"}  # Among words, these may well be categories.
DRESSED_NUMBER = re.compile(r"[-+\u2212('$€£¥\s]*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[-%)$€£¥\s]*")
COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
CELLS_SAMPLED = 1000


def place(path: str, row: Hashable, name: Hashable, cell: object) -> str:
    return f"{path}, row {row}, column {name!r}: {cell!r}"


def where(column: pd.Series, chosen: pd.Series | np.ndarray) -> str:
    """The first chosen cell, as a message names it."""
    row, cell = next(iter(column[chosen].items()))
    return place(column.attrs.get("path", "the table"), row, column.name, cell)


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


def comma_is_decimal(cells: Collection[str], expected: bool) -> bool | None:
    """Whether anything shows that 1,234 is a fraction. None if no number has a comma."""
    if not any("," in cell and COMMA_NUMBER.fullmatch(cell) for cell in cells):
        return None
    proven = not all(map(THOUSANDS[","].fullmatch, filter(COMMA_NUMBER.fullmatch, cells)))
    return proven or (expected and not any("." in cell for cell in cells))


def refuse_thousands(columns: Iterable[pd.Series], mark: str) -> None:
    for column in columns:
        if _holds(column, mark) and (doubtful := _matches(column, THOUSANDS[mark])).any():
            raise InputError(
                f"{where(column, doubtful)} could be a fraction or over a thousand; "
                "save numbers with one kind of decimal mark, and no thousands separator"
            )


def with_decimal_points(column: pd.Series) -> pd.Series:
    """Turn 3,14 into 3.14, unless it stands among words."""
    if not (_holds(column, ",") and looks_numeric(column)):
        return column
    return column.astype(object).mask(_matches(column, COMMA_NUMBER), column.str.replace(",", "."))


def _holds(column: pd.Series, mark: str) -> bool:
    return mark in "".join(column.unique().tolist())


def _matches(column: pd.Series, pattern: re.Pattern[str]) -> np.ndarray:
    return np.array([pattern.fullmatch(str(cell)) is not None for cell in column.tolist()], bool)
