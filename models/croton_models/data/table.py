"""CSV files, as spreadsheets save them."""

import csv
import logging
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from croton_models.data import cells
from croton_models.data.examples import Examples
from croton_models.data.spelling import fold
from croton_models.errors import InputError
from croton_models.memory import require_memory

log = logging.getLogger(__name__)

SEPARATORS = ",;\t|"
DASHES = "-\u2013\u2014"
ROWS_SAMPLED = 50
MEMORY_PER_FILE_BYTE = 20  # Each short cell becomes a Python string.

Row = tuple[int, tuple[str, ...]]  # Its number as a spreadsheet shows it, and its cells.


def read(path: Path, target: str | None) -> Examples:
    """The cells as text, indexed by row number, with the `target` column set apart."""
    require_memory(path.stat().st_size * MEMORY_PER_FILE_BYTE, f"reading {path}", "use an .npz")
    separator = max(SEPARATORS, key=lambda separator: _regularity(path, separator))
    table = _without_units(_as_frame(path, list(_rows(path, separator, strict=True))))
    table = cells.with_decimal_points(table, comma_expected=separator == ";")
    names = table.index.to_numpy()
    if target is None:
        return Examples(table, None, names)
    column = cells.find_column(table, target)
    return Examples(table.drop(columns=column.name), _targets(column), names)


def _rows(path: Path, separator: str, strict: bool = False) -> Iterator[Row]:
    """The rows that are not blank."""
    number = 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for number, row in enumerate(reader, start=1):
                # Tuples of text, which the garbage collector soon stops looking through.
                if any(stripped := tuple(map(str.strip, row))):
                    yield number, stripped
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
        except csv.Error as error:
            raise InputError(f"{path}, row {number + 1}: a quote is misplaced ({error})") from None


def _regularity(path: Path, separator: str) -> tuple[int, int]:
    """How many of the first rows the separator cuts into equally many cells, and into how many."""
    widths = Counter(len(row) for _, row in islice(_rows(path, separator), ROWS_SAMPLED))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _as_frame(path: Path, rows: list[Row]) -> pd.DataFrame:
    filled = [sum(map(bool, row)) for _, row in rows[:ROWS_SAMPLED]]
    # Titles fill a cell or two, while the header names all columns, or all but an index.
    start = next((i for i, count in enumerate(filled) if _could_be_header(count, filled)), 0)
    if len(rows) < start + 2:
        raise InputError(f"{path} needs a row of column names, and rows of data under it")
    header_number, header = rows[start]
    if start:
        log.warning("%s: taking row %d as the header", path, header_number)
    while not header[-1]:
        header = header[:-1]
    width = len(header)
    body = {}
    for number, row in rows[start + 1 :]:
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"{path}, row {number}: {len(row)} cells, "
                f"but the header in row {header_number} has {width}"
            )
        if row[:width] != header:  # Joining files repeats their header.
            body[number] = row[:width]
    table = pd.DataFrame(list(body.values()), list(body), list(header), dtype=object)
    if "" in header:
        log.warning("%s: ignoring the columns that have no name", path)
        table = table.drop(columns="")
    if (repeated := table.columns[table.columns.map(fold).duplicated()]).size:
        raise InputError(f"{path}, row {header_number}: two columns are called {repeated[0]!r}")
    table.attrs["path"] = str(path)
    return table


def _could_be_header(count: int, filled: list[int]) -> bool:
    usual = sorted(filled)[len(filled) // 2]
    return count >= min(usual, max(2, usual - 1))


def _targets(column: pd.Series) -> np.ndarray:
    if cells.looks_numeric(column):
        return cells.numbers(column, "correct it, or leave it empty")
    return column.mask(cells.is_missing(column)).to_numpy(object, na_value=None)


def _without_units(table: pd.DataFrame) -> pd.DataFrame:
    """Dashes under the header say "no unit", unless the table has no numbers to have units."""
    if len(table) > 1 and not "".join(table.iloc[0]).strip(DASHES):
        rest = table.iloc[1:]
        if any(cells.looks_numeric(column) for _, column in rest.items()):
            log.warning("%s: skipping the dashes in row %d", table.attrs["path"], table.index[0])
            return rest.copy()
    return table
