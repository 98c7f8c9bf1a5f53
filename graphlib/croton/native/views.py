"""Primitives that only rearrange elements, and their adjoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from croton import ops
from croton.graph import Variable
from croton.native.rules import lower
from croton.native.sizes import Point, sampled, values_at
from croton.native.tracer import Index, Shape, Tensor, Tracer
from croton_kernels.ir import Buffer, Const, Expr, Size, Store
from croton_kernels.ir.algebra import (
    ZERO,
    call,
    const,
    distinguishes,
    guarded,
    integer,
    linear,
    row_major,
    within,
)
from croton_kernels.ir.expr import capacity
from croton_kernels.ir.kernel import axes_in, fresh_index

MOST_ELEMENTS = 2**59  # beyond this, even a view's bytes could not be counted in 64 bits


def rehearse(op: ops.Reshape | ops.Broadcast | ops.Windows, x: Tensor, sizes: Shape) -> None:
    """Lets the operation's own NumPy meaning refuse what it should."""
    op.evaluate(x.phantom, *map(np.array, sampled(sizes)))


def replaced(items: Sequence, axis: int, item: object) -> tuple:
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


def matching_runs(before: list[Size], after: list[Size]) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of axes, one from each shape, that hold the same elements."""
    i = j = 0
    while i < len(before):
        i_end, j_end = i + 1, j + 1
        while (old := prod(before[i:i_end])) != (new := prod(after[j:j_end])):
            i_end, j_end = i_end + (old < new), j_end + (new < old)
        yield slice(i, i_end), slice(j, j_end)
        i, j = i_end, j_end


def slice_range(tracer: Tracer, size: Size, bounds: Sequence[Variable]) -> tuple[Expr, int, Size]:
    """The first position, which may change from call to call, the step, and the count."""
    (step,), ends = tracer.numbers(bounds[2:]), bounds[:2]
    start, stop = (int(tracer.peek(bound)) for bound in ends)
    example = range(*sampled([size]))[start:stop:step]

    def clamped(bound: Variable, known: int) -> Expr:
        at, length = tracer.tensors[bound].element, integer(size)
        if isinstance(at, Const) and isinstance(length, Const):
            return const(known)
        at = call("switch", call("lt", at, ZERO), call("add", at, length), at)
        low, high = (const(-(step < 0)), linear([(length, 1)], -(step < 0)))
        at = call("minimum", call("maximum", at, low), high)
        return tracer.compute((), lambda _: at).element

    sign, stride = (1 if step > 0 else -1), min(abs(step), capacity(size) + 1)
    first, count = clamped(ends[0], example.start), len(example)
    is_fixed = [isinstance(tracer.tensors[bound].element, Const) for bound in ends]
    if all(fixed or bound in tracer.formulas for fixed, bound in zip(is_fixed, ends, strict=True)):
        low, high = (tracer.formulas.get(bound) for bound in ends)

        def counted(point: Point) -> int:
            cut = slice(int(low(point)) if low else start, int(high(point)) if high else stop, step)
            return len(range(*values_at([size], point))[cut])

        count = tracer.varying.of(counted)
    else:
        distance = linear([(clamped(ends[1], example.stop), sign), (first, -sign)])
        least = (count - 1) * stride + 1 if count else -capacity(size) - 1
        tracer.assume(within(distance, least, count * stride + 1))
    is_plain = is_fixed[0] and start >= 0 and step > 0 and count
    return const(start) if is_plain else first, sign * stride, count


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


def padded(x: Tensor, axis: int, before: Size, after: Size, fill: Expr) -> Tensor:
    shape = replaced(x.shape, axis, before + x.shape[axis] + after)
    return Tensor.of(
        shape, lambda i: placed(x, axis, i, call("sub", i[axis], integer(before)), fill)
    )


@lower.register
def concatenate(op: ops.Concatenate, tracer: Tracer, *sources: Variable) -> Tensor:
    parts, axis = [tracer.tensors[x] for x in sources], op.axis
    if any(replaced(x.shape, axis, 0) != replaced(parts[0].shape, axis, 0) for x in parts):
        shapes = ", ".join(str(x.shape) for x in parts)
        raise ValueError(f"shapes {shapes} must be equal but for axis {axis}")
    shape = replaced(parts[0].shape, axis, sum(x.shape[axis] for x in parts))
    buffer, start = Buffer(shape, parts[0].dtype), 0
    for x in parts:
        index = fresh_index(x.shape)
        target = replaced(index, axis, call("add", index[axis], integer(start)))
        tracer.emit(index, Store(buffer, target, x[index]))
        start += x.shape[axis]
    return Tensor.stored(buffer)


def under_window(index: Index, n: int, strides: Shape, dilations: Shape) -> Index:
    """The element that an index of positions and of offsets within the window stands for."""
    places = zip(index[-2 * n : -n], strides, index[-n:], dilations, strict=True)
    return (*index[: -2 * n], *(linear([(p, s), (w, d)]) for p, s, w, d in places))


def windowed_shape(x: Tensor, n: int, geometry: tuple[int, ...]) -> Shape:
    rehearse(ops.Windows(n), x, geometry)
    axes = zip(x.shape[-n:], geometry[:n], geometry[n : 2 * n], geometry[2 * n :], strict=True)
    positions = [
        (length + (step - (size - 1) * gap - 1)) // step for length, size, step, gap in axes
    ]
    return (*x.shape[:-n], *positions, *geometry[:n])


@lower.register
def windows(op: ops.Windows, tracer: Tracer, source: Variable, *geometry: Variable) -> Tensor:
    x, n, numbers = tracer.settle(tracer.tensors[source]), op.n, tracer.numbers(geometry)
    strides, dilations = numbers[n : 2 * n], numbers[2 * n :]
    return Tensor.of(
        windowed_shape(x, n, numbers), lambda i: x[under_window(i, n, strides, dilations)]
    )


@lower.register
def fold(op: ops.Fold, tracer: Tracer, source: Variable, *geometry: Variable) -> Tensor:
    """Each window goes straight into the image, so a product that makes them never stores them."""
    x, n = tracer.tensors[source], op.n
    lengths, numbers = tracer.sizes(geometry[:n]), tracer.numbers(geometry[n:])
    strides, dilations = numbers[:n], numbers[n:]
    window, positions = tuple(map(int, x.shape[-n:])), x.shape[-2 * n : -n]
    blank = Tensor.of(x.shape[: -2 * n] + lengths, lambda _: const(0, x.dtype))
    expected = windowed_shape(blank, n, window + strides + dilations)[-2 * n : -n]
    if expected != positions:
        raise ValueError(f"lengths {lengths} give {expected} window positions, not {positions}")
    index = fresh_index(x.shape)
    target = under_window(index, n, strides, dilations)
    overlap = not distinguishes(target).issuperset(axes_in(index))
    covered = not overlap and prod(x.shape) == prod(blank.shape)
    buffer = Buffer(blank.shape, x.dtype) if covered else tracer.store(blank)
    tracer.emit(index, Store(buffer, target, x[index], accumulate=overlap))
    return Tensor.stored(buffer)
