"""Where the rows of a CSV file lie, and how many cells each has.

pandas pads a short row and accepts a misplaced quote in silence, and cannot say where a row was.
"""

import codecs
import csv
import io
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from croton_models.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

LINE_FEED, RETURN = b"\n\r"


def utf8_content(path: Path) -> bytes:
    content = path.read_bytes()
    try:
        if not content.isascii():
            content.decode()
            content = content.replace(codecs.BOM_UTF8, b"")  # Joined files have one each.
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    if b"\0" in content:  # pandas would end the cell there.
        raise InputError(f"{path} is not UTF-8 text: it has zero bytes; save it as CSV UTF-8")
    return content


def lines_of(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def split(lines: Iterable[str], separator: str, strict: bool = True) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


class Rows:
    """Row `i`, which a spreadsheet calls `i + 1`, is `content[edges[i] : edges[i + 1]]`."""

    def __init__(self, path: Path, content: bytes, separator: str) -> None:
        self.path, self.content, self.separator = path, content, separator
        self.edges = _line_edges(self.codes)
        separators = np.flatnonzero(self.codes == ord(separator))
        self.widths = np.diff(separators.searchsorted(self.edges)) + 1
        if b'"' in content:
            self._heed_quotes()
        self.quotes_separators = len(separators) > np.maximum(self.widths - 1, 0).sum()

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def codes(self) -> np.ndarray:
        return np.frombuffer(self.content, np.uint8)

    def each(self, rows: np.ndarray) -> Iterator[bytes]:
        spans = map(slice, self.edges[rows], self.edges[rows + 1])
        return map(self.content.__getitem__, spans)

    def joined(self, rows: np.ndarray) -> bytes:
        """These rows, which are in order, as a file of their own."""
        breaks = np.diff(rows) > 1
        firsts, lasts = rows[np.r_[True, breaks]], rows[np.r_[breaks, True]]
        spans = map(slice, self.edges[firsts], self.edges[lasts + 1])
        return b"".join(map(self.content.__getitem__, spans))

    def stacked(self, rows: np.ndarray, fields: np.ndarray) -> bytes:
        """These cells of each row, as a file of one column. No separator may be in quotes."""
        separator = self.separator.encode()
        lines = [line.rstrip(b"\r\n") for line in self.each(rows)]
        codes = np.frombuffer(bytearray(separator).join([*lines, b""]), np.uint8)
        ends = np.flatnonzero(codes == ord(separator))
        codes[ends] = LINE_FEED
        firsts = self.widths[rows].cumsum() - self.widths[rows]
        is_wanted = np.zeros(len(ends), bool)
        is_wanted[firsts[:, None] + fields] = True
        return codes[is_wanted.repeat(np.diff(ends, prepend=-1))].tobytes()

    def cells(self, rows: np.ndarray) -> Iterator[list[str]]:
        reader = split(map(bytes.decode, self.each(rows)), self.separator)
        try:
            for cells in reader:
                yield list(map(str.strip, cells))
        except csv.Error as error:
            raise InputError(f"{self.path}, row {rows[reader.line_num - 1] + 1}: {error}") from None

    def are_padded_from(self, width: int) -> np.ndarray:
        """Which rows have `width` cells, and after them nothing but separators."""
        padded = self.widths == width
        long = np.flatnonzero(self.widths > width)
        tails = map(self.separator.encode().__mul__, (self.widths[long] - width).tolist())
        lines = (line.rstrip(b"\r\n") for line in self.each(long))
        padded[long] = list(map(bytes.endswith, lines, tails))
        return padded

    def checksums(self) -> np.ndarray:
        """A byte for each row, which quotes, spacing and empty cells do not change."""
        counted = self.codes * self._is_ordinary(self.codes)
        return np.add.reduceat(counted, self.edges[:-1], dtype=np.uint8)

    def _is_ordinary(self, codes: np.ndarray) -> np.ndarray:
        """Bytes that cannot be a quote, a separator or spacing, of which some is beyond ASCII."""
        return (codes.view(np.int8) > ord('"')) & (codes != ord(self.separator))

    def _heed_quotes(self) -> None:
        """From the first quote to the last, a cell may hold separators and line breaks."""
        quotes = [self.content.index(b'"'), self.content.rindex(b'"')]
        first, last = (self.edges.searchsorted(quotes, "right") - 1).tolist()
        codes = self.codes[self.edges[first] : self.edges[last + 1]]
        # One byte of each ordinary stretch is cut into cells the same way, in a third of the time.
        ordinary = self._is_ordinary(codes)
        outline = codes[np.r_[True, ~(ordinary[1:] & ordinary[:-1])]].tobytes()
        reader = split(lines_of(outline), self.separator)
        widths, ends = array("q"), array("q")
        try:
            for cells in reader:
                widths.append(len(cells))
                ends.append(first + reader.line_num)
        except csv.Error as error:
            place = f"{self.path}, row {first + len(widths) + 1}"
            raise InputError(f"{place}: a quote is misplaced ({error})") from None
        self.widths = np.r_[self.widths[:first], widths, self.widths[last + 1 :]]
        self.edges = np.r_[self.edges[: first + 1], self.edges[ends], self.edges[last + 2 :]]


def _line_edges(codes: np.ndarray) -> np.ndarray:
    returns = np.flatnonzero(codes[:-1] == RETURN)
    is_end = codes[:-1] == LINE_FEED
    is_end[returns] = codes[returns + 1] != LINE_FEED
    return np.r_[0, np.flatnonzero(is_end) + 1, len(codes)]
