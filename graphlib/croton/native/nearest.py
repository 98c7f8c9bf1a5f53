"""K-means assignment: `T.nearest`, and the argmin of a product that users write for it.

The fast form, |c|^2 - 2 x.c, rounds. So `T.nearest` trusts its winner only where the runner-up is
further behind than rounding can explain, and does the few other points again in float64.
"""

from __future__ import annotations

import numpy as np

from croton import ops
from croton.graph import Apply, Variable
from croton.native.coarse import (
    Scores,
    Skip,
    centred,
    is_worth_screening,
    ranked,
    screened,
    squared_lengths,
    times,
    unless,
)
from croton.native.rules import lower
from croton.native.tracer import Index, Tensor, Tracer
from croton_kernels.ir import Axis, Const, Expr
from croton_kernels.ir.algebra import FALSE, ZERO, call, cast, const, position, reduce
from croton_kernels.ir.kernel import axes_in, fresh_index

LEAST_SCREENED = 128  # centroids times columns, below which the exact form is as fast


@lower.register
def nearest(op: ops.Nearest, tracer: Tracer, points: Variable, centroids: Variable) -> Tensor:
    x, c = (tracer.settle(tracer.tensors[v]) for v in (points, centroids))
    op.check(x.shape, c.shape)
    dtype, (count, columns) = x.dtype, map(int, c.shape)
    if count == 1 or not columns:
        return Tensor.of(x.shape[:1], lambda _: ZERO)

    def exact(row: Expr, skipped: Expr) -> Expr:
        k, (j,) = Axis(count), fresh_index((columns,))
        gap = call("sub", cast(x[row, j], "float64"), cast(c[k, j], "float64"))
        return least(k, reduce("sum", axes_in((j,)), call("mul", gap, gap)), skipped)

    if count * columns < LEAST_SCREENED:
        return tracer.compute(x.shape[:1], lambda index: exact(index[0], FALSE))
    near_x, near_c, _ = centred(tracer, x, c)
    x_squares, c_squares = (squared_lengths(tracer, rows) for rows in (near_x, near_c))
    widest = reduce("max", [each := Axis(count)], c_squares[each,])
    radius = tracer.compute((), lambda _: call("sqrt", widest)).element
    halves = tracer.compute(c_squares.shape, lambda i: call("mul", c_squares[i], const(0.5, dtype)))

    def in_floats(skip: Skip) -> Tensor:
        (row, j), k = fresh_index((x.shape[0], columns)), Axis(count)
        product = reduce("dot", axes_in((j,)), call("mul", near_x[row, j], near_c[k, j]))
        best = reduce("min", [k], call("sub", halves[k,], product), unless(skip(row), k))
        reach = call("add", call("sqrt", x_squares[row,]), radius)
        guess, certain = ranked(tracer, row, best, rounding(reach, columns))

        def element(index: Index) -> Expr:
            again = exact(index[0], call("or", certain[index], skip(index[0])))
            return call("switch", certain[index], cast(guess[index], "int64"), again)

        return tracer.compute(x.shape[:1], element)

    if is_worth_screening(tracer, x, c):
        return screened(tracer, Scores(near_x, near_c, halves, -1), in_floats)
    return in_floats(lambda _: FALSE)


def least(k: Axis, score: Expr, skipped: Expr) -> Expr:
    return cast(position(reduce("min", [k], score, unless(skipped, k)), [k]), "int64")


def rounding(reach: Expr, columns: int) -> Expr:
    """How far apart two scores of the fast form may seem, and still be equal.

    Centring and a sum of n products leave each within (n + 5) u r^2 / 2 of the truth, where u is
    half of eps and r is the `reach`, |x| + |c|. The reference rounds too, and denormals are lost.
    """
    info = np.finfo(reach.dtype)
    unit = (info.eps + np.finfo("float64").eps) / 2 * (columns + 8)
    relative = call("mul", call("mul", reach, reach), const(unit, reach.dtype))
    return call("add", relative, const(8 * columns * info.tiny, reach.dtype))


def screened_argmin(tracer: Tracer, node: Apply) -> Tensor | None:
    """`node` by way of the screen, if it is a large `argmin(offsets + weight * dot(x, c.T), 1)`."""
    if not isinstance(node.op, ops.ArgReduce) or (node.op.axes, node.inputs[0].ndim) != ((1,), 2):
        return None
    kind, (product, weight, added) = node.op.kind, as_affine(tracer, node.inputs[0])
    match product.owner:
        case Apply(op=ops.Contract((row, j), labels, out), inputs=[a, b]) if out[0] == row:
            if labels not in ((j, out[1]), (out[1], j)) or not {a, b} <= tracer.tensors.keys():
                return None
        case _:
            return None
    x, right = tracer.tensors[a], tracer.tensors[b]
    order = 1 if labels[1] == j else -1
    c = Tensor.of(right.shape[::order], lambda index: right[index[::order]])
    if not is_worth_screening(tracer, x, c) or not 1e-6 < abs(weight) < 1e6:
        return None
    x, c, sign = tracer.settle(x), tracer.settle(c), 1 if kind == "min" else -1

    def score(k: Expr, dot: Expr) -> Expr:
        total = times(dot, sign * weight)
        for factor, offsets in added:
            total = call("add", total, times(offsets[ZERO, k], sign * factor))
        return total

    def dot(rows: Tensor, row: Expr, others: Tensor, k: Expr) -> Expr:
        j = Axis(c.shape[1])
        return reduce("dot", [j], call("mul", rows[row, j], others[k, j]))

    def in_floats(skip: Skip) -> Tensor:
        k = Axis(c.shape[0])
        return tracer.compute(
            x.shape[:1], lambda i: least(k, score(k, dot(x, i[0], c, k)), skip(i[0]))
        )

    near_x, near_c, middle = centred(tracer, x, c)
    offsets = tracer.compute(c.shape[:1], lambda i: score(i[0], dot(middle, ZERO, near_c, i[0])))
    return screened(tracer, Scores(near_x, near_c, offsets, sign * weight), in_floats)


def as_affine(tracer: Tracer, x: Variable) -> tuple[Variable, float, list[tuple[float, Tensor]]]:
    """A matrix as a multiple of another, plus multiples of some rows."""
    weight, added = 1.0, []
    while x.owner and isinstance(x.owner.op, ops.Elementwise):
        name, inputs = x.owner.op.name, x.owner.inputs
        if name not in ("add", "sub", "mul") or not tracer.tensors.keys() >= set(inputs):
            break
        side = int(tracer.tensors[inputs[1]].shape[0] == 1)
        row, rest = tracer.tensors[inputs[side]], inputs[1 - side]
        if row.shape[0] != 1 or tracer.tensors[rest].shape != tracer.tensors[x].shape:
            break
        if name != "mul":
            signs = (1, -1) if name == "sub" else (1, 1)
            added.append((weight * signs[side], row))
            weight *= signs[1 - side]
        elif isinstance(row.element, Const):
            weight *= row.element.value
        else:
            break
        x = rest
    return x, weight, added
