"""Primitives that only rearrange elements, and their adjoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import TypeVar

import numpy as np

from croton import ops
from croton.graph import Variable
from croton.lowering.rules import lower
from croton.lowering.sizes import sampled, varies
from croton.lowering.slices import slice_range
from croton.lowering.tracer import Index, Shape, Tensor, Tracer
from croton_kernels.ir import Buffer, Const, Expr, Size, Store
from croton_kernels.ir.algebra import (
    ZERO,
    call,
    const,
    guarded,
    integer,
    linear,
    row_major,
    within,
)
from croton_kernels.ir.kernel import axes_in, fresh_index

Item = TypeVar("Item")

MOST_ELEMENTS = 2**59  # beyond this, even a view's bytes could not be counted in 64 bits
MOST_AT_ONCE = 8  # parts of a concatenation
SHORT_LINE = 7  # elements, which a tile unrolls whole


def rehearse(op: ops.Reshape | ops.Broadcast | ops.Windows, x: Tensor, sizes: Shape) -> None:
    """Lets the operation's own NumPy meaning refuse what it should."""
    op.evaluate(x.phantom, *map(np.array, sampled(sizes)))


def replaced(items: Sequence[Item], axis: int, item: Item) -> tuple[Item, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


@lower.register
def length(op: ops.Length, tracer: Tracer, x: Variable) -> Tensor:
    return Tensor((), (), integer(tracer.tensors[x].shape[op.axis]))


@lower.register
def iota(op: ops.Iota, tracer: Tracer, n: Variable) -> Tensor:
    return Tensor.of([max(0, tracer.size(n))], lambda index: index[0])


@lower.register
def shuffle(op: ops.DimShuffle, tracer: Tracer, source: Variable) -> Tensor:
    x = tracer.tensors[source]

    def element(index: Index) -> Expr:
        at = dict(zip(op.order, index, strict=True))
        return x[[at.get(axis, ZERO) for axis in range(len(x.shape))]]

    op.evaluate(x.phantom)  # refuses to drop a long axis
    return Tensor.of([1 if isinstance(a, str) else x.shape[a] for a in op.order], element)


@lower.register
def broadcast(op: ops.Broadcast, tracer: Tracer, source: Variable, *sizes: Variable) -> Tensor:
    x = tracer.tensors[source]
    shape = tracer.sizes(sizes)
    if prod(sampled(shape)) > MOST_ELEMENTS:
        raise MemoryError(f"no machine has room for an array of {x.dtype}{list(shape)}")
    if any(have not in (1, want) or want < 0 for have, want in zip(x.shape, shape, strict=True)):
        rehearse(op, x, shape)
    return Tensor.of(shape, x.__getitem__)


@lower.register
def reshape(op: ops.Reshape, tracer: Tracer, source: Variable, *sizes: Variable) -> Tensor:
    """Merges the axes that must be merged, which takes a store, and splits those that must not."""
    x = tracer.tensors[source]
    shape = tracer.sizes(sizes)
    rehearse(op, x, shape)
    known = prod(size for size in shape if size >= 0)
    shape = tuple(size if size >= 0 else prod(x.shape) // known for size in shape)
    if prod(shape) != prod(x.shape):  # asking makes it a condition of the routine
        raise ValueError(f"cannot reshape {x.shape} to {shape}")
    if isinstance(x.element, Const) or 0 in shape:
        value = x.element if isinstance(x.element, Const) else const(0, x.dtype)
        return Tensor.of(shape, lambda _: value)
    before = [size for size in x.shape if size != 1]
    after = [size for size in shape if size != 1]
    runs = list(matching_runs(before, after))
    old_runs, new_runs = [old for old, _ in runs], [new for _, new in runs]
    coarse_shape = tuple(prod(before[run]) for run in old_runs)
    if len(runs) == len(before):
        coarse = Tensor(coarse_shape, merged(x.index, before, old_runs), x.element)
    else:
        buffer, index = Buffer(coarse_shape, x.dtype), fresh_index(x.shape)
        tracer.emit(index, Store(buffer, merged(index, before, old_runs), x[index]))
        coarse = Tensor.stored(buffer)
    return Tensor.of(shape, lambda index: coarse[merged(index, after, new_runs)])


def merged(index: Index, sizes: Sequence[Size], runs: Sequence[slice]) -> Index:
    """One position for each run of axes. `sizes` and `runs` leave out those of length 1."""
    axes = axes_in(index)
    return tuple(row_major(axes[run], sizes[run]) for run in runs)


def matching_runs(before: list[Size], after: list[Size]) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of axes, one from each shape, that hold the same elements."""
    i = j = 0
    while i < len(before):
        i_end, j_end = i + 1, j + 1
        while (old := prod(before[i:i_end])) != (new := prod(after[j:j_end])):
            if old < new:
                i_end += 1
            else:
                j_end += 1
        yield slice(i, i_end), slice(j, j_end)
        i, j = i_end, j_end


@lower.register
def cut(op: ops.Slice, tracer: Tracer, source: Variable, *bounds: Variable) -> Tensor:
    x, axis = tracer.tensors[source], op.axis
    first, step, count = slice_range(tracer, x.shape[axis], bounds)

    def element(index: Index) -> Expr:
        return x[replaced(index, axis, linear([(first, 1), (index[axis], step)]))]

    return Tensor.of(replaced(x.shape, axis, count), element)


def placed(x: Tensor, axis: int, index: Index, at: Expr, elsewhere: Expr) -> Expr:
    """The element of `x` that is `at` along `axis`, if there is one."""
    if not x.shape[axis]:
        return elsewhere
    inside = within(at, 0, x.shape[axis])
    return call("switch", inside, guarded(x[replaced(index, axis, at)], inside), elsewhere)


@lower.register
def uncut(
    op: ops.Unslice, tracer: Tracer, source: Variable, size: Variable, *bounds: Variable
) -> Tensor:
    x, axis = tracer.tensors[source], op.axis
    shape, zero = replaced(x.shape, axis, tracer.size(size)), const(0, x.dtype)
    first, step, count = slice_range(tracer, shape[axis], bounds)
    if x.shape[axis] not in (1, count):
        raise ValueError(f"{x.shape[axis]} elements cannot fill a slice of {count}")
    x = Tensor.of(replaced(x.shape, axis, count), x.__getitem__)

    def element(index: Index) -> Expr:
        return placed(x, axis, index, linear([(index[axis], step), (first, -step)]), zero)

    if abs(step) == 1:
        return tracer.compute(shape, element)
    buffer = tracer.store(Tensor.zeros(shape, x.dtype))
    target = replaced(x.index, axis, linear([(first, 1), (x.index[axis], step)]))
    tracer.emit(x.index, Store(buffer, target, x.element))
    return Tensor.stored(buffer)


@lower.register
def pad(op: ops.Pad, tracer: Tracer, source: Variable, *widths: Variable) -> Tensor:
    x, axis = tracer.tensors[source], op.axis
    before, after = tracer.sizes(widths)
    if min(before, after) < 0:
        raise ValueError(f"padding cannot be negative, but is {before} and {after}")
    return padded(x, axis, before, after, const(op.fill, x.dtype))


def padded(x: Tensor, axis: int, before: Size, after: Size, fill: Expr) -> Tensor:
    def element(index: Index) -> Expr:
        return placed(x, axis, index, call("sub", index[axis], integer(before)), fill)

    return Tensor.of(replaced(x.shape, axis, before + x.shape[axis] + after), element)


@lower.register
def concatenate(op: ops.Concatenate, tracer: Tracer, *sources: Variable) -> Tensor:
    parts, axis = [tracer.tensors[x] for x in sources], op.axis
    if any(replaced(x.shape, axis, 0) != replaced(parts[0].shape, axis, 0) for x in parts):
        shapes = ", ".join(str(x.shape) for x in parts)
        raise ValueError(f"shapes {shapes} must be equal but for axis {axis}")
    shape = replaced(parts[0].shape, axis, sum(x.shape[axis] for x in parts))
    is_along_rows = axis == len(shape) - 1 and not varies([x.shape[-1] for x in parts])
    if is_along_rows and shape[-1] <= SHORT_LINE:
        return tracer.compute(shape, lambda index: chosen(parts, index))
    buffer, start = Buffer(shape, parts[0].dtype), 0
    # Parts of one width share a kernel, which then passes once over the rows of the result.
    widths = [x.shape[axis] for x in parts]
    step = MOST_AT_ONCE if axis and not varies(widths) and len(set(widths)) == 1 else 1
    for group in (parts[n : n + step] for n in range(0, len(parts), step)):
        index, stores = fresh_index(group[0].shape), []
        for x in group:
            target = replaced(index, axis, call("add", index[axis], integer(start)))
            stores.append(Store(buffer, target, x[index]))
            start += x.shape[axis]
        tracer.emit(index, *stores)
    return Tensor.stored(buffer)


def chosen(parts: Sequence[Tensor], index: Index) -> Expr:
    """An element of a short row. All parts are read, so that one pass can write it whole."""
    element: Expr = const(0, parts[0].dtype)
    start = 0
    for x in (part for part in parts if part.shape[-1]):
        at = linear([(index[-1], 1)], -start)
        inside = call("minimum", call("maximum", at, ZERO), const(x.shape[-1] - 1))
        element = call("switch", call("ge", at, ZERO), x[*index[:-1], inside], element)
        start += x.shape[-1]
    return element
