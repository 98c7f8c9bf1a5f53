"""Joining, splitting and repeating."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from croton import ops
from croton.graph import Variable, describe
from croton.ops import as_size, as_variable, length, sizes, sliced
from croton.ops.scalars import eq, maximum
from croton.tensor.arguments import as_shape, one_axis
from croton.tensor.creation import zeros
from croton.tensor.indexing import inc_subtensor, take
from croton.tensor.shaping import flatten, lines_of, shape_padaxis, shape_vector

__all__ = [
    "concatenate", "horizontal_stack", "join", "repeat", "roll", "split", "stack", "tile",
    "vertical_stack",
]  # fmt: skip


def concatenate(tensor_list: Sequence[Any], axis: int = 0) -> Variable:
    """Tensors joined along an axis that they have."""
    if not isinstance(tensor_list, list | tuple) or not tensor_list:
        raise TypeError(f"expected a list of tensors to join, but got {tensor_list!r}")
    parts = ops.promote(*tensor_list)
    if len({part.ndim for part in parts}) > 1 or not parts[0].ndim:
        listed = " and ".join(map(describe, parts))
        raise TypeError(f"only tensors with the same rank, at least 1, can be joined: {listed}")
    return ops.Concatenate(one_axis(axis, parts[0]))(*parts)


def join(axis: int, *tensors: Any) -> Variable:
    """`concatenate`, with the axis first."""
    return concatenate(tensors, axis)


def horizontal_stack(*matrices: Any) -> Variable:
    """Matrices side by side."""
    return concatenate(matrices, 1)


def vertical_stack(*matrices: Any) -> Variable:
    """Matrices one below another."""
    return concatenate(matrices, 0)


def stack(*arguments: Any, tensors: Sequence[Any] = (), axis: int = 0) -> Variable:
    """Tensors joined along a new axis: `stack([a, b], axis)`, or in the old way `stack(a, b)`."""
    if arguments and isinstance(arguments[0], list | tuple):
        tensors, axis = arguments[0], arguments[1] if len(arguments) > 1 else axis
    parts = [as_variable(part) for part in tensors or arguments]
    if parts and all(part.weak and not part.is_float and not part.ndim for part in parts):
        return shape_vector(parts)
    return concatenate([shape_padaxis(part, axis) for part in ops.promote(*parts)], axis)


def split(x: Any, splits_size: Any, n_splits: int, axis: int = 0) -> list[Variable]:
    """`x` cut along an axis into `n_splits` pieces of the given lengths."""
    x = as_variable(x)
    axis = one_axis(axis, x)
    edges = list(accumulate(as_shape(splits_size, n_splits), initial=as_size(0)))
    x = ops.Assert("the pieces must add up to the whole")(x, eq(edges[-1], length(x, axis)))
    return [sliced(x, axis, start, stop) for start, stop in pairwise(edges)]


def roll(x: Any, shift: Any, axis: int | None = None) -> Variable:
    """`x` moved `shift` places along an axis. What falls off the end comes back at the start."""
    x = as_variable(x)
    if axis is None:
        return ops.Reshape()(roll(flatten(x), shift, 0), *sizes(x))
    axis = one_axis(axis, x)
    cut = -as_size(shift) % maximum(length(x, axis), 1)
    return concatenate([sliced(x, axis, cut), sliced(x, axis, None, cut)], axis)


def tile(x: Any, reps: Any, ndim: int | None = None) -> Variable:
    """Copies of `x` side by side, `reps[i]` of them along axis `i`."""
    x, counts = as_variable(x), as_shape(reps, ndim if isinstance(reps, Variable) else None)
    x = ops.with_rank(x, max(x.ndim, len(counts), ndim or 0))
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        if ops.constant_value(count) != 1:
            x = _copied(x, axis, count, copies_axis=axis)
    return x


def repeat(x: Any, repeats: Any, axis: int | None = None) -> Variable:
    """Each element along an axis `repeats` times over. That is one count, or one for each."""
    (x, axis), repeats = lines_of(x, axis), as_variable(repeats)
    if all(repeats.broadcastable):
        count = repeats[0] if repeats.ndim else repeats
        return _copied(x, axis, as_size(count), copies_axis=axis + 1)
    repeats = ops.Broadcast()(ops.cast(repeats, "int64"), length(x, axis))
    # Mark where each run ends. The marks up to a place then count the runs before it.
    ends = inc_subtensor(zeros(repeats.sum() + 1, "int64")[repeats.cumsum()], 1)
    return take(x, ends.cumsum()[:-1], axis)


def _copied(x: Variable, axis: int, count: Variable, copies_axis: int) -> Variable:
    """`x` broadcast along a new axis next to `axis`, and the two merged."""
    spread, merged = sizes(x), sizes(x)
    spread.insert(copies_axis, count)
    merged[axis] *= count
    return ops.Reshape()(ops.Broadcast()(shape_padaxis(x, copies_axis), *spread), *merged)
