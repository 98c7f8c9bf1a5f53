"""CSV files, as spreadsheets save them."""

import csv
import logging
from collections import Counter
from contextlib import suppress
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from croton_models.data import cells
from croton_models.data.csv_body import Body
from croton_models.data.csv_rows import Rows, lines_of, split, utf8_content
from croton_models.data.examples import Examples
from croton_models.data.spelling import fold
from croton_models.data.table import Table
from croton_models.errors import InputError
from croton_models.memory import require_memory

log = logging.getLogger(__name__)

OTHER_SEPARATORS = ";\t|"
DASHES = "-\u2013\u2014"
ROWS_SAMPLED = 50
CELLS_SAMPLED = 10_000
MEMORY_PER_FILE_BYTE = 10  # Measured: 3 for decimals, 6 for digits, and at worst 15.

Sample = dict[int, list[str]]  # The cells of some rows, which count from 0.


def read(path: Path, target: str | None) -> Examples:
    """A table whose rows are named as a spreadsheet numbers them, with `target` set apart."""
    require_memory(path.stat().st_size * MEMORY_PER_FILE_BYTE, f"reading {path}", "use an .npz")
    table = _table(path)
    names = table.sheet.index.to_numpy()
    if target is None:
        return Examples(table, None, names)
    column = table.find(target)
    return Examples(table.without(column), _targets(table, column), names)


def _table(path: Path) -> Table:
    content = utf8_content(path)
    separators = [",", *(each for each in OTHER_SEPARATORS if each.encode() in content)]
    samples = {separator: _first_rows(content, separator) for separator in separators}
    separator = max(samples, key=lambda separator: _regularity(samples[separator]))
    rows = Rows(path, content, separator)
    header_row, header = _header(path, samples[separator])
    chosen = _data_rows(rows, header_row, header)
    _check_names(path, header_row, header)
    # Dashes under the header say "no unit", unless the table has no numbers to have units.
    if len(chosen) > 1 and _are_dashes(next(rows.cells(chosen[:1])), header):
        rest = _parsed(rows, chosen[1:], header)
        if any(_looks_numeric(rest, column) for column in rest.columns):
            log.warning("%s: skipping the dashes in row %d", path, chosen[0] + 1)
            return rest
    return _parsed(rows, chosen, header)


def _first_rows(content: bytes, separator: str) -> Sample:
    """The first rows that are not blank."""
    rows = enumerate(split(lines_of(content), separator, strict=False))
    sample: Sample = {}
    with suppress(csv.Error):  # With the wrong separator, a wide row is too long for one cell.
        sample.update(islice((row for row in rows if any(map(str.strip, row[1]))), ROWS_SAMPLED))
    return sample


def _regularity(sample: Sample) -> tuple[int, int]:
    """How many of the rows have equally many cells, and how many that is."""
    widths = Counter(map(len, sample.values()))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _header(path: Path, sample: Sample) -> tuple[int, list[str]]:
    filled = [len(row) - list(map(str.strip, row)).count("") for row in sample.values()]
    # Titles fill a cell or two, while the header names all columns, or all but an index.
    start = next((i for i, count in enumerate(filled) if _could_be_header(count, filled)), 0)
    if len(sample) < start + 2:
        raise _no_data(path)
    row = list(sample)[start]
    if start:
        log.warning("%s: taking row %d as the header", path, row + 1)
    header = list(map(str.strip, sample[row]))
    while not header[-1]:
        header.pop()
    return row, header


def _could_be_header(count: int, filled: list[int]) -> bool:
    usual = sorted(filled)[len(filled) // 2]
    return count >= min(usual, max(2, usual - 1))


def _no_data(path: Path) -> InputError:
    return InputError(f"{path} needs a row of column names, and rows of data under it")


def _data_rows(rows: Rows, header_row: int, header: list[str]) -> np.ndarray:
    """The rows under the header that are not blank, and do not repeat it as joined files do."""
    width, sums = len(header), rows.checksums()
    is_data = np.arange(len(rows)) > header_row
    could_differ = (sums == 0) | (sums == sums[header_row]) | ~rows.are_padded_from(width)
    doubtful = np.flatnonzero(is_data & could_differ)
    for row, found in zip(doubtful.tolist(), rows.cells(doubtful), strict=True):
        if any(found) and (len(found) < width or any(found[width:])):
            raise InputError(
                f"{rows.path}, row {row + 1}: {len(found)} cells, "
                f"but the header in row {header_row + 1} has {width}"
            )
        is_data[row] = any(found) and found[:width] != header
    if not is_data.any():
        raise _no_data(rows.path)
    return np.flatnonzero(is_data)


def _check_names(path: Path, header_row: int, header: list[str]) -> None:
    if "" in header:
        log.warning("%s: ignoring the columns that have no name", path)
    names = pd.Index(filter(None, header), object)
    if (repeated := names[names.map(fold).duplicated()]).size:
        raise InputError(f"{path}, row {header_row + 1}: two columns are called {repeated[0]!r}")


def _are_dashes(row: list[str], header: list[str]) -> bool:
    return not "".join(compress(row, header)).strip(DASHES)


def _parsed(rows: Rows, chosen: np.ndarray, header: list[str]) -> Table:
    """Parse with the decimal mark that some rows suggest, and hold the others against it."""
    spread = chosen[:: 1 + len(chosen) * len(header) // CELLS_SAMPLED]
    sample = np.array([list(compress(row, header)) for row in rows.cells(spread)], object)

    def comma_is_decimal(*parts: np.ndarray | pd.Series) -> bool | None:
        return cells.comma_is_decimal(np.concatenate([[], *parts]), expected=rows.separator == ";")

    def numeric(among: np.ndarray) -> list[pd.Series]:
        return list(filter(cells.looks_numeric, body.as_written(np.flatnonzero(among).tolist())))

    guess = comma_is_decimal(sample.ravel()) or None
    body = Body(rows, chosen, header, sample, "," if guess else ".")
    # Plain columns have only the mark they were parsed with, so they can but confirm the guess.
    columns = numeric(~body.is_plain)
    verdict = comma_is_decimal(sample[:, body.is_plain].ravel(), *columns)
    if verdict is not guess:
        columns = numeric(np.ones_like(body.is_plain))
        verdict = comma_is_decimal(*columns)
    if verdict is not None:
        cells.refuse_thousands(columns, "." if verdict else ",")
    return Table.of(body)


def _looks_numeric(table: Table, column: int) -> bool:
    if table.sheet.is_plain[column]:
        return not np.isnan(table.numbers([column])).all()
    return cells.looks_numeric(*table.text([column]))


def _targets(table: Table, column: int) -> np.ndarray:
    is_numeric = _looks_numeric(table, column)
    if is_numeric and table.sheet.is_plain[column]:
        return table.numbers([column])[0]
    (text,) = table.text([column])
    if is_numeric:
        return cells.numbers(text, "correct it, or leave it empty")
    return np.where(cells.is_missing(text), np.array(None), text)
