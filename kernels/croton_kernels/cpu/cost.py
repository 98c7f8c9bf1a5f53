"""Estimates the cycles that a kernel takes under a schedule.

Two limits are modelled: the instructions that a core can issue, and the bytes that each level of
cache can deliver. The figures are round ones, common to the cores of the last ten years.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import gcd, log2, prod
from operator import itemgetter

from ..codegen.access import is_spaced
from ..codegen.operations import C_NAMES
from ..ir import Access, Axis, Call, Kernel, Layout, Load, Reduce, Store
from ..ir.algebra import is_float
from ..ir.expr import volume, walk_in_context
from ..ir.kernel import bytes_touched, index_axes
from ..ir.layout import CACHE_LINE, ceil_div
from .machine import Machine
from .schedule import Schedule
from .traffic import FROM_MEMORY, STREAMS, Laid, Nest

PER_CYCLE = 2  # arithmetic instructions, and also loads
LATENCY, LOOP_EXIT = 4, 18  # cycles
UNHIDDEN = 0.2  # of the lesser of two costs that overlap
LOAD = 1.3  # slots, since two loads a cycle are seldom kept up
WIDE_LOAD = 1.3  # times as much for a vector of a matrix, which seldom stays in L1, as for a number
STALL = 20  # load slots
TRANSPOSE = 5  # load slots for each vector
GATHER, SCATTER = 2.5, 4  # load slots for each lane
HANDOVER = 2500  # to give work to other threads and hear back
PARTIAL_SUM = 5  # load slots, for a result that each run of a product has to fetch again
PER_INSTRUCTION = 0.3  # a little for the size of the code, which takes time to compile
LIBRARY_CALL = 60

# A product slows as the walk down a column of an operand spans more pages. Fitted to 120 shapes.
NEARBY, PER_DOUBLING, MOST_DOUBLINGS = 2**16, 0.11, 6
PAGE = 4096
FAR_LINE, MEMORY_LINE = 4, 12  # cycles for a line from L3 or beyond that nothing has prefetched

INSTRUCTIONS = {"div": 8, "sqrt": 10, "exp": 16, "log": 26, "tanh": 26, "sigmoid": 22}
INSTRUCTIONS |= {"expm1": 44, "log1p": 40, "softplus": 40, "gate": 2, "maximum": 3, "minimum": 3}
INSTRUCTIONS |= dict.fromkeys(C_NAMES, 50)
BY_LANE = {"gammaln", "mod", "floordiv"}


@dataclass
class Region:
    """What is done inside one reduction, or outside them all, counted by the axes it varies on."""

    around: tuple[Reduce, ...]
    arithmetic: Counter[frozenset[Axis]] = field(default_factory=Counter)
    by_lane: Counter[frozenset[Axis]] = field(default_factory=Counter)
    accesses: list[tuple[Access, frozenset[Axis]]] = field(default_factory=list)

    @property
    def instructions(self) -> int:
        return sum(self.arithmetic.values()) + len(self.accesses) + 8 * len(self.by_lane)


def regions_of(kernel: Kernel) -> list[Region]:
    outside = Region((), accesses=[(store, index_axes(store)) for store in kernel.stores])
    regions = {outside.around: outside}
    fused = {reduction.body for reduction in kernel.reductions if reduction.op == "dot"}
    for expr, around in walk_in_context(*kernel.roots):
        region = regions[around]
        match expr:
            case Load():
                region.accesses.append((expr, expr.axes))
            case Call(op) if op in BY_LANE:
                region.by_lane[expr.axes] += LIBRARY_CALL
            case Call(op, dtype) if expr not in fused:
                region.arithmetic[expr.axes] += INSTRUCTIONS.get(op, 1) if is_float(dtype) else 1
            case Reduce(op, over):
                inside = regions[*around, expr] = Region((*around, expr))
                per_term = 5 if expr in kernel.located else 1 if op in ("dot", "sum") else 3
                inside.arithmetic[expr.axes.union(over)] += per_term
    return list(regions.values())


class Workload:
    """A kernel, digested once so that many schedules can be weighed quickly."""

    def __init__(self, kernel: Kernel, machine: Machine) -> None:
        self.kernel, self.machine, self.regions = kernel, machine, regions_of(kernel)
        terms = kernel.reductions
        self.extents = {axis: axis.size for axis in kernel.axes}
        self.extents |= {axis: r.extent(axis) for r in terms for axis in r.over}
        self.shares = {part: r.over[0] for r in terms if r.share for part in r.share.part.axes}
        self.core = max(terms, key=lambda r: (r.op == "dot", terms[r]), default=None)
        self.summed = self.core.over if self.core and self.core.op == "dot" else ()
        self.depth = self.summed[0] if len(self.summed) == 1 else None  # of a product of matrices
        self.innermost = [r for r in terms if not any(r in o.around[:-1] for o in self.regions)]
        busiest = max(self.regions, key=lambda r: terms[r.around[-1]] if r.around else 0)
        self.nested = set(self.loops_of(busiest))
        self.terms = kernel.flops // 2
        self.operands = [
            factor
            for product in kernel.products
            for factor in product.children
            if isinstance(factor, Load) and not factor.guard
        ]

    def loops_of(self, region: Region) -> list[Axis]:
        return [*self.kernel.axes, *(axis for level in region.around for axis in level.over)]

    def least_cycles(self, lane: Axis | None) -> float:
        """What the products would take with every unit busy: no schedule can beat it."""
        size = self.extents[lane] if lane else 1
        return self.terms / size * ceil_div(size, self.machine.lanes) / PER_CYCLE

    def stalls(self, read: Access, layout: Layout | None, lane: Axis | None) -> float:
        """Cycles lost when an operand jumps to another row at each step of a product.

        Without a layout, the worst that could happen.
        """
        pitches = {
            axis: layout.strides[dim] if layout else read.buffer.size // axis.size
            for dim, at in enumerate(read.index)
            for axis in self.summed
            if axis in at.axes
        }
        # A convolution stays a while in each row, and only its vectors are fetched too late.
        if not pitches or not (self.depth or (layout and lane in index_axes(read))):
            return 0
        axis, pitch = max(pitches.items(), key=itemgetter(1))
        jumps = min(1, 2 * axis.size / volume(self.summed))
        pitch *= read.buffer.itemsize
        if pitch <= 2 * CACHE_LINE:
            return 0
        rows, size = self.extents[axis], bytes_touched(read)
        span = rows * max(pitch, 4 * gcd(pitch, PAGE))  # such rows crowd into few cache sets
        slowing = PER_DOUBLING * min(max(0, log2(span / NEARBY)), MOST_DOUBLINGS)
        is_far = rows > STREAMS and size > self.machine.threads * self.machine.target.l2
        wait = MEMORY_LINE if rows > 2 * STREAMS and size > FROM_MEMORY else FAR_LINE * is_far
        return jumps * (self.least_cycles(lane) * slowing + wait * size / CACHE_LINE)

    def issue(self, schedule: Schedule, slots: Mapping[Access, float]) -> float:
        """Cycles on one core if all data were at hand. `slots` is what each access costs."""
        lane, tile = schedule.lane, schedule.tile
        passes = {a: ceil_div(n, schedule.step(a)) for a, n in self.extents.items()}
        units: dict[Axis, float] = {a: ceil_div(self.extents[a], schedule.width(a)) for a in tile}
        # A narrow last tile has too few sums in flight, and takes longer than its share.
        for axis in tile.keys() & self.core.axes if self.core else ():
            rest = units[axis] % tile[axis]
            units[axis] += max(0, 0.75 * tile[axis] - rest) if rest else 0
        unrolled = {axis: units[axis] / passes[axis] for axis in tile}
        return sum(self.cycles_in(region, lane, passes, unrolled, slots) for region in self.regions)

    def cycles_in(
        self,
        region: Region,
        lane: Axis | None,
        passes: Mapping[Axis, int],
        unrolled: Mapping[Axis, float],
        slots: Mapping[Access, float],
    ) -> float:
        def copies(axes: frozenset[Axis]) -> float:
            return prod([count for axis, count in unrolled.items() if axis in axes])

        arithmetic = sum(n * copies(axes) for axes, n in region.arithmetic.items())
        memory = sum(slots[access] * copies(axes) for access, axes in region.accesses)
        code = PER_INSTRUCTION * (arithmetic + memory)
        for axes, n in region.by_lane.items():
            arithmetic += n * copies(axes) * (self.machine.lanes if lane in axes else 1)
        one_pass = (max(arithmetic, memory) + UNHIDDEN * min(arithmetic, memory) + 1) / PER_CYCLE
        if region.around:
            reduction = region.around[-1]
            length = prod([passes[axis] for axis in reduction.over])
            if length > 1:
                one_pass = max(one_pass, LATENCY) + LOOP_EXIT / length
            if lane in reduction.over:  # the lanes are combined at the end
                one_pass += (2.5 * copies(reduction.axes) + 3 * LATENCY) / length
        return code + one_pass * prod([passes[axis] for axis in self.loops_of(region)])

    def traffic(self, schedule: Schedule, accesses: Sequence[Laid], threads: int) -> float:
        """Cycles, summed over the threads, that the caches need to deliver the data."""
        nest = Nest(
            [axis for axis in schedule.order if axis in self.nested], self.extents, self.shares
        )
        distinct = list(
            {(laid.access.buffer, laid.access.index): laid for laid in accesses}.values()
        )
        crossing = nest.exchange(schedule, distinct, self.machine.unchanging) if threads > 1 else 0
        return nest.delivery(schedule, distinct, self.machine.target, threads) + crossing


def slots_for(access: Access, layout: Layout, lane: Axis | None, lanes: int) -> float:
    """The load slots that an access takes."""
    stride = layout.locate(access.index, lane)[1]
    if lane and stride and is_spaced(access, stride, lane):
        return 3 * abs(stride)
    if stride not in (0, 1):
        return lanes * (SCATTER if isinstance(access, Store) else GATHER)
    is_load, adds = isinstance(access, Load), isinstance(access, Store) and bool(access.merge)
    slots = LOAD if is_load else 3 if adds else 2
    if lane is None or not stride or layout.inner is None:
        return slots
    if len(access.index[layout.inner].axes) > 1:
        # It may span two cache lines, and a load must then wait for a store that overlaps it.
        slots *= 1 + min(1, lanes * access.buffer.itemsize / CACHE_LINE)
        slots += STALL * adds
    if lane.size % lanes and not layout.pads(access.buffer, access.index, lane, lanes):
        slots += (0.5 if is_load else 4) / ceil_div(lane.size, lanes)  # the last is short
    return slots
