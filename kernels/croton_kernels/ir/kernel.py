"""Kernels, and the routines that they make up. These say what is computed, and nothing of how."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np

from .algebra import ZERO, Replaced, call, const, distinguishes, load, substitute, transform
from .expr import (
    Axis,
    Buffer,
    Call,
    Expr,
    Load,
    Position,
    Reduce,
    RunnerUp,
    Size,
    limits,
    volume,
    walk,
    walk_in_context,
)
from .layout import Layout


@dataclass(frozen=True)
class Store:
    """With `merge`, that operation joins its value to the old one, and any order will do."""

    buffer: Buffer
    index: tuple[Expr, ...]
    value: Expr
    merge: str | None = None


@dataclass(frozen=True)
class Check:
    """Stops the routine with the status `code`, which is positive, unless `holds`."""

    holds: Expr
    code: int


Access = Load | Store


def index_axes(access: Access) -> frozenset[Axis]:
    return frozenset().union(*(at.axes for at in access.index))


def is_indirect(*index: Expr) -> bool:
    """Whether data decides where it goes from one point to the next."""
    return any(isinstance(expr, Load) and expr.axes for expr in walk(*index))


def bytes_touched(access: Access) -> int:
    return min(access.buffer.size, volume(index_axes(access))) * access.buffer.itemsize


@dataclass(frozen=True, eq=False)
class Kernel:
    """Does its stores at every point of `axes`. Only a kernel without axes has checks."""

    axes: tuple[Axis, ...]
    stores: tuple[Store, ...]
    checks: tuple[Check, ...] = ()
    origins: tuple[str, ...] = ()  # the user's lines, for profiles

    @cached_property
    def roots(self) -> list[Expr]:
        stored = [expr for store in self.stores for expr in (store.value, *store.index)]
        return stored + [check.holds for check in self.checks] + limits(self.axes)

    @cached_property
    def loads(self) -> list[Load]:
        return [expr for expr in walk(*self.roots) if isinstance(expr, Load)]

    @cached_property
    def accesses(self) -> list[Access]:
        return [*self.loads, *self.stores]

    @cached_property
    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(access.buffer for access in self.accesses))

    @cached_property
    def read(self) -> frozenset[Buffer]:
        return frozenset(found.buffer for found in self.loads)

    @cached_property
    def written(self) -> frozenset[Buffer]:
        return frozenset(store.buffer for store in self.stores)

    @property
    def status(self) -> Expr:
        """The code of the first check that fails, or zero."""
        status: Expr = ZERO
        for check in reversed(self.checks):
            status = call("switch", check.holds, status, const(check.code))
        return status

    @cached_property
    def reductions(self) -> dict[Reduce, int]:
        """Each reduction, outer before inner, with the number of terms that it takes in all."""
        found = {}
        for expr, around in walk_in_context(*self.roots):
            if isinstance(expr, Reduce):
                loops = [level.extent(axis) for level in (*around, expr) for axis in level.over]
                found[expr] = volume(self.axes) * prod(loops)
        return found

    @property
    def may_skip(self) -> bool:
        return any(reduction.share for reduction in self.reductions)

    @cached_property
    def located(self) -> set[Reduce]:
        """The reductions whose position is wanted."""
        return {expr.extreme for expr in walk(*self.roots) if isinstance(expr, Position | RunnerUp)}

    @cached_property
    def ranked(self) -> set[Reduce]:
        """The reductions whose second best term is wanted too."""
        return {expr.extreme for expr in walk(*self.roots) if isinstance(expr, RunnerUp)}

    @cached_property
    def independent(self) -> set[Axis]:
        """The axes along which no two points write the same element, so that any order will do."""
        return set(self.axes).intersection(*(distinguishes(s.index) for s in self.stores))

    @cached_property
    def picks(self) -> frozenset[Axis]:
        """If it is a scatter, the axes along which data picks the row, perhaps twice the same."""
        row = next(filter(is_indirect, self.stores[0].index), ZERO) if self.stores else ZERO
        return row.axes if self.independent.isdisjoint(row.axes) else frozenset()

    @cached_property
    def totals(self) -> dict[Store, Load]:
        """The stores that carry a value along the last axis, each with that value a step before."""
        return {
            store: before
            for store in self.stores
            if not index_axes(store).issuperset(self.axes[-1:])
            and (before := Load(store.buffer, store.index, None)) in self.loads
        }

    @cached_property
    def products(self) -> dict[Expr, int]:
        """Each product that is added up, in registers or in memory, and how many times."""
        found = {dot.body: terms for dot, terms in self.reductions.items() if dot.op == "dot"}
        for store in self.stores:
            if store.merge == "add" and isinstance(store.value, Call) and store.value.op == "mul":
                found[store.value] = volume(self.axes)
        return found

    @property
    def flops(self) -> int:
        return 2 * sum(self.products.values())

    @property
    def traffic(self) -> int:
        """The bytes that it reads and writes, each counted once."""
        distinct = {(type(access), access.buffer): access for access in self.accesses}
        return sum(map(bytes_touched, distinct.values()))

    def keeping(self, is_wanted: Callable[[Buffer], bool]) -> Kernel:
        """Only the stores that are wanted, and those by which it carries a value on to them."""
        wanted = set(filter(is_wanted, self.written))
        if 0 < len(wanted) < len(self.stores):
            wanted |= self.read
        return replace(self, stores=tuple(s for s in self.stores if s.buffer in wanted))

    def map(self, change: Callable[[Expr], Expr]) -> Kernel:
        stores = tuple(
            replace(store, index=tuple(map(change, store.index)), value=change(store.value))
            for store in self.stores
        )
        checks = tuple(replace(check, holds=change(check.holds)) for check in self.checks)
        return replace(self, stores=stores, checks=checks)

    def substitute(self, replacements: Mapping[Replaced, Expr]) -> Kernel:
        return self.map(lambda root: substitute(root, replacements))

    def renamed(self, names: Mapping[Buffer, Buffer]) -> Kernel:
        """The same kernel on other buffers."""

        def rename(expr: Expr) -> Expr:
            if isinstance(expr, Load) and expr.buffer in names:
                return load(names[expr.buffer], expr.index, expr.guard)
            return expr

        kernel = self.map(lambda root: transform([root], rename)[0])
        stores = tuple(replace(s, buffer=names.get(s.buffer, s.buffer)) for s in kernel.stores)
        return replace(kernel, stores=stores)


AGAIN = -1  # the status with which the last kernel of a loop asks for another round


@dataclass(frozen=True, eq=False)
class Loop(Kernel):
    """Runs `body` until its last kernel no longer gives the status AGAIN, at most `trips` times.

    From outside it looks like one kernel with all the stores and checks of its body.
    """

    body: tuple[Kernel, ...] = ()
    trips: int = 1

    @staticmethod
    def of(body: Sequence[Kernel], trips: int = 1) -> Loop:
        stores = tuple(store for kernel in body for store in kernel.stores)
        checks = tuple(check for kernel in body for check in kernel.checks)
        return Loop((), stores, checks, (), tuple(body), trips)

    @cached_property
    def roots(self) -> list[Expr]:
        return [root for kernel in self.body for root in kernel.roots]

    def renamed(self, names: Mapping[Buffer, Buffer]) -> Kernel:
        return Loop.of([kernel.renamed(names) for kernel in self.body], self.trips)


def stores_to_each(kernels: Iterable[Kernel]) -> Counter[Buffer]:
    return Counter(store.buffer for kernel in kernels for store in kernel.stores)


def times_run(kernels: Iterable[Kernel], times: int = 1) -> dict[Kernel, int]:
    """Each kernel in order, those in loops too, and how often it runs."""
    found: dict[Kernel, int] = {}
    for kernel in kernels:
        if isinstance(kernel, Loop):
            found |= times_run(kernel.body, times * kernel.trips)
        else:
            found[kernel] = times
    return found


def tabulate(
    buffer: Buffer, element: Callable[[tuple[Expr, ...]], Expr], origins: tuple[str, ...] = ()
) -> Kernel:
    """The kernel that fills `buffer` with `element(index)`."""
    index = fresh_index(buffer.sizes)
    return Kernel(axes_in(index), (Store(buffer, index, element(index)),), origins=origins)


def copy(source: Buffer, target: Buffer, origins: tuple[str, ...] = ()) -> Kernel:
    return tabulate(target, lambda index: load(source, index), origins)


def fresh_index(shape: Iterable[Size]) -> tuple[Expr, ...]:
    """A new axis for each size but 1."""
    return tuple(ZERO if size == 1 else Axis(size) for size in shape)


def shape_of(index: tuple[Expr, ...]) -> tuple[Size, ...]:
    """The inverse of `fresh_index`."""
    return tuple(at.extent if isinstance(at, Axis) else 1 for at in index)


def axes_in(index: tuple[Expr, ...]) -> tuple[Axis, ...]:
    return tuple(at for at in index if isinstance(at, Axis))


@dataclass(frozen=True)
class Routine:
    """Kernels in the order that they run, and the buffers through which they meet the caller.

    The caller passes one array for each of `arguments`, then a dense one for each of `results`.
    `updates` maps a buffer to the argument that must hold its contents when the routine ends,
    and that must be untouched if a check fails.
    """

    kernels: list[Kernel]
    arguments: dict[Buffer, Layout]
    results: list[Buffer]
    updates: dict[Buffer, Buffer] = field(default_factory=dict)
    constants: dict[Buffer, np.ndarray] = field(default_factory=dict)

    @cached_property
    def wanted(self) -> frozenset[Buffer]:
        return frozenset({*self.results, *self.updates})

    @property
    def fixed_layouts(self) -> dict[Buffer, Layout]:
        dense = {buffer: Layout.dense(buffer.shape) for buffer in (*self.results, *self.constants)}
        updated = {new: self.arguments[old] for new, old in self.updates.items()}
        return self.arguments | dense | updated
