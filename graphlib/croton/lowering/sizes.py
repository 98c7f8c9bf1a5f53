"""Sizes that vary from call to call, so that one routine can serve many shapes.

A few numbers of a call (lengths of axes, integer arguments) make its *point*. An `Extent` is a
function of the point that acts like an integer. Whenever tracing asks something of one, it answers
for the call at hand and notes a guard. The routine then serves every point that meets all guards.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

from croton_kernels.ir import INDEX, Buffer, Size, Varying
from croton_kernels.ir.algebra import load
from croton_kernels.ir.layout import power_at_least

Point = tuple[int, ...]
Formula = Callable[[Point], int]
Answer = TypeVar("Answer")

LEAST_CAPACITY = 64
LARGE = 2**12  # above this, room is left for less growth, since it costs real memory
MEANINGLESS = (ArithmeticError, IndexError, ValueError)  # from a formula, at a point not its own


def capacity_for(value: int) -> int:
    room = 2 * value if value < LARGE else value + value // 8
    return max(LEAST_CAPACITY, power_at_least(room))


class Sizes:
    """The extents and the guards of one routine, which is traced at the point `example`."""

    def __init__(self, example: Sequence[int] = ()) -> None:
        self.example = tuple(example)
        widest = tuple(map(capacity_for, example))
        nudged = tuple(value + 1 + 2 * n for n, value in enumerate(example))
        # Formulas are opaque, so they are told apart by trying them. Guards make that safe.
        self.probes = [self.example, widest, nudged, tuple(2 * value for value in nudged)]
        self.extents: dict[tuple[int, ...], Extent] = {}  # by their values at the probes
        self.guards: list[Callable[[Point], bool]] = []

    def accept(self, point: Point) -> bool:
        try:
            return all(guard(point) for guard in self.guards)
        except MEANINGLESS:
            return False

    def observe(self, question: Callable[[Point], Answer]) -> Answer:
        """The answer in the call at hand. The routine serves only points that give the same."""
        answer = question(self.example)
        self.guards.append(lambda point: question(point) == answer)
        return answer

    def remembering(self, formula: Callable[[Point], Answer]) -> Callable[[Point], Answer]:
        """Formulas are built on one another, and would otherwise take exponential time."""
        return lru_cache(maxsize=len(self.probes))(formula)

    def of(self, formula: Formula) -> Size:
        """An Extent, or an int if the formula does not seem to vary, or gives 0 or 1 here."""
        formula = self.remembering(formula)
        try:
            samples = tuple(map(formula, self.probes))
        except MEANINGLESS:
            return self.observe(formula)
        now, at_widest, *_ = samples
        if len(set(samples)) == 1 or now < 2:
            return self.observe(formula)
        if samples in self.extents:
            known = self.extents[samples]
            self.guards.append(lambda point: formula(point) == known.at(point))
            return known
        leaves_room = at_widest - now >= now / 8
        capacity = at_widest if leaves_room else capacity_for(now)
        self.guards.append(lambda point: 2 <= formula(point) <= capacity)
        self.extents[samples] = Extent(self, formula, capacity)
        return self.extents[samples]

    def derive(self, function: Callable[..., int], *sizes: Size) -> Size:
        """`function` of some sizes, each an int or an Extent."""
        return self.of(lambda point: function(*values_at(sizes, point)))


def sampled(sizes: Sequence[Size]) -> tuple[int, ...]:
    """Their values in the call at hand, for checks that must not bind the routine to them."""
    return tuple(s.at(s.sizes.example) if isinstance(s, Extent) else s for s in sizes)


def varies(sizes: Sequence[Size]) -> bool:
    return any(isinstance(size, Extent) for size in sizes)


def values_at(sizes: Sequence[Size], point: Point) -> tuple[int, ...]:
    return tuple(size.at(point) if isinstance(size, Extent) else size for size in sizes)


def arithmetic(function: Callable[[int, int], int]) -> Callable[[Extent, Size], Size]:
    return lambda self, other: self.sizes.derive(function, self, other)


def comparison(test: Callable[[int, int], bool]) -> Callable[[Extent, Size], bool]:
    return lambda self, other: self.sizes.observe(lambda at: test(*values_at((self, other), at)))


class Extent(Varying):
    """Kernels read its value from `buffer`, which the routine takes as a further argument."""

    def __init__(self, sizes: Sizes, at: Formula, capacity: int) -> None:
        self.sizes, self.at, self.buffer = sizes, at, Buffer((), INDEX)
        super().__init__(capacity, load(self.buffer, ()))

    __add__ = __radd__ = arithmetic(operator.add)
    __mul__ = __rmul__ = arithmetic(operator.mul)
    __sub__, __floordiv__ = arithmetic(operator.sub), arithmetic(operator.floordiv)
    __rsub__ = arithmetic(lambda a, b: b - a)
    __rfloordiv__ = arithmetic(lambda a, b: b // a)
    __lt__, __le__ = comparison(operator.lt), comparison(operator.le)
    __gt__, __ge__ = comparison(operator.gt), comparison(operator.ge)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        if self is other or (isinstance(other, int) and other < 2):
            return self is other  # no guard is needed: an extent is at least 2
        return comparison(operator.eq)(self, other)

    def __neg__(self) -> Size:
        return 0 - self

    def __index__(self) -> int:
        """Whatever needs a plain number binds the routine to this one."""
        return self.sizes.observe(self.at)

    def __repr__(self) -> str:
        return str(*sampled([self]))
