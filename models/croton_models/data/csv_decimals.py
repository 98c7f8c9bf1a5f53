"""Whether a CSV file writes its fractions with points or with commas."""

import re
from itertools import compress

import numpy as np
import pandas as pd

from croton_models.data import cells
from croton_models.data.csv_body import Body
from croton_models.data.csv_rows import Rows
from croton_models.errors import InputError

CELLS_SAMPLED = 10_000
FRACTION = {mark: re.compile(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?") for mark in ".,"}
THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}


def parse(rows: Rows, chosen: np.ndarray, header: list[str]) -> Body:
    """Parse with the decimal mark that some rows suggest, and hold the others against it."""
    spread = chosen[:: 1 + len(chosen) * len(header) // CELLS_SAMPLED]
    sample = np.array([list(compress(row, header)) for row in rows.cells(spread)], object)
    guess = _mark(rows.separator, sample.ravel())
    body = Body(rows, chosen, header, sample, guess)
    # Plain columns have only the mark they were parsed with, so they can but confirm the guess.
    columns = _numeric(body, ~body.is_plain)
    if _mark(rows.separator, sample[:, body.is_plain].ravel(), *columns) != guess:
        columns = _numeric(body, np.ones_like(body.is_plain))
        body.decimal = _mark(rows.separator, *columns)
    for column in columns:
        _refuse_thousands(column, body.decimal)
    return body


def _numeric(body: Body, among: np.ndarray) -> list[pd.Series]:
    return list(filter(cells.looks_numeric, body.text(np.flatnonzero(among).tolist())))


def _mark(separator: str, *columns: np.ndarray | pd.Series) -> str:
    """The mark of a number that can only be a fraction, or the one that goes with the separator."""
    spellings = [cell for column in columns for cell in pd.unique(column).tolist()]
    for mark in ",.":
        fractions = filter(FRACTION[mark].fullmatch, (cell for cell in spellings if mark in cell))
        if not all(map(THOUSANDS[mark].fullmatch, fractions)):
            return mark
    return "," if separator == ";" else "."


def _refuse_thousands(column: pd.Series, decimal: str) -> None:
    other = "." if decimal == "," else ","
    if any(other in cell and THOUSANDS[other].fullmatch(cell) for cell in column.unique().tolist()):
        raise InputError(
            f"{cells.where(column, cells.matches(column, THOUSANDS[other]))} could be a fraction "
            f"or over a thousand; write fractions with {decimal!r}, and no thousands separator"
        )
