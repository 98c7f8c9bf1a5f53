"""CSV files, as spreadsheets save them."""

import logging
from itertools import compress
from pathlib import Path

import numpy as np

from croton_models.data import cells
from croton_models.data.csv_decimals import parse
from croton_models.data.csv_header import Header, find_header, find_separator, no_data
from croton_models.data.csv_rows import Rows, utf8_content
from croton_models.data.csv_totals import ends_with_totals
from croton_models.data.examples import Examples
from croton_models.data.table import Table
from croton_models.errors import InputError
from croton_models.memory import require_memory

log = logging.getLogger(__name__)

DASHES = "-\u2013\u2014"
# Bytes at the peak, measured on wide, narrow and sparse tables. Text that never repeats takes more.
MEMORY_A_BYTE, MEMORY_A_CELL, MEMORY_A_ROW = 5, 24, 160


def read(path: Path, target: str | None, header_row: int | None) -> Examples:
    """A table whose rows are named as a spreadsheet numbers them, with `target` set apart."""
    table = _table(path, header_row)
    names = table.sheet.index.to_numpy()
    if target is None:
        return Examples(table, None, names)
    column = table.find(target)
    return Examples(table.without(column), _targets(table, column), names)


def _table(path: Path, header_row: int | None) -> Table:
    _require_memory(path)
    content = utf8_content(path)
    separator, sample = find_separator(content, header_row)
    line_count = max(_count("\n", content), _count("\r", content))
    _require_memory(path, line_count, _count(separator, content) + line_count)
    rows = Rows(path, content, separator)
    header = find_header(path, sample, header_row)
    chosen = _data_rows(rows, header)
    table = _parse_below_dashes(rows, chosen, header.names)
    if ends_with_totals(table):
        log.warning("%s: skipping the totals in row %d", path, chosen[-1] + 1)
        return Table.of(parse(rows, chosen[-len(table) : -1], header.names))
    return table


def _parse_below_dashes(rows: Rows, chosen: np.ndarray, names: list[str]) -> Table:
    """Dashes under the header say "no unit", unless the table has no numbers to have units."""
    if len(chosen) > 1 and _are_dashes(next(rows.cells(chosen[:1])), names):
        rest = Table.of(parse(rows, chosen[1:], names))
        if any(_looks_numeric(rest, column) for column in rest.columns):
            log.warning("%s: skipping the dashes in row %d", rows.path, chosen[0] + 1)
            return rest
    return Table.of(parse(rows, chosen, names))


def _require_memory(path: Path, row_count: int = 0, cell_count: int = 0) -> None:
    size = MEMORY_A_BYTE * path.stat().st_size
    size += MEMORY_A_ROW * row_count + MEMORY_A_CELL * cell_count
    require_memory(size, f"reading {path}", "use an .npz")


def _count(character: str, content: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(character)))


def _data_rows(rows: Rows, header: Header) -> np.ndarray:
    """The rows under the header that are not blank, and do not repeat it as joined files do."""
    width, sums, first = len(header.names), rows.checksums(), max(0, header.row)
    written = next(rows.cells(np.array([first])))[:width] if header.row >= 0 else None
    is_data = np.arange(len(rows)) > header.row
    could_differ = (sums == 0) | (sums == sums[first]) | ~rows.are_padded_from(width)
    doubtful = np.flatnonzero(is_data & could_differ)
    for row, found in zip(doubtful.tolist(), rows.cells(doubtful), strict=True):
        if any(found) and (len(found) < width or any(found[width:])):
            model = f"the header in row {first + 1}" if written else "the first row"
            raise InputError(
                f"{rows.path}, row {row + 1}: {len(found)} cells, but {model} has {width}"
            )
        is_data[row] = any(found) and found[:width] != written
    if not is_data.any():
        raise no_data(rows.path)
    return np.flatnonzero(is_data)


def _are_dashes(row: list[str], header: list[str]) -> bool:
    return not "".join(compress(row, header)).strip(DASHES)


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
    missing = cells.is_missing(text)
    if (spelt := missing & (text != "")).any():  # "NA" may be North America.
        log.warning("%s means no target; if it is a class, rename it", cells.where(text, spelt))
    return np.where(missing, np.array(None), text)
