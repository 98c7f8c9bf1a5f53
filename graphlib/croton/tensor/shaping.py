"""The same elements in another shape or order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from croton import ops
from croton.graph import TensorType, Variable, describe
from croton.ops import as_variable, sizes
from croton.tensor.arguments import as_shape, one_axis, some_axes
from croton.tensor.arithmetic import mul

__all__ = [
    "addbroadcast", "dimshuffle", "flatten", "patternbroadcast", "reshape", "shape",
    "shape_padaxis", "shape_padleft", "shape_padright", "specify_shape", "squeeze", "swapaxes",
    "transpose", "unbroadcast",
]  # fmt: skip


def shape(x: Any) -> Variable:
    """The lengths of the axes of `x`: a weak int64 vector, which can be indexed and unpacked."""
    return shape_vector(sizes(as_variable(x)))


def shape_vector(lengths: Sequence[Variable]) -> Variable:
    if not lengths:
        return ops.constant(np.zeros(0, "int64"))
    vector = ops.Concatenate(0)(*(ops.with_rank(n, 1) for n in lengths))
    vector.weak = True
    return vector


def reshape(x: Any, newshape: Any, ndim: int | None = None) -> Variable:
    """`x` in a new shape. One size may be -1, and takes what the others leave."""
    if ndim is not None and not isinstance(newshape, list | tuple) and not np.ndim(newshape):
        raise TypeError(f"reshape takes its sizes as one tuple: ({newshape}, {ndim})")
    return ops.Reshape()(as_variable(x), *as_shape(newshape, ndim))


def flatten(x: Any, ndim: int | None = None, outdim: int | None = None) -> Variable:
    """`x` with `ndim` axes: the leading ones stay, and the last holds all the rest."""
    x, rank = as_variable(x), ndim or outdim or 1
    if not 1 <= rank <= max(x.ndim, 1):
        raise ValueError(f"cannot flatten {describe(x)} to {rank} axes")
    if x.ndim <= rank:
        return ops.with_rank(x, rank)
    lengths = sizes(x)
    return ops.Reshape()(x, *lengths[: rank - 1], mul(*lengths[rank - 1 :]))


def lines_of(x: Any, axis: int | None) -> tuple[Variable, int]:
    """`x` and an axis of it. None means the only axis of its flattened form."""
    x = as_variable(x)
    return (flatten(x), 0) if axis is None else (x, one_axis(axis, x))


def dimshuffle(x: Any, *pattern: Any) -> Variable:
    """The axes of `x` in another order. "x" adds an axis; a broadcastable one may be left out."""
    x = as_variable(x)
    order = tuple(a if a == "x" else one_axis(a, x) for a in _unwrapped(pattern))
    for axis in range(x.ndim):
        if order.count(axis) > 1 or not (axis in order or x.broadcastable[axis]):
            raise ValueError(f"the pattern {order} must name axis {axis} of {describe(x)} once")
    return ops.DimShuffle(order)(x)


def transpose(x: Any, *order: Any, axes: Sequence[int] | None = None) -> Variable:
    """The axes of `x` permuted, by default reversed."""
    x = as_variable(x)
    given = axes if not order or order[0] is None else _unwrapped(order)
    return dimshuffle(x, range(x.ndim)[::-1] if given is None else given)


def _unwrapped(arguments: tuple[Any, ...]) -> Sequence[Any]:
    """Axes may come one by one or as a single sequence."""
    single = len(arguments) == 1 and isinstance(arguments[0], list | tuple | range | np.ndarray)
    return arguments[0] if single else arguments


def swapaxes(x: Any, axis1: int, axis2: int) -> Variable:
    """`x` with two axes exchanged."""
    x = as_variable(x)
    first, second = one_axis(axis1, x), one_axis(axis2, x)
    return dimshuffle(x, [{first: second, second: first}.get(a, a) for a in range(x.ndim)])


def squeeze(x: Any) -> Variable:
    """`x` without its broadcastable axes."""
    x = as_variable(x)
    return dimshuffle(x, [axis for axis, unit in enumerate(x.broadcastable) if not unit])


def shape_padleft(t: Any, n_ones: int = 1) -> Variable:
    """`t` with more axes of length 1 in front."""
    t = as_variable(t)
    return ops.with_rank(t, t.ndim + n_ones)


def shape_padright(t: Any, n_ones: int = 1) -> Variable:
    """`t` with more axes of length 1 behind."""
    t = as_variable(t)
    return ops.along(t, range(t.ndim), t.ndim + n_ones)


def shape_padaxis(t: Any, axis: int) -> Variable:
    """`t` with a new axis of length 1 at `axis`."""
    t = as_variable(t)
    added = one_axis(axis, t, extra=1)
    return ops.along(t, [a for a in range(t.ndim + 1) if a != added], t.ndim + 1)


def patternbroadcast(x: Any, broadcastable: Sequence[bool]) -> Variable:
    """`x` with these broadcastable axes. Their lengths are checked when it is computed."""
    x = as_variable(x)
    wanted = TensorType(x.dtype, broadcastable)
    x = ops.conform(x, wanted, "the argument of patternbroadcast")
    forgotten = tuple(axis for axis, unit in enumerate(wanted.broadcastable) if not unit)
    return x if x.type == wanted else ops.Unbroadcast(forgotten)(x)


def addbroadcast(x: Any, *axes: int) -> Variable:
    """`x` with these axes declared to have length 1."""
    return _marked(as_variable(x), axes, True)


def unbroadcast(x: Any, *axes: int) -> Variable:
    """`x` with these axes no longer known to have length 1."""
    return _marked(as_variable(x), axes, False)


def _marked(x: Variable, axes: Sequence[int], unit: bool) -> Variable:
    chosen = some_axes(axes, x)
    return patternbroadcast(x, [unit if a in chosen else b for a, b in enumerate(x.broadcastable)])


def specify_shape(x: Any, shape: Any) -> Variable:
    """`x`, with an AssertionError if it turns out to have another shape."""
    x = as_variable(x)
    pairs = zip(sizes(x), as_shape(shape, x.ndim), strict=True)
    checks = [ops.elementwise("eq", have, want) for have, want in pairs]
    return ops.Assert("the shape is not the one specified")(x, *checks)
