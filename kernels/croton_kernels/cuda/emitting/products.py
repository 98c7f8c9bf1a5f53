"""Emits a kernel that is built around a product.

A block sums its tile of the product in registers and leaves it in shared memory. The rest of the
kernel reads it there, in whatever order suits its stores, its pool or its argmin.
"""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...codegen.elementary import at_most
from ...codegen.reducers import pairwise
from ...codegen.values import Value, digits
from ...ir import Reduce
from ...ir.algebra import row_major
from ...ir.expr import volume
from ...ir.layout import ceil_div
from ..chip import THREADS
from ..planning.spread import terms_in
from ..planning.tiling import Tiling
from .block import Memory
from .multipliers import Multiplier, TensorMultiplier
from .scope import Scope
from .staging import Run, Stage
from .teams import Team


class TiledProduct:
    """One block's part of the kernel. `number` counts the blocks."""

    def __init__(self, scope: Scope, tiling: Tiling, number: Value) -> None:
        self.block, self.tiling, self.product = scope.block, tiling, tiling.product
        batch, down, across = digits(number, tiling.grid)
        self.scope = scope.bind(self.product.batch, batch)
        self.top, self.left = down * tiling.height, across * tiling.own_columns
        kind = TensorMultiplier if tiling.tensor_cores else Multiplier
        self.multiplier = kind(self.block, tiling)
        self.results = {
            dot: self.block.shared(dot.dtype) + n * tiling.result_size
            for n, dot in enumerate(self.product.dots)
        }

    def emit(self) -> None:
        if self.product.around and self.product.sweeps:
            self.sweep(self.product.around)
        else:
            self.multiply_all(self.left * volume(self.product.window))
            points = self.tiling.height * self.tiling.own_columns
            self.block.repeat(ceil_div(points, THREADS), self.finish_point)

    def finish_point(self, n: Value) -> None:
        product, height, own = self.product, self.tiling.height, self.tiling.own_columns
        point = n * THREADS + self.block.thread
        if product.stores_along_rows:
            column, row = digits(point, [own, height])
        else:
            row, column = digits(point, [height, own])
        live = (point < height * own) & (self.top + row < volume(product.rows))
        with self.block.only_if(live & (self.left + column < volume(product.columns))):
            here = self.in_row(row, column * volume(product.window))
            here.bind(product.columns, self.left + column).store()

    def sweep(self, around: Reduce) -> None:
        """Each row has a team, which takes in the columns of one tile after another."""
        tiling, columns = self.tiling, volume(around.over)
        team = Team(self.block, THREADS // tiling.height)
        live = self.top + team.number < volume(self.product.rows)
        reducer = self.scope.reducer(around, ceil_div(columns, team.size))

        def take_tile(n: Value, state: Sequence[Value]) -> Sequence[Value]:
            first = n * tiling.width
            self.multiply_all(first)
            start, end = first + team.member, at_most(first + tiling.width, columns)
            here = self.in_row(team.number, -first)
            state = here.fold(reducer, tuple(state), start, live.select(end, 0), team.size)
            self.block.barrier()
            return state

        start = self.block.count(0)
        share = self.block.code.loop(start, tiling.tiles_a_block, reducer.start(), take_tile)
        here = self.scope.bind(self.product.rows, self.top + team.number)
        here.define(around, team.merge(reducer, reducer.finish(tuple(share))))
        with self.block.only_if(live & team.member.equals(0)):
            here.store()

    def in_row(self, row: Value, column: Value) -> Scope:
        """A scope in which the dots are read from the tile, their window starting at `column`."""
        tiling, window = self.tiling, self.product.window
        pitch = tiling.pitch(tiling.width)
        in_window = row_major(window, [axis.size for axis in window])

        def read(result: Memory, scope: Scope) -> Value:
            place = result + (row * pitch + column + scope.integer(in_window, row.dtype))
            slices = range(0, tiling.result_size, tiling.height * pitch)
            return pairwise(operator.add, [(place + start).read() for start in slices])

        reads = {dot: partial(read, result) for dot, result in self.results.items()}
        here = self.scope.bind(self.product.rows, self.top + row)
        return replace(here, products=reads)

    def multiply_all(self, first_column: Value) -> None:
        for dot, result in self.results.items():
            self.multiplier.write(self.multiply(dot, first_column, result), result)
        self.block.barrier()

    def multiply(self, dot: Reduce, first_column: Value, room: Memory) -> Sequence[Value]:
        """While one stage is multiplied, the next is on its way from memory to the other."""
        block, tiling, product, multiplier = self.block, self.tiling, self.product, self.multiplier
        scope, depth, (a, b) = self.scope.inner(), tiling.depth, product.factors(dot)
        stages = [
            Stage(scope, dot, a, product.rows, self.top, tiling.height, depth),
            Stage(scope, dot, b, product.all_columns, first_column, tiling.width, depth),
        ]
        first, end = scope.term_range(dot)

        def tiles(n: Value) -> tuple[Memory, Memory]:
            left = room + (n & 1) * tiling.stage_size
            return left, left + depth * tiling.pitch(tiling.height)

        def fetch(n: Value) -> list[list[Run]]:
            return [stage.fetch(first + n * depth, end) for stage in stages]

        def put(n: Value, fetched: list[list[Run]]) -> None:
            for stage, runs, tile in zip(stages, fetched, tiles(n), strict=True):
                stage.put(runs, tile, tiling.pitch(stage.length), multiplier.prepare)

        def one_pass(n: Value, sums: Sequence[Value]) -> Sequence[Value]:
            coming = fetch(n + 1) if passes > 1 else None
            sums = multiplier.multiply(*tiles(n), sums)
            if coming:
                put(n + 1, coming)
            block.barrier()
            return sums

        passes, zero = ceil_div(terms_in(dot), depth), block.count(0)
        put(zero, fetch(zero))
        block.barrier()
        nothing = [block.code.constant(0, dot.dtype)] * (multiplier.down * multiplier.across)
        return block.code.loop(zero, passes, nothing, one_pass)
