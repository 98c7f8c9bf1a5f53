"""K-means assignment: `T.nearest`, and the argmin of a product that users write for it.

The fast form, |c|^2 - 2 x.c, rounds. So `T.nearest` trusts its winner only where the runner-up is
further behind than rounding can explain, and does the few other points again in float64.
"""

from __future__ import annotations

import numpy as np

from croton import ops
from croton.graph import Apply, Variable
from croton.lowering.coarse import (
    Centred,
    Scores,
    Skip,
    is_worth_screening,
    ranked,
    screened,
    times,
    unless,
)
from croton.lowering.rules import lower
from croton.lowering.tracer import Index, Tensor, Tracer
from croton_kernels.ir import Axis, Const, Expr, Share
from croton_kernels.ir.algebra import FALSE, ZERO, call, cast, const, position, reduce
from croton_kernels.ir.kernel import axes_in, fresh_index

LEAST_RANKED = 48  # centroids times columns, below which the exact form is as fast
LEAST_MULTIPLIED = 16  # centroids, below which centring the points costs more than products save


@lower.register
def nearest(op: ops.Nearest, tracer: Tracer, points: Variable, centroids: Variable) -> Tensor:
    x, c = (tracer.settle(tracer.tensors[v]) for v in (points, centroids))
    op.check(x.shape, c.shape)
    dtype, (count, columns) = x.dtype, map(int, c.shape)
    if count == 1 or not columns:
        return Tensor.of(x.shape[:1], lambda _: ZERO)

    def distance(row: Expr, k: Axis, dtype: str) -> Expr:
        (j,) = fresh_index((columns,))
        gap = call("sub", cast(x[row, j], dtype), cast(c[k, j], dtype))
        # As a product, float64 would count as the routine's main work, and halve all its vectors.
        return reduce("sum" if dtype == "float64" else "dot", axes_in((j,)), times(gap, gap))

    def exact(row: Expr, skipped: Expr) -> Expr:
        k = Axis(count)
        return least(k, distance(row, k, "float64"), unless(skipped, k, is_usual=True))

    def confirmed(row: Expr, best: Expr, doubt: Expr, skip: Skip) -> Tensor:
        guess, certain = ranked(tracer, row, best, doubt)

        def element(index: Index) -> Expr:
            again = exact(index[0], call("or", certain[index], skip(index[0])))
            return call("switch", certain[index], cast(guess[index], "int64"), again)

        return tracer.compute(x.shape[:1], element)

    is_few = count < min(columns, LEAST_MULTIPLIED)
    if count * columns < LEAST_RANKED or (is_few and dtype == "float64"):
        return tracer.compute(x.shape[:1], lambda index: exact(index[0], FALSE))
    if is_few:
        (row,), k, info = fresh_index(x.shape[:1]), Axis(count), np.finfo(dtype)
        best = reduce("min", [k], distance(row, k, dtype))
        # A sum of squared differences errs only by a share of itself, and by lost denormals.
        doubt = call(
            "add", times(best, (columns + 8) * info.eps), const(columns * info.tiny, dtype)
        )
        return confirmed(row, best, doubt, lambda _: FALSE)
    near = Centred(tracer, x, c)
    halves = tracer.compute([count], lambda i: cast(times(near.c_squares[i], 0.5), dtype))

    def in_floats(skip: Skip) -> Tensor:
        (row, j), k = fresh_index((x.shape[0], columns)), Axis(count)
        product = reduce("dot", axes_in((j,)), times(near.x[row, j], near.c[k, j]))
        best = reduce("min", [k], call("sub", halves[k,], product), unless(skip(row), k))
        return confirmed(row, best, near.rounding(row), skip)

    if is_worth_screening(tracer, x, c):
        return screened(tracer, Scores(near, halves, -1), in_floats)
    return in_floats(lambda _: FALSE)


def least(k: Axis, score: Expr, share: Share | None) -> Expr:
    return cast(position(reduce("min", [k], score, share), [k]), "int64")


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
            x.shape[:1], lambda i: least(k, score(k, dot(x, i[0], c, k)), unless(skip(i[0]), k))
        )

    near = Centred(tracer, x, c)
    offsets = tracer.compute(
        c.shape[:1], lambda i: score(i[0], dot(near.middle, ZERO, near.c, i[0]))
    )
    return screened(tracer, Scores(near, offsets, sign * weight), in_floats)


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
