"""A kernel and its schedule become one LLVM function.

    int64 kernel(addresses, slots, first, last)

It does the tasks from `first` up to `last`, and returns 0 or the code of a check that failed.
Its n-th buffer is at `addresses[slots[n]]`, so the code does not depend on the routine around it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import prod
from typing import Any

from llvmlite import ir

from ..codegen.access import Place, advance
from ..codegen.operations import OPERATIONS
from ..codegen.values import INT64, POINTER, Code, Value, digits
from ..ir import INDEX, Axis, Buffer, Call, Expr, Kernel, Layout, Store
from ..ir.algebra import is_float
from ..ir.expr import limits, walk_in_context
from ..ir.kernel import index_axes
from ..ir.layout import ceil_div, round_up
from .schedule import Point, Schedule, key_of
from .target import Target
from .tile import Tile

ENTRY = "kernel"
BEYOND_L2 = 2**19  # bytes


def emit(
    kernel: Kernel, schedule: Schedule, layouts: Mapping[Buffer, Layout], target: Target
) -> ir.Module:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(INT64, [POINTER, POINTER, INT64, INT64]), ENTRY)
    function.attributes.add("nounwind")
    code = Code(function, target.x86_bytes)
    addresses, slots, first, last = function.args
    pointers = {}
    for n, buffer in enumerate(kernel.buffers):
        slot = Place(code, advance(code, slots, INDEX, n), INDEX).read()
        pointers[buffer] = code.builder.load(advance(code, addresses, INDEX, slot), typ=POINTER)
    nest = LoopNest(kernel, Tile(code, kernel, schedule, layouts, pointers))
    status = nest.tile.value(kernel.status, {})
    if kernel.axes:
        nest.tasks(Value(code, first, INDEX, 1), Value(code, last, INDEX, 1))
    else:
        nest.store()
    code.builder.ret(status.llvm)
    return module


class LoopNest:
    """The loops over a kernel's own axes, with separate code for each ragged last tile."""

    task_number: Value

    def __init__(self, kernel: Kernel, tile: Tile) -> None:
        self.kernel, self.tile, self.code, self.schedule = kernel, tile, tile.code, tile.schedule
        self.axes = [axis for axis in self.schedule.order if axis in kernel.axes]
        self.chosen: dict[Axis, Value] = {}
        # What an epilogue reads, such as the weights to update, can arrive during the product.
        # So can the lines that it writes.
        outside = {expr for expr, around in walk_in_context(*kernel.roots) if not around}
        self.late = [
            access
            for access in kernel.accesses
            if kernel.flops
            and (isinstance(access, Store) or access in outside)
            and access.buffer.nbytes > BEYOND_L2
            and tile.memory.addresses[access][1] == 1
        ]

    def tiles(self, axis: Axis) -> Any:
        return (self.extent(axis) + (self.schedule.step(axis) - 1)) // self.schedule.step(axis)

    def tasks(self, first: Value, last: Value) -> None:
        threaded = self.axes[: self.schedule.threaded]
        if limits(threaded):  # tasks were counted at capacity, and each call takes a share of fewer
            actual = prod(map(self.tiles, threaded))
            first, last = (end * actual // self.schedule.tasks for end in (first, last))
        self.code.repeat(first, last, self.task)

    def task(self, number: Value) -> None:
        self.task_number, threaded = number, self.axes[: self.schedule.threaded]
        self.chosen = dict(zip(threaded, digits(number, [*map(self.tiles, threaded)]), strict=True))
        self.descend(self.axes)

    def descend(self, axes: Sequence[Axis]) -> list[Value]:
        if not axes:
            self.store()
            return []
        if len(axes) == 1 and self.kernel.totals:
            return self.carry(axes[0])
        axis, step = axes[0], self.schedule.step(axes[0])
        whole = self.extent(axis) // step
        is_ragged = step > 1 and bool(axis.limit or self.extent(axis) % step)

        def body(number: Value | int, count: int = step) -> list[Value]:
            with self.tile.over(axis, number * step, count), self.only_own_rows(axis):
                return self.descend(axes[1:])

        def rest() -> None:
            if axis.limit:
                self.tile.remainder(axis, [], lambda _: self.descend(axes[1:]))
            else:
                body(whole, self.extent(axis) % step)

        if axis not in self.chosen or self.schedule.tiles(axis) == 1:
            if axis.limit or whole > 1:
                self.code.repeat(0, whole, body)
            elif whole:
                body(0)
            if is_ragged:
                rest()
        elif is_ragged:
            with self.code.builder.if_else((self.chosen[axis] < whole).llvm) as (inside, at_end):
                with inside:
                    body(self.chosen[axis])
                with at_end:
                    rest()
        else:
            body(self.chosen[axis])
        return []

    def only_own_rows(self, axis: Axis) -> AbstractContextManager[Any]:
        """Skips the rest of a scatter's loops where the row that it has picked is another's."""
        if self.schedule.owners == 1 or axis is not self.axes[len(self.kernel.picks) - 1]:
            return nullcontext()
        store, point = self.kernel.stores[0], dict.fromkeys(self.kernel.picks, 0)
        row = self.tile.value(store.index[0], point)
        run = ceil_div(store.buffer.shape[0], self.schedule.owners)
        first = self.task_number * run
        # Clamped, or a core that guesses the branch wrongly would pull that row from its owner.
        clamped = (row - first).intrinsic("umin", run - 1) + first
        self.tile.known[key_of(store.index[0], point)] = clamped
        return self.code.builder.if_then((row // run).equals(self.task_number).llvm)

    def carry(self, axis: Axis) -> list[Value]:
        """The innermost loop, with its totals in registers: threads' totals share cache lines."""
        tile, before = self.tile, self.kernel.totals
        held = [(store, point) for store in before for point in tile.points(self.axes[:-1])]

        def step(number: Value, totals: Sequence[Value]) -> list[Value]:
            with tile.over(axis, number, 1):
                keys = [key_of(before[store], point) for store, point in held]
                tile.known.update(zip(keys, totals, strict=True))
                self.store()
                return [tile.value(store.value, {**point, axis: 0}) for store, point in held]

        starts = [tile.value(before[store], point) for store, point in held]
        ends = self.code.loop(0, self.extent(axis), starts, step)
        for (store, point), end in zip(held, ends, strict=True):
            tile.memory.write(store, point, end)
        return []

    def extent(self, axis: Axis) -> Any:
        """The size of an axis, or more if all the lanes that this adds fall on padding."""
        if axis.limit:
            return self.tile.limits[axis]
        lanes = self.schedule.lanes
        padded = axis is self.schedule.lane and all(
            self.tile.memory.layouts[access.buffer].pads(access.buffer, access.index, axis, lanes)
            for access in self.kernel.accesses
            if axis in index_axes(access)
        )
        return round_up(axis.size, lanes) if padded else axis.size

    def store(self) -> None:
        points = self.tile.points(self.axes)
        stores = [store for store in self.kernel.stores if store not in self.kernel.totals]
        for access in self.late:
            self.tile.memory.prefetch(access, points)
        for point in self.tile.in_step([store.value for store in stores], points):
            # An update in place overwrites what the other stores may still have to read.
            values = [[self.tile.value(part, point) for part in factors(s)] for s in stores]
            for store, (value, *factor) in zip(stores, values, strict=True):
                if store.merge:
                    old = self.tile.memory.place(store, point).read()
                    merge = OPERATIONS[store.merge]
                    value = value.fma(factor[0], old) if factor else merge(old, value)
                self.put(store, point, value)

    def put(self, store: Store, point: Point, value: Value) -> None:
        """A store that is turned waits until the tile has all its values along that axis."""
        across = self.schedule.transposes(store, self.tile.memory.layouts[store.buffer])
        if across is None:
            self.tile.memory.write(store, point, value)
        elif point[across] == self.tile.spans[across].count - 1:
            line = [{**point, across: n} for n in range(point[across] + 1)]
            values = [self.tile.value(store.value, at) for at in line]
            self.tile.memory.write_transposed(store, point, across, values)


def factors(store: Store) -> tuple[Expr, ...]:
    """The value to store, or the two factors that a fused multiply-add will accumulate."""
    match store.value:
        case Call("mul", dtype, args) if store.merge == "add" and is_float(dtype):
            return args
    return (store.value,)
