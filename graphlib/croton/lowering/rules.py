"""What each primitive computes, as a formula for one element of its result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from croton import ops
from croton.graph import Apply, Op, Variable
from croton.lowering.tracer import Index, Shape, Tensor, Tracer
from croton_kernels.codegen.operations import OPERATIONS
from croton_kernels.ir import Const, Expr
from croton_kernels.ir.algebra import call, cast, const, is_float, position, reduce
from croton_kernels.ir.expr import volume
from croton_kernels.ir.kernel import axes_in, fresh_index

# A softmax of more would leave the caches, and then `exp` costs less than a store and two loads.
MOST_STORED_WEIGHTS = {"float32": 2**21, "float64": 2**22}


@singledispatch
def lower(op: Op, tracer: Tracer, *inputs: Variable) -> Tensor:
    raise TypeError(f"{op} has no kernel")


def has_kernel(node: Apply) -> bool:
    op = node.op
    if isinstance(op, ops.Elementwise):
        if op.name == "pow" and not is_float(node.outputs[0].dtype):
            return ops.constant_value(node.inputs[1]) in (0, 1, 2)
        return op.name in OPERATIONS
    return lower.dispatch(type(op)) is not lower.dispatch(Op)


def broadcast_together(shapes: Sequence[Shape], error: type[Exception]) -> Shape:
    found = []
    for sizes in zip(*shapes, strict=True):
        first, *others = [size for size in sizes if size != 1] or [1]
        if any(size != first for size in others):
            raise error(f"shapes {' and '.join(map(str, shapes))} cannot be broadcast together")
        found.append(first)
    return tuple(found)


@lower.register
def identity(op: ops.Identity, tracer: Tracer, x: Variable, *_: Variable) -> Tensor:
    return tracer.tensors[x]


@lower.register
def assertion(op: ops.Assert, tracer: Tracer, x: Variable, *conditions: Variable) -> Tensor:
    for condition in conditions:
        tracer.require(tracer.tensors[condition].element)
    return tracer.tensors[x]


@lower.register
def elementwise(op: ops.Elementwise, tracer: Tracer, *inputs: Variable) -> Tensor:
    operands = [tracer.tensors[x] for x in inputs]
    shape = broadcast_together([x.shape for x in operands], ValueError)
    known = [np.array(x.element.value, x.dtype) for x in operands if isinstance(x.element, Const)]
    if len(known) == len(operands):
        with np.errstate(all="ignore"):
            value = np.asarray(op.evaluate(*known))
        dtype = op.infer(*inputs).dtype
        return Tensor.of(shape, lambda _: const(value, dtype))
    return tracer.compute(shape, lambda index: call(op.name, *(x[index] for x in operands)))


@lower.register
def conversion(op: ops.Cast, tracer: Tracer, source: Variable) -> Tensor:
    x = tracer.tensors[source]
    return tracer.compute(x.shape, lambda index: cast(x[index], op.dtype))


@lower.register
def contraction(op: ops.Contract, tracer: Tracer, left: Variable, right: Variable) -> Tensor:
    a, b = (tracer.settle(tracer.tensors[x]) for x in (left, right))
    sizes = op.sizes(a.shape, b.shape)
    summed = [label for label in op.left if label not in op.out]

    def element(index: Index) -> Expr:
        over = fresh_index(tuple(sizes[label] for label in summed))
        at = dict(zip([*op.out, *summed], index + over, strict=True))
        term = call("mul", a[[at[n] for n in op.left]], b[[at[n] for n in op.right]])
        return reduce("max" if a.dtype == "bool" else "dot", axes_in(over), term)

    return tracer.compute([sizes[label] for label in op.out], element)


def reduced(tracer: Tracer, kind: str, x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    """`x` reduced along `axes`, which remain with length 1 if `keep`."""
    if x.dtype == "bool":
        kind = {"sum": "max", "prod": "min"}.get(kind, kind)
    kept = [axis for axis in range(len(x.shape)) if keep or axis not in axes]

    def element(index: Index) -> Expr:
        over = fresh_index(tuple(x.shape[axis] for axis in axes))
        at = dict(zip(kept, index, strict=True)) | dict(zip(axes, over, strict=True))
        return reduce(kind, axes_in(over), x[[at[axis] for axis in range(len(x.shape))]])

    return tracer.compute([1 if axis in axes else x.shape[axis] for axis in kept], element)


def index_for_positions(shape: Shape, axes: Sequence[int]) -> Index:
    """Positions along `axes` are counted with the lengths of all but the first, so those close."""
    return fresh_index(int(size) if axis in axes[1:] else size for axis, size in enumerate(shape))


def extreme(tracer: Tracer, kind: str, source: Variable, axes: Sequence[int]) -> list[Tensor]:
    """A max or min and its position, from one kernel, so that `source` need not be stored."""
    key, x = (kind, source, tuple(axes)), tracer.tensors[source]
    if key not in tracer.memo:
        index = index_for_positions(x.shape, axes)
        over = axes_in(tuple(index[axis] for axis in axes))
        outer = tuple(at for axis, at in enumerate(index) if axis not in axes)
        value = reduce(kind, over, x[index])
        place = position(value, over)
        if volume(over) <= 256:  # as in pooling, where the backward pass reads them all again
            place = cast(place, "uint8")
        tracer.memo[key] = tracer.store_together(outer, [value, place])
    return tracer.memo[key]


def require_elements(x: Tensor, kind: str, axes: Sequence[int]) -> None:
    if not all(x.shape[axis] for axis in axes):
        raise ValueError(f"there is no {kind} along an axis of length 0")


@lower.register
def reduction(op: ops.Reduce, tracer: Tracer, source: Variable) -> Tensor:
    x = tracer.tensors[source]
    if op.kind in ("sum", "prod") or op.or_lowest or x.dtype == "bool":
        return reduced(tracer, op.kind, x, op.axes, keep=False)
    require_elements(x, op.kind, op.axes)
    return extreme(tracer, op.kind, source, op.axes)[0]


@lower.register
def arg_reduction(op: ops.ArgReduce, tracer: Tracer, source: Variable) -> Tensor:
    require_elements(tracer.tensors[source], f"arg{op.kind}", op.axes)
    place = extreme(tracer, op.kind, source, op.axes)[1]
    return Tensor.of(place.shape, lambda index: cast(place[index], "int64"))


@lower.register
def sum_to(op: ops.SumTo, tracer: Tracer, source: Variable, *shape: Variable) -> Tensor:
    x = tracer.tensors[source]
    axes = [a for a, size in enumerate(tracer.sizes(shape)) if size == 1 and x.shape[a] != 1]
    return reduced(tracer, "sum", x, axes, keep=True) if axes else x


@lower.register(ops.Softmax)
@lower.register(ops.LogSoftmax)
def softmax(op: Op, tracer: Tracer, source: Variable) -> Tensor:
    x = tracer.tensors[source]
    last = [len(x.shape) - 1]

    def apply(name: str, *operands: Tensor) -> Tensor:
        shape = operands[0].shape
        return tracer.compute(shape, lambda index: call(name, *(t[index] for t in operands)))

    if (ops.Softmax, source) not in tracer.memo:
        shifted = apply("sub", x, reduced(tracer, "max", x, last, keep=True))
        weights = Tensor.of(x.shape, lambda index: call("exp", shifted[index]))
        if tracer.cpu and volume(axes_in(x.index)) <= MOST_STORED_WEIGHTS.get(x.dtype, 0):
            weights = tracer.settle(weights)
        total = reduced(tracer, "sum", weights, last, keep=True)
        tracer.memo[ops.Softmax, source] = shifted, weights, total
    shifted, weights, total = tracer.memo[ops.Softmax, source]
    if isinstance(op, ops.Softmax):
        return apply("div", weights, total)
    return apply("sub", shifted, apply("log", total))
