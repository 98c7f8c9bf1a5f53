"""`Scan` as a loop inside the native call."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from croton import ops
from croton.graph import Apply, Variable, substitute
from croton.native import rules
from croton.native.tracer import Tensor, Tracer
from croton.scan_module.op import Scan
from croton_kernels.ir import Buffer, Check, Expr, Kernel, Loop, Routine, Size, Store
from croton_kernels.ir.algebra import ZERO, call, integer, linear, load
from croton_kernels.ir.expr import capacity
from croton_kernels.ir.kernel import AGAIN, fresh_index
from croton_kernels.passes.commit import commit_in_place
from croton_kernels.passes.fuse import fuse

Trace = Callable[[Sequence[Variable], Sequence[Variable]], None]
"""Lowers all that lies between some roots and some variables that have tensors already."""

SIZED = (
    ops.Broadcast,
    ops.Fold,
    ops.Pad,
    ops.Reshape,
    ops.Slice,
    ops.SumTo,
    ops.Unslice,
    ops.Windows,
)


def is_native(node: Apply) -> bool:
    """A loop is, if its steps are counted beforehand and each has the same shapes."""
    op = node.op
    if not isinstance(op, Scan):
        return rules.has_kernel(node)
    items, states, _ = op.operands(op.body.inputs)
    changing = {*items, *states}
    for inner in op.body.toposort():
        if not is_native(inner) or changing.intersection(sizes_among(inner)):
            return False
        if changing.intersection(inner.inputs) and not isinstance(inner.op, ops.Length):
            changing.update(inner.outputs)
    return not op.until


def sizes_among(node: Apply) -> list[Variable]:
    if isinstance(node.op, ops.Iota | Scan):
        return node.inputs[:1]
    return node.inputs[1:] if isinstance(node.op, SIZED) else []


def lower_loop(op: Scan, tracer: Tracer, trace: Trace, inputs: Sequence[Variable]) -> list[Tensor]:
    steps = tracer.size(inputs[0])
    sequences, initial, invariants = op.operands(inputs[1:])
    lengths = [tracer.tensors[sequence].shape[0] for sequence in sequences]
    if steps < 0 or any(length != steps for length in lengths):
        raise ValueError(f"cannot take {steps} steps over sequences of lengths {lengths}")
    counter = tracer.store(Tensor.of((), lambda _: ZERO))
    states = [tracer.store(tracer.tensors[state]) for state in initial]
    now = load(counter, ())

    def item(sequence: Tensor) -> Tensor:
        return Tensor.of(sequence.shape[1:], lambda index: sequence[now, *index])

    # Stand-ins of its own, because one body may belong to several nodes.
    changing = [v.type() for v in op.body.inputs[: op.n_sequences + op.n_states]]
    given = [*changing, *invariants]
    roots = substitute(op.body.outputs, dict(zip(op.body.inputs, given, strict=True)))
    tensors = [*(item(tracer.tensors[s]) for s in sequences), *map(Tensor.stored, states)]
    tracer.tensors.update(zip(changing, tensors, strict=True))
    with tracer.apart() as body:
        trace(roots, given)
        stacks = [stack(tracer, tracer.tensors[v], steps, now) for v in roots[op.n_states :]]
        updates = {}
        for root, state in zip(roots, states, strict=False):
            new = tracer.tensors[root]
            if new.shape != state.sizes:
                raise ValueError(f"a step changed a state's shape, {state.sizes}, to {new.shape}")
            updates |= {tracer.hand_over(new, state): state} if state.size else {}
    if steps:
        routine = commit_in_place(fuse(Routine(body, {}, stacks, updates)))
        following = linear([(now, 1)], 1)
        is_last = Check(call("ge", following, integer(steps)), AGAIN)
        close = Kernel((), (Store(counter, (), following),), (is_last,), tracer.origins)
        kernels = [kernel.renamed(routine.updates) for kernel in routine.kernels]
        tracer.kernels.append(Loop.of([*kernels, close], capacity(steps)))
    return [Tensor.stored(buffer) for buffer in (*states, *stacks)]


def stack(tracer: Tracer, value: Tensor, steps: Size, now: Expr) -> Buffer:
    buffer, index = Buffer((steps, *value.shape), value.dtype), fresh_index(value.shape)
    tracer.emit(index, Store(buffer, (now if steps != 1 else ZERO, *index), value[index]))
    return buffer
