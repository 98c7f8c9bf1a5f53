"""Arrays whose rows are spread over ranks. Work on them is done where the rows are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

import croton
from croton import SharedVariable
from croton.ranks import ALONE, Ranks

Value = TypeVar("Value")


class Spread:
    """`homes` names the rank that keeps each row. `here` holds this rank's rows, in order."""

    def __init__(self, here: np.ndarray, homes: np.ndarray, ranks: Ranks) -> None:
        self.here, self.homes, self.ranks = here, homes, ranks

    @staticmethod
    def of(rows: Rows) -> Spread:
        """A plain array is the case of one rank."""
        if isinstance(rows, Spread):
            return rows
        return Spread(rows, np.zeros(len(rows), np.int32), ALONE)

    @staticmethod
    def from_first(array: np.ndarray, ranks: Ranks) -> Spread:
        """Even shares of the first rank's array. The others pass one like it, without rows."""
        count = ranks.from_first(len, array)
        spread = Spread(array, np.zeros(count, np.int32), ranks)
        spread.move(even_homes(count, ranks))
        return spread

    @staticmethod
    def joined(parts: Sequence[Spread]) -> Spread:
        here, homes = zip(*((part.here, part.homes) for part in parts), strict=True)
        return Spread(np.concatenate(here), np.concatenate(homes), parts[0].ranks)

    def __len__(self) -> int:
        return len(self.homes)

    def __getitem__(self, span: slice) -> Spread:
        start, stop, _ = span.indices(len(self))
        first, last = (np.count_nonzero(self.is_here[:end]) for end in (start, stop))
        return Spread(self.here[first:last], self.homes[start:stop], self.ranks)

    @property
    def is_here(self) -> np.ndarray:
        return self.homes == self.ranks.rank

    @cached_property
    def variable(self) -> SharedVariable:
        """`here`, for graphs. It follows the rows as they move."""
        return croton.shared(self.here, borrow=True)

    def mean(self, values: np.ndarray) -> float:
        """The mean over all ranks, of one or more values for each row that is here."""
        total, count = self.ranks.total(np.array([values.sum(dtype=np.float64), values.size]))
        return float(total / count)

    def of_all_rows(self, values: np.ndarray) -> np.ndarray:
        """On every rank, a value for each row, given one for each row that is here."""
        whole = np.empty(len(self), values.dtype)
        for rank, part in enumerate(self.ranks.gather(values)):
            whole[self.homes == rank] = part
        return whole

    def deal(self, order: np.ndarray, batch: int) -> np.ndarray:
        """Give each rank its share of each batch of `order`, and return that order for `here`."""
        if self.ranks.size == 1:
            return order
        takers = np.resize(even_homes(batch, self.ranks), len(order))
        homes = np.empty_like(self.homes)
        homes[order] = takers
        self.move(homes)
        return self.places(order[takers == self.ranks.rank])

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where in `here` these rows of this rank lie."""
        return (self.is_here.cumsum() - 1)[rows]

    def on_first(self) -> np.ndarray:
        """All rows on the first rank, and none on the others."""
        gathered = Spread(self.here, self.homes, self.ranks)
        gathered.move(np.zeros_like(self.homes))
        return gathered.here

    def move(self, homes: np.ndarray) -> None:
        if np.array_equal(homes, self.homes):
            return
        takers, senders = homes[self.is_here], self.homes[homes == self.ranks.rank]
        arrived = np.empty((len(senders), *self.here.shape[1:]), self.here.dtype)
        for sender, rows in self.ranks.exchange(lambda taker: self.here[takers == taker]):
            arrived[senders == sender] = rows
        self.here, self.homes = arrived, homes
        if "variable" in vars(self):
            self.variable.set_value(arrived, borrow=True)


Rows = np.ndarray | Spread


def kept_on_first(
    make: Callable[[], Value], emptied: Callable[[Value], Value], ranks: Ranks
) -> Value:
    """What the first rank makes. The others get it `emptied` of its rows."""
    made = cache(make)
    empty = ranks.from_first(lambda: emptied(made()))
    return made() if ranks.is_first else empty


def even_homes(count: int, ranks: Ranks) -> np.ndarray:
    """The rank of each of `count` rows, when each rank takes its `share`."""
    return np.arange(ranks.size, dtype=np.int32).repeat(np.diff(ranks.edges(count)))
