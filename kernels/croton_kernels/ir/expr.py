"""Scalar expressions over iteration axes: what a kernel computes at one point."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import prod
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

INDEX = "int64"
# The operation that joins two terms of each kind of reduction.
MERGES = {"sum": "add", "dot": "add", "prod": "mul", "max": "maximum", "min": "minimum"}

_serials = count()
_interned: WeakValueDictionary[tuple[object, ...], Expr] = WeakValueDictionary()


class Varying:
    """A size from 2 to `capacity` that is known only at run time, as the value of `limit`.

    Memory and schedules are planned for the capacity, and loops stop at the limit. That of a
    kernel's axis may also be 0, to skip the kernel.
    """

    def __init__(self, capacity: int, limit: Expr) -> None:
        self.capacity, self.limit = capacity, limit


# An int or a Varying. Whoever makes a Varying gives it arithmetic, which no type here could say.
Size: TypeAlias = Any


def capacity(size: Size) -> int:
    return size.capacity if isinstance(size, Varying) else size


def limit_of(size: Size) -> Expr | None:
    return size.limit if isinstance(size, Varying) else None


class Buffer:
    """An array in memory. How its elements lie there is decided later, by a Layout."""

    def __init__(self, sizes: Iterable[Size], dtype: str) -> None:
        self.sizes, self.dtype = tuple(sizes), dtype
        self.shape: tuple[int, ...] = tuple(map(capacity, self.sizes))

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    @property
    def owner(self) -> Buffer:
        """Of its memory."""
        return self

    @property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize


class Expr:
    dtype: str
    children: tuple[Expr, ...]
    axes: frozenset[Axis]  # those on which the value depends
    serial: int  # orders sums in a way that does not vary from run to run

    def _link(self, *children: Expr) -> None:
        self.children = children
        self.axes = frozenset().union(*(child.axes for child in children))
        self.serial = next(_serials)


class Axis(Expr):
    """A loop counter, from 0 to `size`. Two axes of one size are still two axes."""

    dtype = INDEX

    def __init__(self, extent: Size) -> None:
        self._link()
        self.extent, self.size, self.limit = extent, capacity(extent), limit_of(extent)
        self.axes = frozenset([self])


class Interned(type):
    """Equal fields give the same object, so that `is` finds common subexpressions."""

    def __call__(cls, *fields: object) -> Any:
        key = (cls, *fields)
        found = _interned.get(key)
        if found is None:
            found = _interned[key] = super().__call__(*fields)
        return found


@dataclass(eq=False)
class Const(Expr, metaclass=Interned):
    dtype: str
    bits: bytes  # == on numbers would merge 0.0 with -0.0, and never match a NaN

    def __post_init__(self) -> None:
        self._link()
        self.value: Any = np.frombuffer(self.bits, self.dtype).item()


@dataclass(eq=False)
class Affine(Expr, metaclass=Interned):
    """`offset` plus a weighted sum of integers, which are axes wherever an access is regular."""

    terms: tuple[tuple[Expr, int], ...]
    offset: int

    def __post_init__(self) -> None:
        self.dtype = INDEX
        self._link(*(term for term, _ in self.terms))


@dataclass(eq=False)
class Call(Expr, metaclass=Interned):
    op: str
    dtype: str
    args: tuple[Expr, ...]

    def __post_init__(self) -> None:
        self._link(*self.args)


@dataclass(eq=False)
class Load(Expr, metaclass=Interned):
    """An element of a buffer. Where `guard` is false the index may be wild, and the value too."""

    buffer: Buffer
    index: tuple[Expr, ...]
    guard: Expr | None

    def __post_init__(self) -> None:
        self.dtype = self.buffer.dtype
        self._link(*self.index, *([self.guard] if self.guard else []))


@dataclass(frozen=True)
class Share:
    """Limits a reduction to the `part`-th run of `length` values of its first axis.

    `part` is made of the kernel's axes. If it counts past the last run, there are no terms.
    """

    part: Expr
    length: int


@dataclass(eq=False)
class Reduce(Expr, metaclass=Interned):
    """`body` combined over the axes `over`, by sum, prod, max, min or dot.

    A dot is the sum of a body that is a product. It accumulates in its own precision with fused
    multiply-adds, whereas a sum is at least as accurate as pairwise summation.
    """

    op: str
    over: tuple[Axis, ...]
    body: Expr
    share: Share | None

    def __post_init__(self) -> None:
        self.dtype = self.body.dtype
        self._link(self.body, *([self.share.part] if self.share else []), *limits(self.over))
        self.axes -= set(self.over)

    @property
    def longest(self) -> Axis:
        """The axis along which it is cut, when it is made in parts."""
        return max(self.over, key=lambda axis: axis.size)

    def extent(self, axis: Axis) -> int:
        """The most values of `axis` that one result takes in."""
        return self.share.length if self.share and axis is self.over[0] else axis.size


@dataclass(eq=False)
class Position(Expr, metaclass=Interned):
    """Where a max or min was first found, counting its axes in row-major order."""

    extreme: Reduce

    def __post_init__(self) -> None:
        self.dtype = "int32" if volume(self.extreme.over) < 2**31 else INDEX
        self._link(self.extreme)


@dataclass(eq=False)
class RunnerUp(Expr, metaclass=Interned):
    """The second best term of a max or min of floats whose position is wanted too."""

    extreme: Reduce

    def __post_init__(self) -> None:
        self.dtype = self.extreme.dtype
        self._link(self.extreme)


def limits(axes: Iterable[Axis]) -> list[Expr]:
    return [axis.limit for axis in axes if axis.limit]


def volume(axes: Iterable[Axis]) -> int:
    return prod(axis.size for axis in axes)


def walk(*roots: Expr) -> Iterator[Expr]:
    """Each distinct subexpression once, children before parents."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        expr, expanded = stack.pop()
        if expanded:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            stack.append((expr, True))
            stack.extend((child, False) for child in reversed(expr.children))


def walk_in_context(*roots: Expr) -> Iterator[tuple[Expr, tuple[Reduce, ...]]]:
    """Each subexpression with the reductions around it, outermost first."""
    seen = set()
    stack: list[tuple[Expr, tuple[Reduce, ...]]] = [(root, ()) for root in reversed(roots)]
    while stack:
        expr, around = stack.pop()
        if (expr, around) not in seen:
            seen.add((expr, around))
            yield expr, around
            inside = (*around, expr) if isinstance(expr, Reduce) else around
            stack.extend((child, inside) for child in reversed(expr.children))
