"""What all kernels of one routine are scheduled for."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir import Axis, Buffer, Kernel, Routine
from ..ir.expr import volume, walk
from ..ir.kernel import times_run
from .target import Target


@dataclass(frozen=True)
class Machine:
    target: Target
    lanes: int
    threads: int
    windowed: frozenset[tuple[Buffer, int]]  # dimensions that some kernel reads at an offset
    unchanging: frozenset[Buffer]  # of which each core may keep a copy

    @staticmethod
    def of(routine: Routine, target: Target, threads: int) -> Machine:
        """Vectors have as many lanes as suit the heaviest kernel, so that all share layouts."""

        def weight(kernel: Kernel) -> tuple[int, int]:
            return kernel.flops, max([volume(kernel.axes), *kernel.reductions.values()])

        kernels = times_run(routine.kernels)
        heaviest = sorted(kernels, key=weight)[-1:]
        is_wide = any(e.dtype == "float64" for kernel in heaviest for e in walk(*kernel.roots))
        windowed = frozenset(
            (access.buffer, dim)
            for kernel in kernels
            for access in kernel.accesses
            for dim, at in enumerate(access.index)
            if at.axes and not isinstance(at, Axis)
        )
        unchanging = {*routine.arguments, *routine.constants} - {*routine.updates.values()}
        lanes = target.vector_bytes // (8 if is_wide else 4)
        return Machine(target, lanes, threads, windowed, frozenset(unchanging))
