"""What the first rows of a CSV file tell: its separator, and the names of its columns."""

import csv
import logging
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median_high, median_low
from typing import NamedTuple

import pandas as pd

from croton_models.data.cells import DRESSED_NUMBER, USUAL_MARKERS
from croton_models.data.csv_rows import lines_of, split
from croton_models.data.spelling import fold
from croton_models.errors import InputError

log = logging.getLogger(__name__)

SEPARATORS = ";\t|,"  # The comma loses a tie, as names and numbers hold commas too.
YEARS = range(1700, 2200)
ROWS_SAMPLED = 50
CELLS_SAMPLED, FEWEST_ROWS_SAMPLED = 100_000, 8

Sample = dict[int, list[str]]  # The cells of some rows, which count from 0.


class Header(NamedTuple):
    row: int  # from 0, and -1 in a file without one
    names: list[str]  # A column of row labels has an empty one.


def find_separator(content: bytes, header_row: int | None) -> tuple[str, Sample]:
    """The one that cuts the first rows most evenly, and those rows."""
    first_rows = partial(_first_rows, content, (header_row or 1) - 1)
    candidates = [each for each in SEPARATORS if each == "," or each.encode() in content]
    samples = {separator: first_rows(separator) for separator in candidates}
    separator = max(samples, key=lambda separator: _evenness(samples[separator]))
    if _is_one_column(list(samples[separator].values()), separator):
        return "\t", first_rows("\t")
    return separator, samples[separator]


def find_header(path: Path, sample: Sample, given: int | None) -> Header:
    """`given` is the row as the user counts it, or 0 where there is none."""
    if not sample and not given:
        raise no_data(path)
    if len(sample) > 1 and _is_cut_by_spaces(list(sample.values())):
        raise InputError(f"{path} has spaces between its cells; use commas, semicolons or tabs")
    row = _likely_header(path, sample) if given is None else given - 1
    below = [found for number, found in sample.items() if number > row]
    if not below or (given and row not in sample):
        raise InputError(f"{path} has no column names in row {row + 1}, or no data under them")
    if row < 0:
        return Header(row, _completed(path, row, [""] * median_low(map(len, below))))
    names = list(map(str.strip, sample[row]))
    if given is None:
        _refuse_data(path, row, names, below)
        if row != min(sample):
            log.warning("%s: taking row %d as the header", path, row + 1)
    width = max(_filled_width(names), median_low(map(_filled_width, below)))
    return Header(row, _completed(path, row, names[:width]))


def no_data(path: Path) -> InputError:
    return InputError(f"{path} needs a row of column names, and rows of data under it")


def _first_rows(content: bytes, start: int, separator: str) -> Sample:
    """The first rows from `start` on that are not blank."""
    rows = islice(enumerate(split(lines_of(content), separator, strict=False)), start, None)
    filled = ((number, row) for number, row in rows if any(map(str.strip, row)))
    sample: Sample = {}
    with suppress(csv.Error):  # With the wrong separator, a wide row is too long for one cell.
        for number, row in islice(filled, ROWS_SAMPLED):
            sample[number] = row
            if len(sample) >= FEWEST_ROWS_SAMPLED and len(sample) * len(row) > CELLS_SAMPLED:
                break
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


def _likely_header(path: Path, sample: Sample) -> int:
    """Titles fill a cell or two, while the header names most columns."""
    filled = {number: _filled_cells(row) for number, row in sample.items()}
    usual = median_high(filled.values())
    row = next(number for number, count in filled.items() if count * 2 > usual)
    if row == max(sample):
        raise no_data(path)
    return row


def _refuse_data(path: Path, row: int, names: list[str], below: list[list[str]]) -> None:
    """A row is in doubt if a cell is like those under it, and none is a word over numbers."""
    if _numbers_columns(names) and not _numbers_columns(below[0]):
        return
    alike = []
    for name, *column in zip(names, *(each for each in below if each != names), strict=False):
        column = [cell for cell in map(str.strip, column) if cell not in USUAL_MARKERS]
        if name in USUAL_MARKERS:
            continue
        if DRESSED_NUMBER.fullmatch(name):
            alike.append(name)
        elif 2 * len(list(filter(DRESSED_NUMBER.fullmatch, column))) > len(column):
            return  # A word over numbers settles it for the whole row.
        elif name in column:
            alike.append(name)
    if alike:
        raise InputError(
            f"{path}, row {row + 1}: {alike[0]!r} looks like data, not the name of a column; "
            "pass --header ROW for the row of names, or --header 0 if there is none"
        )


def _numbers_columns(row: list[str]) -> bool:
    """Whether the row's numbers are years in order, or pandas' own names: 0, 1, 2..."""
    texts = list(filter(DRESSED_NUMBER.fullmatch, row))
    if len(texts) < 2 or not all(map(str.isdecimal, texts)):
        return False
    numbers = list(map(int, texts))
    ordered = sorted(set(numbers).intersection(YEARS))
    return numbers in (ordered, ordered[::-1], list(range(max(3, len(numbers)))))


def _completed(path: Path, row: int, names: list[str]) -> list[str]:
    """A column without a name goes by its place."""
    completed = [name or f"column {place}" for place, name in enumerate(names, start=1)]
    if (repeated := pd.Index(list(map(fold, completed)), object).duplicated()).any():
        name = completed[repeated.argmax()]
        raise InputError(f"{path}, row {row + 1}: two columns are called {name!r}")
    if row >= 0 and not names[0]:  # as pandas and R write their row labels
        log.warning("%s: ignoring the first column, which has no name", path)
        completed[0] = ""
    return completed


def _filled_cells(row: list[str]) -> int:
    is_over_index = len(row) == 2 and not row[0]  # pandas leaves its index unnamed.
    return len(row) - list(map(str.strip, row)).count("") + is_over_index


def _filled_width(row: list[str]) -> int:
    return next(width for width in range(len(row), -1, -1) if not width or row[width - 1].strip())
