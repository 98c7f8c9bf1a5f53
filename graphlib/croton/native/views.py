"""Primitives that only rearrange elements, and their adjoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from croton import ops
from croton.graph import Variable
from croton.native.rules import lower
from croton.native.tracer import Index, Shape, Tensor, Tracer
from croton_kernels.ir import Buffer, Const, Expr, Store
from croton_kernels.ir.algebra import ZERO, call, const, distinguishes, guarded, linear, row_major, within
from croton_kernels.ir.kernel import axes_in, fresh_index

MOST_ELEMENTS = 2**59  # beyond this, even a view's bytes could not be counted in 64 bits


def shape_of(op: ops.Reshape | ops.Broadcast | ops.Windows, x: Tensor, sizes: Shape) -> Shape:
    """Asks the operation's own NumPy meaning, which also refuses what it should."""
    return op.evaluate(x.phantom, *map(np.array, sizes)).shape


def replaced(items: Sequence, axis: int, item: object) -> tuple:
    return (*items[:axis], item, *items[axis + 1 :])


@lower.register
def length(op: ops.Length, tracer: Tracer, x: Variable) -> Tensor:
    return tracer.constant(np.array(tracer.tensors[x].shape[op.axis], "int64"))


@lower.register
def iota(op: ops.Iota, tracer: Tracer, n: Variable) -> Tensor:
    return Tensor.of([max(0, tracer.size(n))], lambda index: index[0])


@lower.register
def shuffle(op: ops.DimShuffle, tracer: Tracer, source: Variable) -> Tensor:
    x = tracer.tensors[source]

    def element(index: Index) -> Expr:
        at = dict(zip(op.order, index, strict=True))
        return x[[at.get(axis, ZERO) for axis in range(len(x.shape))]]

    return Tensor.of(op.evaluate(x.phantom).shape, element)


@lower.register
def broadcast(op: ops.Broadcast, tracer: Tracer, source: Variable, *sizes: Variable) -> Tensor:
    x = tracer.tensors[source]
    shape = tracer.sizes(sizes)
    if prod(shape) > MOST_ELEMENTS:
        raise MemoryError(f"no machine has room for an array of {x.dtype}{list(shape)}")
    return Tensor.of(shape_of(op, x, shape), x.__getitem__)


@lower.register
def reshape(op: ops.Reshape, tracer: Tracer, source: Variable, *sizes: Variable) -> Tensor:
    """Merges the axes that must be merged, which takes a store, and splits those that must not."""
    x = tracer.tensors[source]
    shape = shape_of(op, x, tracer.sizes(sizes))
    if isinstance(x.element, Const) or 0 in shape:
        value = x.element if isinstance(x.element, Const) else const(0, x.dtype)
        return Tensor.of(shape, lambda _: value)
    before = [size for size in x.shape if size != 1]
    after = [size for size in shape if size != 1]
    groups = list(matching_runs(before, after))

    def merged(index: Index, sizes: list[int], side: int) -> Index:
        index = tuple(at for at in index if at is not ZERO)
        return tuple(row_major(index[group[side]], sizes[group[side]]) for group in groups)

    coarse_shape = tuple(prod(before[old]) for old, _ in groups)
    if len(groups) == len(before):
        coarse = Tensor(coarse_shape, merged(x.index, before, 0), x.element)
    else:
        buffer, index = Buffer(coarse_shape, x.dtype), fresh_index(x.shape)
        tracer.emit(index, Store(buffer, merged(index, before, 0), x[index]))
        coarse = Tensor.stored(buffer)
    return Tensor.of(shape, lambda index: coarse[merged(index, after, 1)])


def matching_runs(before: list[int], after: list[int]) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of axes, one from each shape, that hold the same elements."""
    i = j = 0
    while i < len(before):
        i_end, j_end = i + 1, j + 1
        while (old := prod(before[i:i_end])) != (new := prod(after[j:j_end])):
            i_end, j_end = i_end + (old < new), j_end + (new < old)
        yield slice(i, i_end), slice(j, j_end)
        i, j = i_end, j_end


def slice_range(tracer: Tracer, size: int, bounds: Sequence[Variable]) -> tuple[Expr, int, int]:
    """The first position, the step and the count. Only the first may vary from call to call."""
    step = tracer.size(bounds[2])
    example = range(size)[int(tracer.peek(bounds[0])) : int(tracer.peek(bounds[1])) : step]

    def clamped(bound: Variable, known: int) -> Expr:
        at = tracer.tensors[bound].element
        if isinstance(at, Const):
            return const(known)
        at = call("switch", call("lt", at, ZERO), linear([(at, 1)], size), at)
        low, high = (0, size) if step > 0 else (-1, size - 1)
        at = call("minimum", call("maximum", at, const(low)), const(high))
        return tracer.compute((), lambda _: at).element

    first, end = clamped(bounds[0], example.start), clamped(bounds[1], example.stop)
    sign, count, stride = (1 if step > 0 else -1), len(example), min(abs(step), size + 1)
    distance = linear([(end, sign), (first, -sign)])
    least = (count - 1) * stride + 1 if count else -size - 1
    tracer.assume(within(distance, least, count * stride + 1))
    return first, sign * stride, count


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
    if abs(step) == 1:
        return tracer.compute(
            shape, lambda i: placed(x, axis, i, linear([(i[axis], step), (first, -step)]), zero)
        )
    buffer = tracer.store(Tensor.of(shape, lambda _: zero))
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


def padded(x: Tensor, axis: int, before: int, after: int, fill: Expr) -> Tensor:
    shape = replaced(x.shape, axis, before + x.shape[axis] + after)
    return Tensor.of(shape, lambda i: placed(x, axis, i, linear([(i[axis], 1)], -before), fill))


@lower.register
def concatenate(op: ops.Concatenate, tracer: Tracer, *sources: Variable) -> Tensor:
    parts, axis = [tracer.tensors[x] for x in sources], op.axis
    if len({replaced(x.shape, axis, 0) for x in parts}) > 1:
        shapes = ", ".join(str(x.shape) for x in parts)
        raise ValueError(f"shapes {shapes} must be equal but for axis {axis}")
    shape = replaced(parts[0].shape, axis, sum(x.shape[axis] for x in parts))
    buffer, start = Buffer(shape, parts[0].dtype), 0
    for x in parts:
        index = fresh_index(x.shape)
        target = replaced(index, axis, linear([(index[axis], 1)], start))
        tracer.emit(index, Store(buffer, target, x[index]))
        start += x.shape[axis]
    return Tensor.stored(buffer)


def under_window(index: Index, n: int, strides: Shape, dilations: Shape) -> Index:
    """The element that an index of positions and of offsets within the window stands for."""
    places = zip(index[-2 * n : -n], strides, index[-n:], dilations, strict=True)
    return (*index[: -2 * n], *(linear([(p, s), (w, d)]) for p, s, w, d in places))


@lower.register
def windows(op: ops.Windows, tracer: Tracer, source: Variable, *geometry: Variable) -> Tensor:
    x, n, numbers = tracer.settle(tracer.tensors[source]), op.n, tracer.sizes(geometry)
    strides, dilations = numbers[n : 2 * n], numbers[2 * n :]
    return Tensor.of(shape_of(op, x, numbers), lambda i: x[under_window(i, n, strides, dilations)])


@lower.register
def fold(op: ops.Fold, tracer: Tracer, source: Variable, *geometry: Variable) -> Tensor:
    """Each window goes straight into the image, so a product that makes them never stores them."""
    x, n, numbers = tracer.tensors[source], op.n, tracer.sizes(geometry)
    lengths, strides, dilations = numbers[:n], numbers[n : 2 * n], numbers[2 * n :]
    window, positions = x.shape[-n:], x.shape[-2 * n : -n]
    blank = Tensor.of(x.shape[: -2 * n] + lengths, lambda _: const(0, x.dtype))
    expected = shape_of(ops.Windows(n), blank, window + strides + dilations)[-2 * n : -n]
    if expected != positions:
        raise ValueError(f"lengths {lengths} give {expected} window positions, not {positions}")
    index = fresh_index(x.shape)
    target = under_window(index, n, strides, dilations)
    overlap = not distinguishes(target).issuperset(axes_in(index))
    covered = not overlap and prod(x.shape) == prod(blank.shape)
    buffer = Buffer(blank.shape, x.dtype) if covered else tracer.store(blank)
    tracer.emit(index, Store(buffer, target, x[index], accumulate=overlap))
    return Tensor.stored(buffer)
