"""Products that sum over shared axes. Each one only chooses the labels of a Contract."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from croton import ops
from croton.graph import Variable, describe
from croton.ops import as_variable, length, sizes
from croton.ops.scalars import eq
from croton.tensor.arguments import one_axis
from croton.tensor.arithmetic import as_float, cast
from croton.tensor.shaping import flatten

__all__ = [
    "batched_dot", "batched_tensordot", "dot", "einsum", "matmul", "nearest", "outer", "tensordot",
]  # fmt: skip


def contract(
    a: Variable, left: Iterable[int], b: Variable, right: Iterable[int], out: Iterable[int]
) -> Variable:
    """`a` times `b`, whose axes carry these labels, summed over the labels missing from `out`."""
    a, b = ops.promote(a, b)
    if a.dtype == "bool":  # Counted, not merely or-ed: indicators multiply to a table of counts.
        a, b = cast(a, "int64"), cast(b, "int64")
    return ops.Contract(tuple(left), tuple(right), tuple(out))(a, b)


def dot(a: Any, b: Any) -> Variable:
    """As `numpy.dot`: the last axis of `a` against the last but one of `b`, or its only one."""
    a, b = as_variable(a), as_variable(b)
    if not a.ndim or not b.ndim:
        return a * b
    return tensordot(a, b, [a.ndim - 1, max(b.ndim - 2, 0)])


def outer(x: Any, y: Any) -> Variable:
    """The matrix of each element of `x` times each of `y`."""
    return tensordot(flatten(x), flatten(y), 0)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Variable:
    """Sums over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""
    return _paired(as_variable(a), as_variable(b), axes, batch=0)


def batched_tensordot(x: Any, y: Any, axes: Any = 2) -> Variable:
    """A `tensordot` for each position along the first axis."""
    return _paired(as_variable(x), as_variable(y), axes, batch=1)


def batched_dot(a: Any, b: Any) -> Variable:
    """A `dot` for each position along the first axis."""
    a, b = as_variable(a), as_variable(b)
    summed = 0 if 1 in (a.ndim, b.ndim) else [a.ndim - 1, max(b.ndim - 2, 1)]
    return _paired(a, b, summed, batch=1)


def _paired(a: Variable, b: Variable, axes: Any, batch: int) -> Variable:
    if isinstance(axes, int | np.integer):
        axes = range(a.ndim - axes, a.ndim), range(batch, batch + axes)
    of_a, of_b = (
        [one_axis(axis, x) for axis in np.ravel(listed)]
        for x, listed in zip((a, b), axes, strict=True)
    )
    distinct = all(len(set(listed)) == len(of_a) for listed in (of_a, of_b))
    if not distinct or len(of_a) != len(of_b) or min(a.ndim, b.ndim, *of_a, *of_b) < batch:
        raise ValueError(f"cannot pair axes {of_a} of {describe(a)} with {of_b} of {describe(b)}")
    shared = dict(zip([*range(batch), *of_b], [*range(batch), *of_a], strict=True))
    left, right = range(a.ndim), [shared.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    out = [label for label in left if label not in of_a] + [n for n in right if n >= a.ndim]
    return contract(a, left, b, right, out)


def nearest(points: Any, centroids: Any) -> Variable:
    """For each row of `points`, the index of the nearest row of `centroids`: the lowest at a tie.

    The answer is that of squared differences in float64, however far the data is from the origin.
    """
    x, c = ops.promote(points, centroids)
    if (x.ndim, c.ndim) != (2, 2):
        raise TypeError(f"nearest needs two matrices, but got {describe(x)} and {describe(c)}")
    return ops.Nearest()(as_float(x), as_float(c))


def matmul(a: Any, b: Any) -> Variable:
    """`a @ b`, as in NumPy: matrices in the last two axes, and the others broadcast."""
    a, b = as_variable(a), as_variable(b)
    if not a.ndim or not b.ndim:
        raise ValueError(f"@ needs vectors or matrices, but got {describe(a)} and {describe(b)}")
    if b.ndim <= 2 or a.ndim == 1:
        return dot(a, b)
    shape_a, shape_b = sizes(a), sizes(b)
    for axis in range(-min(a.ndim, b.ndim), -2):
        shape_a[axis] = shape_b[axis] = ops.switch(
            eq(shape_a[axis], 1), shape_b[axis], shape_a[axis]
        )
    return einsum("...ij,...jk", ops.Broadcast()(a, *shape_a), ops.Broadcast()(b, *shape_b))


def einsum(subscripts: str, *operands: Any) -> Variable:
    """As `numpy.einsum`, multiplying from left to right. Equal labels need equal lengths."""
    tensors = ops.promote(*operands)
    terms, out = _parse(subscripts, tensors)
    result: Variable | None = None
    labels: list[int] = []
    for position, (x, term) in enumerate(zip(tensors, terms, strict=True)):
        later = {*out, *(label for rest in terms[position + 1 :] for label in rest)}
        x, term = _summed_alone(*_diagonals(x, term), keep=later.union(labels))
        merged = [label for label in dict.fromkeys(labels + term) if label in later]
        merged = out if position == len(terms) - 1 else merged
        if result is None:
            result = ops.DimShuffle(tuple(map(term.index, merged)))(x)
        else:
            result = contract(result, labels, x, term, merged)
        labels = merged
    assert result is not None
    return result


def _parse(subscripts: str, tensors: Sequence[Variable]) -> tuple[list[list[int]], list[int]]:
    """The labels of each operand and of the result. Those of an ellipsis are negative."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(tensors):
        raise ValueError(f"{subscripts!r} has {len(texts)} terms, for {len(tensors)} operands")

    def labels(text: str, hidden: int) -> list[int]:
        before, dots, after = text.partition("...")
        if not all(letter.isalpha() for letter in before + after):
            raise ValueError(f"{subscripts!r} may hold only letters, and one ellipsis in a term")
        return [*map(ord, before), *range(-hidden if dots else 0, 0), *map(ord, after)]

    terms = []
    for text, x in zip(texts, tensors, strict=True):
        terms.append(labels(text, x.ndim - len(text.replace("...", ""))))
        if len(terms[-1]) != x.ndim:
            raise ValueError(f"the term {text!r} does not fit {describe(x)}")
    everything = [label for term in terms for label in term]
    once = sorted({label for label in everything if label < 0 or everything.count(label) == 1})
    out = labels(output, sum(label < 0 for label in once)) if arrow else once
    if len(set(out)) < len(out) or not set(out) <= set(everything):
        raise ValueError(f"the result of {subscripts!r} repeats a label, or has a new one")
    return terms, out


def _diagonals(x: Variable, term: list[int]) -> tuple[Variable, list[int]]:
    distinct = list(dict.fromkeys(term))
    if len(distinct) == len(term):
        return x, term
    lengths = [length(x, term.index(label)) for label in term]
    square = [eq(have, want) for have, want in zip(sizes(x), lengths, strict=True)]
    x = ops.Assert("axes with the same label must have the same length")(x, *square)
    indices = [
        ops.along(ops.Iota()(n), [distinct.index(label)], len(distinct))
        for label, n in zip(term, lengths, strict=True)
    ]
    return ops.Gather()(x, *indices), distinct


def _summed_alone(x: Variable, term: list[int], keep: set[int]) -> tuple[Variable, list[int]]:
    axes = [axis for axis, label in enumerate(term) if label not in keep]
    return x.sum(axes) if axes else x, [label for label in term if label in keep]
