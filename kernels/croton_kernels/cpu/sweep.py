"""The loops of one reduction, for all points of a tile at once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from math import prod
from typing import TYPE_CHECKING, Any

from ..codegen.access import advance, forget_memory, prefetch
from ..codegen.operations import pairs
from ..codegen.reducers import Locator, Reducer, State, reducer_kind
from ..codegen.values import Value
from ..ir import INDEX, Axis, Load, Position, Reduce, RunnerUp
from ..ir.algebra import row_major
from ..ir.layout import CACHE_LINE, ceil_div
from .schedule import Point, key_of

if TYPE_CHECKING:
    from .tile import Tile

ENOUGH_ACCUMULATORS = 8  # to hide the latency of a multiply-add


class Sweep:
    def __init__(self, tile: Tile, reduction: Reduce) -> None:
        self.tile, self.reduction = tile, reduction
        self.code, self.schedule = tile.code, tile.schedule

    def run(self) -> None:
        """Leaves the results among the values that the tile knows."""
        schedule, reduction = self.schedule, self.reduction
        # The longer side of the tile goes outside, so that fewer operands wait in registers.
        rank = {axis: n for n, axis in enumerate(schedule.tile)}
        free = sorted(
            (a for a in self.tile.spans if a in reduction.axes), key=lambda a: rank.get(a, 0)
        )
        points = self.tile.points(free)
        over = [axis for axis in schedule.order if axis in reduction.over]
        rounds = prod(ceil_div(reduction.extent(axis), schedule.step(axis)) for axis in over)
        kind = reducer_kind(self.tile.kernel, reduction)
        reducer = kind(self.code, reduction, rounds, len(points))
        lanes = self.tile.lanes_of([*free, *over])
        start = tuple(part.spread(lanes) for part in reducer.start())
        states = self.sweep(reducer, over, points, [start] * len(points))
        states = [reducer.finish(state) for state in states]
        if schedule.lane in over:
            states = reducer.across_lanes(states)
        results = [reduction, Position(reduction), RunnerUp(reduction)]
        for point, state in zip(points, states, strict=True):
            for expr, value in zip(results, state, strict=False):
                self.tile.known[key_of(expr, point)] = value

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
                with self.tile.over(axis, n * step + first, count):
                    return inside(parts)

            if isinstance(times, int) and times <= 1:
                return regroup(body(0, flatten(states)), states) if times else states
            return regroup(self.code.loop(0, times, flatten(states), body), states)

        size: Any = self.tile.limits.get(axis, axis.size)
        whole, is_last = size // step, None
        if reduction.share and axis is reduction.over[0]:
            part, length = reduction.share.part, reduction.share.length
            number, most = self.tile.value(part, dict.fromkeys(part.axes, 0)), length // step
            left = whole - number * most
            states = run(number * length, (left < most).select(left, most), step)
            is_last = number.equals((size - 1) // length)
        else:
            states = run(0, whole, step)
        if axis.limit:
            return regroup(self.tile.remainder(axis, flatten(states), inside, is_last), states)
        if size % step:
            return run(whole * step, is_last.cast(INDEX) if is_last else 1, size % step)
        return states

    def accumulate(self, reducer: Reducer, points: list[Point], states: list[State]) -> list[State]:
        reduction = reducer.reduction
        steps = self.tile.points(axis for axis in self.schedule.order if axis in reduction.over)
        if (stream := self.schedule.stream) and stream.dot is reduction:
            first = self.tile.memory.address(
                stream.buffer, stream.offset, dict.fromkeys(stream.offset.axes, 0)
            )
            for line in range(stream.lines):
                prefetch(self.code, advance(self.code, first, "uint8", line * CACHE_LINE))
        if reduction.op != "dot":
            places = [{**point, **step} for point in points for step in steps]
            terms = (self.term(reducer, at) for at in self.tile.in_step([reduction.body], places))
            return [reducer.take(state, list(islice(terms, len(steps)))) for state in states]
        # With few accumulators, each pass starts its own chain instead of waiting for the last.
        chained = len(points) >= ENOUGH_ACCUMULATORS or len(steps) == 1
        totals = [state[0] if chained else reducer.neutral for state in states]
        for step in steps:
            mask = self.tile.live_lanes(step) if self.schedule.lane in step else None
            if chained:
                # Windows overlap, but keeping an operand for a later step would spill a sum.
                self.tile.known.maps[0] = {
                    k: v for k, v in self.tile.known.maps[0].items() if not isinstance(k[0], Load)
                }
                forget_memory(self.code)
            for n, point in enumerate(points):
                a, b = (
                    self.tile.value(factor, {**point, **step}) for factor in reduction.body.children
                )
                total = a.fma(b, totals[n]) if a.is_float else pairs(a, b) + totals[n]
                totals[n] = mask.select(total, totals[n]) if mask else total
        return [
            (total if chained else state[0] + total,)
            for state, total in zip(states, totals, strict=True)
        ]

    def term(self, reducer: Reducer, point: Point) -> State:
        reduction = reducer.reduction
        value = self.tile.value(reduction.body, point)
        if self.schedule.lane in reduction.over and (mask := self.tile.live_lanes(point)):
            value = mask.select(value, reducer.neutral)
        if not isinstance(reducer, Locator):
            return (value,)
        place = row_major(reduction.over, [axis.size for axis in reduction.over])
        return value, self.tile.integer(place, Position(reduction).dtype, point)


def flatten(states: Sequence[State]) -> list[Value]:
    return [part for state in states for part in state]


def regroup(parts: Sequence[Value], like: Sequence[State]) -> list[State]:
    width = len(like[0])
    return [tuple(parts[n : n + width]) for n in range(0, len(parts), width)]
