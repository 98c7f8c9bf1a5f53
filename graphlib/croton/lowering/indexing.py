"""Reads and writes at indices that are known only when the routine runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from croton import ops
from croton.graph import Variable
from croton.lowering.rules import broadcast_together, lower
from croton.lowering.tracer import Index, Shape, Tensor, Tracer
from croton.lowering.views import Item
from croton_kernels.ir import Axis, Expr, Load, Size, Store
from croton_kernels.ir.algebra import (
    ZERO,
    call,
    cast,
    guarded,
    integer,
    linear,
    load,
    reduce,
    within,
)
from croton_kernels.ir.kernel import axes_in, fresh_index


def checked(tracer: Tracer, variable: Variable, size: Size, wrap: bool) -> Tensor:
    """An index that the routine has made sure of, with negative values counted from the end."""
    key, index = (variable, integer(size), wrap), tracer.tensors[variable]
    wrap &= not index.dtype.startswith("uint")  # a huge unsigned index would pass for negative
    if key not in tracer.memo:
        everywhere = fresh_index(index.shape)
        valid = within(cast(index[everywhere], "int64"), linear([(integer(size), -wrap)]), size)
        tracer.require(reduce("min", axes_in(everywhere), valid))

        def element(where: Index) -> Expr:
            at = cast(index[where], "int64")
            negative = call("lt", at, ZERO)
            return call("switch", negative, call("add", at, integer(size)), at) if wrap else at

        tracer.memo[key] = Tensor.of(index.shape, element)
    return tracer.memo[key]


def locations(
    tracer: Tracer, x: Tensor, variables: Sequence[Variable], wrap: bool
) -> tuple[list[Tensor], Shape]:
    """The indices, and the shape that they broadcast to."""
    shape = broadcast_together([tracer.tensors[v].shape for v in variables], IndexError)
    return [checked(tracer, v, n, wrap) for v, n in zip(variables, x.shape, strict=False)], shape


def picked(indices: Sequence[Tensor], index: Index) -> Index:
    rank = len(indices[0].shape)
    return (*(found[index[:rank]] for found in indices), *index[rank:])


@lower.register
def gather(op: ops.Gather, tracer: Tracer, source: Variable, *variables: Variable) -> Tensor:
    x = tracer.tensors[source]
    indices, shape = locations(tracer, x, variables, op.wrap)
    result = Tensor.of(shape + x.shape[len(indices) :], lambda index: x[picked(indices, index)])
    return Tensor.stored(tracer.store(result)) if result.element.children else result


@lower.register
def scatter(
    op: ops.Scatter, tracer: Tracer, base: Variable, source: Variable, *variables: Variable
) -> Tensor:
    x, y = tracer.tensors[base], tracer.tensors[source]
    indices, shape = locations(tracer, x, variables, op.wrap)
    written = shape + x.shape[len(indices) :]
    if any(have not in (1, want) for have, want in zip(y.shape, written, strict=True)):
        raise ValueError(
            f"values of shape {y.shape} cannot be written to a part of shape {written}"
        )
    counts_rows = indices[0].shape == shape and isinstance(indices[0].element, Axis)
    if len(shape) == 1 and counts_rows and len(indices) > 1:
        return one_in_each_row(tracer, op.kind, x, y, indices)
    y = Tensor.stored(tracer.store(y))  # it may be a view of `x`, which is to change in place
    # The copy of a transposed variable lies as the variable does, and so can be the variable.
    order = sorted(range(len(x.shape)), key=lambda axis: place_in_memory(x, axis))

    def laid(items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(items[axis] for axis in order)

    buffer = tracer.store(Tensor(laid(x.shape), laid(x.index), x.element))
    index = fresh_index(written)
    merge = "add" if op.kind == "add" else None
    tracer.emit(index, Store(buffer, laid(picked(indices, index)), y[index], merge))
    return Tensor.of(x.shape, lambda index: load(buffer, laid(index)))


def place_in_memory(x: Tensor, axis: int) -> int:
    """The dimension that an axis is, if `x` is a buffer but for the order of its axes."""
    read = x.element.index if isinstance(x.element, Load) else ()
    return read.index(x.index[axis]) if Counter(read) == Counter(x.index) else axis


def one_in_each_row(
    tracer: Tracer, kind: str, x: Tensor, y: Tensor, indices: Sequence[Tensor]
) -> Tensor:
    """A write to `x[arange(n), ...]`. Each row can look up its own index, so this fuses."""

    def element(index: Index) -> Expr:
        row = index[:1]
        hit = exists = within(row[0], 0, indices[0].shape[0])
        for found, at in zip(indices[1:], index[1:], strict=False):
            hit = call("and", hit, call("eq", guarded(found[row], exists), at))
        new = guarded(y[row + index[len(indices) :]], exists)
        return call("switch", hit, call("add", x[index], new) if kind == "add" else new, x[index])

    return tracer.compute(x.shape, element)
