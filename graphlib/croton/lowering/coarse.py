"""The argmin of a large product, screened in 16-bit integers.

AVX2 multiplies twice as many of those as of floats. The screen's winner is kept only where the
runner-up is further behind than the rounding to integers can explain. The other rows are done in
floats, and so are all rows if a trial on the first few shows that too many would be.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce as fold
from math import sqrt

import numpy as np

from croton.lowering.rules import reduced
from croton.lowering.sizes import varies
from croton.lowering.tracer import Index, Tensor, Tracer
from croton.lowering.views import padded
from croton_kernels.ir import Axis, Expr, Reduce, RunnerUp, Share
from croton_kernels.ir.algebra import FALSE, call, cast, const, linear, position, reduce
from croton_kernels.ir.layout import round_up

Skip = Callable[[Expr], Expr]
"""Whether the answer for a row is not needed."""

LEAST_SHAPE = (2048, 512, 48)  # rows, candidates and columns, below which rounding them costs more
MOST_COLUMNS = 2**14
LONGEST, LARGEST = 46_000, 32_700  # a row's length and element, so that no product overflows
TRIAL_ROWS, MOST_IN_DOUBT = 128, 12
TOO_SHORT = 1e-15  # a length whose square has lost digits


class Centred:
    """The rows of `x` and of `c`, moved to the `middle` of `c`, which keeps rounding small."""

    def __init__(self, tracer: Tracer, x: Tensor, c: Tensor) -> None:
        total, count = reduced(tracer, "sum", c, [0], keep=True), const(int(c.shape[0]), c.dtype)
        self.middle = tracer.compute(total.shape, lambda i: call("div", total[i], count))

        def moved(rows: Tensor) -> Tensor:
            return tracer.compute(rows.shape, lambda i: call("sub", rows[i], self.middle[i]))

        def roots(squares: Tensor) -> Tensor:
            return tracer.compute(squares.shape, lambda i: cast(call("sqrt", squares[i]), c.dtype))

        self.x, self.c = moved(x), moved(c)
        self.c_squares = squared_lengths(tracer, self.c, "float64")
        self.x_lengths = roots(squared_lengths(tracer, self.x, x.dtype))
        self.radius = roots(reduced(tracer, "max", self.c_squares, [0], keep=True)).element

    def rounding(self, row: Expr) -> Expr:
        """How far apart two values of |c|^2 / 2 - x.c may seem in floats, and still be equal.

        A sum of n products is within n eps |x| |c| / 2 of the truth. Centring and the other steps
        add a few eps r^2, where r is |x| + |c|. Float64 rounds too, and denormals are lost.
        """
        length, columns, info = self.x_lengths[row,], int(self.c.shape[1]), np.finfo(self.c.dtype)
        reach = call("add", length, self.radius)
        products = times(length, self.radius, columns * info.eps)
        others = times(reach, reach, 4 * info.eps + (columns + 8) * np.finfo("float64").eps)
        return call(
            "add", call("add", products, others), const(8 * columns * info.tiny, reach.dtype)
        )


@dataclass(frozen=True)
class Scores:
    """`offsets[k] + weight * (x[row] . c[k])`"""

    rows: Centred
    offsets: Tensor
    weight: float


def is_worth_screening(tracer: Tracer, x: Tensor, c: Tensor) -> bool:
    # Wider vectors have no more integer multipliers than float ones, on some chips.
    is_avx2 = tracer.cpu and tracer.cpu.name == "avx2"
    if not is_avx2 or x.dtype != "float32" or varies(x.shape + c.shape):
        return False
    shape = (x.shape[0], *c.shape)
    return shape[2] <= MOST_COLUMNS and all(map(int.__ge__, shape, LEAST_SHAPE))


def unless(skipped: Expr, axis: Axis, is_usual: bool = False) -> Share | None:
    """Run 0 of a reduction along `axis` is all of it, and run 1 is nothing.

    If skipping `is_usual`, an odd length keeps the axis out of the vector lanes: they would be
    merged after an empty run too.
    """
    length = round_up(axis.size, 64) + is_usual
    return None if skipped is FALSE else Share(cast(skipped, "int64"), length)


def squared_lengths(tracer: Tracer, rows: Tensor, dtype: str) -> Tensor:
    squares = Tensor.of(rows.shape, lambda i: times(cast(rows[i], dtype), cast(rows[i], dtype)))
    return reduced(tracer, "sum", squares, [1], keep=False)


def ranked(tracer: Tracer, row: Expr, best: Expr, doubt: Expr) -> list[Tensor]:
    """For each row, where a minimum is, and whether it leads by more than `doubt`."""
    assert isinstance(best, Reduce)
    results = position(best, best.over), call("gt", RunnerUp(best), call("add", best, doubt))
    return tracer.store_together((row,), results)


def screened(tracer: Tracer, scores: Scores, in_floats: Callable[[Skip], Tensor]) -> Tensor:
    """The position of each row's least score. `in_floats` finds it for the rows not skipped."""
    screen = Screen(tracer, scores)
    _, tried = screen.rank(TRIAL_ROWS, FALSE)
    sure = reduced(
        tracer, "sum", Tensor.of(tried.shape, lambda i: cast(tried[i], "int32")), [0], False
    )
    least = const(TRIAL_ROWS - MOST_IN_DOUBT, "int32")
    pays = tracer.compute((), lambda _: call("ge", sure[()], least)).element
    fails = call("invert", pays)
    guess, certain = screen.rank(scores.rows.x.shape[0], fails)
    all_rows = in_floats(lambda _: pays)
    few_rows = in_floats(lambda row: call("or", certain[row,], fails))

    def element(index: Index) -> Expr:
        checked = call("switch", certain[index], cast(guess[index], "int64"), few_rows[index])
        return call("switch", pays, checked, all_rows[index])

    return tracer.compute(guess.shape, element)


class Screen:
    """Each row of `x` has a unit of its own, and all rows of `c` have one."""

    def __init__(self, tracer: Tracer, scores: Scores) -> None:
        self.tracer, self.scores, rows = tracer, scores, scores.rows
        c_largest = reduced(tracer, "max", sizes(rows.c), [0, 1], keep=True).element
        x_largest = reduced(tracer, "max", sizes(rows.x), [1], keep=False)
        self.c_unit = tracer.compute([1], lambda _: least_unit(rows.radius, c_largest))
        self.x_unit = tracer.compute(
            x_largest.shape, lambda i: least_unit(rows.x_lengths[i], x_largest[i])
        )
        self.x, self.c = self.pack(rows.x, self.x_unit), self.pack(rows.c, self.c_unit)

    def pack(self, rows: Tensor, unit: Tensor) -> Tensor:
        """Whole numbers of units, two to an int32: one from each half of the row."""
        count, columns = rows.shape
        even, half = padded(rows, 1, 0, columns % 2, const(0, "float32")), (columns + 1) // 2
        scale = self.tracer.compute(unit.shape, lambda i: call("div", const(1, "float32"), unit[i]))

        def element(index: Index) -> Expr:
            row, j = index
            low, high = (
                cast(call("rint", times(even[row, linear([(j, 1)], first)], scale[row,])), "int32")
                for first in (0, half)
            )
            low = call("and", low, const(0xFFFF, "int32"))
            return call("or", low, call("shl", high, const(16, "int32")))

        return self.tracer.compute((count, half), element)

    def rank(self, rows: int, skipped: Expr) -> list[Tensor]:
        scores, (count, columns) = self.scores, self.scores.rows.c.shape
        row, k, j = Axis(rows), Axis(count), Axis(self.x.shape[1])
        x_length, x_unit = scores.rows.x_lengths[row,], self.x_unit[row,]
        c_length, c_unit = scores.rows.radius, self.c_unit.element
        product = reduce("dot", [j], call("pairs", self.x[row, j], self.c[k, j]))
        term = times(cast(product, "float32"), times(x_unit, c_unit, scores.weight))
        best = reduce("min", [k], call("add", scores.offsets[k,], term), unless(skipped, k))
        # Each row moves by at most half a unit along each axis.
        x_moved, c_moved = (times(unit, 0.505 * sqrt(columns)) for unit in (x_unit, c_unit))
        error = call(
            "add", times(x_moved, c_length), times(call("add", x_length, x_moved), c_moved)
        )
        doubt = times(call("add", times(error, 2), scores.rows.rounding(row)), abs(scores.weight))
        is_short = call("lt", call("minimum", x_length, c_length), const(TOO_SHORT, "float32"))
        return ranked(
            self.tracer, row, best, call("switch", is_short, const(np.inf, "float32"), doubt)
        )


def sizes(rows: Tensor) -> Tensor:
    return Tensor.of(rows.shape, lambda i: call("abs", rows[i]))


def least_unit(length: Expr, largest: Expr) -> Expr:
    """That in which a row of this length and this largest element fits."""
    return call("maximum", times(length, 1 / LONGEST), times(largest, 1 / LARGEST))


def times(first: Expr, *factors: Expr | float) -> Expr:
    terms = [first, *(f if isinstance(f, Expr) else const(f, first.dtype) for f in factors)]
    return fold(lambda a, b: call("mul", a, b), terms)
