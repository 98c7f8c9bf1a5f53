"""What ranks do together, spelled out for a single one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from croton.graph import Variable

Value = TypeVar("Value")


class Ranks:
    """Code that is written against this class runs on any number of ranks.

    All ranks must make the same calls in the same order, from `from_first` to `meet`.
    """

    rank = 0
    size = 1

    @property
    def is_first(self) -> bool:
        """Whether this is the rank that should print and write."""
        return self.rank == 0

    def share(self, count: int) -> slice:
        """This rank's part of `count` things."""
        return slice(*self.edges(count)[self.rank : self.rank + 2])

    def edges(self, count: int) -> list[int]:
        """Where the shares begin and end. Their sizes differ by at most one."""
        return [count * rank // self.size for rank in range(self.size + 1)]

    def on_first(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call it on the first rank only. The others do not wait."""
        if self.is_first:
            function(*arguments)

    def from_first(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Call it on the first rank only. All get its result, or its exception."""
        return function(*arguments)

    def sum(self, variables: Sequence[Variable]) -> list[Variable]:
        """Each variable added up over the ranks, whenever a function computes it."""
        return list(variables)

    def total(self, array: np.ndarray) -> np.ndarray:
        """An array added up over the ranks, now."""
        return array

    def sum_in_place(self, array: np.ndarray) -> None:
        """As `total`, into the array itself, which must be dense."""

    def gather(self, value: Value) -> list[Value]:
        """The value of each rank, on all of them."""
        return [value]

    def exchange(self, parcel_for: Callable[[int], Value]) -> Iterator[tuple[int, Value]]:
        """Send each rank its parcel, one at a time, and yield those that come with their sender."""
        yield self.rank, parcel_for(self.rank)

    def meet(self, seconds: float) -> bool:
        """Whether all ranks call this within that time, whatever else some were waiting for."""
        return True

    def abort_at_exit(self) -> None:
        """Let the end of this process end the others, where it would otherwise wait for them."""


ALONE = Ranks()
