"""The register tiles worth trying for a kernel, once its lane axis is chosen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from math import prod

from ..ir import Axis, Reduce
from ..ir.algebra import is_float
from ..ir.layout import ceil_div
from .cost import Workload
from .schedule import CHAINS_AT_ONCE, Schedule, polynomials
from .traffic import FROM_MEMORY

Tile = dict[Axis, int]

SHORT_LOOP = 7  # a reduction's last axis is unrolled whole up to this size
LARGEST_BODY = 200  # instructions in the code of one tile


class Tiling:
    """`inner` is the order of the reduced axes, and `nearness` each axis's least stride."""

    def __init__(
        self, work: Workload, base: Schedule, inner: Sequence[Axis], nearness: Mapping[Axis, int]
    ) -> None:
        self.work, self.base, self.inner = work, base, inner
        self.units = {axis: ceil_div(n, base.width(axis)) for axis, n in work.extents.items()}
        kernel, core = work.kernel, work.core
        self.cut = {axis for axis in work.shares.values() if work.extents[axis] < axis.size}
        pinned = {*work.shares, *self.cut, *kernel.picks}
        if not all(store.merge for store in kernel.stores):
            pinned |= set(kernel.axes) - kernel.independent  # their order is part of the meaning
        self.free = [a for a in work.extents if (not core or a in core.axes) and a not in pinned]
        self.free.sort(key=lambda axis: (axis is not base.lane, nearness[axis]))

    def tiles(self, turnable: Sequence[Axis], order: Sequence[Axis]) -> Iterator[Tile]:
        """`turnable` are axes along which a load that would be a gather has adjacent elements.

        `order` is that in which the kernel's axes lie in memory.
        """
        core = self.work.core
        if core and core.op == "dot":
            return (tile | self.unrolled(tile, 1) for tile in self.outer_products(core))
        weight = max(1, sum(region.instructions for region in self.work.regions))
        found = self.blocks(self.free, max(1, min(self.most_points(), LARGEST_BODY // weight)))
        if not core and not turnable:
            # Many rows at once would be more streams than caches and prefetchers can follow.
            found = [t for t in found if self.follows(t, [a for a in order if a in self.free])]
        return (tile | self.unrolled(tile, weight) for tile in found + self.squares(turnable))

    def most_points(self) -> int:
        kernel, core = self.work.kernel, self.work.core
        walks_rows = kernel.totals and not self.base.lane
        most = CHAINS_AT_ONCE if walks_rows or polynomials(kernel.roots) else 16
        # What each point of a reduction has so far stays in registers, beside its next term.
        each = 4 if core in kernel.located else 2 if core else 1
        return min(most, self.work.machine.target.registers // each)

    def squares(self, turnable: Sequence[Axis]) -> list[Tile]:
        """Tiles whose vectors can be turned in registers."""
        found = [{axis: min(self.base.lanes, axis.size)} for axis in turnable]
        if (lane := self.base.lane) and self.units[lane] > 1:
            # Two vectors may be what fills a cache line, and main memory likes lines in pairs.
            is_far = self.work.kernel.traffic > FROM_MEMORY and self.units[lane] > 16
            found += [tile | {lane: 4 if is_far else 2} for tile in found]
        return [tile for tile in found if set(tile) <= set(self.free) and self.keeps_order(tile)]

    def outer_products(self, dot: Reduce) -> Iterator[Tile]:
        """Tiles whose accumulators and operands all stay in registers."""
        target = self.work.machine.target
        width = max(1, self.base.lanes * int(dot.dtype[-2:]) // 8 // target.vector_bytes)
        registers = target.registers // (width if self.base.lane else 1)
        registers -= not is_float(dot.dtype)  # integers are multiplied, then added
        left, right = (factor.axes for factor in dot.body.children)
        sides = [[axis for axis in self.free if axis not in other] for other in (right, left)]
        rows, columns = (
            self.blocks(s, registers - 1) for s in (sides if any(sides) else [self.free, []])
        )

        def needs(longer: Tile, shorter: Tile) -> int:
            """An operand that is used once needs no register: it is read from memory."""
            lane, m, n = self.base.lane, points(longer), points(shorter)
            masks = lane is not None and lane in longer and lane.size % self.base.lanes > 0
            return m * n + n + (n > 1) + masks

        pairs = [sorted((a, b), key=points, reverse=True) for a in rows for b in columns]
        tiles = [a | b for a, b in pairs if needs(a, b) <= registers]
        largest = max(map(points, tiles))
        return (tile for tile in tiles if 2 * points(tile) >= largest)

    def blocks(self, axes: Sequence[Axis], most: int) -> list[Tile]:
        """For each number of points, the spread over `axes` that leaves least over.

        Tiles that are one vector wide and tiles that are wider are kept apart: they touch memory
        very differently.
        """
        reduced = {axis for reduction in self.work.kernel.reductions for axis in reduction.over}
        seeds: list[Tile] = [{}]
        for axis in axes:
            if 1 < self.units[axis] <= SHORT_LOOP:
                whole = {axis: self.units[axis]}
                seeds += [s | whole for s in seeds if points(s) * self.units[axis] <= most]
        found: dict[tuple[int, bool], tuple[float, Tile]] = {(1, False): (0, {})}
        for seed in seeds:
            seeded, bonus = points(seed), 0.01 * len(reduced.intersection(seed))
            options = [(1.0, 1, seed)]
            for axis in axes:
                units = self.units[axis]
                for count in range(2, min(units, most // seeded) + 1) if axis not in seed else ():
                    options.append(
                        (ceil_div(units, count) * count / units, count, seed | {axis: count})
                    )
            for waste, count, tile in options:
                kind = seeded * count, self.base.lane in tile
                best, _ = found.get(kind, (2, {}))
                if waste - bonus < best - 0.004 and self.keeps_order(tile):
                    found[kind] = waste - bonus, tile
        return [tile for _, tile in found.values()]

    def keeps_order(self, tile: Tile) -> bool:
        """Whether each lane meets the terms of an argmax in the order of their positions."""
        return all(self.follows(tile, reduction.over) for reduction in self.work.kernel.located)

    def follows(self, tile: Tile, order: Sequence[Axis]) -> bool:
        """Whether it unrolls an axis only together with the whole of each later one."""
        later = list(dropwhile(lambda axis: axis not in tile, order))[1:]
        return all(tile.get(axis, 1) >= self.units[axis] and not axis.limit for axis in later)

    def unrolled(self, tile: Tile, weight: int) -> Tile:
        """Unrolls the last loop of each innermost reduction, for speed and for pairwise sums."""
        found: Tile = {}
        for reduction in self.work.innermost:
            sums = prod(count for axis, count in tile.items() if axis in reduction.axes)
            is_dot = reduction.op == "dot"
            if is_dot and not is_float(reduction.dtype):
                continue  # LLVM would regroup unrolled integer sums, and run out of registers
            room = LARGEST_BODY * (1 if is_dot else 2) // weight // sums
            for axis in reversed([axis for axis in self.inner if axis in reduction.over]):
                units, shared = self.units[axis], axis in self.cut
                if units == 1:
                    continue
                if units <= min(SHORT_LOOP, room) and not shared and not axis.limit:
                    found[axis], room = units, room // units
                    if not is_dot:
                        continue
                elif axis not in tile:
                    wanted = max(1, min(room, units, 8 if not is_dot else 4 if sums <= 16 else 2))
                    while shared and self.work.extents[axis] % (wanted * self.base.width(axis)):
                        wanted -= 1
                    found[axis], room = wanted, room // wanted
                    any_order = not is_dot and reduction not in self.work.kernel.located
                    if any_order and sums == 1 and len(found) == 1:
                        continue  # several rows at once keep more cache lines on their way
                break
        return {axis: count for axis, count in found.items() if count > 1}


def points(tile: Tile) -> int:
    return prod(tile.values())
