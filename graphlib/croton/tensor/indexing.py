"""`x[key]` as NumPy means it, and writing to such a part."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from croton import ops
from croton.graph import Apply, Variable, describe
from croton.ops import as_variable, length, sizes, with_rank
from croton.ops.promotion import common_dtype
from croton.tensor.arguments import entries
from croton.tensor.shaping import flatten, lines_of, shape_vector

__all__ = [
    "compress", "flatnonzero", "inc_subtensor", "nonzero", "nonzero_values", "set_subtensor",
    "subtensor", "take",
]  # fmt: skip

_wholes: WeakKeyDictionary[Variable, Variable] = WeakKeyDictionary()
"""For each `x[key]`, its `x`. The graph can't tell: `x[1:][:, 2]` and `x[1:, 2]` look alike."""


def subtensor(x: Any, key: Any) -> Variable:
    """`x[key]`, with integers, slices, None, an ellipsis, arrays of indices and masks."""
    x = as_variable(x)
    if x.weak and x.owner and isinstance(x.owner.op, ops.Concatenate) and _is_literal(key):
        picked = entries(x)[key]
        if not isinstance(picked, list):
            return picked
        part = shape_vector(picked)
    else:
        part = _select(x, *_spelled_out(x, key if isinstance(key, tuple) else (key,)))
    part = ops.Identity()(x) if part is x else part
    _wholes[part] = x
    return part


def _is_literal(key: Any) -> bool:
    if isinstance(key, slice):
        return all(bound is None or _is_literal(bound) for bound in (key.start, key.stop, key.step))
    return (
        not isinstance(key, Variable) and hasattr(key, "__index__") and not getattr(key, "ndim", 0)
    )


def _spelled_out(x: Variable, key: tuple[Any, ...]) -> tuple[list[Any], bool]:
    """The key as None, or a slice or an integer variable for each axis of `x`.

    Also whether its indices are all adjacent, in which case their axes stay in place.
    """
    items = [k if k is None or k is ... or isinstance(k, slice) else _as_index(k) for k in key]
    used = sum(_axes_used(item) for item in items)
    ellipses = sum(item is ... for item in items)
    if used > x.ndim or ellipses > 1:
        raise IndexError(f"too many indices for {describe(x)}")
    spelled: list[Any] = []
    for item in items if ellipses else [*items, ...]:
        if item is ...:
            spelled += [slice(None)] * (x.ndim - used)
        elif isinstance(item, Variable) and item.dtype == "bool":
            spelled += _mask_indices(item, x, first_axis=sum(k is not None for k in spelled))
        else:
            spelled.append(item)
    places = [place for place, item in enumerate(items) if isinstance(item, Variable)]
    return spelled, not places or places[-1] - places[0] < len(places)


def _as_index(item: Any) -> Variable:
    empty = isinstance(item, list | tuple) and not item
    index = ops.constant(item, dtype="int64") if empty else as_variable(item)
    if index.is_float or (index.dtype == "bool" and not index.ndim):
        raise TypeError(f"an index must be made of integers, but got {describe(index)}")
    return index


def _axes_used(item: Any) -> int:
    if isinstance(item, Variable) and item.dtype == "bool":
        return item.ndim
    return int(item is not None and item is not ...)


def _mask_indices(mask: Variable, x: Variable, first_axis: int) -> tuple[Variable, ...]:
    # A short mask would otherwise pass unnoticed.
    fits = [ops.elementwise("eq", n, length(x, first_axis + a)) for a, n in enumerate(sizes(mask))]
    return nonzero(ops.Assert("a mask must have the shape of what it selects from")(mask, *fits))


def _select(x: Variable, items: list[Any], adjacent: bool) -> Variable:
    per_axis = [item for item in items if item is not None]
    for axis, item in enumerate(per_axis):
        if isinstance(item, slice) and item != slice(None):
            x = ops.sliced(x, axis, item.start, item.stop, item.step)

    indexed = [axis for axis, item in enumerate(per_axis) if isinstance(item, Variable)]
    rank = max((per_axis[axis].ndim for axis in indexed), default=0)
    if indexed:
        x = _shuffled(x, indexed + [axis for axis in range(x.ndim) if axis not in indexed])
        x = ops.Gather()(x, *(with_rank(per_axis[axis], rank) for axis in indexed))

    # Gather puts the axes of the indices first, and those that were sliced after them.
    sliced_axes = iter(range(rank, x.ndim))
    others = [item for item in items if not isinstance(item, Variable)]
    order: list[int | str] = ["x" if item is None else next(sliced_axes) for item in others]
    first = next((place for place, item in enumerate(items) if isinstance(item, Variable)), 0)
    place = first if adjacent else 0
    return _shuffled(x, [*order[:place], *range(rank), *order[place:]])


def _shuffled(x: Variable, order: Sequence[int | str]) -> Variable:
    return x if list(order) == list(range(x.ndim)) else ops.DimShuffle(tuple(order))(x)


def set_subtensor(x: Variable, y: Any, inplace: bool = False, **hints: bool) -> Variable:
    """Given `x = whole[key]`, a new `whole` that has `y` in that part."""
    return inc_subtensor(x, y, set_instead_of_inc=True)


def inc_subtensor(
    x: Variable, y: Any, inplace: bool = False, set_instead_of_inc: bool = False, **hints: bool
) -> Variable:
    """Given `x = whole[key]`, a new `whole` with `y` added to that part, once for each index."""
    if not isinstance(x, Variable) or x not in _wholes:
        raise TypeError(f"expected a part of a tensor, such as x[1:], but got {x}")
    y = as_variable(y)
    if y.ndim > x.ndim:
        raise TypeError(f"cannot write {describe(y)} to the part {describe(x)}")
    if not x.is_float and common_dtype([x, y]).startswith("float") and not set_instead_of_inc:
        raise TypeError(f"cannot add {describe(y)} to the integers {describe(x)}")
    value = with_rank(ops.cast(y, x.dtype), x.ndim)

    path = _path(x, _wholes[x])
    if path is None:
        raise TypeError("cannot write to part of a shape: use stack to make another")
    scatters = any(isinstance(node.op, ops.Gather) for node in path)
    if not scatters:
        value = ops.Broadcast()(value, *sizes(x))
        value = value if set_instead_of_inc else x + value
    for node in path:
        value = _put_back(node, value, "set" if set_instead_of_inc else "add")
    return value


def _path(part: Variable, whole: Variable) -> list[Apply] | None:
    """The nodes that took `part` out of `whole`, last first."""
    nodes = []
    while part is not whole:
        if part.owner is None:
            return None
        nodes.append(part.owner)
        part = part.owner.inputs[0]
    return nodes


def _put_back(node: Apply, value: Variable, kind: str) -> Variable:
    """The first input of `node`, changed so that the node would give `value`."""
    source, *rest = node.inputs
    match node.op:
        case ops.Gather():
            return ops.Scatter(kind)(source, value, *rest)
        case ops.DimShuffle() as shuffle:
            return shuffle.inverse(source.ndim)(value)
        case ops.Slice(axis) if not _grows_with_whole(*rest[:2]):
            # As a scatter, an update of a few rows or columns leaves the others alone.
            taken = ops.Slice(0)(ops.Iota()(length(source, axis)), *rest)
            swap = [{0: axis, axis: 0}.get(n, n) for n in range(source.ndim)]
            whole, part = _shuffled(source, swap), _shuffled(value, swap)
            return _shuffled(ops.Scatter("set", wrap=False)(whole, part, taken), swap)
        case ops.Slice(axis):
            size = length(source, axis)
            taken = ops.filled(True, "bool", [length(node.outputs[0], axis)])
            inside = ops.along(ops.Unslice(0)(taken, size, *rest), [axis], source.ndim)
            return ops.switch(inside, ops.Unslice(axis)(value, size, *rest), source)
    return value


def _grows_with_whole(start: Variable, stop: Variable) -> bool:
    """As `1:-1` and `2:` do, but not `:10`, `-10:` or `i:j`."""
    first, end = ops.constant_value(start), ops.constant_value(stop)
    return first is not None and end is not None and first >= 0 and not 0 <= end < 2**62


def take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Variable:
    """The elements at `indices` along an axis. An index out of range may "wrap" or "clip"."""
    (a, axis), indices = lines_of(a, axis), _as_index(indices)
    if mode == "wrap":
        indices = indices % length(a, axis)
    elif mode == "clip":
        indices = indices.clip(0, length(a, axis) - 1)
    elif mode != "raise":
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return a[(*[slice(None)] * axis, indices)]


def nonzero(a: Any, return_matrix: bool = False) -> Any:
    """The coordinates of the non-zero elements: a tuple with a vector for each axis."""
    a = as_variable(a)
    if not a.ndim:
        raise ValueError(f"nonzero needs at least one axis, but got {describe(a)}")
    coordinates = ops.Nonzero()(a)
    return coordinates if return_matrix else tuple(coordinates[axis] for axis in range(a.ndim))


def flatnonzero(a: Any) -> Variable:
    """The positions of the non-zero elements in the flattened `a`."""
    return nonzero(flatten(a))[0]


def nonzero_values(a: Any) -> Variable:
    """The non-zero elements, as a vector."""
    return take(a, flatnonzero(a))


def compress(condition: Any, x: Any, axis: int | None = None) -> Variable:
    """The slices of `x` along an axis where `condition` holds. Also `condition.compress(x)`."""
    return take(x, flatnonzero(condition), axis)
