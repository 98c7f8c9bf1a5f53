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
from itertools import islice, product
from math import prod
from typing import Any

from llvmlite import ir

from ..codegen.access import Place, advance, forget_memory, is_spaced, prefetch, read_spaced
from ..codegen.evaluate import arithmetic
from ..codegen.operations import OPERATIONS, pairs
from ..codegen.reducers import Locator, Reducer, State, reducer_kind
from ..codegen.values import Code, Value, concatenated
from ..ir import (
    INDEX,
    Access,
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
from ..ir.algebra import row_major, terms_of
from ..ir.expr import walk_in_context
from ..ir.layout import CACHE_LINE, ceil_div
from .schedule import CHAINS_AT_ONCE, Schedule, polynomials

Point = Mapping[Axis, int]  # distances from the tile's corner

ENOUGH_ACCUMULATORS = 8  # to hide the latency of a multiply-add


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
        self.code, self.schedule, self.layouts, self.pointers = code, schedule, layouts, pointers
        self.spans: dict[Axis, Span] = {}
        self.known: ChainMap[Any, Any] = ChainMap()
        self.kernel = kernel
        self.addresses = {
            access: layouts[access.buffer].locate(access.index, schedule.lane)
            for access in kernel.accesses
        }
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
            count = min(CHAINS_AT_ONCE, 1 << len(points).bit_length() - 1)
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
                across = self.schedule.transposes(expr, self.layouts[expr.buffer])
                if across is None:
                    return self.read(expr, point)
                self.read_transposed(expr, point, across)
            case Position(extreme) | RunnerUp(extreme):
                self.value(extreme, point)
            case Reduce():
                self.reduce(expr)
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

    def place(self, access: Access, point: Point) -> Place:
        code, buffer, lane = self.code, access.buffer, self.schedule.lane
        offset, stride = self.addresses[access]
        base, dtype, lanes = self.pointers[buffer], buffer.dtype, self.schedule.lanes
        guard = (
            self.value(access.guard, point) if isinstance(access, Load) and access.guard else None
        )
        if lane is None or stride == 0:
            if guard is None:
                return Place(code, self.address(buffer, offset, point), dtype)
            if guard.lanes == 1:
                safe = guard.select(self.value(offset, point), 0)
                return Place(code, advance(code, base, dtype, safe), dtype)
        assert lane is not None
        mask = self.live_lanes(point)
        if stride == 1 and self.layouts[buffer].pads(buffer, access.index, lane, lanes):
            mask = None
        if guard:
            mask = mask & guard if mask else guard
        if stride is None:
            return Place(code, base, dtype, lanes, self.value(offset, point).spread(lanes), mask)
        offsets = None if stride == 1 else self.ramp(stride)
        if offsets and abs(stride) * lanes < 2**28:
            offsets = offsets.cast("int32")  # one gather instruction then takes twice as many
        return Place(code, self.address(buffer, offset, point), dtype, lanes, offsets, mask)

    def read(self, load: Load, point: Point) -> Value:
        (offset, stride), lane, lanes = (
            self.addresses[load],
            self.schedule.lane,
            self.schedule.lanes,
        )
        if lane is None or stride is None or not is_spaced(load, stride, lane):
            return self.place(load, point).read()
        live = min(lanes, self.spans[lane].count - point[lane])
        pointer = self.address(load.buffer, offset, point)
        return read_spaced(self.code, pointer, load.dtype, lanes, stride, live)

    def prefetch(self, load: Load, points: list[Point]) -> None:
        """Asks once for each cache line that a load will read at these points."""
        offset, lines = self.addresses[load][0], {}
        for point in points:
            shared, constant = self.split_offset(offset, point)
            lines[shared, constant * load.buffer.itemsize // CACHE_LINE] = point
        for point in lines.values():
            prefetch(self.code, self.address(load.buffer, offset, point))

    def read_transposed(self, load: Load, point: Point, across: Axis) -> None:
        """Reads vectors along `across`, where memory is adjacent, and turns them in registers."""
        lane, lanes, buffer = self.schedule.lane, self.schedule.lanes, load.buffer
        assert lane is not None
        layout, count = self.layouts[buffer], self.spans[across].count
        offset, _ = layout.locate(load.index, across)
        whole = count == lanes or layout.pads(buffer, load.index, across, lanes)
        mask = None if whole else self.code.vector([n < count for n in range(lanes)], "bool")
        rows = []
        for at in range(point[lane], min(point[lane] + lanes, self.spans[lane].count)):
            pointer = self.address(buffer, offset, {**point, across: 0, lane: at})
            rows.append(Place(self.code, pointer, buffer.dtype, lanes, mask=mask).read())
        for n, column in enumerate(transposed(rows + rows[:1] * (lanes - len(rows)))[:count]):
            self.known[key_of(load, {**point, across: n})] = column

    def address(self, buffer: Buffer, offset: Expr, point: Point) -> ir.Value:
        shared, constant = self.split_offset(offset, point)
        if (buffer, shared) not in self.known:
            corner = advance(self.code, self.pointers[buffer], buffer.dtype, shared)
            self.known[buffer, shared] = corner
        return advance(self.code, self.known[buffer, shared], buffer.dtype, constant)

    def reduce(self, reduction: Reduce) -> None:
        """Runs a reduction for all points of the tile at once, and remembers the results."""
        schedule = self.schedule
        # The longer side of the tile goes outside, so that fewer operands wait in registers.
        rank = {axis: n for n, axis in enumerate(schedule.tile)}
        free = sorted((a for a in self.spans if a in reduction.axes), key=lambda a: rank.get(a, 0))
        points = self.points(free)
        over = [axis for axis in schedule.order if axis in reduction.over]
        rounds = prod(ceil_div(reduction.extent(axis), schedule.step(axis)) for axis in over)
        reducer = reducer_kind(self.kernel, reduction)(self.code, reduction, rounds)
        lanes = self.lanes_of([*free, *over])
        start = tuple(part.spread(lanes) for part in reducer.start())
        states = self.sweep(reducer, over, points, [start] * len(points))
        states = [reducer.finish(state) for state in states]
        if schedule.lane in over:
            states = reducer.across_lanes(states)
        results = [reduction, Position(reduction), RunnerUp(reduction)]
        for point, state in zip(points, states, strict=True):
            for expr, value in zip(results, state, strict=False):
                self.known[key_of(expr, point)] = value

    def sweep(
        self, reducer: Reducer, axes: Sequence[Axis], points: list[Point], states: list[State]
    ) -> list[State]:
        """The loops of a reduction, from `axes[0]` inwards."""
        if not axes:
            return self.accumulate(reducer, points, states)
        axis, reduction = axes[0], reducer.reduction
        step = self.schedule.step(axis)

        def inside(parts: Sequence[Value]) -> list[Value]:
            return flatten(self.sweep(reducer, axes[1:], points, regroup(parts, states)))

        def run(first: Value | int, times: Value | int, count: int) -> list[State]:
            def body(n: Value | int, parts: Sequence[Value]) -> list[Value]:
                with self.over(axis, n * step + first, count):
                    return inside(parts)

            if isinstance(times, int) and times <= 1:
                return regroup(body(0, flatten(states)), states) if times else states
            return regroup(self.code.loop(0, times, flatten(states), body), states)

        size: Any = self.limits.get(axis, axis.size)
        whole, is_last = size // step, None
        if reduction.share and axis is reduction.over[0]:
            part, length = reduction.share.part, reduction.share.length
            number, most = self.value(part, dict.fromkeys(part.axes, 0)), length // step
            left = whole - number * most
            states = run(number * length, (left < most).select(left, most), step)
            is_last = number.equals((size - 1) // length)
        else:
            states = run(0, whole, step)
        if axis.limit:
            return regroup(self.remainder(axis, flatten(states), inside, is_last), states)
        if size % step:
            return run(whole * step, is_last.cast(INDEX) if is_last else 1, size % step)
        return states

    def accumulate(self, reducer: Reducer, points: list[Point], states: list[State]) -> list[State]:
        reduction = reducer.reduction
        steps = self.points(axis for axis in self.schedule.order if axis in reduction.over)
        if (stream := self.schedule.stream) and stream.dot is reduction:
            first = self.address(stream.buffer, stream.offset, dict.fromkeys(stream.offset.axes, 0))
            for line in range(stream.lines):
                prefetch(self.code, advance(self.code, first, "uint8", line * CACHE_LINE))
        if reduction.op != "dot":
            places = [{**point, **step} for point in points for step in steps]
            terms = (self.term(reducer, at) for at in self.in_step([reduction.body], places))
            return [reducer.take(state, list(islice(terms, len(steps)))) for state in states]
        # With few accumulators, each pass starts its own chain instead of waiting for the last.
        chained = len(points) >= ENOUGH_ACCUMULATORS or len(steps) == 1
        totals = [state[0] if chained else reducer.neutral for state in states]
        for step in steps:
            mask = self.live_lanes(step) if self.schedule.lane in step else None
            if chained:
                # Windows overlap, but keeping an operand for a later step would spill a sum.
                self.known.maps[0] = {
                    k: v for k, v in self.known.maps[0].items() if not isinstance(k[0], Load)
                }
                forget_memory(self.code)
            for n, point in enumerate(points):
                a, b = (self.value(factor, {**point, **step}) for factor in reduction.body.children)
                total = a.fma(b, totals[n]) if a.is_float else pairs(a, b) + totals[n]
                totals[n] = mask.select(total, totals[n]) if mask else total
        return [
            (total if chained else state[0] + total,)
            for state, total in zip(states, totals, strict=True)
        ]

    def term(self, reducer: Reducer, point: Point) -> State:
        reduction = reducer.reduction
        value = self.value(reduction.body, point)
        if self.schedule.lane in reduction.over and (mask := self.live_lanes(point)):
            value = mask.select(value, reducer.neutral)
        if not isinstance(reducer, Locator):
            return (value,)
        place = row_major(reduction.over, [axis.size for axis in reduction.over])
        return value, self.integer(place, Position(reduction).dtype, point)


def transposed(rows: list[Value]) -> list[Value]:
    """Each round swaps one bit of the row's number with the same bit of the lane's."""
    lanes, bit = len(rows), 1
    while bit < lanes:
        low = [n - bit + lanes if n & bit else n for n in range(lanes)]
        high = [n + lanes if n & bit else n + bit for n in range(lanes)]
        rows = [
            rows[n & ~bit].shuffle(rows[n | bit], high if n & bit else low) for n in range(lanes)
        ]
        bit *= 2
    return rows


def key_of(expr: Expr, point: Point) -> tuple[Any, ...]:
    return (expr, *[point[axis] for axis in expr.axes])


def flatten(states: Sequence[State]) -> list[Value]:
    return [part for state in states for part in state]


def regroup(parts: Sequence[Value], like: Sequence[State]) -> list[State]:
    width = len(like[0])
    return [tuple(parts[n : n + width]) for n in range(0, len(parts), width)]
