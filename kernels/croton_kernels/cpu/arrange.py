"""Schedules all kernels of a routine and lays out its buffers, the heaviest kernel choosing first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..ir import Axis, Buffer, Expr, Kernel, Layout, Load, Reduce, Routine
from ..ir.algebra import load, transform
from ..ir.expr import volume, walk
from ..ir.kernel import copy
from ..ir.layout import ceil_div, round_up
from ..passes.split import separable, split
from .cost import HANDOVER
from .schedule import Schedule
from .search import Choice, Machine, Search
from .target import Target

LONGEST_NARROW_DOT = 2**14  # float32 terms in one accumulator, beyond which digits would be lost
WORTH_SPLITTING = HANDOVER


@dataclass(frozen=True)
class Scheduled:
    kernel: Kernel
    schedule: Schedule
    members: int
    cycles: float


def arrange(
    routine: Routine, target: Target, threads: int
) -> tuple[list[Scheduled], dict[Buffer, Layout]]:
    kernels = routine.kernels
    by_weight = sorted(kernels, key=lambda kernel: -kernel.flops)
    heaviest = max(kernels, key=lambda k: (k.flops, volume(k.axes), *k.reductions.values()), default=None)
    wide = heaviest and any(expr.dtype == "float64" for expr in walk(*heaviest.roots))
    windowed = frozenset(
        (access.buffer, dim)
        for kernel in kernels
        for access in kernel.accesses
        for dim, at in enumerate(access.index)
        if at.axes and not isinstance(at, Axis)
    )
    machine = Machine(target, target.vector_bytes // (8 if wide else 4), threads, windowed)
    arranger = Arranger(machine, routine.fixed_layouts)
    placed = {kernel: arranger.place(kernel) for kernel in by_weight}
    steps = arranger.with_copies([step for kernel in kernels for step in placed[kernel]])
    buffers = [buffer for step in steps for buffer in step.kernel.buffers]
    return steps, {buffer: Layout.dense(buffer.shape) for buffer in buffers} | arranger.layouts


class Arranger:
    def __init__(self, machine: Machine, layouts: dict[Buffer, Layout]) -> None:
        self.machine, self.layouts = machine, layouts
        self.twins: dict[tuple[Buffer, Layout], Buffer] = {}

    def choose(self, kernel: Kernel) -> Choice:
        return Search(kernel, self.layouts, self.machine).best()

    def place(self, kernel: Kernel) -> list[Scheduled]:
        """The kernel with its schedule, or the kernels that it is better cut into."""
        whole = self.choose(kernel)
        reduction = max(separable(kernel), key=kernel.reductions.__getitem__, default=None)
        if reduction is None:
            return [self.adopt(kernel, whole)]
        too_long = reduction.op == "dot" and reduction.dtype == "float32"
        too_long &= volume(reduction.over) > LONGEST_NARROW_DOT * self.machine.lanes
        best, cycles = None, float("inf") if too_long else whole.cycles
        if too_long or whole.cycles > WORTH_SPLITTING:
            for first, rest in self.splits(kernel, reduction, too_long):
                choice = self.choose(first)
                total = choice.cycles
                if total < cycles:
                    total += Search(rest, self.layouts | choice.wishes, self.machine).best().cycles
                if total < cycles:
                    best, cycles = (first, choice, rest), total
        if best is None:
            return [self.adopt(kernel, whole)]
        first, choice, rest = best
        return [self.adopt(first, choice), *self.place(rest)]

    def splits(
        self, kernel: Kernel, reduction: Reduce, too_long: bool
    ) -> Iterator[tuple[Kernel, Kernel]]:
        lanes, threads = self.machine.lanes, self.machine.threads
        loads = [expr for expr in walk(reduction.body) if isinstance(expr, Load)]
        operands = sum(found.buffer.nbytes for found in loads)
        in_cache = 1 + operands // (self.machine.target.l2 * 3 // 4)
        counts = {threads, round_up(in_cache, threads)}
        if too_long:
            least = ceil_div(volume(reduction.over), LONGEST_NARROW_DOT)
            counts = {round_up(max(count, least), threads) for count in counts}
        elif all(store.value is not reduction for store in kernel.stores):
            counts.add(1)
        axis = max(reduction.over, key=lambda axis: axis.size)
        lengths = {ceil_div(axis.size, count) for count in counts}
        lengths |= {round_up(length, lanes) for length in lengths if length < axis.size}
        for length in sorted(lengths):
            if length > 1 and (length < axis.size or 1 in counts):
                yield split(kernel, reduction, axis, length)

    def adopt(self, kernel: Kernel, choice: Choice) -> Scheduled:
        self.layouts |= choice.wishes
        twins = {}
        for buffer, layout in choice.copies.items():
            twins[buffer] = self.twins.setdefault((buffer, layout), replace(buffer))
            self.layouts[twins[buffer]] = layout

        def redirect(expr: Expr) -> Expr:
            if isinstance(expr, Load) and expr.buffer in twins:
                return load(twins[expr.buffer], expr.index, expr.guard)
            return expr

        kernel = kernel.map(lambda root: transform([root], redirect)[0]) if twins else kernel
        return Scheduled(kernel, choice.schedule, choice.members, choice.cycles)

    def with_copies(self, steps: list[Scheduled]) -> list[Scheduled]:
        """Makes each copy in another layout just before its first use."""
        originals = {twin: buffer for (buffer, _), twin in self.twins.items()}
        ordered = []
        for step in steps:
            for twin in step.kernel.buffers:
                if twin in originals:
                    kernel = copy(originals.pop(twin), twin, step.kernel.origins)
                    ordered.append(self.adopt(kernel, self.choose(kernel)))
            ordered.append(step)
        return ordered
