"""Evaluates expressions over a register tile.

A value is emitted once for each point of the tile that it depends on. That alone turns a product
of two loads into an outer product in registers, whether it belongs to a GEMM or a convolution.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from llvmlite import ir

from ..codegen.evaluate import arithmetic
from ..codegen.operations import OPERATIONS
from ..codegen.values import Code, Value, concatenated
from ..ir import (
    INDEX,
    Axis,
    Buffer,
    Expr,
    Kernel,
    Layout,
    Load,
    Position,
    Reduce,
    RunnerUp,
)
from ..ir.algebra import terms_of
from ..ir.expr import walk_in_context
from ..ir.layout import power_at_most
from .schedule import CHAINS_AT_ONCE, Point, Schedule, key_of, polynomials
from .sweep import Sweep
from .transfers import Transfers


@dataclass(frozen=True)
class Span:
    """The stretch of an axis that the current tile covers."""

    start: Value
    count: int
    live: Value | None = None  # the lanes that count, if only the run can tell


class Tile:
    def __init__(
        self,
        code: Code,
        kernel: Kernel,
        schedule: Schedule,
        layouts: Mapping[Buffer, Layout],
        pointers: Mapping[Buffer, ir.Value],
    ) -> None:
        self.code, self.kernel, self.schedule = code, kernel, schedule
        self.spans: dict[Axis, Span] = {}
        self.known: ChainMap[Any, Any] = ChainMap()
        self.memory = Transfers(self, layouts, pointers)
        self.limits = {axis: self.value(axis.limit, {}) for axis in schedule.order if axis.limit}

    @contextmanager
    def over(
        self, axis: Axis, start: Value | int, count: int, live: Value | None = None
    ) -> Iterator[None]:
        """Sets the tile on a stretch of `axis`. What is computed meanwhile is then forgotten."""
        first = start if isinstance(start, Value) else self.code.constant(start, INDEX)
        self.spans[axis], self.known = Span(first, count, live), self.known.new_child()
        yield
        del self.spans[axis]
        self.known = self.known.parents

    def remainder(
        self,
        axis: Axis,
        carried: Sequence[Value],
        body: Callable[[Sequence[Value]], Sequence[Value]],
        wanted: Value | None = None,
    ) -> Sequence[Value]:
        """Covers what whole tiles leave of a varying axis, one value or one vector at a time."""
        limit, width, step = self.limits[axis], self.schedule.width(axis), self.schedule.step(axis)

        def one(number: Value, state: Sequence[Value]) -> Sequence[Value]:
            start = number * width
            with self.over(axis, start, width, limit - start if width > 1 else None):
                return body(state)

        first, end = limit // step * (step // width), (limit + (width - 1)) // width
        return (
            self.code.loop(first, wanted.select(end, 0) if wanted else end, carried, one)
            if step > 1
            else carried
        )

    def points(self, axes: Iterable[Axis]) -> list[Point]:
        axes = list(axes)
        ranges = [range(0, self.spans[a].count, self.schedule.width(a)) for a in axes]
        return [dict(zip(axes, offsets, strict=True)) for offsets in product(*ranges)]

    def lanes_of(self, axes: Sequence[Axis]) -> int:
        return self.schedule.lanes if self.schedule.lane in axes else 1

    def live_lanes(self, point: Point) -> Value | None:
        """A mask for the last vector of a ragged axis."""
        lane, lanes = self.schedule.lane, self.schedule.lanes
        if lane and (known_late := self.spans[lane].live):
            return self.ramp(1).cast("int32") < known_late.intrinsic("smin", lanes).cast("int32")
        if lane is None or (live := self.spans[lane].count - point[lane]) >= lanes:
            return None
        return self.code.vector([n < live for n in range(lanes)], "bool")

    def value(self, expr: Expr, point: Point) -> Value:
        key = key_of(expr, point)
        if key not in self.known:
            self.known[key] = self.compute(expr, point)
        return self.known[key]

    def in_step(self, roots: Sequence[Expr], points: Sequence[Point]) -> Iterator[Point]:
        """The points, with the polynomials in `roots` evaluated for a few as one vector."""
        lane, lanes = self.schedule.lane, self.schedule.lanes
        outside = {expr for expr, around in walk_in_context(*roots) if not around}
        chains = [expr for expr in polynomials(roots) if expr in outside and lane in expr.axes]
        while points:
            count = min(CHAINS_AT_ONCE, power_at_most(len(points)))
            group, points = points[:count], points[count:]
            for expr in chains:
                keys = [key_of(expr, point) for point in group]
                if len({key for key in keys if key not in self.known}) == count:
                    x = concatenated([self.value(expr.args[0], at).spread(lanes) for at in group])
                    self.known.update(zip(keys, OPERATIONS[expr.op](x).pieces(lanes), strict=True))
            yield from group

    def compute(self, expr: Expr, point: Point) -> Value:
        match expr:
            case Load():
                return self.memory.read(expr, point)
            case Position(extreme) | RunnerUp(extreme):
                self.value(extreme, point)
            case Reduce():
                Sweep(self, expr).run()
            case _:
                value = partial(self.value, point=point)
                return arithmetic(self.code, expr, value, partial(self.integer, point=point))
        return self.known[key_of(expr, point)]

    def split_offset(self, expr: Expr, point: Point) -> tuple[Value, int]:
        """An integer in the first lane, as a part that the tile's points share and a constant."""
        terms, constant = terms_of(expr)
        constant += sum(weight * point[term] for term, weight in terms if isinstance(term, Axis))
        key = (terms, *(key_of(term, point) for term, _ in terms if not isinstance(term, Axis)))
        if key not in self.known:
            total = self.code.constant(0, INDEX)
            for n, (term, weight) in enumerate(terms):
                part = self.spans[term].start if isinstance(term, Axis) else self.value(term, point)
                part = part if weight == 1 else part * weight
                total = total + part if n else part
            self.known[key] = total
        return self.known[key], constant

    def integer(self, expr: Expr, dtype: str, point: Point) -> Value:
        shared, constant = self.split_offset(expr, point)
        value = (shared + constant).cast(dtype)
        stride = dict(terms_of(expr)[0]).get(self.schedule.lane, 0) if self.schedule.lane else 0
        return value + self.ramp(stride).cast(dtype) if stride else value

    def ramp(self, stride: int) -> Value:
        return self.code.vector(range(self.schedule.lanes), INDEX) * stride
