"""A table that is still to be encoded: numbers in one array, and text only when asked for."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from croton_models.data import cells
from croton_models.data.spelling import fold
from croton_models.errors import InputError

CELLS_A_BLOCK = 2**17  # Few enough to stay in the cache from one pass over them to the next.


class Sheet:
    """All the cells of a source. A column is plain if each cell is a finite number or missing."""

    def __init__(self, path: str, names: Sequence[Hashable], index: pd.Index) -> None:
        self.path, self.names, self.index = path, names, index
        self.is_plain = np.zeros(len(names), bool)
        self.categorical: set[int] = set()  # where the source says so
        self.numbers = np.empty((len(names), len(index)))  # Filled for the plain columns.

    def text(self, columns: Sequence[int]) -> list[pd.Series]:
        raise NotImplementedError

    def cell(self, row: int, column: int) -> object:
        raise NotImplementedError

    def keep_numbers(self, columns: np.ndarray, rows: slice, values: np.ndarray) -> np.ndarray:
        """Store these rows of some columns, and tell which of all columns are plain there."""
        self.numbers[columns, rows] = values
        is_plain = np.zeros(len(self.names), bool)
        is_plain[columns] = ~np.isinf(values).any(axis=1)
        return is_plain

    def keep_frame(self, frame: pd.DataFrame, rows: slice) -> np.ndarray:
        """The same for the numeric columns of a frame, whose columns go by their numbers."""
        if not all(is_number := [dtype.kind in "iuf" for dtype in frame.dtypes]):
            frame = frame.loc[:, is_number]
        values = frame.to_numpy(float, na_value=np.nan).T
        return self.keep_numbers(frame.columns.to_numpy(int), rows, values)


class FrameSheet(Sheet):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__("the table", list(frame.columns), frame.index)
        self.frame = frame
        self.is_plain = self.keep_frame(frame.set_axis(range(frame.shape[1]), axis=1), np.s_[:])
        self.categorical = {n for n, dtype in enumerate(frame.dtypes) if dtype.name == "category"}

    def text(self, columns: Sequence[int]) -> list[pd.Series]:
        found = (self.frame.iloc[:, column] for column in columns)
        # Dates are text, as in a file. As numbers, their unit varies and a missing one is -2**63.
        return [x.map(str).mask(x.isna()) if x.dtype.kind in "mM" else x for x in found]

    def cell(self, row: int, column: int) -> object:
        return self.frame.iloc[[row], column].item()


@dataclass(frozen=True, eq=False)
class Table:
    """Some rows and columns of a sheet. A column is known by its number in the sheet."""

    sheet: Sheet
    rows: np.ndarray
    columns: dict[int, Hashable]  # their names

    @staticmethod
    def of(source: Table | Sheet | pd.DataFrame) -> Table:
        if isinstance(source, Table):
            return source
        sheet = source if isinstance(source, Sheet) else FrameSheet(source)
        return Table(sheet, np.arange(len(sheet.index)), dict(enumerate(sheet.names)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray | slice) -> Table:
        return Table(self.sheet, self.rows[rows], self.columns)

    def without(self, column: int) -> Table:
        return Table(self.sheet, self.rows, {n: x for n, x in self.columns.items() if n != column})

    def find(self, name: str) -> int:
        found = self._exactly[name] if name in self._exactly else self._loosely.get(_loose(name))
        if found is None:
            names = self.sheet.names
            if _loose(name) in map(_loose, names):
                raise InputError(f"column {name!r} is the target, and so is not among the inputs")
            raise InputError(
                f"{self.sheet.path} has no column {name!r}; its header has "
                + ", ".join(map(repr, names[:20]))
                + (", ..." if len(names) > 20 else "")
                + ("; if it has no header, pass --header 0" if name.startswith("column ") else "")
            )
        return found

    def numbers(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Plain columns as (column, row), with NaN for missing cells."""
        starts = np.array(columns, int)[:, None] * len(self.sheet.index)
        return self.sheet.numbers.take(starts + self.rows)

    def in_blocks(self, columns: Sequence[int] | np.ndarray) -> Iterator[np.ndarray]:
        """The list, in pieces so short that their `numbers` take little memory."""
        step = 1 + CELLS_A_BLOCK // max(1, len(self))
        return (np.array(columns[n : n + step]) for n in range(0, len(columns), step))

    def text(self, columns: Sequence[int]) -> Iterator[pd.Series]:
        """Ask for all that are needed at once, as it may take a pass over the file."""
        return (column.iloc[self.rows] for column in self.sheet.text(columns))

    def where(self, column: int, chosen: np.ndarray) -> str:
        """The first chosen cell, as a message names it."""
        sheet, row = self.sheet, self.rows[chosen.argmax()]
        return cells.place(
            sheet.path, sheet.index[row], sheet.names[column], sheet.cell(row, column)
        )

    @cached_property
    def _exactly(self) -> dict[Hashable, int]:
        return {name: column for column, name in reversed(self.columns.items())}

    @cached_property
    def _loosely(self) -> dict[str, int]:
        return {_loose(name): column for column, name in reversed(self.columns.items())}


def _loose(name: Hashable) -> str:
    return fold(name).lower()
