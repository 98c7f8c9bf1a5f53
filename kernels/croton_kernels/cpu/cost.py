"""Estimates the cycles that a kernel takes under a schedule.

Two limits are modelled: the instructions that a core can issue, and the bytes that each level of
cache can deliver. The figures are round ones, common to the cores of the last ten years.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

from ..codegen.operations import C_NAMES
from ..ir import Access, Axis, Buffer, Call, Expr, Kernel, Layout, Load, Position, Reduce, Store
from ..ir.algebra import terms_of
from ..ir.expr import walk, walk_in_context
from ..ir.layout import CACHE_LINE, ceil_div
from .schedule import Schedule
from .target import Target

PER_CYCLE = 2  # arithmetic instructions, and also loads
LATENCY = 4
LOOP_EXIT = 6
GATHER, SCATTER = 2.5, 4  # load slots for each lane
L2_RATE, L3_RATE, OTHER_CORE_RATE = 32, 12, 16  # bytes a cycle
HANDOVER = 2500  # to give work to other threads and hear back
PER_INSTRUCTION = 0.3  # a little for the size of the code, which takes time to compile
LIBRARY_CALL = 60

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

    def __init__(self, kernel: Kernel, target: Target, lanes: int) -> None:
        self.kernel, self.target, self.lanes = kernel, target, lanes
        self.extents = {axis: axis.size for axis in kernel.axes}
        self.extents |= {axis: r.extent(axis) for r in kernel.reductions for axis in r.over}
        located = {expr.extreme for expr in walk(*kernel.roots) if isinstance(expr, Position)}
        regions = {(): Region(())}
        regions[()].accesses += [(store, index_axes(store)) for store in kernel.stores]
        products = {reduction.body for reduction in kernel.reductions if reduction.op == "dot"}
        for expr, around in walk_in_context(*kernel.roots):
            region = regions.setdefault(around, Region(around))
            if isinstance(expr, Load):
                region.accesses.append((expr, expr.axes))
            elif isinstance(expr, Call) and expr.op in BY_LANE:
                region.by_lane[expr.axes] += LIBRARY_CALL
            elif isinstance(expr, Call) and expr not in products:
                region.arithmetic[expr.axes] += INSTRUCTIONS.get(expr.op, 1)
            elif isinstance(expr, Reduce):
                inside = regions.setdefault((*around, expr), Region((*around, expr)))
                taking = 5 if expr in located else 1 if expr.op in ("dot", "sum") else 3
                inside.arithmetic[expr.axes.union(expr.over)] += taking
        self.regions = list(regions.values())

    def instructions(self, region: Region) -> int:
        return sum(region.arithmetic.values()) + len(region.accesses) + 8 * len(region.by_lane)

    def issue(self, schedule: Schedule, slots: Mapping[Access, float]) -> float:
        """Cycles on one core if all data were at hand. `slots` is what each access costs."""
        lane, tile = schedule.lane, schedule.tile
        units = {a: ceil_div(n, schedule.width(a)) for a, n in self.extents.items()}
        passes = {a: ceil_div(n, tile.get(a, 1)) for a, n in units.items()}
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
            one = (max(arithmetic, memory) + 0.15 * min(arithmetic, memory) + 1.5) / PER_CYCLE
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

    def traffic(self, schedule: Schedule, layouts: Mapping[Buffer, Layout], threads: int) -> float:
        """Cycles, summed over the threads, that the caches need to deliver the data."""
        core = max(self.regions, key=lambda r: self.kernel.reductions[r.around[-1]] if r.around else 0)
        inner = {axis for level in core.around for axis in level.over}
        loops = [axis for axis in schedule.order if axis in inner or axis in self.kernel.axes]
        shares = {r.share.part: r.over[0] for r in self.kernel.reductions if r.share}
        reach = {a: 1 if a in loops else n for a, n in self.extents.items()}
        reach |= {axis: min(schedule.step(axis), self.extents[axis]) for axis in loops}
        accesses = list({(a.buffer, a.index): a for a in self.kernel.accesses}.values())

        def footprint() -> float:
            wide = {axis: reach[axis] * reach[part] for part, axis in shares.items()}
            return sum(touched(access, layouts[access.buffer], reach | wide) for access in accesses)

        # Growing the nest from the inside: a loop reuses data if one pass of it fits the cache.
        repeats = prod(ceil_div(self.extents[axis], schedule.step(axis)) for axis in loops)
        size = footprint()
        into_l1 = into_l2 = size * repeats
        for axis in reversed(loops):
            passes = ceil_div(self.extents[axis], schedule.step(axis))
            if passes > 1:
                reach[axis], repeats, before = self.extents[axis], repeats // passes, size
                size = footprint()
                into_l1 = size * repeats if before <= self.target.l1 else into_l1
                into_l2 = size * repeats if before <= 0.8 * self.target.l2 else into_l2
        if size <= threads * self.target.l2:
            into_l2 = size / 4 if into_l2 == size else into_l2
        borrowed = sum(borrowed_bytes(a, layouts[a.buffer], schedule, shares) for a in accesses)
        moved = min(borrowed, threads * self.target.l2) / OTHER_CORE_RATE if threads > 1 else 0
        return max(into_l1 / L2_RATE, into_l2 / L3_RATE) + moved


def index_axes(access: Access) -> frozenset[Axis]:
    return frozenset().union(*(at.axes for at in access.index))


def slots_for(access: Access, stride: int | None, lanes: int) -> float:
    """The load slots that an access takes, given its stride from lane to lane."""
    if isinstance(access, Store):
        return (2 if stride in (0, 1) else SCATTER * lanes) * (1.5 if access.accumulate else 1)
    return 1 if stride in (0, 1) else GATHER * lanes


def touched(access: Access, layout: Layout, reach: Mapping[Axis, int]) -> float:
    """The bytes that an access covers while each axis moves by its `reach`."""
    buffer, total = access.buffer, float(access.buffer.itemsize)
    for dim, (at, size) in enumerate(zip(access.index, buffer.shape, strict=True)):
        count = min(size, values_taken(at, reach))
        if dim == layout.inner:
            count = max(count, min(size, CACHE_LINE // buffer.itemsize))
        total *= count
    return total


def values_taken(at: Expr, reach: Mapping[Axis, int]) -> int:
    terms, _ = terms_of(at)
    most = prod([reach[axis] for axis in at.axes])
    if all(isinstance(term, Axis) for term, _ in terms):
        return min(most, 1 + sum(abs(w) * (reach[term] - 1) for term, w in terms))  # type: ignore[index]
    return most


def borrowed_bytes(
    access: Access, layout: Layout, schedule: Schedule, shares: Mapping[Axis, Axis]
) -> float:
    """Data that a thread will find in another's cache.

    All kernels prefer to divide a buffer along its outermost dimension, and so agree on who has
    which part.
    """
    dims = [dim for dim, size in enumerate(access.buffer.shape) if size > 1]
    leading: Sequence[Axis] = [a for a in schedule.order[: schedule.threaded] if schedule.tiles(a) > 1]
    if not dims or not leading:
        return 0
    outermost = access.index[max(dims, key=lambda dim: layout.strides[dim])].axes
    if leading[0] in outermost or shares.get(leading[0]) in outermost:
        return 0
    return access.buffer.nbytes
