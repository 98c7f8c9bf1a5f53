"""Finds a good schedule for one kernel: its lanes, its register tile and its loop order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from ..ir import Access, Axis, Buffer, Kernel, Layout, Load, Position, Reduce, Store
from ..ir.algebra import terms_of
from ..ir.expr import walk
from ..ir.layout import ceil_div
from .cost import GATHER, HANDOVER, L3_RATE, Workload, index_axes, slots_for
from .schedule import Schedule
from .target import Target

Tile = dict[Axis, int]

FINALISTS = 3  # tiles, for each lane axis, whose loop orders are weighed too
SHORT_LOOP = 7  # a reduction's last axis is unrolled whole up to this size
LARGEST_BODY = 800  # instructions in the code of one tile
TASKS_PER_THREAD = 24  # enough that uneven shares cost a few per cent


@dataclass(frozen=True)
class Machine:
    """What all kernels of a routine are scheduled for."""

    target: Target
    lanes: int
    threads: int
    windowed: frozenset[tuple[Buffer, int]]  # dimensions that some kernel reads at an offset

    def layout(self, buffer: Buffer, inner: int) -> Layout:
        if sum(size > 1 for size in buffer.shape) < 3 or (buffer, inner) in self.windowed:
            return Layout.rows(buffer, inner, self.lanes)
        return Layout.blocks(buffer, inner, self.lanes)


@dataclass(frozen=True)
class Choice:
    schedule: Schedule
    cycles: float  # from start to finish, on `members` threads
    members: int
    wishes: dict[Buffer, Layout]  # for buffers that have no layout yet
    copies: dict[Buffer, Layout]  # for buffers that are worth copying into another layout first


class Search:
    def __init__(self, kernel: Kernel, layouts: Mapping[Buffer, Layout], machine: Machine) -> None:
        self.kernel, self.machine, self.fixed = kernel, machine, layouts
        self.work = Workload(kernel, machine.target, machine.lanes)
        self.extents = self.work.extents
        reductions = kernel.reductions
        self.core = max(reductions, key=lambda r: (r.op == "dot", reductions[r]), default=None)
        self.parts = {r.share.part for r in reductions if r.share}
        self.located = {e.extreme for e in walk(*kernel.roots) if isinstance(e, Position)}

    def best(self) -> Choice:
        choices = [choice for lane in self.lane_axes() for choice in self.with_lane(lane)]
        return min(choices, key=lambda choice: choice.cycles)

    def lane_axes(self) -> list[Axis | None]:
        def collide(store: Store, axis: Axis) -> bool:
            """Whether two lanes might write the same element."""
            for at in store.index:
                if [term for term, _ in terms_of(at)[0] if axis in term.axes] == [axis]:
                    return False
            return True

        axes = [a for a in self.kernel.axes if not any(collide(s, a) for s in self.kernel.stores)]
        for reduction in self.kernel.reductions:
            ragged = reduction.share and reduction.share.length % self.machine.lanes
            axes += reduction.over[bool(ragged) :]
        return [None, *(axis for axis in dict.fromkeys(axes) if axis not in self.parts)]

    def with_lane(self, lane: Axis | None) -> Iterator[Choice]:
        wishes, copies = self.layouts_for(lane)
        layouts = {
            b: copies.get(b) or self.fixed.get(b) or wishes.get(b) or Layout.dense(b.shape)
            for b in self.kernel.buffers
        }
        lanes, threads = self.machine.lanes, self.machine.threads
        slots = {
            access: slots_for(access, layouts[access.buffer].locate(access.index, lane)[1], lanes)
            for access in self.kernel.accesses
        }
        copying = sum(b.size * GATHER / 2 + 2 * b.nbytes / L3_RATE for b in copies) / threads
        base = Schedule(lane, lanes, {})
        strides = {access: strides_of(access, layouts) for access in self.kernel.accesses}
        inner = self.reduction_order(base, strides)
        tiles = [replace(base, tile=tile) for tile in self.tiles(base, inner, strides)]
        issued = sorted((self.work.issue(s, slots), n) for n, s in enumerate(tiles))
        for issue, n in issued[: FINALISTS if issued[0][0] > HANDOVER else 1]:
            for outer in self.orders(strides) if issue > HANDOVER else [self.orders(strides)[0]]:
                schedule = self.threaded(replace(tiles[n], order=(*outer, *inner)))
                members = min(threads, schedule.tasks)
                traffic = self.work.traffic(schedule, layouts, members)
                alone = max(issue, traffic) + 0.25 * min(issue, traffic)
                members = min(members, max(1, int(alone / HANDOVER)))
                share = ceil_div(schedule.tasks, members) / schedule.tasks
                cycles = alone * share + HANDOVER * (members > 1) + copying
                yield Choice(schedule, cycles, members, wishes, copies)

    def layouts_for(self, lane: Axis | None) -> tuple[dict[Buffer, Layout], dict[Buffer, Layout]]:
        wishes: dict[Buffer, Layout] = {}
        copies: dict[Buffer, Layout] = {}
        written = {store.buffer for store in self.kernel.stores}
        for access in self.kernel.accesses:
            buffer = access.buffer
            dims = [dim for dim, at in enumerate(access.index) if lane in at.axes]
            if len(dims) != 1 or (lane, 1) not in terms_of(access.index[dims[0]])[0]:
                continue
            if buffer not in self.fixed:
                wishes.setdefault(buffer, self.machine.layout(buffer, dims[0]))
            elif buffer not in written and self.is_reused(access):
                if self.fixed[buffer].locate(access.index, lane)[1] != 1:
                    copies.setdefault(buffer, self.machine.layout(buffer, dims[0]))
        return wishes, copies

    def is_reused(self, access: Access) -> bool:
        core = self.core
        return (
            core is not None
            and access in core.body.children
            and self.kernel.reductions[core] >= 4 * access.buffer.size
        )

    def reduction_order(self, base: Schedule, strides: Mapping[Access, Tile]) -> list[Axis]:
        """The axes of each reduction, in the order in which its largest vectors lie in memory."""
        order = []
        for reduction in self.kernel.reductions:
            loads = [e for e in walk(reduction.body) if isinstance(e, Load)]
            over = list(reduction.over)
            if loads and reduction not in self.located:
                loads.sort(key=lambda found: (base.lane not in found.axes, -found.buffer.size))
                over.sort(key=lambda a: [-strides[found].get(a, 0) for found in loads])
            order += over
        return list(dict.fromkeys(order))

    def orders(self, strides: Mapping[Access, Tile]) -> list[tuple[Axis, ...]]:
        """For each large operand, the order that walks it once and turns the others around it."""
        largest = sorted(self.kernel.accesses, key=lambda access: -access.buffer.nbytes)[:4]

        def rank(axis: Axis, first: Access) -> tuple[int, ...]:
            steps = [-strides[access].get(axis, 0) for access in (first, *largest)]
            return axis not in self.kernel.independent, axis not in self.parts, *steps

        # Where two points may write one element, the order among them is part of the meaning.
        ordered = [a for a in self.kernel.axes if a not in self.kernel.independent]
        keep = ordered if any(not store.accumulate for store in self.kernel.stores) else []
        free = [axis for axis in self.kernel.axes if axis not in keep]
        found = [(*sorted(free, key=lambda a: rank(a, first)), *keep) for first in largest]
        return list(dict.fromkeys(found)) or [()]

    def threaded(self, schedule: Schedule) -> Schedule:
        for count, axis in enumerate(schedule.order[: len(self.kernel.axes)], 1):
            enough = schedule.tasks >= TASKS_PER_THREAD * self.machine.threads
            if enough or axis not in self.kernel.independent:
                break
            schedule = replace(schedule, threaded=count)
        return schedule

    def tiles(
        self, base: Schedule, inner: Sequence[Axis], strides: Mapping[Access, Tile]
    ) -> Iterator[Tile]:
        core, target = self.core, self.machine.target
        nearness = {
            axis: min((found[axis] for found in strides.values() if found.get(axis)), default=0)
            for axis in self.extents
        }
        pinned = self.parts | {r.over[0] for r in self.kernel.reductions if r.share}
        if not all(store.accumulate for store in self.kernel.stores):
            pinned |= set(self.kernel.axes) - self.kernel.independent
        free = [a for a in self.extents if (a in core.axes if core else True) and a not in pinned]
        free.sort(key=lambda axis: (axis is not base.lane, nearness[axis]))
        if core is None or core.op != "dot":
            weight = sum(map(self.work.instructions, self.work.regions))
            most = min(8 if core else 4, max(1, LARGEST_BODY // 4 // max(weight, 1)))
            for tile in self.blocks(free, base, most).values():
                yield tile | self.unrolled(base, inner, tile, weight)
            return
        width = max(1, base.lanes * int(core.dtype[-2:]) // 8 // target.vector_bytes)
        registers = target.registers // (width if base.lane else 1)
        left, right = (factor.axes for factor in core.body.children)
        sides = [[a for a in free if a not in other] for other in (right, left)]
        rows, columns = (self.blocks(s, base, registers - 4) for s in (sides if any(sides) else [free, []]))
        fits = [(m, n) for m in rows for n in columns if m * n + min(m, n) + 1 <= registers]
        largest = max(m * n for m, n in fits)
        for m, n in fits:
            if 3 * m * n >= largest:
                tile = rows[m] | columns[n] if m >= n else columns[n] | rows[m]
                yield tile | self.unrolled(base, inner, tile, 1)

    def units(self, base: Schedule, axis: Axis) -> int:
        return ceil_div(self.extents[axis], base.width(axis))

    def blocks(self, axes: Sequence[Axis], base: Schedule, most: int) -> dict[int, Tile]:
        """For each number of points, the way to spread them over `axes` that leaves least over."""
        reduced = {a for r in self.kernel.reductions for a in r.over}
        seeds: list[Tile] = [{}]
        for axis in axes:
            if self.units(base, axis) <= 3:
                seeds += [seed | {axis: self.units(base, axis)} for seed in seeds]
        found: dict[int, tuple[float, Tile]] = {1: (0, {})}
        for seed in reversed(seeds):
            points = prod(seed.values())
            for axis in axes:
                units = self.units(base, axis)
                for count in range(1, min(units, most // points) + 1) if axis not in seed else [0]:
                    tile = {a: n for a, n in (seed | ({axis: count} if count else {})).items() if n > 1}
                    waste = ceil_div(units, count) * count / units if count else 1
                    waste -= 0.01 * len(reduced.intersection(tile))
                    size = prod(tile.values())
                    if size <= most and self.keeps_order(tile, base):
                        found[size] = min(found.get(size, (2, {})), (waste, tile), key=lambda x: x[0])
        return {size: tile for size, (_, tile) in found.items()}

    def keeps_order(self, tile: Tile, base: Schedule) -> bool:
        """Whether each lane meets the terms of an argmax in the order of their positions."""
        for reduction in self.located:
            for n, axis in enumerate(reduction.over):
                later = reduction.over[n + 1 :]
                if axis in tile and any(tile.get(a, 1) < self.units(base, a) for a in later):
                    return False
        return True

    def unrolled(self, base: Schedule, inner: Sequence[Axis], tile: Tile, weight: int) -> Tile:
        """Unrolls the last loop of each innermost reduction, for speed and for pairwise sums."""
        found: Tile = {}
        for reduction in self.kernel.reductions:
            if any(isinstance(expr, Reduce) for expr in walk(reduction.body)):
                continue
            points = prod(count for axis, count in tile.items() if axis in reduction.axes)
            is_dot = reduction.op == "dot"
            room = (LARGEST_BODY // 5 if is_dot else LARGEST_BODY // 2 // weight) // points
            for axis in reversed([axis for axis in inner if axis in reduction.over]):
                units = self.units(base, axis)
                shared = reduction.share is not None and axis is reduction.over[0]
                if units <= min(SHORT_LOOP, room) and not shared:
                    found[axis], room = units, room // units
                    if not is_dot:
                        continue
                elif axis not in tile:
                    wanted = max(1, min(room, units, ceil_div(24, points) if is_dot else 8))
                    while shared and self.extents[axis] % (wanted * base.width(axis)):
                        wanted -= 1
                    found[axis] = wanted
                break
        return {axis: count for axis, count in found.items() if count > 1}


def strides_of(access: Access, layouts: Mapping[Buffer, Layout]) -> Tile:
    """Roughly how far apart in memory the steps of each axis are."""
    strides = dict.fromkeys(index_axes(access), 0)
    for at, stride in zip(access.index, layouts[access.buffer].strides, strict=True):
        for term, weight in terms_of(at)[0]:
            for axis in term.axes:
                strides[axis] += abs(weight * stride)
    return strides
