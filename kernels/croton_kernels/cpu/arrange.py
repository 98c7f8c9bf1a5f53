"""Schedules all kernels of a routine and lays out its buffers, the heaviest kernel choosing first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..ir import Axis, Buffer, Kernel, Layout, Load, Loop, Reduce, Routine
from ..ir.algebra import load
from ..ir.expr import volume, walk
from ..ir.kernel import times_run
from ..ir.layout import ceil_div, round_up
from ..passes.split import in_rounds, separable, split, split_in_rounds
from ..passes.stage import Region
from .cost import HANDOVER
from .schedule import Schedule
from .search import Choice, Machine, Search
from .stream import stream_for
from .target import Target

LONGEST_NARROW_DOT = 2**14  # float32 terms in one accumulator, beyond which digits would be lost
ROWS_AT_ONCE = 8  # as many streams as prefetchers follow well
CLEAR_GAIN = 0.96  # the estimates are rough, and one kernel compiles faster than two


@dataclass(frozen=True)
class Scheduled:
    kernel: Kernel
    schedule: Schedule
    members: int
    cycles: float
    back: int = 0  # for the last step of a loop, the number of steps in the loop


def arrange(
    routine: Routine, target: Target, threads: int
) -> tuple[list[Scheduled], dict[Buffer, Layout]]:
    in_loops = {s.buffer for k in routine.kernels if isinstance(k, Loop) for s in k.stores}
    steady = {buffer for kernel in routine.kernels for buffer in kernel.buffers} - in_loops
    arranger = Arranger(machine_for(routine, target, threads), routine.fixed_layouts, steady)
    placed = {k: arranger.place(k) for k in turns(times_run(routine.kernels), arranger.layouts)}
    steps = arranger.sequence(routine.kernels, placed)
    buffers = [buffer for step in steps for buffer in step.kernel.buffers]
    return steps, {buffer: Layout.dense(buffer.shape) for buffer in buffers} | arranger.layouts


def machine_for(routine: Routine, target: Target, threads: int) -> Machine:
    def weight(kernel: Kernel) -> tuple[int, int]:
        return kernel.flops, max([volume(kernel.axes), *kernel.reductions.values()])

    kernels = times_run(routine.kernels)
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


def turns(kernels: dict[Kernel, int], layouts: dict[Buffer, Layout]) -> Iterator[Kernel]:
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
    rigid = [
        kernel for kernel in kernels if kernel.flops and any(s.accumulate for s in kernel.stores)
    ]
    yield from rigid
    done = set(rigid)
    for first in sorted(kernels, key=lambda kernel: -kernel.flops * kernels[kernel]):
        queue = [first]
        for kernel in queue:
            if kernel not in done:
                done.add(kernel)
                yield kernel
                queue += [k for b in kernel.buffers if b in layouts for k in neighbours.pop(b, [])]


class Arranger:
    def __init__(
        self, machine: Machine, layouts: dict[Buffer, Layout], steady: set[Buffer]
    ) -> None:
        self.machine, self.layouts, self.steady = machine, layouts, steady
        self.reusable: dict[tuple[object, Layout], Buffer] = {}
        self.copies: dict[Buffer, Region] = {}  # those that no kernel makes yet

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
        for *before, main, rest in (
            self.splits(kernel, reduction, too_long) if cycles > HANDOVER else ()
        ):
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

    def splits(
        self, kernel: Kernel, reduction: Reduce, too_long: bool
    ) -> Iterator[tuple[Kernel, ...]]:
        """Ways to set a reduction apart: to vectorise what follows, for threads, for the caches."""
        lanes, threads, target = self.machine.lanes, self.machine.threads, self.machine.target
        axis = max(reduction.over, key=lambda axis: axis.size)
        reads = [e for e in walk(reduction.body) if isinstance(e, Load) and axis in e.axes]
        sizes = [Region.under(read).blank().nbytes for read in reads] or [1]
        if not too_long and 4 * volume(reduction.axes) > max(sum(sizes), target.l2):
            return  # its results outweigh its operands, and are better not stored
        longest = max(1, LONGEST_NARROW_DOT * axis.size // volume(reduction.over))

        def lengths(most: int) -> list[int]:
            near = {most, round_up(most, lanes) if most < 8 * lanes else most // lanes * lanes}
            return sorted(length for length in near if length < axis.size)

        if not too_long:
            if all(store.value is not reduction for store in kernel.stores):
                yield split(kernel, reduction, axis, axis.size)
            for length in {
                ceil_div(axis.size, threads),
                round_up(ceil_div(axis.size, threads), lanes),
            }:
                if 1 < length < axis.size:
                    yield split(kernel, reduction, axis, length)
        if reduction.op == "sum" and sum(sizes) > threads * target.l2 and axis.size > 64 * threads:
            yield split_in_rounds(kernel, reduction, axis, ROWS_AT_ONCE, threads)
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
            copy = region.blank()
            if self.is_steady(region):
                copy = self.reusable.setdefault((region.key, layout), copy)
            self.copies[copy], self.layouts[copy] = region, layout
            redirected[read] = load(copy, region.local(read))
        kernel = kernel.substitute(redirected) if redirected else kernel
        schedule = replace(
            choice.schedule, stream=stream_for(kernel, choice.schedule, self.layouts)
        )
        return Scheduled(kernel, schedule, choice.members, choice.cycles)

    def is_steady(self, region: Region) -> bool:
        """Whether a region holds the same values in every round of every loop."""
        reads = [expr.buffer for expr in walk(*region.corner) if isinstance(expr, Load)]
        return self.steady.issuperset([region.source, *reads])

    def sequence(
        self, kernels: Sequence[Kernel], placed: dict[Kernel, list[Scheduled]]
    ) -> list[Scheduled]:
        """All steps in order, with each copy made just before its first use, or before its loop."""
        steps = []
        for kernel in kernels:
            if isinstance(kernel, Loop):
                inside = [step for k in times_run(kernel.body) for step in placed[k]]
                steps += [
                    made for step in inside for made in self.copies_for(step, only_steady=True)
                ]
                *body, last = self.sequence(kernel.body, placed)
                cycles = sum(step.cycles for step in body)
                steps += [*body, replace(last, back=len(body) + 1, cycles=cycles)]
            else:
                for step in placed[kernel]:
                    steps += [*self.copies_for(step, only_steady=False), step]
        return steps

    def copies_for(self, step: Scheduled, only_steady: bool) -> Iterator[Scheduled]:
        for buffer in step.kernel.buffers:
            if buffer in self.copies and (self.is_steady(self.copies[buffer]) or not only_steady):
                kernel = self.copies.pop(buffer).copy_to(buffer, step.kernel.origins)
                yield self.adopt(kernel, self.choose(kernel))
