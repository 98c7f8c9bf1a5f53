"""Sliding windows, of which convolution and pooling are made, and their adjoint."""

from __future__ import annotations

from math import prod

from croton import ops
from croton.graph import Variable
from croton.lowering.rules import lower
from croton.lowering.tracer import Index, Shape, Tensor, Tracer
from croton.lowering.views import rehearse
from croton_kernels.ir import Buffer, Store
from croton_kernels.ir.algebra import distinguishes, linear
from croton_kernels.ir.kernel import axes_in, fresh_index


def under_window(index: Index, n: int, strides: Shape, dilations: Shape) -> Index:
    """The element that an index of positions and of offsets within the window stands for."""
    places = zip(index[-2 * n : -n], strides, index[-n:], dilations, strict=True)
    return (*index[: -2 * n], *(linear([(p, s), (w, d)]) for p, s, w, d in places))


def windowed_shape(x: Tensor, n: int, geometry: tuple[int, ...]) -> Shape:
    rehearse(ops.Windows(n), x, geometry)
    window, strides, dilations = geometry[:n], geometry[n : 2 * n], geometry[2 * n :]
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True)]
    positions = [
        (length + (stride - span)) // stride
        for length, span, stride in zip(x.shape[-n:], spans, strides, strict=True)
    ]
    return (*x.shape[:-n], *positions, *window)


@lower.register
def windows(op: ops.Windows, tracer: Tracer, source: Variable, *geometry: Variable) -> Tensor:
    x, n, numbers = tracer.settle(tracer.tensors[source]), op.n, tracer.numbers(geometry)
    strides, dilations = numbers[n : 2 * n], numbers[2 * n :]
    shape = windowed_shape(x, n, numbers)
    return Tensor.of(shape, lambda index: x[under_window(index, n, strides, dilations)])


@lower.register
def fold(op: ops.Fold, tracer: Tracer, source: Variable, *geometry: Variable) -> Tensor:
    """Each window goes straight into the image, so a product that makes them never stores them."""
    x, n = tracer.tensors[source], op.n
    lengths, numbers = tracer.sizes(geometry[:n]), tracer.numbers(geometry[n:])
    strides, dilations = numbers[:n], numbers[n:]
    window, positions = tuple(map(int, x.shape[-n:])), x.shape[-2 * n : -n]
    blank = Tensor.zeros(x.shape[: -2 * n] + lengths, x.dtype)
    expected = windowed_shape(blank, n, window + strides + dilations)[-2 * n : -n]
    if expected != positions:
        raise ValueError(f"lengths {lengths} give {expected} window positions, not {positions}")
    index = fresh_index(x.shape)
    target = under_window(index, n, strides, dilations)
    overlap = not distinguishes(target).issuperset(axes_in(index))
    covered = not overlap and prod(x.shape) == prod(blank.shape)
    buffer = Buffer(blank.shape, x.dtype) if covered else tracer.store(blank)
    tracer.emit(index, Store(buffer, target, x[index], "add" if overlap else None))
    return Tensor.stored(buffer)
