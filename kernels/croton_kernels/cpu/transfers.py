"""Moves a tile's values between registers and memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from llvmlite import ir

from ..codegen.access import Place, advance, is_spaced, prefetch, read_spaced
from ..codegen.values import Value
from ..ir import Access, Axis, Buffer, Expr, Layout, Load, Store
from ..ir.layout import CACHE_LINE
from .schedule import Point, key_of

if TYPE_CHECKING:
    from .tile import Tile


class Transfers:
    """`addresses` holds the offset of each access, and its stride from lane to lane."""

    def __init__(
        self, tile: Tile, layouts: Mapping[Buffer, Layout], pointers: Mapping[Buffer, ir.Value]
    ) -> None:
        self.tile, self.code, self.schedule = tile, tile.code, tile.schedule
        self.layouts, self.pointers = layouts, pointers
        self.addresses = {
            access: layouts[access.buffer].locate(access.index, tile.schedule.lane)
            for access in tile.kernel.accesses
        }

    def place(self, access: Access, point: Point) -> Place:
        code, buffer, lane = self.code, access.buffer, self.schedule.lane
        offset, stride = self.addresses[access]
        base, dtype, lanes = self.pointers[buffer], buffer.dtype, self.schedule.lanes
        guard = (
            self.tile.value(access.guard, point)
            if isinstance(access, Load) and access.guard
            else None
        )
        if lane is None or stride == 0:
            if guard is None:
                return Place(code, self.address(buffer, offset, point), dtype)
            if guard.lanes == 1:
                safe = guard.select(self.tile.value(offset, point), 0)
                return Place(code, advance(code, base, dtype, safe), dtype)
        assert lane is not None
        mask = self.tile.live_lanes(point)
        if stride == 1 and self.layouts[buffer].pads(buffer, access.index, lane, lanes):
            mask = None
        if guard:
            mask = mask & guard if mask else guard
        if stride is None:
            return Place(
                code, base, dtype, lanes, self.tile.value(offset, point).spread(lanes), mask
            )
        offsets = None if stride == 1 else self.tile.ramp(stride)
        if offsets and abs(stride) * lanes < 2**28:
            offsets = offsets.cast("int32")  # one gather instruction then takes twice as many
        return Place(code, self.address(buffer, offset, point), dtype, lanes, offsets, mask)

    def read(self, load: Load, point: Point) -> Value:
        if across := self.schedule.transposes(load, self.layouts[load.buffer]):
            self.read_transposed(load, point, across)
            return self.tile.known[key_of(load, point)]
        offset, stride = self.addresses[load]
        lane, lanes = self.schedule.lane, self.schedule.lanes
        if lane is None or stride is None or not is_spaced(load, stride, lane):
            return self.place(load, point).read()
        live = min(lanes, self.tile.spans[lane].count - point[lane])
        pointer = self.address(load.buffer, offset, point)
        return read_spaced(self.code, pointer, load.dtype, lanes, stride, live)

    def write(self, store: Store, point: Point, value: Value) -> None:
        """A short last vector goes in pieces, because some cores are slow at masked stores."""
        place, lane = self.place(store, point), self.schedule.lane
        if lane and place.mask and not (place.offsets or self.tile.spans[lane].live):
            count = self.tile.spans[lane].count - point[lane]
            value = value.spread(place.lanes).first(count)
            place = replace(place, lanes=count, mask=None)
        place.write(value)

    def write_transposed(
        self, store: Store, point: Point, across: Axis, values: list[Value]
    ) -> None:
        """Takes the vector at each value of `across`, along which memory is adjacent."""
        lane, lanes, buffer = self.schedule.lane, self.schedule.lanes, store.buffer
        assert lane is not None
        offset, _ = self.layouts[buffer].locate(store.index, across)
        rows = transposed([v.spread(lanes) for v in values + values[:1] * (lanes - len(values))])
        for at, row in zip(range(point[lane], self.tile.spans[lane].count), rows, strict=False):
            pointer = self.address(buffer, offset, {**point, across: 0, lane: at})
            Place(self.code, pointer, buffer.dtype, len(values)).write(row.first(len(values)))

    def prefetch(self, access: Access, points: list[Point]) -> None:
        """Asks once for each cache line that an access will touch at these points."""
        offset, lines = self.addresses[access][0], {}
        for point in points:
            shared, constant = self.tile.split_offset(offset, point)
            lines[shared, constant * access.buffer.itemsize // CACHE_LINE] = point
        for point in lines.values():
            prefetch(self.code, self.address(access.buffer, offset, point))

    def read_transposed(self, load: Load, point: Point, across: Axis) -> None:
        """Reads vectors along `across`, where memory is adjacent, and turns them in registers."""
        lane, lanes, buffer = self.schedule.lane, self.schedule.lanes, load.buffer
        assert lane is not None
        layout, count = self.layouts[buffer], self.tile.spans[across].count
        offset, _ = layout.locate(load.index, across)
        whole = count == lanes or layout.pads(buffer, load.index, across, lanes)
        mask = None if whole else self.code.vector([n < count for n in range(lanes)], "bool")
        rows = []
        for at in range(point[lane], min(point[lane] + lanes, self.tile.spans[lane].count)):
            pointer = self.address(buffer, offset, {**point, across: 0, lane: at})
            rows.append(Place(self.code, pointer, buffer.dtype, lanes, mask=mask).read())
        for n, column in enumerate(transposed(rows + rows[:1] * (lanes - len(rows)))[:count]):
            self.tile.known[key_of(load, {**point, across: n})] = column

    def address(self, buffer: Buffer, offset: Expr, point: Point) -> ir.Value:
        shared, constant = self.tile.split_offset(offset, point)
        if (buffer, shared) not in self.tile.known:
            corner = advance(self.code, self.pointers[buffer], buffer.dtype, shared)
            self.tile.known[buffer, shared] = corner
        return advance(self.code, self.tile.known[buffer, shared], buffer.dtype, constant)


def transposed(rows: list[Value]) -> list[Value]:
    """Each round swaps one bit of the row's number with the same bit of the lane's."""
    lanes, bit = len(rows), 1
    while bit < lanes:
        low = [n - bit + lanes if n & bit else n for n in range(lanes)]
        high = [n + lanes if n & bit else n + bit for n in range(lanes)]
        rows = [
            rows[n & ~bit].shuffle(rows[n | bit], high if n & bit else low) for n in range(lanes)
        ]
        bit *= 2
    return rows
