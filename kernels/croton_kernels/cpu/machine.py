"""What all kernels of one routine are scheduled for."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir import Axis, Buffer, Kernel, Layout, Routine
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

    def layout(
        self, buffer: Buffer, inner: int, outer: int, is_packed: bool, windowed: bool = False
    ) -> Layout:
        """Blocks keep what a tile reads together, where rows would spread it over many pages.

        The first `outer` dimensions stay outermost, or threads would share cache lines.
        """
        is_deep = sum(size > 1 for size in buffer.shape[outer:]) > 2
        is_spread = is_packed or is_deep or buffer.nbytes > self.target.l2
        is_long = buffer.shape[inner] > self.lanes
        if is_spread and is_long and not windowed and (buffer, inner) not in self.windowed:
            return Layout.blocks(buffer, inner, self.lanes, min(outer, inner))
        return Layout.rows(buffer, inner, self.lanes)
