"""Finds a good schedule for one kernel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter

from ..ir import Access, Axis, Buffer, Call, Kernel, Layout, Load, Store
from ..ir.algebra import terms_of
from ..ir.expr import volume, walk
from ..ir.kernel import index_axes
from ..ir.layout import CACHE_LINE, ceil_div
from .cost import GATHER, HANDOVER, PARTIAL_SUM, TRANSPOSE, WIDE_LOAD, Workload, slots_for
from .machine import Machine
from .schedule import Schedule
from .tiling import Tiling
from .traffic import copy_cycles
from .wishes import Wishes

Strides = dict[Axis, int]

BY_CYCLES = attrgetter("cycles")
FINALISTS = 5  # tiles, for each lane axis, whose loop orders are weighed too
SHORT_ROW = 256  # bytes, which cost less to scatter than to skip at random
TASKS_PER_THREAD = 24  # enough that uneven shares cost a few per cent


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
        self.work = Workload(kernel, machine)
        # Where two points may set one element, the order among them is part of the meaning.
        adds = all(store.merge for store in kernel.stores)
        self.ordered = [] if adds else [a for a in kernel.axes if a not in kernel.independent]

    def best(self) -> Choice:
        best: Choice | None = None
        for lane in sorted(self.lane_axes(), key=self.work.least_cycles):
            if best is None or self.work.least_cycles(lane) < best.cycles * self.machine.threads:
                choices = [*filter(None, [best]), *LaneTrial(self, lane).choices()]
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
        scalar = {*self.work.shares, *self.kernel.picks}
        return [*(axis for axis in dict.fromkeys(axes[::-1]) if axis not in scalar), None]

    def nearby_orders(self, schedule: Schedule) -> Iterator[list[Axis]]:
        """The order itself, and those with one loop moved to the inside or near the outside."""
        order = list(schedule.order[: len(self.kernel.axes)])
        yield order
        movable = [a for a in order if schedule.tiles(a) > 1]
        for axis in movable:
            rest = [other for other in order if other is not axis]
            for place in {0, 1, 2, 3, len(rest)} - {order.index(axis)} if not self.ordered else ():
                yield [*rest[:place], axis, *rest[place:]]

    def reduction_order(self, lane: Axis | None, strides: Mapping[Access, Strides]) -> list[Axis]:
        """The axes of each reduction, in the order in which its largest vectors lie in memory."""
        order = []
        for reduction in self.kernel.reductions:
            loads = [e for e in walk(reduction.body) if isinstance(e, Load)]
            over = list(reduction.over)
            if reduction not in self.kernel.located:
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
            is_late = axis not in kernel.independent and not kernel.picks  # rows are picked whole
            steps = [-strides[access].get(axis, 0) for access in (first, *largest)]
            return axis not in leading, is_late, *steps

        def order(first: Access) -> tuple[Axis, ...]:
            """The axes whose order matters keep it, in whichever places they rank for."""
            ranked, turns = sorted(kernel.axes, key=lambda a: rank(a, first)), iter(self.ordered)
            return tuple(next(turns) if axis in self.ordered else axis for axis in ranked)

        return list(dict.fromkeys(map(order, kernel.stores if kernel.picks else largest))) or [()]

    def threaded(self, schedule: Schedule) -> Schedule:
        kernel, picks = self.kernel, self.kernel.picks
        picks_rows = picks and picks == kernel.stores[0].index[0].axes
        if picks_rows and picks.issuperset(schedule.order[: len(picks)]):
            row = volume(set(kernel.axes) - picks) * kernel.stores[0].buffer.itemsize
            return replace(schedule, owners=self.machine.threads if row >= SHORT_ROW else 1)
        for count, axis in enumerate(schedule.order[: len(self.kernel.axes)], 1):
            enough = schedule.tasks >= TASKS_PER_THREAD * self.machine.threads
            if enough or axis not in self.kernel.independent:
                break
            schedule = replace(schedule, threaded=count)
        return schedule


class LaneTrial:
    """The tiles and loop orders that go with one lane axis."""

    def __init__(self, search: Search, lane: Axis | None) -> None:
        self.search, self.work, self.lane = search, search.work, lane
        self.lanes, self.threads = search.machine.lanes, search.machine.threads
        self.wishes = Wishes(self.work, search.fixed, lane)
        self.laid = {access: self.wishes.lay(access) for access in search.kernel.accesses}
        self.slots = {a: slots_for(*laid, lane, self.lanes) for a, laid in self.laid.items()}
        self.strides = {access: strides_of(*laid) for access, laid in self.laid.items()}
        self.orders = search.orders(self.strides)
        if not self.work.terms and any(laid.layout.block for laid in self.laid.values()):
            self.orders.append(search.kernel.axes)  # by rows, as the product beside it is divided
        self.inner = search.reduction_order(lane, self.strides)
        self.gathers = [a for a in search.kernel.accesses if self.slots[a] >= GATHER * self.lanes]
        # Inside an argmin, a tile's vectors meet one candidate after another, and stay in L1.
        self.streams_vectors = self.work.depth not in (None, lane) and not search.kernel.located
        self.stalls = sum(self.work.stalls(*self.laid[read], lane) for read in self.work.operands)
        self.copying = sum(copy_cycles(b) + HANDOVER for b in self.wishes.copied) / self.threads

    def choices(self) -> Iterator[Choice]:
        """The tiles that issue fastest, each with the best order found for it."""
        ranked = sorted(((self.issue(s), s) for s in self.tiled()), key=itemgetter(0))
        is_large = ranked[0][0] > HANDOVER
        for issue, tiled in ranked[: FINALISTS if is_large else 1]:
            best = self.best_of(issue, tiled, self.orders if is_large else self.orders[:1])
            while self.waits_for_memory(best, issue):
                other = self.best_of(issue, tiled, self.search.nearby_orders(best.schedule))
                if other.cycles > 0.98 * best.cycles:
                    break
                best = other
            yield best

    def tiled(self) -> list[Schedule]:
        axes, base = self.work.extents, Schedule(self.lane, self.lanes, {})
        nearness = {
            axis: min(
                (found[axis] for found in self.strides.values() if found.get(axis)), default=0
            )
            for axis in axes
        }
        turnable = [
            axis
            for read, layout in map(self.laid.__getitem__, self.gathers)
            for axis in axes
            if layout.locate(read.index, axis)[1] == 1
        ]
        tiles = Tiling(self.work, base, self.inner, nearness).tiles(turnable, self.orders[0])
        return [replace(base, tile=tile) for tile in tiles]

    def issue(self, tiled: Schedule) -> float:
        slots = dict(self.slots)
        for store, read in self.search.kernel.totals.items():
            slots[store] = slots[read] = 0  # they stay in registers
        for read in self.work.operands:
            if self.lane in read.axes and self.streams_vectors:
                slots[read] *= WIDE_LOAD
            if self.ends_within_a_line(read, tiled):
                slots[read] *= 2  # that line is fetched for two tiles
        if self.work.depth and len(self.work.shares) > 1:
            slots |= {store: slots[store] + PARTIAL_SUM for store in self.search.kernel.stores}
        for access in self.gathers:
            if across := tiled.transposes(*self.laid[access]):
                # Each lane's row is stored by itself, however short it is.
                rows = 1.5 * self.lanes / tiled.tile[across] if isinstance(access, Store) else 1
                slots[access] = TRANSPOSE * rows * (1 + self.turns_half_lines(access, across))
        return self.work.issue(tiled, slots) + self.stalls

    def ends_within_a_line(self, read: Load, tiled: Schedule) -> bool:
        lane = self.lane
        if lane is None or lane not in read.axes or self.laid[read].layout.block:
            return False
        return tiled.tiles(lane) > 1 and tiled.step(lane) * read.buffer.itemsize % CACHE_LINE > 0

    def turns_half_lines(self, access: Access, across: Axis) -> bool:
        """Whether a load that is turned fetches each line of a large buffer for two tiles."""
        buffer = access.buffer
        is_far = isinstance(access, Load) and buffer.nbytes > self.search.machine.target.l2
        return is_far and self.lanes < CACHE_LINE // buffer.itemsize < across.size

    def waits_for_memory(self, choice: Choice, issue: float) -> bool:
        """Whether this is a long product that another loop order might speed up."""
        total = (choice.cycles - self.copying) * self.threads
        return self.work.terms > 0 and total > 1.3 * issue > 100 * HANDOVER

    def best_of(self, issue: float, tiled: Schedule, orders: Iterable[Sequence[Axis]]) -> Choice:
        return min((self.weigh(issue, tiled, order) for order in orders), key=BY_CYCLES)

    def weigh(self, issue: float, tiled: Schedule, outer: Sequence[Axis]) -> Choice:
        schedule = self.search.threaded(replace(tiled, order=(*outer, *self.inner)))
        members = min(self.threads, schedule.tasks)
        traffic = self.work.traffic(schedule, list(self.laid.values()), members)
        alone = max(issue, traffic) + 0.25 * min(issue, traffic)
        members = min(members, max(1, int(alone / HANDOVER)))
        share = ceil_div(schedule.tasks, members) / schedule.tasks
        cycles = alone * share + HANDOVER * (members > 1) + self.copying
        return Choice(schedule, cycles, members, self.wishes.layouts, self.wishes.copies)


def strides_of(access: Access, layout: Layout) -> Strides:
    """Roughly how far apart in memory the steps of each axis are."""
    strides = dict.fromkeys(index_axes(access), 0)
    for at, stride in zip(access.index, layout.strides, strict=True):
        for term, weight in terms_of(at)[0]:
            # A gather may jump to any row, but the winner of a pool stays within its window.
            is_near = isinstance(term, Call) and term.op == "below"
            for axis in () if is_near else term.axes:
                strides[axis] += abs(weight * stride)
    return strides
