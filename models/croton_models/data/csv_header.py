"""What the first rows of a CSV file tell: its separator, and the names of its columns."""

import csv
import logging
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from croton_models.data.cells import DRESSED_NUMBER
from croton_models.data.csv_rows import lines_of, split
from croton_models.data.spelling import fold
from croton_models.errors import InputError

log = logging.getLogger(__name__)

SEPARATORS = ";\t|,"  # The comma loses a tie, as names and numbers hold commas too.
ROWS_SAMPLED = 50

Sample = dict[int, list[str]]  # The cells of some rows, which count from 0.


def find_separator(content: bytes) -> tuple[str, Sample]:
    """The one that cuts the first rows most evenly, and those rows."""
    candidates = [each for each in SEPARATORS if each == "," or each.encode() in content]
    samples = {separator: _first_rows(content, separator) for separator in candidates}
    separator = max(samples, key=lambda separator: _evenness(samples[separator]))
    if _is_one_column(list(samples[separator].values()), separator):
        return "\t", _first_rows(content, "\t")
    return separator, samples[separator]


def find_header(path: Path, sample: Sample) -> tuple[int, list[str]]:
    """Its row, and its cells up to the last name."""
    filled = list(map(_filled_cells, sample.values()))
    start = next((i for i, count in enumerate(filled) if _could_be_header(count, filled)), 0)
    if len(sample) < start + 2:
        raise no_data(path)
    if _is_cut_by_spaces(list(sample.values())):
        raise InputError(f"{path} has spaces between its cells; use commas, semicolons or tabs")
    row = list(sample)[start]
    if start:
        log.warning("%s: taking row %d as the header", path, row + 1)
    header = list(map(str.strip, sample[row]))
    while not header[-1]:
        header.pop()
    return row, header


def check_names(path: Path, header_row: int, header: list[str]) -> None:
    names = pd.Index(filter(None, header), object)
    if len(names) < len(header):
        log.warning("%s: ignoring the columns that have no name", path)
    if all(map(DRESSED_NUMBER.fullmatch, names)):
        log.warning("%s: taking the numbers in row %d as names, not data", path, header_row + 1)
    if (repeated := names[names.map(fold).duplicated()]).size:
        raise InputError(f"{path}, row {header_row + 1}: two columns are called {repeated[0]!r}")


def no_data(path: Path) -> InputError:
    return InputError(f"{path} needs a row of column names, and rows of data under it")


def _first_rows(content: bytes, separator: str) -> Sample:
    """The first rows that are not blank."""
    rows = enumerate(split(lines_of(content), separator, strict=False))
    sample: Sample = {}
    with suppress(csv.Error):  # With the wrong separator, a wide row is too long for one cell.
        sample.update(islice((row for row in rows if any(map(str.strip, row[1]))), ROWS_SAMPLED))
    return sample


def _evenness(sample: Sample) -> int:
    """How many of the rows are cut into equally many cells."""
    return max(Counter(len(row) for row in sample.values() if len(row) > 1).values(), default=0)


def _is_one_column(rows: list[list[str]], separator: str) -> bool:
    """Whether a lone name stands over numbers, which the separator has cut at their commas."""
    lines = (separator.join(row) for row in rows[1:])
    return bool(rows) and len(rows[0]) == 1 and all(map(DRESSED_NUMBER.fullmatch, lines))


def _is_cut_by_spaces(rows: list[list[str]]) -> bool:
    """Whether the one cell of each row is equally many words, among which are numbers."""
    if any(len(row) > 1 for row in rows):
        return False
    words = [cell.split() for (cell,) in rows]
    is_even = all(len(row) == len(words[0]) > 1 for row in words)
    return is_even and any(map(DRESSED_NUMBER.fullmatch, words[-1]))


def _filled_cells(row: list[str]) -> int:
    is_over_index = len(row) == 2 and not row[0]  # pandas leaves its index unnamed.
    return len(row) - list(map(str.strip, row)).count("") + is_over_index


def _could_be_header(count: int, filled: list[int]) -> bool:
    """Titles fill a cell or two, while the header names most columns."""
    return count * 2 > sorted(filled)[len(filled) // 2]
