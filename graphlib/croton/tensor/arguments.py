"""Reading the arguments that many functions share: axes, shapes and tensors of a given rank."""

import operator
from typing import Any

import numpy as np

from croton import ops
from croton.graph import Constant, Variable, describe
from croton.ops import as_size, as_variable, constant, constant_value


def of_rank(value: Any, rank: int, role: str) -> Variable:
    """`value` as a variable, which must have `rank` axes to play its `role`."""
    x = as_variable(value)
    if x.ndim != rank:
        raise TypeError(f"{role} must have {rank} axes, but is {describe(x)}")
    return x


def one_axis(axis: Any, x: Variable, extra: int = 0) -> int:
    """An axis of `x`, counted from the front. `extra` is the number of axes about to be added."""
    axis = operator.index(constant_value(axis) if isinstance(axis, Variable) else axis)
    rank = x.ndim + extra
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for {describe(x)}")
    return axis % rank


def some_axes(axis: Any, x: Variable) -> tuple[int, ...]:
    """One axis, several, or with None all of them, in ascending order."""
    if axis is None:
        return tuple(range(x.ndim))
    listed = axis if isinstance(axis, list | tuple | range | set) or np.ndim(axis) else [axis]
    axes = sorted(one_axis(item, x) for item in listed)
    if len(set(axes)) < len(axes):
        raise ValueError(f"the axes {axis} name one axis of {describe(x)} twice")
    return tuple(axes)


def as_shape(shape: Any, ndim: int | None = None) -> list[Variable]:
    """The sizes in a list, a scalar or a vector. `ndim` tells a length that the graph hides."""
    if isinstance(shape, Variable) and shape.ndim:
        items: Any = entries(shape) if ndim is None else _seen_entries(shape)
        items = [shape[i] for i in range(ndim or 0)] if items is None else items
    else:
        items = shape if isinstance(shape, list | tuple) or np.ndim(shape) else [shape]
    if ndim is not None and len(items) != ndim:
        raise ValueError(f"expected {ndim} sizes, but got {len(items)}")
    return [as_size(item) for item in items]


def entries(vector: Any) -> list[Variable]:
    """The elements of a vector whose length shows in the graph, such as a shape."""
    vector = as_variable(vector)
    found = _seen_entries(vector) if vector.ndim == 1 else None
    if found is None:
        raise TypeError(f"the length of {describe(vector)} is not known until it is computed")
    # Floats are read from the vector itself, so that a gradient with respect to it sees them.
    return [vector[i] for i in range(len(found))] if vector.is_float else found


def _seen_entries(vector: Variable) -> list[Variable] | None:
    if isinstance(vector, Constant):
        return [constant(item) for item in vector.data]
    op, inputs = (vector.owner.op, vector.owner.inputs) if vector.owner else (None, [])
    if isinstance(op, ops.DimShuffle) and inputs[0].ndim == 0:
        return [inputs[0]]
    if vector.broadcastable[0] and not isinstance(op, ops.Concatenate):
        return [ops.DimShuffle(())(vector)]
    if not isinstance(op, ops.Concatenate | ops.Cast | ops.Elementwise | ops.Slice):
        return None
    seen = [_seen_entries(x) for x in inputs if x.ndim]
    parts = [part for part in seen if part is not None]
    if len(parts) < len(seen):
        return None
    if isinstance(op, ops.Concatenate):
        return [item for part in parts for item in part]
    if isinstance(op, ops.Slice):
        bounds = [constant_value(bound) for bound in inputs[1:]]
        return None if None in bounds else parts[0][slice(*bounds)]
    return [op(*(part[i % len(part)] for part in parts)) for i in range(max(map(len, parts)))]
