"""The cells under a CSV file's header, which pandas parses a block of rows at a time."""

import io
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from croton_kernels.host import usable_cores
from croton_models.data.cells import USUAL_MARKERS
from croton_models.data.csv_rows import Rows
from croton_models.data.table import Sheet

BYTES_A_BLOCK = 2**21
FEWEST_ROWS_A_BLOCK = 1000  # In each block, pandas pays for a column as for hundreds of cells.
FEWEST_COLUMNS_STACKED = 1000
MOST_THREADS = 4
NUMERALS = re.compile(r"[-+]?[\d.,]*([eE][-+]?\d+)?")
SWAPPED_MARKS = str.maketrans(".,", ",.")


class Body(Sheet):
    """The `chosen` rows and the columns that have a name, whose numbers have the `decimal` mark."""

    def __init__(
        self, rows: Rows, chosen: np.ndarray, header: list[str], sample: np.ndarray, decimal: str
    ) -> None:
        super().__init__(str(rows.path), list(filter(None, header)), pd.Index(chosen + 1))
        self.rows, self.chosen, self.decimal = rows, chosen, decimal
        self.fields = np.flatnonzero(list(map(bool, header)))  # where a row has each column
        self.written: dict[int, pd.Series] = {}
        self.single_rows: dict[int, list[str]] = {}
        if hopeful := [n for n, each in enumerate(sample.T.tolist()) if all(map(_is_plain, each))]:
            self.is_plain = np.all(self._parse_all_numbers(np.array(hopeful)), axis=0)

    def text(self, columns: Sequence[int]) -> list[pd.Series]:
        if unread := sorted(set(columns) - self.written.keys()):
            blocks = self._for_each_block(self._parse_text, np.array(unread), FEWEST_ROWS_A_BLOCK)
            for column, *parts in zip(unread, *blocks, strict=True):
                text = _stripped(np.concatenate(parts))
                self.written[column] = pd.Series(text, self.index, name=self.names[column])
        for column in columns:
            self.written[column].attrs = {"path": self.path, "decimal": self.decimal}
        return [self.written[column] for column in columns]

    def cell(self, row: int, column: int) -> str:
        if row not in self.single_rows:
            (self.single_rows[row],) = self.rows.cells(self.chosen[[row]])
        return self.single_rows[row][self.fields[column]]

    def _for_each_block(
        self, parse: Callable[..., np.ndarray], columns: np.ndarray, fewest_rows: int
    ) -> list[np.ndarray]:
        count = len(self.chosen)
        step = max(fewest_rows, BYTES_A_BLOCK * count // len(self.rows.content))
        blocks = [slice(start, start + step) for start in range(0, count, step)]
        with ThreadPoolExecutor(min(MOST_THREADS, usable_cores())) as pool:
            return list(pool.map(parse, blocks, repeat(columns)))

    def _parse_all_numbers(self, columns: np.ndarray) -> list[np.ndarray]:
        """Which columns are plain, in each block."""
        if len(columns) < FEWEST_COLUMNS_STACKED or self.rows.quotes_separators:
            return self._for_each_block(self._parse_numbers, columns, FEWEST_ROWS_A_BLOCK)
        return self._for_each_block(self._parse_stacked_numbers, columns, 1)

    def _parse_numbers(self, block: slice, columns: np.ndarray) -> np.ndarray:
        frame = self._numbers(self.rows.joined(self.chosen[block]), usecols=self.fields[columns])
        return self.keep_frame(frame.set_axis(columns, axis=1), block)

    def _parse_stacked_numbers(self, block: slice, columns: np.ndarray) -> np.ndarray:
        """As one long column, so that a wide table costs no more for a cell than a tall one."""
        content = self.rows.stacked(self.chosen[block], self.fields[columns])
        cells = self._numbers(content, names=[0])[0]
        if cells.dtype.kind not in "iuf":
            texts = cells.dropna().astype(str)
            texts = texts.str.translate(SWAPPED_MARKS) if self.decimal == "," else texts
            # Infinity is not plain, so the columns of these cells will be read as text.
            cells = pd.to_numeric(texts, errors="coerce").fillna(np.inf).reindex(cells.index)
        return self.keep_numbers(columns, block, cells.to_numpy(float).reshape(-1, len(columns)).T)

    def _parse_text(self, block: slice, columns: np.ndarray) -> np.ndarray:
        content, fields = self.rows.joined(self.chosen[block]), self.fields[columns]
        return self._parse(content, usecols=fields, dtype=object, na_filter=False).to_numpy().T

    def _numbers(self, content: bytes, **options: Any) -> pd.DataFrame:
        # Any other marker makes its column text, which is slower and means the same.
        return self._parse(content, decimal=self.decimal, na_values=USUAL_MARKERS, **options)

    def _parse(self, content: bytes, **options: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(content),
            sep=self.rows.separator,
            header=None,
            skipinitialspace=b" " in content,  # It takes time even where there are none.
            skip_blank_lines=False,
            keep_default_na=False,
            low_memory=False,  # Otherwise a column can be numbers in one part and text in another.
            **options,
        )


def _is_plain(cell: str) -> bool:
    return cell in USUAL_MARKERS or NUMERALS.fullmatch(cell) is not None


def _stripped(texts: np.ndarray) -> pd.Categorical:
    """Each spelling is kept once, so that little work is done for each cell."""
    codes, spellings = pd.factorize(texts)
    merged, spellings = pd.factorize(np.array(list(map(str.strip, spellings)), object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(spellings, object))
