"""The layouts that a kernel would like its buffers to have, once its lane axis is chosen."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import takewhile

from ..ir import Access, Axis, Buffer, Expr, Layout, Load
from ..ir.algebra import terms_of
from ..passes.stage import Region
from .cost import HANDOVER, Workload
from .traffic import Laid, copy_cycles

LEAST_USES = 4  # of each element, for a copy to pay
MARGIN = 1.25  # weights that a step has just updated cost more to copy, from other cores


class Wishes:
    """`layouts` are for buffers that have none yet, and `copies` for operands worth copying."""

    def __init__(self, work: Workload, fixed: Mapping[Buffer, Layout], lane: Axis | None) -> None:
        self.work, self.fixed, self.lane = work, fixed, lane
        self.layouts: dict[Buffer, Layout] = {}
        for access in work.kernel.accesses:
            if access.buffer not in fixed and (layout := self.ideal(access)):
                self.layouts.setdefault(access.buffer, layout)
        self.copies = {read: layout for read in work.operands if (layout := self.for_copy(read))}

    @property
    def copied(self) -> list[Buffer]:
        """The operands' copies, and the buffers that a later kernel will probably have to turn."""
        odd = [b for b, layout in self.layouts.items() if is_against_the_grain(b, layout)]
        return [*odd, *(staged(read).buffer for read in self.copies)]

    def lay(self, access: Access) -> Laid:
        """An access as it will be: on its own copy, if it gets one."""
        if isinstance(access, Load) and access in self.copies:
            return Laid(staged(access), self.copies[access])
        return Laid(access, self.layout_of(access.buffer) or Layout.dense(access.buffer.shape))

    def layout_of(self, buffer: Buffer) -> Layout | None:
        return self.fixed.get(buffer) or self.layouts.get(buffer)

    def for_copy(self, read: Load) -> Layout | None:
        work, lane, layout, copy = self.work, self.lane, self.layout_of(read.buffer), staged(read)
        ideal = self.ideal(copy, is_spread=work.stalls(copy, None, lane) > 0)
        if not layout or not ideal or work.terms < LEAST_USES * copy.buffer.size:
            return None
        gathered = layout.locate(read.index, lane)[1] not in (0, 1)
        saved = work.stalls(read, layout, lane) - work.stalls(copy, ideal, lane)
        pays = saved > MARGIN * copy_cycles(copy.buffer) + 2 * HANDOVER
        return ideal if gathered or pays else None

    def ideal(self, access: Access, is_spread: bool = False) -> Layout | None:
        """Blocks keep what a tile reads together, where rows would spread it over many pages."""
        buffer, machine = access.buffer, self.work.machine
        outer = len(list(takewhile(self.separates, access.index)))
        inner = self.best_inner(access, outer)
        if inner is None:
            return None
        is_deep = sum(size > 1 for size in buffer.shape[outer:]) > 2
        is_spread |= is_deep or (self.work.terms > 0 and buffer.nbytes > machine.target.l2)
        windowed = not isinstance(access.index[inner], Axis) or (buffer, inner) in machine.windowed
        if is_spread and buffer.shape[inner] > machine.lanes and not windowed:
            return Layout.blocks(buffer, inner, machine.lanes, min(outer, inner))
        return Layout.rows(buffer, inner, machine.lanes)

    def best_inner(self, access: Access, outer: int) -> int | None:
        """The dimension whose neighbours should be adjacent in memory, if it matters."""
        index, lane, core = access.index, self.lane, self.work.core
        dims = [dim for dim, at in enumerate(index) if lane in at.axes]
        if len(dims) == 1 and (lane, 1) in terms_of(index[dims[0]])[0]:
            return dims[0]
        if core and not dims and self.work.stalls(access, None, lane):
            # An operand that is spread over the lanes streams best with its tile's rows together.
            kept = [dim for dim, at in enumerate(index) if at in core.axes and dim >= outer]
            return kept[0] if len(kept) == 1 else None
        return None

    def separates(self, at: Expr) -> bool:
        """Whether an index tells apart work that shares nothing: threads' runs, or a batch.

        Such a dimension stays outermost, or the threads would share cache lines.
        """
        readers = [read for read in self.work.operands if at in read.index]
        return at in self.work.shares or (len(readers) > 1 and at in self.work.kernel.axes)


def is_against_the_grain(buffer: Buffer, layout: Layout) -> bool:
    """Whether a stack of images has its batch or its pixels in the lanes, and not its channels.

    Layers that each took the layout best for them alone would keep transposing for each other.
    """
    dims = [dim for dim, size in enumerate(buffer.shape) if size > 1]
    return len(dims) >= 4 and layout.inner not in dims[1:-2]


def staged(read: Load) -> Load:
    """`read` as it would be on a copy of its region."""
    region = Region.under(read)
    return Load(region.blank(), region.local(read), None)
