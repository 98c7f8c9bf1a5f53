"""Sizes that vary from call to call, so that one routine can serve many shapes.

A few numbers of a call (lengths of axes, integer arguments) make its *point*. An `Extent` is a
function of the point that acts like an integer. Whenever tracing asks something of one, it answers
for the call at hand and notes a guard. The routine then serves every point that meets all guards.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from croton_kernels.ir import INDEX, Buffer, Varying
from croton_kernels.ir.algebra import load

Point = tuple[int, ...]
Formula = Callable[[Point], int]

LEAST_CAPACITY = 64
LARGE = 2**12  # above this, room is left for less growth, since it costs real memory


def capacity_for(value: int) -> int:
    room = 2 * value if value < LARGE else value + value // 8
    return max(LEAST_CAPACITY, 1 << (room - 1).bit_length())


class Sizes:
    def __init__(self, example: Sequence[int] = ()) -> None:
        self.example = tuple(example)
        self.widest = tuple(map(capacity_for, example))
        nudged = tuple(value + 1 + 2 * n for n, value in enumerate(example))
        self.probes = [self.example, self.widest, nudged, tuple(2 * value for value in nudged)]
        self.extents: dict[Point, Extent] = {}  # by their values at the probes
        self.guards: list[Callable[[Point], bool]] = []

    def accept(self, point: Point) -> bool:
        try:
            return all(guard(point) for guard in self.guards)
        except (ArithmeticError, IndexError, ValueError):  # a formula that means nothing there
            return False

    def observe(self, question: Callable[[Point], Any]) -> Any:
        answer = question(self.example)
        self.guards.append(lambda point: question(point) == answer)
        return answer

    def of(self, formula: Formula) -> Any:
        """An Extent, or an int if the formula does not seem to vary, or gives 0 or 1 here."""
        formula = lru_cache(maxsize=len(self.probes))(formula)
        try:
            samples = tuple(map(formula, self.probes))
        except (ArithmeticError, IndexError, ValueError):
            samples = (formula(self.example),)
        if len(set(samples)) == 1 or samples[0] < 2:
            return self.observe(formula)
        if samples in self.extents:
            known = self.extents[samples]
            self.guards.append(lambda point: formula(point) == known.at(point))
            return known
        grows = 8 * samples[1] >= 9 * samples[0]
        capacity = samples[1] if grows else capacity_for(samples[0])
        self.guards.append(lambda point: 2 <= formula(point) <= capacity)
        self.extents[samples] = Extent(self, formula, capacity)
        return self.extents[samples]

    def derive(self, function: Callable[..., int], *sizes: Any) -> Any:
        """`function` of some sizes, each an int or an Extent."""
        if not varies(sizes):
            return function(*sizes)
        return self.of(lambda point: function(*values_at(sizes, point)))


def sampled(sizes: Sequence[Any]) -> tuple[int, ...]:
    """Their values in the call at hand, for checks that must not bind the routine to them."""
    return tuple(s.at(s.sizes.example) if isinstance(s, Extent) else s for s in sizes)


def varies(sizes: Sequence[Any]) -> bool:
    return any(isinstance(size, Extent) for size in sizes)


def values_at(sizes: Sequence[Any], point: Point) -> tuple[int, ...]:
    return tuple(size.at(point) if isinstance(size, Extent) else size for size in sizes)


def arithmetic(function: Callable[[int, int], int]) -> Callable[[Extent, Any], Any]:
    return lambda self, other: self.sizes.derive(function, self, other)


def comparison(test: Callable[[int, int], bool]) -> Callable[[Extent, Any], bool]:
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
            return self is other
        return comparison(operator.eq)(self, other)

    def __neg__(self) -> Any:
        return 0 - self

    def __index__(self) -> int:
        """Whatever needs a plain number binds the routine to this one."""
        return self.sizes.observe(self.at)

    def __repr__(self) -> str:
        return str(*sampled([self]))
