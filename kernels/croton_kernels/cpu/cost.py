"""Estimates the cycles that a kernel takes under a schedule.

Two limits are modelled: the instructions that a core can issue, and the bytes that each level of
cache can deliver. The figures are round ones, common to the cores of the last ten years.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from operator import mul

from ..codegen.operations import C_NAMES
from ..ir import Access, Axis, Buffer, Call, Expr, Kernel, Layout, Load, Position, Reduce, Store
from ..ir.algebra import bounds, is_float, terms_of
from ..ir.expr import walk, walk_in_context
from ..ir.layout import CACHE_LINE, ceil_div, round_up
from .access import is_spaced
from .schedule import Schedule
from .target import Target

PER_CYCLE = 2  # arithmetic instructions, and also loads
LATENCY = 4
LOOP_EXIT = 6
LOAD = 1.3  # slots, since two loads a cycle are seldom kept up
STALL = 20  # load slots
TRANSPOSE = 5  # load slots for each vector
GATHER, SCATTER = 2.5, 4  # load slots for each lane
L2_RATE, L3_RATE, OTHER_CORE_RATE = 24, 12, 6  # bytes a cycle
STRIDED = 1.7  # what a byte from afar costs if no prefetcher follows it
HANDOVER = 2500  # to give work to other threads and hear back
PER_INSTRUCTION = 0.3  # a little for the size of the code, which takes time to compile
LIBRARY_CALL = 60
ALL_CACHES = 2**23  # bytes
MANY_PAGES = 2**21  # bytes, beyond which prefetchers and the TLB lose track of a strided walk

INSTRUCTIONS = {"div": 8, "sqrt": 10, "exp": 20, "log": 28, "tanh": 28, "sigmoid": 26}
INSTRUCTIONS |= {"expm1": 44, "log1p": 40, "softplus": 40, "gate": 2, "maximum": 3, "minimum": 3}
BY_LANE = {*C_NAMES, "pow", "mod", "floordiv"}


@dataclass
class Region:
    """What is done inside one reduction, or outside them all, counted by the axes it varies on."""

    around: tuple[Reduce, ...]
    arithmetic: Counter[frozenset[Axis]] = field(default_factory=Counter)
    by_lane: Counter[frozenset[Axis]] = field(default_factory=Counter)
    accesses: list[tuple[Access, frozenset[Axis]]] = field(default_factory=list)


class Workload:
    """A kernel, digested once so that many schedules can be weighed quickly."""

    def __init__(
        self, kernel: Kernel, target: Target, lanes: int, unchanging: Container[Buffer]
    ) -> None:
        self.kernel, self.target, self.lanes, self.unchanging = kernel, target, lanes, unchanging
        self.extents = {axis: axis.size for axis in kernel.axes}
        self.extents |= {axis: r.extent(axis) for r in kernel.reductions for axis in r.over}
        self.full_reach = {axis: axis.size for axis in self.extents}
        self.shares = {
            part: r.over[0] for r in kernel.reductions if r.share for part in r.share.part.axes
        }
        self.located = located = kernel.located
        regions = {(): Region(())}
        regions[()].accesses += [(store, index_axes(store)) for store in kernel.stores]
        fused = {r.body for r in kernel.reductions if r.op == "dot"}
        for expr, around in walk_in_context(*kernel.roots):
            region = regions.setdefault(around, Region(around))
            if isinstance(expr, Load):
                region.accesses.append((expr, expr.axes))
            elif isinstance(expr, Call) and expr.op in BY_LANE:
                region.by_lane[expr.axes] += LIBRARY_CALL
            elif isinstance(expr, Call) and expr not in fused:
                region.arithmetic[expr.axes] += (
                    INSTRUCTIONS.get(expr.op, 1) if is_float(expr.dtype) else 1
                )
            elif isinstance(expr, Reduce):
                inside = regions.setdefault((*around, expr), Region((*around, expr)))
                taking = 5 if expr in located else 1 if expr.op in ("dot", "sum") else 3
                inside.arithmetic[expr.axes.union(expr.over)] += taking
        self.regions = list(regions.values())
        terms = kernel.reductions
        self.core = max(terms, key=lambda r: (r.op == "dot", terms[r]), default=None)
        self.innermost = [r for r in terms if not any(r in o.around[:-1] for o in self.regions)]
        self.terms = kernel.flops // 2
        self.operands = [
            factor
            for product in kernel.products
            for factor in product.children
            if isinstance(factor, Load) and not factor.guard
        ]

    def least_cycles(self, lane: Axis | None) -> float:
        """What the products would take with every unit busy: no schedule can beat it."""
        size = self.extents[lane] if lane else 1
        return self.terms / size * ceil_div(size, self.lanes) / PER_CYCLE

    def stalls(self, read: Access, layout: Layout | None, lane: Axis | None) -> float:
        """Cycles lost when an operand jumps from page to page at each step of a long product.

        Without a layout, the worst that could happen.
        """
        if self.core is None or self.core.op != "dot" or len(self.core.over) > 1:
            return 0
        (axis,) = self.core.over
        dims = [dim for dim, at in enumerate(read.index) if axis in at.axes]
        pitch = (
            read.buffer.size // axis.size
            if layout is None
            else max([0, *(layout.strides[d] for d in dims)])
        )
        pitch *= read.buffer.itemsize
        if not dims or pitch < 8 * CACHE_LINE or pitch * self.extents[axis] < MANY_PAGES:
            return 0
        return self.least_cycles(lane) * (0.15 if lane in index_axes(read) else 0.3)

    def instructions(self, region: Region) -> int:
        return sum(region.arithmetic.values()) + len(region.accesses) + 8 * len(region.by_lane)

    def issue(self, schedule: Schedule, slots: Mapping[Access, float]) -> float:
        """Cycles on one core if all data were at hand. `slots` is what each access costs."""
        lane, tile = schedule.lane, schedule.tile
        passes = {a: ceil_div(n, schedule.step(a)) for a, n in self.extents.items()}
        units: dict[Axis, float] = {a: ceil_div(self.extents[a], schedule.width(a)) for a in tile}
        # A narrow last tile has too few sums in flight, and takes longer than its share.
        for axis in tile.keys() & self.core.axes if self.core else ():
            rest = units[axis] % tile[axis]
            units[axis] += max(0, 0.75 * tile[axis] - rest) if rest else 0
        total = 0.0
        for region in self.regions:
            loops = [*self.kernel.axes, *(axis for level in region.around for axis in level.over)]
            rounds = prod([passes[axis] for axis in loops])
            unrolled = [(axis, units[axis] / passes[axis]) for axis in loops if axis in tile]

            def copies(axes: frozenset[Axis], unrolled: list = unrolled) -> float:
                return prod([count for axis, count in unrolled if axis in axes])

            arithmetic = sum(n * copies(axes) for axes, n in region.arithmetic.items())
            memory = sum(slots[access] * copies(axes) for access, axes in region.accesses)
            total += PER_INSTRUCTION * (arithmetic + memory)
            for axes, n in region.by_lane.items():
                arithmetic += n * copies(axes) * (self.lanes if lane in axes else 1)
            one = (max(arithmetic, memory) + 0.2 * min(arithmetic, memory) + 1) / PER_CYCLE
            if region.around:
                reduction = region.around[-1]
                inner = prod([passes[axis] for axis in reduction.over])
                one = max(one, LATENCY) if inner > 1 else one
                ending = LOOP_EXIT * (inner > 1)
                if lane in reduction.over:
                    ending += 2.5 * copies(reduction.axes) + 3 * LATENCY
                total += rounds / inner * ending
            total += rounds * one
        return total

    def traffic(
        self, schedule: Schedule, accesses: Sequence[tuple[Access, Layout]], threads: int
    ) -> float:
        """Cycles, summed over the threads, that the caches need to deliver the data."""
        core = max(
            self.regions, key=lambda r: self.kernel.reductions[r.around[-1]] if r.around else 0
        )
        inner = {axis for level in core.around for axis in level.over}
        loops = [axis for axis in schedule.order if axis in inner or axis in self.kernel.axes]
        shares = self.shares
        reach = {a: 1 if a in loops else n for a, n in self.extents.items()}
        reach |= {axis: min(schedule.step(axis), self.extents[axis]) for axis in loops}
        accesses = list({(a.buffer, a.index): (a, layout) for a, layout in accesses}.values())

        moving = [axis for axis in loops if self.extents[axis] > schedule.step(axis)]
        # From afar, the prefetchers bring in only what is walked along its rows.
        weights = [1 if is_streamed(a, layout, moving) else STRIDED for a, layout in accesses]

        def footprint() -> tuple[float, float]:
            wide = dict(reach)
            for part, axis in shares.items():
                wide[axis] *= reach[part]
            sizes = [touched(access, layout, wide) for access, layout in accesses]
            return sum(sizes), sum(map(mul, sizes, weights))

        # Growing the nest from the inside: a loop reuses data if one pass of it fits the cache.
        repeats = prod(ceil_div(self.extents[axis], schedule.step(axis)) for axis in loops)
        size, far = footprint()
        into_l1, into_l2 = size * repeats, far * repeats
        for axis in reversed(loops):
            passes = ceil_div(self.extents[axis], schedule.step(axis))
            if passes > 1:
                reach[axis], repeats, before = self.extents[axis], repeats // passes, size
                size, far = footprint()
                into_l1 = size * repeats if before <= self.target.l1 else into_l1
                into_l2 = far * repeats if before <= 0.8 * self.target.l2 else into_l2
        if size <= threads * self.target.l2:
            into_l2 = size / 4 if into_l2 == far else into_l2
        moved = 0.0
        for access, layout in accesses if threads > 1 else ():
            used = touched(access, layout, self.full_reach)
            # Each core keeps its own copy of what never changes, unless each call reads a new part.
            is_kept = access.buffer in self.unchanging and 2 * used > access.buffer.nbytes
            if not is_kept and is_foreign(access, layout, schedule, shares):
                moved += min(used, ALL_CACHES) / OTHER_CORE_RATE
        return max(into_l1 / L2_RATE, into_l2 / L3_RATE) + moved


def copy_cycles(buffer: Buffer) -> float:
    return 2 * buffer.nbytes / L3_RATE + buffer.size / 4


def index_axes(access: Access) -> frozenset[Axis]:
    return frozenset().union(*(at.axes for at in access.index))


def slots_for(access: Access, layout: Layout, lane: Axis | None, lanes: int) -> float:
    """The load slots that an access takes."""
    stride = layout.locate(access.index, lane)[1]
    if lane and stride and is_spaced(access, stride, lane):
        return 3 * abs(stride)
    if stride not in (0, 1):
        return lanes * (SCATTER if isinstance(access, Store) else GATHER)
    is_load = isinstance(access, Load)
    slots = LOAD if is_load else 3 if access.accumulate else 2
    if lane is None or not stride or layout.inner is None:
        return slots
    if len(access.index[layout.inner].axes) > 1:
        # It may span two cache lines, and a load must then wait for a store that overlaps it.
        slots *= 1 + min(1, lanes * access.buffer.itemsize / CACHE_LINE)
        slots += STALL * (not is_load and access.accumulate)
    if lane.size % lanes and not layout.pads(access.buffer, access.index, lane, lanes):
        slots += (0.5 if is_load else STALL) / ceil_div(lane.size, lanes)  # the last is masked
    return slots


def touched(access: Access, layout: Layout, reach: Mapping[Axis, int]) -> float:
    """The bytes that an access covers while each axis moves by its `reach`."""
    buffer, total = access.buffer, float(access.buffer.itemsize)
    for dim, (at, size) in enumerate(zip(access.index, buffer.shape, strict=True)):
        count = min(size, values_taken(at, reach))
        if dim == layout.inner:
            line = min(CACHE_LINE // buffer.itemsize, layout.block or size)
            count = min(round_up(count, line), size)
        total *= count
    return total


def is_streamed(access: Access, layout: Layout, loops: Sequence[Axis]) -> bool:
    """Whether the innermost loop that moves an access moves it to nearby memory."""
    for axis in reversed(loops):
        dims = [dim for dim, at in enumerate(access.index) if axis in at.axes]
        if dims:
            pitch = min(layout.strides[dim] for dim in dims) * access.buffer.itemsize
            return layout.inner in dims or pitch <= 8 * CACHE_LINE
    return True


def values_taken(at: Expr, reach: Mapping[Axis, int]) -> int:
    if isinstance(at, Axis):
        return reach[at]
    most, spread = 1, 0
    for term, weight in terms_of(at)[0]:
        low, high = bounds(term)
        count = min(high - low + 1, prod([reach[axis] for axis in term.axes]))
        most *= count
        spread += abs(weight) * (
            count - 1 if isinstance(term, Axis) else (high - low) * (count > 1)
        )
    return min(most, spread + 1)


def is_foreign(
    access: Access, layout: Layout, schedule: Schedule, shares: Mapping[Axis, Axis]
) -> bool:
    """Whether a thread will find its data in another's cache.

    All kernels prefer to divide a buffer along its outermost dimension, and so agree on who has
    which part.
    """
    shape = access.buffer.shape
    dims = [
        d for d, size in enumerate(shape) if size > (4 * layout.block if d == layout.inner else 1)
    ]
    dims = [dim for dim in dims if access.index[dim].axes]
    leading: Sequence[Axis] = [
        a for a in schedule.order[: schedule.threaded] if schedule.tiles(a) > 1
    ]
    if not dims or not leading:
        return False
    outermost = access.index[max(dims, key=lambda dim: layout.strides[dim])].axes
    return leading[0] not in outermost and shares.get(leading[0]) not in outermost
