"""Finds a good schedule for one kernel, and the layouts that it would like its buffers to have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

from ..ir import Access, Axis, Buffer, Kernel, Layout, Load, Store
from ..ir.algebra import terms_of
from ..ir.expr import walk
from ..ir.layout import CACHE_LINE, ceil_div
from ..passes.stage import Region
from .cost import GATHER, HANDOVER, TRANSPOSE, Workload, copy_cycles, index_axes, slots_for
from .schedule import Schedule
from .target import Target
from .tiling import Tiling

Strides = dict[Axis, int]

BY_CYCLES = attrgetter("cycles")
FINALISTS = 5  # tiles, for each lane axis, whose loop orders are weighed too
TASKS_PER_THREAD = 24  # enough that uneven shares cost a few per cent


@dataclass(frozen=True)
class Machine:
    """What all kernels of a routine are scheduled for."""

    target: Target
    lanes: int
    threads: int
    windowed: frozenset[tuple[Buffer, int]]  # dimensions that some kernel reads at an offset
    unchanging: frozenset[Buffer]  # of which each core may keep a copy

    def layout(self, buffer: Buffer, inner: int, windowed: bool = False) -> Layout:
        """Blocks keep what a tile reads together, where rows would spread it over many pages."""
        deep = sum(size > 1 for size in buffer.shape) > 2 or buffer.nbytes > self.target.l2
        long = buffer.shape[inner] > self.lanes
        if deep and long and not windowed and (buffer, inner) not in self.windowed:
            return Layout.blocks(buffer, inner, self.lanes)
        return Layout.rows(buffer, inner, self.lanes)


@dataclass(frozen=True)
class Choice:
    schedule: Schedule
    cycles: float  # from start to finish, on `members` threads
    members: int
    wishes: dict[Buffer, Layout]  # for buffers that have no layout yet
    copies: dict[Load, Layout]  # for operands that are worth copying into another layout first


class Search:
    def __init__(self, kernel: Kernel, layouts: Mapping[Buffer, Layout], machine: Machine) -> None:
        self.kernel, self.machine, self.fixed = kernel, machine, layouts
        self.work = Workload(kernel, machine.target, machine.lanes, machine.unchanging)
        # Where two points may set one element, the order among them is part of the meaning.
        adds = all(store.accumulate for store in kernel.stores)
        self.ordered = [] if adds else [a for a in kernel.axes if a not in kernel.independent]

    def best(self) -> Choice:
        best: Choice | None = None
        for lane in sorted(self.lane_axes(), key=self.work.least_cycles):
            if best is None or self.work.least_cycles(lane) < best.cycles * self.machine.threads:
                choices = [*filter(None, [best]), *self.with_lane(lane)]
                best = min(choices, key=BY_CYCLES)
        assert best is not None
        return best

    def lane_axes(self) -> list[Axis | None]:
        def collide(store: Store, axis: Axis) -> bool:
            """Whether two lanes might write the same element."""
            return not any(
                [term for term, _ in terms_of(at)[0] if axis in term.axes] == [axis]
                for at in store.index
            )

        axes = [a for a in self.kernel.axes if not any(collide(s, a) for s in self.kernel.stores)]
        for reduction in self.kernel.reductions:
            ragged = reduction.share and reduction.share.length % self.machine.lanes
            axes += reduction.over[bool(ragged) :]
        return [*(axis for axis in dict.fromkeys(axes[::-1]) if axis not in self.work.shares), None]

    def with_lane(self, lane: Axis | None) -> Iterator[Choice]:
        work, lanes, threads = self.work, self.machine.lanes, self.machine.threads
        wishes, copies = self.layouts_for(lane)
        # Each access as it will be: on its own copy, if it gets one.
        seen = {
            access: (access, self.fixed.get(b) or wishes.get(b) or Layout.dense(b.shape))
            for access in self.kernel.accesses
            for b in [access.buffer]
        }
        seen |= {read: (staged(read), layout) for read, layout in copies.items()}
        slots = {a: slots_for(*seen[a], lane, lanes) for a in seen}
        strides = {access: strides_of(*seen[access]) for access in seen}
        extra = sum(work.stalls(*seen[read], lane) for read in work.operands)
        copying = sum(copy_cycles(seen[read][0].buffer) + HANDOVER for read in copies) / threads

        base = Schedule(lane, lanes, {})
        inner = self.reduction_order(lane, strides)
        nearness = {
            axis: min((found[axis] for found in strides.values() if found.get(axis)), default=0)
            for axis in work.extents
        }
        gathers = [a for a in self.kernel.loads if slots[a] >= GATHER * lanes]
        turnable = [
            axis
            for a in gathers
            for axis in work.extents
            if seen[a][1].locate(a.index, axis)[1] == 1
        ]

        def issue(schedule: Schedule) -> float:
            turned = {a: TRANSPOSE for a in gathers if schedule.transposes(*seen[a])}
            # Rows that end in the middle of a cache line fetch that line twice.
            uneven = {
                read: 2 * slots[read]
                for read in work.operands
                if lane
                and lane in read.axes
                and not seen[read][1].block
                and schedule.tiles(lane) > 1
                and schedule.step(lane) * read.buffer.itemsize % CACHE_LINE
            }
            return work.issue(schedule, slots | uneven | turned) + extra

        tiles = [replace(base, tile=t) for t in Tiling(work, base, inner, nearness).tiles(turnable)]
        issued = sorted((issue(schedule), n) for n, schedule in enumerate(tiles))
        large, orders = issued[0][0] > HANDOVER, self.orders(strides)

        def weigh(cycles: float, tiled: Schedule, outer: Sequence[Axis]) -> Choice:
            schedule = self.threaded(replace(tiled, order=(*outer, *inner)))
            members = min(threads, schedule.tasks)
            traffic = work.traffic(schedule, list(seen.values()), members)
            alone = max(cycles, traffic) + 0.25 * min(cycles, traffic)
            members = min(members, max(1, int(alone / HANDOVER)))
            share = ceil_div(schedule.tasks, members) / schedule.tasks
            total = alone * share + HANDOVER * (members > 1) + copying
            return Choice(schedule, total, members, wishes, copies)

        for cycles, n in issued[: FINALISTS if large else 1]:
            weighed = partial(weigh, cycles, tiles[n])
            best = min(map(weighed, orders if large else orders[:1]), key=BY_CYCLES)
            while work.terms and (best.cycles - copying) * threads > 1.3 * cycles > 100 * HANDOVER:
                other = min(
                    map(weighed, self.nearby_orders(best.schedule)), key=BY_CYCLES, default=best
                )
                if other.cycles > 0.98 * best.cycles:
                    break
                best = other
            yield best

    def nearby_orders(self, schedule: Schedule) -> Iterator[list[Axis]]:
        """The orders that result from moving one loop to the inside or to near the outside."""
        order = list(schedule.order[: len(self.kernel.axes)])
        movable = [a for a in order if schedule.tiles(a) > 1]
        for axis in movable:
            rest = [other for other in order if other is not axis]
            for place in {0, 1, 2, 3, len(rest)} - {order.index(axis)} if not self.ordered else ():
                yield [*rest[:place], axis, *rest[place:]]

    def layouts_for(self, lane: Axis | None) -> tuple[dict[Buffer, Layout], dict[Load, Layout]]:
        wishes: dict[Buffer, Layout] = {}
        for access in self.kernel.accesses:
            if access.buffer not in self.fixed and (layout := self.ideal(access, lane)):
                wishes.setdefault(access.buffer, layout)
        copies = {}
        for read in self.work.operands:
            layout, copy = self.fixed.get(read.buffer) or wishes.get(read.buffer), staged(read)
            ideal = self.ideal(copy, lane)
            if layout and ideal and self.work.terms >= 4 * copy.buffer.size:
                gathered = layout.locate(read.index, lane)[1] not in (0, 1)
                saved = self.work.stalls(read, layout, lane) - self.work.stalls(copy, ideal, lane)
                if gathered or saved > copy_cycles(copy.buffer):
                    copies[read] = ideal
        return wishes, copies

    def ideal(self, access: Access, lane: Axis | None) -> Layout | None:
        """The layout that suits an access, if it matters."""
        buffer, index = access.buffer, access.index
        dims = [dim for dim, at in enumerate(index) if lane in at.axes]
        if len(dims) == 1 and (lane, 1) in terms_of(index[dims[0]])[0]:
            return self.machine.layout(buffer, dims[0], windowed=index[dims[0]] is not lane)
        core = self.work.core
        if core and not dims and self.work.stalls(access, None, lane):
            # An operand that is spread over the lanes streams best with its tile's rows together.
            kept = [dim for dim, at in enumerate(index) if at in core.axes]
            return self.machine.layout(buffer, kept[-1]) if kept else None
        return None

    def reduction_order(self, lane: Axis | None, strides: Mapping[Access, Strides]) -> list[Axis]:
        """The axes of each reduction, in the order in which its largest vectors lie in memory."""
        order = []
        for reduction in self.kernel.reductions:
            loads = [e for e in walk(reduction.body) if isinstance(e, Load)]
            over = list(reduction.over)
            if reduction not in self.work.located:
                loads.sort(key=lambda found: (lane not in found.axes, -found.buffer.size))
                over.sort(key=lambda a: [-strides[found].get(a, 0) for found in loads])
            order += over
        return list(dict.fromkeys(order))

    def orders(self, strides: Mapping[Access, Strides]) -> list[tuple[Axis, ...]]:
        """For each large operand, the order that walks it once and turns the others around it."""
        kernel, shares = self.kernel, self.work.shares
        largest = sorted(kernel.accesses, key=lambda access: -access.buffer.nbytes)[:4]
        leading = shares if kernel.independent & shares.keys() else {}

        def rank(axis: Axis, first: Access) -> tuple[int, ...]:
            steps = [-strides[access].get(axis, 0) for access in (first, *largest)]
            return axis not in leading, axis not in kernel.independent, *steps

        free = [axis for axis in kernel.axes if axis not in self.ordered]
        found = [(*sorted(free, key=lambda a: rank(a, first)), *self.ordered) for first in largest]
        return list(dict.fromkeys(found)) or [()]

    def threaded(self, schedule: Schedule) -> Schedule:
        for count, axis in enumerate(schedule.order[: len(self.kernel.axes)], 1):
            enough = schedule.tasks >= TASKS_PER_THREAD * self.machine.threads
            if enough or axis not in self.kernel.independent:
                break
            schedule = replace(schedule, threaded=count)
        return schedule


def staged(read: Load) -> Load:
    """`read` as it would be on a copy of its region."""
    region = Region.under(read)
    return Load(region.blank(), region.local(read), None)


def strides_of(access: Access, layout: Layout) -> Strides:
    """Roughly how far apart in memory the steps of each axis are."""
    strides = dict.fromkeys(index_axes(access), 0)
    for at, stride in zip(access.index, layout.strides, strict=True):
        for term, weight in terms_of(at)[0]:
            if isinstance(term, Axis):
                strides[term] += abs(weight * stride)
    return strides
