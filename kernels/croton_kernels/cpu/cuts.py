"""The ways worth trying to cut a reduction: to vectorise what follows, for threads, for caches."""

from __future__ import annotations

from collections.abc import Iterator

from ..ir import Kernel, Load, Reduce
from ..ir.expr import MERGES, volume, walk
from ..ir.layout import ceil_div, round_up
from ..passes.split import LONGEST_NARROW_DOT, in_rounds, split, split_in_rounds
from ..passes.stage import Region
from .machine import Machine

ROWS_AT_ONCE = 8  # a product needs twice as many to make up for its partial results
SHORTEST_RUN = 32  # terms, below which partial results cost more than a near operand saves
THIN = 24  # operations for each byte of the operands


class Cuts:
    """All run along the longest axis of `reduction`."""

    def __init__(self, kernel: Kernel, reduction: Reduce, machine: Machine) -> None:
        self.kernel, self.reduction, self.machine = kernel, reduction, machine
        self.axis = axis = reduction.longest
        reads = [e for e in walk(reduction.body) if isinstance(e, Load) and axis in e.axes]
        self.operand_bytes = [Region.under(read).blank().nbytes for read in reads] or [1]
        is_narrow = (reduction.op, reduction.dtype) == ("dot", "float32")
        self.are_needed = is_narrow and volume(reduction.over) > LONGEST_NARROW_DOT * machine.lanes

    @property
    def merges_into_memory(self) -> bool:
        """Whether it only joins the result to memory, and as the terms are joined."""
        alike = self.reduction, MERGES[self.reduction.op]
        return [(store.value, store.merge) for store in self.kernel.stores] == [alike]

    def in_place(self) -> list[Kernel]:
        """For a kernel that merges into memory anyway, and so needs no partial results."""
        size = self.axis.size
        lengths = sorted({ceil_div(size, n) for n in (2, 3, 4) if size > 8 * n})
        return [in_rounds(self.kernel, self.reduction, self.axis, length) for length in lengths]

    def apart(self) -> Iterator[tuple[Kernel, ...]]:
        """Each is any kernels that prepare, one that reduces, and one that does all the rest."""
        if not self.are_needed:
            results = 4 * volume(self.reduction.axes)
            if results > max(sum(self.operand_bytes), self.machine.target.l2):
                return  # its results outweigh its operands, and are better not stored
            for length in self.lengths_for_threads():
                yield split(self.kernel, self.reduction, self.axis, length)
        for length in self.lengths_for_caches():
            parts = min(self.machine.threads, ceil_div(self.axis.size, length))
            yield split_in_rounds(self.kernel, self.reduction, self.axis, length, parts)

    def lengths_for_threads(self) -> Iterator[int]:
        size = self.axis.size
        if all(store.value is not self.reduction for store in self.kernel.stores):
            yield size
        share = ceil_div(size, self.machine.threads)
        yield from (n for n in sorted({share, round_up(share, self.machine.lanes)}) if 1 < n < size)

    def lengths_for_caches(self) -> Iterator[int]:
        lanes, threads, target = self.machine.lanes, self.machine.threads, self.machine.target
        size, total = self.axis.size, sum(self.operand_bytes)
        if self.reduction.op != "dot":
            is_long = total > threads * target.l2 and size > 64 * threads
            if is_long and self.reduction not in self.kernel.located:
                yield ROWS_AT_ONCE
            return
        accurate = LONGEST_NARROW_DOT * size // volume(self.reduction.over)
        left, right = (factor.axes for factor in self.reduction.body.children)
        slices = size * volume(left & right & self.reduction.axes)  # a batch's products run in turn
        in_l1 = target.l1 * 2 // 3 * slices // max(self.operand_bytes)
        in_l2 = target.l2 * 3 // 4 * slices // total
        # Used too few times to be worth packing, a large operand is best read a few rows at once.
        is_thin = total > 4 * threads * target.l2 and self.kernel.flops <= THIN * total
        wanted = [in_l1, in_l2, *[2 * ROWS_AT_ONCE] * is_thin]
        shortest = 0 if is_thin else SHORTEST_RUN * size // volume(self.reduction.over)
        for most in sorted({max(1, min(n, accurate)) for n in wanted}):
            if self.are_needed or shortest <= most < size / threads:
                in_vectors = round_up(most, lanes) if most < 8 * lanes else most // lanes * lanes
                yield from (n for n in sorted({most, in_vectors}) if n < size)
