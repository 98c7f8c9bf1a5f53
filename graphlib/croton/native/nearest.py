"""Exact K-means assignment at the speed of a product.

The fast form, |c|^2 - 2 x.c, rounds. So its winner is trusted only where the runner-up is further
behind than rounding can explain, and the few other points are done again in float64.
"""

from __future__ import annotations

import numpy as np

from croton import ops
from croton.graph import Variable
from croton.native.rules import lower, reduced
from croton.native.tracer import Index, Tensor, Tracer
from croton_kernels.ir import Axis, Buffer, Expr, Reduce, RunnerUp, Share, Store
from croton_kernels.ir.algebra import ZERO, call, cast, const, position, reduce
from croton_kernels.ir.kernel import axes_in, fresh_index
from croton_kernels.ir.layout import round_up

LEAST_SCREENED = 128  # centroids times columns, below which the exact form is as fast


@lower.register
def nearest(op: ops.Nearest, tracer: Tracer, points: Variable, centroids: Variable) -> Tensor:
    x, c = (tracer.settle(tracer.tensors[v]) for v in (points, centroids))
    op.check(x.shape, c.shape)
    count, columns = map(int, c.shape)
    if count == 1 or not columns:
        return Tensor.of(x.shape[:1], lambda _: ZERO)

    def exact(row: Expr, share: Share | None = None) -> Expr:
        k, (j,) = Axis(count), fresh_index((columns,))
        gap = call("sub", cast(x[row, j], "float64"), cast(c[k, j], "float64"))
        distance = reduce("sum", axes_in((j,)), call("mul", gap, gap))
        return cast(position(reduce("min", [k], distance, share), [k]), "int64")

    if count * columns < LEAST_SCREENED:
        return tracer.compute(x.shape[:1], lambda index: exact(index[0]))
    guess, certain = screen(tracer, x, c)

    def element(index: Index) -> Expr:
        # Run 0 of the centroids is all of them, and run 1 is none.
        skip = Share(cast(certain[index], "int64"), round_up(count, 64))
        return call("switch", certain[index], cast(guess[index], "int64"), exact(index[0], skip))

    return tracer.compute(x.shape[:1], element)


def screen(tracer: Tracer, x: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """The winner by the fast form, and whether it is certainly the nearest."""
    dtype, (count, columns) = x.dtype, map(int, c.shape)
    total = reduced(tracer, "sum", c, [0], keep=True)
    middle = tracer.compute(total.shape, lambda i: call("div", total[i], const(count, dtype)))

    def centred(rows: Tensor) -> tuple[Tensor, Tensor]:
        """Moving all to the centroids' middle keeps rounding small far from the origin."""
        moved = tracer.compute(rows.shape, lambda i: call("sub", rows[i], middle[i]))
        squares = Tensor.of(rows.shape, lambda i: call("mul", moved[i], moved[i]))
        return moved, reduced(tracer, "sum", squares, [1], keep=False)

    (x, x_squares), (c, c_squares) = centred(x), centred(c)
    widest = reduced(tracer, "max", c_squares, [0], keep=False)
    halves = tracer.compute(c_squares.shape, lambda i: call("mul", c_squares[i], const(0.5, dtype)))
    (row, j), k = fresh_index(x.shape), Axis(count)
    product = reduce("dot", axes_in((j,)), call("mul", x[row, j], c[k, j]))
    best = reduce("min", [k], call("sub", halves[k,], product))
    assert isinstance(best, Reduce)
    # Centring and a sum of n products leave each score within (n + 5) u r^2 / 2 of the truth,
    # where u is half of eps. That is doubled for two scores, and the reference rounds too.
    info = np.finfo(dtype)
    reach = call("add", call("sqrt", x_squares[row,]), call("sqrt", widest[()]))
    unit = (info.eps + np.finfo("float64").eps) / 2 * (columns + 8)
    doubt = call("mul", call("mul", reach, reach), const(unit, dtype))
    doubt = call("add", doubt, const(8 * columns * info.tiny, dtype))  # for flushed denormals
    results = position(best, [k]), call("gt", call("sub", RunnerUp(best), best), doubt)
    stores = [Store(Buffer(x.shape[:1], value.dtype), (row,), value) for value in results]
    tracer.emit((row,), *stores)
    guess, certain = (Tensor.stored(store.buffer) for store in stores)
    return guess, certain
