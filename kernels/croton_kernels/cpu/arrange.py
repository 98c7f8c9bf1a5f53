"""Schedules all kernels of a routine and lays out its buffers, the heaviest kernel choosing first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

from ..ir import Axis, Buffer, Kernel, Layout, Load, Reduce, Routine
from ..ir.algebra import load
from ..ir.expr import volume, walk
from ..ir.layout import ceil_div, round_up
from ..passes.split import in_rounds, separable, split, split_in_rounds
from ..passes.stage import Region
from .cost import HANDOVER
from .schedule import Schedule
from .search import Choice, Machine, Search
from .stream import stream_for
from .target import Target

LONGEST_NARROW_DOT = 2**14  # float32 terms in one accumulator, beyond which digits would be lost
CLEAR_GAIN = 0.96  # the estimates are rough, and one kernel compiles faster than two


@dataclass(frozen=True)
class Scheduled:
    kernel: Kernel
    schedule: Schedule
    members: int
    cycles: float


def arrange(
    routine: Routine, target: Target, threads: int
) -> tuple[list[Scheduled], dict[Buffer, Layout]]:
    arranger = Arranger(machine_for(routine, target, threads), routine.fixed_layouts)
    placed = {kernel: arranger.place(kernel) for kernel in turns(routine.kernels, arranger.layouts)}
    steps = arranger.with_copies([step for kernel in routine.kernels for step in placed[kernel]])
    buffers = [buffer for step in steps for buffer in step.kernel.buffers]
    return steps, {buffer: Layout.dense(buffer.shape) for buffer in buffers} | arranger.layouts


def machine_for(routine: Routine, target: Target, threads: int) -> Machine:
    def weight(kernel: Kernel) -> tuple[int, int]:
        return kernel.flops, max([volume(kernel.axes), *kernel.reductions.values()])

    kernels = routine.kernels
    heaviest = sorted(kernels, key=weight)[-1:]
    wide = any(expr.dtype == "float64" for kernel in heaviest for expr in walk(*kernel.roots))
    windowed = frozenset(
        (access.buffer, dim)
        for kernel in kernels
        for access in kernel.accesses
        for dim, at in enumerate(access.index)
        if at.axes and not isinstance(at, Axis)
    )
    unchanging = frozenset({*routine.arguments, *routine.constants} - {*routine.updates.values()})
    return Machine(target, target.vector_bytes // (8 if wide else 4), threads, windowed, unchanging)


def turns(kernels: list[Kernel], layouts: dict[Buffer, Layout]) -> Iterator[Kernel]:
    """Products by weight, each followed by the light kernels that its layouts reach.

    The next product then sees what it would cost to differ. `layouts` grows between turns.
    """
    neighbours = defaultdict(list)
    for kernel in kernels:
        largest = max((buffer.size for buffer in kernel.buffers), default=0)
        for buffer in kernel.buffers:
            if not kernel.flops and 4 * buffer.size >= largest and buffer not in layouts:
                neighbours[buffer].append(kernel)
    # A product that is added straight into memory has no way around the layout of its result.
    rigid = [kernel for kernel in kernels if kernel.flops and any(s.accumulate for s in kernel.stores)]
    yield from rigid
    done = set(rigid)
    for first in sorted(kernels, key=lambda kernel: -kernel.flops):
        queue = [first]
        for kernel in queue:
            if kernel not in done:
                done.add(kernel)
                yield kernel
                queue += [k for b in kernel.buffers if b in layouts for k in neighbours.pop(b, [])]


class Arranger:
    def __init__(self, machine: Machine, layouts: dict[Buffer, Layout]) -> None:
        self.machine, self.layouts = machine, layouts
        self.copies: dict[tuple[Region, Layout], Buffer] = {}

    def choose(self, kernel: Kernel, wishes: dict[Buffer, Layout] | None = None) -> Choice:
        known = {b: self.layouts[b] for b in kernel.buffers if b in self.layouts}
        return Search(kernel, known | (wishes or {}), self.machine).best()

    def place(self, kernel: Kernel) -> list[Scheduled]:
        """The kernel with its schedule, or the kernels that it is better cut into."""
        whole = self.choose(kernel)
        reduction = max(separable(kernel), key=kernel.reductions.__getitem__, default=None)
        if reduction is None:
            return [self.adopt(kernel, whole)]
        too_long = reduction.op == "dot" and reduction.dtype == "float32"
        too_long &= volume(reduction.over) > LONGEST_NARROW_DOT * self.machine.lanes
        if [(store.value, store.accumulate) for store in kernel.stores] == [(reduction, True)]:
            axis = max(reduction.over, key=lambda axis: axis.size)
            lengths = {ceil_div(axis.size, n) for n in (2, 3, 4) if axis.size > 8 * n}
            kernels = [in_rounds(kernel, reduction, axis, length) for length in sorted(lengths)]
            options = [(kernel, whole), *((k, self.choose(k)) for k in kernels)]
            return [self.adopt(*min(options, key=lambda option: option[1].cycles))]
        best, cycles = None, float("inf") if too_long else whole.cycles * CLEAR_GAIN - HANDOVER
        for *before, main, rest in self.splits(kernel, reduction, too_long) if cycles > HANDOVER else ():
            choice = self.choose(main)
            total = choice.cycles
            for other in (rest, *before):
                total += self.choose(other, choice.wishes).cycles if total < cycles else 0
            if total < cycles:
                best, cycles = (before, main, choice, rest), total
        if best is None:
            return [self.adopt(kernel, whole)]
        before, main, choice, rest = best
        step = self.adopt(main, choice)
        return [*(self.adopt(k, self.choose(k)) for k in before), step, *self.place(rest)]

    def splits(self, kernel: Kernel, reduction: Reduce, too_long: bool) -> Iterator[tuple[Kernel, ...]]:
        """Ways to set a reduction apart: to vectorise what follows, for threads, for the caches."""
        lanes, threads, target = self.machine.lanes, self.machine.threads, self.machine.target
        axis = max(reduction.over, key=lambda axis: axis.size)
        reads = [e for e in walk(reduction.body) if isinstance(e, Load) and axis in e.axes]
        sizes = [prod(Region.under(read).shape) * read.buffer.itemsize for read in reads] or [1]
        if not too_long and 4 * volume(reduction.axes) > max(sum(sizes), target.l2):
            return  # its results outweigh its operands, and are better not stored
        longest = max(1, LONGEST_NARROW_DOT * axis.size // volume(reduction.over))

        def lengths(most: int) -> list[int]:
            near = {most, round_up(most, lanes) if most < 8 * lanes else most // lanes * lanes}
            return sorted(length for length in near if length < axis.size)

        if not too_long:
            if all(store.value is not reduction for store in kernel.stores):
                yield split(kernel, reduction, axis, axis.size)
            for length in {ceil_div(axis.size, threads), round_up(ceil_div(axis.size, threads), lanes)}:
                if 1 < length < axis.size:
                    yield split(kernel, reduction, axis, length)
        if reduction.op != "dot":
            return
        in_l2 = target.l2 * 3 // 4 * axis.size // sum(sizes)
        in_l1 = target.l1 * 2 // 3 * axis.size // max(sizes)
        for most in {max(1, min(n, longest)) for n in (in_l2, in_l1)}:
            for length in lengths(most) if too_long or most * threads < axis.size else ():
                parts = min(threads, ceil_div(axis.size, length))
                yield split_in_rounds(kernel, reduction, axis, length, parts)

    def adopt(self, kernel: Kernel, choice: Choice) -> Scheduled:
        self.layouts |= choice.wishes
        redirected = {}
        for read, layout in choice.copies.items():
            region = Region.under(read)
            copy = self.copies.setdefault((region, layout), Buffer(region.shape, read.dtype))
            self.layouts[copy] = layout
            redirected[read] = load(copy, region.local(read))
        kernel = kernel.substitute(redirected) if redirected else kernel
        schedule = replace(choice.schedule, stream=stream_for(kernel, choice.schedule, self.layouts))
        return Scheduled(kernel, schedule, choice.members, choice.cycles)

    def with_copies(self, steps: list[Scheduled]) -> list[Scheduled]:
        """Makes each copy in another layout just before its first use."""
        regions = {copy: region for (region, _), copy in self.copies.items()}
        ordered = []
        for step in steps:
            for buffer in step.kernel.buffers:
                if buffer in regions:
                    kernel = regions.pop(buffer).copy_to(buffer, step.kernel.origins)
                    ordered.append(self.adopt(kernel, self.choose(kernel)))
            ordered.append(step)
        return ordered
