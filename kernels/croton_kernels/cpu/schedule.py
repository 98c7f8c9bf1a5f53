"""How a kernel's loops are run on a CPU."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from ..codegen.operations import POLYNOMIALS
from ..ir import Access, Axis, Buffer, Call, Expr, Layout, Load, Reduce
from ..ir.algebra import terms_of
from ..ir.expr import walk
from ..ir.kernel import index_axes
from ..ir.layout import ceil_div

Point = Mapping[Axis, int]  # distances from a tile's corner

CHAINS_AT_ONCE = 4


def key_of(expr: Expr, point: Point) -> tuple[Any, ...]:
    return (expr, *[point[axis] for axis in expr.axes])


def polynomials(roots: Sequence[Expr]) -> list[Call]:
    """Each is one long chain of instructions, and a core looks too little ahead to overlap two."""
    return [e for e in walk(*roots) if isinstance(e, Call) and e.op in POLYNOMIALS]


@dataclass(frozen=True)
class Stream:
    """While one slab of an operand is in use, each pass of `dot` asks for `lines` of the next."""

    dot: Reduce
    buffer: Buffer
    offset: Expr
    lines: int


@dataclass(frozen=True)
class Schedule:
    """One axis lies in the vector lanes, some are unrolled into a register tile, the rest loop.

    `tile` gives the vectors or single values that one pass of a loop takes along each unrolled
    axis. `order` lists every axis, outermost first: the kernel's own, then those of its
    reductions. The tiles of the first `threaded` axes are the tasks that threads share.
    A scatter's tasks are instead those of `owners`, each of which writes only its run of the rows.
    """

    lane: Axis | None
    lanes: int
    tile: Mapping[Axis, int]
    order: tuple[Axis, ...] = ()
    threaded: int = 0
    owners: int = 1
    stream: Stream | None = None

    def width(self, axis: Axis) -> int:
        return self.lanes if axis is self.lane else 1

    def step(self, axis: Axis) -> int:
        return self.tile.get(axis, 1) * self.width(axis)

    def tiles(self, axis: Axis) -> int:
        return ceil_div(axis.size, self.step(axis))

    @property
    def tasks(self) -> int:
        return self.owners * prod(map(self.tiles, self.order[: self.threaded]))

    def transposes(self, access: Access, layout: Layout) -> Axis | None:
        """The tile's axis along which vectors can be turned, instead of gathered or scattered."""
        lane, is_load = self.lane, isinstance(access, Load)
        is_special = access.guard if isinstance(access, Load) else access.merge or layout.block
        if is_special or layout.inner is None or lane is None or lane.limit:
            return None
        if lane not in index_axes(access) or lane in access.index[layout.inner].axes:
            return None
        for axis, count in self.tile.items():
            is_square = count == min(self.lanes, axis.size) and 2 * count >= self.lanes
            if (is_square if is_load else 2 < count <= self.lanes) and not axis.limit:
                offset, stride = layout.locate(access.index, axis)
                regular = all(
                    term is lane or lane not in term.axes for term, _ in terms_of(offset)[0]
                )
                if stride == 1 and regular:
                    return axis
        return None

    def describe(self, name: Callable[[Axis], str]) -> str:
        lane = f"{name(self.lane)} in {self.lanes} lanes" if self.lane else "scalar"
        tile = " ".join(f"{name(axis)}:{count}" for axis, count in self.tile.items()) or "none"
        order = " ".join(
            name(axis) + "*" * (n < self.threaded) for n, axis in enumerate(self.order)
        )
        ahead = ", prefetching" if self.stream else ""
        owned = f", rows in {self.owners} runs" if self.owners > 1 else ""
        return f"{lane}, tile {tile}, order {order or 'none'}{owned}{ahead}"
