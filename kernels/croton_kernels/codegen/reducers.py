"""How each kind of reduction starts, takes terms in, and merges two partial results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeVar

from ..ir import Kernel, Position, Reduce
from ..ir.algebra import identity
from ..ir.expr import MERGES
from .operations import OPERATIONS
from .values import Code, Value

State = tuple[Value, ...]  # the value so far, then its position and the runner-up if wanted
Item = TypeVar("Item")

LONGEST_NARROW_SUM = 16  # as many terms as NumPy's pairwise summation adds in a row


def pairwise(merge: Callable[[Item, Item], Item], items: Sequence[Item]) -> Item:
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return merge(pairwise(merge, items[:half]), pairwise(merge, items[half:]))


class Reducer:
    """Each of the accumulators that run `abreast` is added to in `rounds` rounds."""

    def __init__(self, code: Code, reduction: Reduce, rounds: int, abreast: int = 1) -> None:
        self.code, self.reduction, self.abreast = code, reduction, abreast
        self.combine = OPERATIONS[MERGES[reduction.op]]
        self.neutral = code.constant(identity(reduction.op, reduction.dtype).value, reduction.dtype)
        long_sum = reduction.op == "sum" and rounds > LONGEST_NARROW_SUM
        self.dtype = "float64" if long_sum and reduction.dtype == "float32" else reduction.dtype

    def start(self) -> State:
        return (self.neutral.cast(self.dtype),)

    def take(self, state: State, terms: Sequence[State]) -> State:
        total = pairwise(self.combine, [value for (value,) in terms])
        return (self.combine(state[0], total.cast(self.dtype)),)

    def finish(self, state: State) -> State:
        return (state[0].cast(self.reduction.dtype), *state[1:])

    def merge(self, a: State, b: State) -> State:
        return (self.combine(a[0], b[0]),)

    def across_lanes(self, states: Sequence[State]) -> list[State]:
        """Reduces each vector to one value. Many are done together, as in a transposition."""
        lanes = states[0][0].lanes
        results = []
        for first in range(0, len(states), lanes):
            group = list(states[first : first + lanes])
            wanted = len(group)
            for _ in range(lanes.bit_length() - 1):
                pairs = zip(group[::2], [*group[1::2], group[-1]], strict=False)
                group = [self.fold(a, b, lanes) for a, b in pairs]
            results += [tuple(part.lane(n) for part in group[0]) for n in range(wanted)]
        return results

    def fold(self, a: State, b: State, lanes: int) -> State:
        """Merges neighbouring lanes, so that `a` and `b` shrink to half a vector each."""
        even, odd = (
            tuple(x.shuffle(y, range(first, 2 * lanes, 2)) for x, y in zip(a, b, strict=True))
            for first in (0, 1)
        )
        return self.merge(even, odd)


class Locator(Reducer):
    """A max or min that also keeps its position. Terms must come in order of position."""

    def start(self) -> State:
        return self.neutral, self.code.constant(0, Position(self.reduction).dtype)

    def beats(self, new: Value, best: Value) -> Value:
        """Strictly, so that the first of equals stays. NaN beats all but an earlier NaN."""
        no_better = new.compare("le" if self.reduction.op == "max" else "ge", best)
        return ~no_better & best.equals(best)

    def take(self, state: State, terms: Sequence[State]) -> State:
        if self.abreast == 1:  # nothing else would fill the waits of one long chain
            terms = [pairwise(self.better, terms)]
        return reduce(self.better, terms, state)

    def better(self, earlier: State, later: State) -> State:
        return choose(self.beats(later[0], earlier[0]), later, earlier)

    def merge(self, a: State, b: State) -> State:
        earlier = (b[1] < a[1]) & ~self.beats(a[0], b[0])
        return choose(self.beats(b[0], a[0]) | earlier, b, a)


class Ranker(Locator):
    """Keeps the second best term as well."""

    def start(self) -> State:
        return *super().start(), self.neutral

    def ranked(self, a: Value, b: Value) -> tuple[Value, Value]:
        """The better and the worse, each in a form that is one instruction."""
        low, high = (a < b).select(a, b), (a > b).select(a, b)
        return (high, low) if self.reduction.op == "max" else (low, high)

    def take(self, state: State, terms: Sequence[State]) -> State:
        for term in terms:
            _, loser = self.ranked(term[0], state[0])
            second, _ = self.ranked(loser, state[2])
            state = *self.better(state[:2], term), second
        return state

    def merge(self, a: State, b: State) -> State:
        _, loser = self.ranked(a[0], b[0])
        challenger, _ = self.ranked(a[2], b[2])
        second, _ = self.ranked(loser, challenger)
        return *super().merge(a[:2], b[:2]), second


def reducer_kind(kernel: Kernel, reduction: Reduce) -> type[Reducer]:
    """The one that keeps all that `kernel` wants to know of `reduction`."""
    if reduction not in kernel.located:
        return Reducer
    return Ranker if reduction in kernel.ranked else Locator


def choose(condition: Value, yes: State, no: State) -> State:
    return tuple(condition.select(a, b) for a, b in zip(yes, no, strict=True))
