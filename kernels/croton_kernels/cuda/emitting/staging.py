"""Brings the factors of a product into shared memory, a few terms at a time.

A factor is any expression, so windows, padding and gathers need no code of their own.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ...codegen.elementary import at_most
from ...codegen.values import Value
from ...ir import Axis, Expr, Load, Reduce
from ...ir.expr import volume
from ..chip import THREADS, WIDEST_ACCESS
from ..planning.spread import SECTOR, terms_in
from ..planning.strides import reads_runs, stride_in
from .block import Memory
from .scope import Scope

Number = TypeVar("Number", int, Value)


class Run(NamedTuple):
    exists: Value
    values: list[Value]


class Stage:
    """`depth` terms of `factor` at `length` points of `side`, from `start` on.

    Threads go along the terms or along the side, whichever is nearer together in memory, and each
    takes runs of elements that one load can fetch.
    """

    def __init__(
        self,
        scope: Scope,
        dot: Reduce,
        factor: Expr,
        side: Sequence[Axis],
        start: Value,
        length: int,
        depth: int,
    ) -> None:
        self.scope, self.dot, self.factor, self.length = scope, dot, factor, length
        self.along_terms = stride_in(factor, dot.over[-1]) < stride_in(factor, side[-1])
        run = WIDEST_ACCESS // np.dtype(dot.dtype).itemsize
        whole_runs = length * depth >= run * THREADS and (
            reads_runs(factor, dot.over[-1], run) and terms_in(dot) % run == 0
            if self.along_terms
            else reads_runs(factor, side[-1], run)
        )
        self.run = run if whole_runs else 1
        self.term, self.point = self.position(scope.block.thread)
        self.others = [self.position(n) for n in range(0, length * depth // self.run, THREADS)]
        # Points past the end read the last one again. What they make is never stored.
        last = volume(side) - (1 if self.along_terms else self.run)
        self.at_point = {
            point: scope.bind(side, at_most(start + self.point + point, last))
            for _, point in self.others
        }

    def position(self, item: Number) -> tuple[Number, Number]:
        """The term and the point at which a run starts. Each bit of `item` moves one of them."""
        if not self.along_terms:
            runs = self.length // self.run
            return item // runs, item % runs * self.run
        # A sector of each of several points: nothing is fetched in vain, and few banks clash.
        runs = SECTOR // self.run
        term = item // (runs * self.length) * SECTOR + item % runs * self.run
        return term, item // runs % self.length

    def fetch(self, first: Value, end: Value) -> list[Run]:
        """This thread's runs of the terms from `first` on. None from `end` on exists."""
        runs = []
        for term, point in self.others:
            number = first + self.term + term
            exists = number < end
            here = self.at_point[point].bind(self.dot.over, exists.select(number, 0))
            if self.run > 1 and isinstance(self.factor, Load):
                runs.append(Run(exists, here.place(self.factor).read_run(self.run)))
            else:
                runs.append(Run(exists, [here.value(self.factor)]))
        return runs

    def put(
        self, runs: list[Run], tile: Memory, pitch: int, prepare: Callable[[Value], Value]
    ) -> None:
        """Writes to a tile that has a row for each term. Only this waits for the loads."""
        corner = tile + (self.term * pitch + self.point)
        for (term, point), (exists, found) in zip(self.others, runs, strict=True):
            place = corner + (term * pitch + point)
            values = [prepare(exists.select(value, 0)) for value in found]
            if self.along_terms:
                for n, value in enumerate(values):
                    (place + n * pitch).write(value)
            else:
                place.write_run(values)
