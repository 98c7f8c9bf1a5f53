"""Schedules a routine's kernels and lays out its buffers. The heaviest kernel chooses first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from ..ir import Buffer, Kernel, Layout, Load, Loop, Routine
from ..ir.algebra import load
from ..ir.expr import walk
from ..ir.kernel import times_run
from ..passes.split import separable
from ..passes.stage import Region
from .cost import HANDOVER
from .cuts import Cuts
from .machine import Machine
from .merge import Merger
from .schedule import Schedule
from .search import Choice, Search
from .stream import stream_for
from .target import Target

CLEAR_GAIN = 0.94  # the estimates are rough, and one kernel compiles faster than two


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
    layouts = routine.fixed_layouts
    routine = replace(routine, kernels=list(map(Merger(layouts).merged, routine.kernels)))
    in_loops = {b for kernel in routine.kernels if isinstance(kernel, Loop) for b in kernel.written}
    steady = {buffer for kernel in routine.kernels for buffer in kernel.buffers} - in_loops
    arranger = Arranger(Machine.of(routine, target, threads), layouts, steady)
    placed = {k: arranger.place(k) for k in turns(times_run(routine.kernels), arranger.layouts)}
    steps = arranger.sequence(routine.kernels, placed)
    buffers = [buffer for step in steps for buffer in step.kernel.buffers]
    return steps, {buffer: Layout.dense(buffer.shape) for buffer in buffers} | arranger.layouts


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
    # A scatter, or a product that is added straight into memory, has no way around a bad layout.
    rigid = [k for k in kernels if k.picks or (k.flops and any(s.merge for s in k.stores))]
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
        cuts = Cuts(kernel, reduction, self.machine)
        if cuts.merges_into_memory:
            options = [(kernel, whole), *((k, self.choose(k)) for k in cuts.in_place())]
            return [self.adopt(*min(options, key=lambda option: option[1].cycles))]
        best, cycles = None, inf if cuts.are_needed else whole.cycles * CLEAR_GAIN - HANDOVER
        for *before, main, rest in cuts.apart() if cycles > HANDOVER else ():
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
