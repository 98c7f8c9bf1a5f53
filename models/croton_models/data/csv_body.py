"""The cells under a CSV file's header, which pandas parses a block of rows at a time."""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress, repeat
from typing import Any

import numpy as np
import pandas as pd

from croton_kernels.host import usable_cores
from croton_models.data.cells import USUAL_MARKERS
from croton_models.data.csv_rows import Rows
from croton_models.data.table import Sheet

BYTES_A_BLOCK = 2**21
FEWEST_ROWS_A_BLOCK = 1000  # In each block, pandas pays for a column as for hundreds of cells.
MOST_THREADS = 4


class Body(Sheet):
    """The `chosen` rows and the columns that have a name, whose numbers have the `decimal` mark."""

    def __init__(
        self, rows: Rows, chosen: np.ndarray, header: list[str], sample: np.ndarray, decimal: str
    ) -> None:
        super().__init__(str(rows.path), list(filter(None, header)), pd.Index(chosen + 1))
        self.rows, self.chosen, self.decimal = rows, chosen, decimal
        self.fields = list(compress(range(len(header)), header))  # where a row has each column
        self.written: dict[int, pd.Series] = {}
        self.single_rows: dict[int, list[str]] = {}
        if wordless := [n for n, column in enumerate(sample.T) if not any(map(_is_word, column))]:
            self.is_plain = np.all(self._for_each_block(self._parse_numbers, wordless), axis=0)

    def text(self, columns: Sequence[int]) -> list[pd.Series]:
        if unread := sorted(set(columns) - self.written.keys()):
            blocks = self._for_each_block(self._parse_text, unread)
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
        self, parse: Callable[[slice, list[int]], np.ndarray], columns: list[int]
    ) -> list[np.ndarray]:
        count = len(self.chosen)
        step = max(FEWEST_ROWS_A_BLOCK, BYTES_A_BLOCK * count // len(self.rows.content))
        blocks = [slice(start, start + step) for start in range(0, count, step)]
        with ThreadPoolExecutor(min(MOST_THREADS, usable_cores())) as pool:
            return list(pool.map(parse, blocks, repeat(columns)))

    def _parse_numbers(self, block: slice, columns: list[int]) -> np.ndarray:
        # Any other marker makes its column text, which is slower and means the same.
        frame = self._parse(block, columns, decimal=self.decimal, na_values=USUAL_MARKERS)
        frame.columns = columns
        return self.keep_numbers(frame, block)

    def _parse_text(self, block: slice, columns: list[int]) -> np.ndarray:
        return self._parse(block, columns, dtype=object, na_filter=False).to_numpy().T

    def _parse(self, block: slice, columns: list[int], **options: Any) -> pd.DataFrame:
        content = self.rows.joined(self.chosen[block])
        return pd.read_csv(
            io.BytesIO(content),
            sep=self.rows.separator,
            header=None,
            usecols=[self.fields[column] for column in columns],
            skipinitialspace=b" " in content,  # It takes time even where there are none.
            skip_blank_lines=False,
            keep_default_na=False,
            low_memory=False,  # Otherwise a column can be numbers in one part and text in another.
            **options,
        )


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and cell not in USUAL_MARKERS


def _stripped(texts: np.ndarray) -> pd.Categorical:
    """Each spelling is kept once, so that little work is done for each cell."""
    codes, spellings = pd.factorize(texts)
    merged, spellings = pd.factorize(np.array(list(map(str.strip, spellings)), object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(spellings, object))
