"""What the text in a table's cells means: a number, a category, or nothing."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from croton_models.data.spelling import fold
from croton_models.errors import InputError

MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "<na>", "null"}
NO_NUMBER = {"-", "--", ".", "none"}  # Among words, these may well be categories.
# The spellings of both that can be looked up without folding each cell.
USUAL_MARKERS = {
    spelling
    for marker in MISSING | NO_NUMBER
    for spelling in (marker, marker.upper(), marker.title(), "NaN")
}
COMMA_NUMBER = re.compile(r"[-+]?(\d+,\d*|,\d+)([eE][-+]?\d+)?")
FRACTION = re.compile(r"[-+]?\d*[.,]0*[1-9]\d*")
# A number as people format it. Its digits are grouped as no date, version or telephone number is.
DRESSED_NUMBER = re.compile(
    r"""[-+\u2212('$£¥\u20a0-\u20c0\s]* (?=[.,]?\d)
    ( \d*
    | [1-9]\d{0,2} (?P<gap>[.,'\u2019\s]) \d{3} ((?P=gap) \d{3})* (?!(?P=gap)\d)
    | [1-9]\d? (,\d\d)+ ,\d{3}  # lakhs and crores
    )
    ([.,]\d*)? ([eE][-+]?\d+)? [-%)$£¥\u20a0-\u20c0\s]*""",
    re.VERBOSE,
)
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
    filled = column[column.notna() & ~column.isin(USUAL_MARKERS)]
    sample = filled.iloc[:: max(1, len(filled) // CELLS_SAMPLED)]
    others = sample[pd.to_numeric(sample, errors="coerce").isna()]
    plain, others = len(sample) - len(others), others[~is_missing(others, MISSING | NO_NUMBER)]
    return (plain + matches(others, DRESSED_NUMBER).sum()) * 2 > plain + len(others)


def numbers(column: pd.Series, advice: str) -> np.ndarray:
    """The column as float64, with NaN for missing cells."""
    pointed = column.map(with_point) if column.attrs.get("decimal") == "," else column
    values = pd.to_numeric(pointed, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    doubtful = column[~np.isfinite(values)]
    if (wrong := ~is_missing(doubtful, MISSING | NO_NUMBER)).any():
        raise InputError(f"{where(doubtful, wrong)} is not a plain, finite number; {advice}")
    return values


def with_point(cell: str) -> str:
    """3.14 for 3,14, and any other text as it is."""
    return cell.replace(",", ".") if COMMA_NUMBER.fullmatch(cell) else cell


def matches(column: pd.Series, pattern: re.Pattern[str]) -> np.ndarray:
    return np.array([pattern.fullmatch(str(cell)) is not None for cell in column.tolist()], bool)
