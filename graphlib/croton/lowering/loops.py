"""`Scan` as a loop inside the native call."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from croton.graph import Apply, Variable, substitute
from croton.lowering import rules
from croton.lowering.deciding import deciding_shapes
from croton.lowering.tracer import Tensor, Tracer
from croton.scan_module.op import Scan
from croton_kernels.ir import Buffer, Check, Expr, Kernel, Loop, Routine, Size, Store
from croton_kernels.ir.algebra import ZERO, call, integer, linear, load
from croton_kernels.ir.expr import capacity
from croton_kernels.ir.kernel import AGAIN, fresh_index
from croton_kernels.passes import optimise

Trace = Callable[[Sequence[Variable], Sequence[Variable]], None]
"""Lowers all that lies between some roots and some variables that have tensors already."""


def is_native(node: Apply) -> bool:
    """A loop is, if its steps are counted beforehand and each has the same shapes."""
    op = node.op
    if not isinstance(op, Scan):
        return rules.has_kernel(node)
    if op.until or not all(map(is_native, op.body.toposort())):
        return False
    items, states, _ = op.operands(op.body.inputs)
    return deciding_shapes(op.body).isdisjoint([*items, *states])


def lower_loop(op: Scan, tracer: Tracer, trace: Trace, inputs: Sequence[Variable]) -> list[Tensor]:
    """The final states, then the stacks."""
    steps = tracer.size(inputs[0])
    operands = op.operands(inputs[1:])
    sequences = [tracer.tensors[sequence] for sequence in operands.sequences]
    lengths = [sequence.shape[0] for sequence in sequences]
    if steps < 0 or any(length != steps for length in lengths):
        raise ValueError(f"cannot take {steps} steps over sequences of lengths {lengths}")
    counter = tracer.store(Tensor.of((), lambda _: ZERO))
    states = [tracer.store(tracer.tensors[initial]) for initial in operands.states]
    now = load(counter, ())

    # Stand-ins of its own, because one body may belong to several nodes.
    changing = [v.type() for v in op.body.inputs[: op.n_sequences + op.n_states]]
    given = [*changing, *operands.invariants]
    roots = substitute(op.body.outputs, dict(zip(op.body.inputs, given, strict=True)))
    next_states, emitted = roots[: op.n_states], roots[op.n_states :]
    tensors = [*(item(sequence, now) for sequence in sequences), *map(Tensor.stored, states)]
    tracer.tensors.update(zip(changing, tensors, strict=True))

    # Traced even for no steps, because only the body can tell the shapes of the stacks.
    with tracer.apart() as body:
        trace(roots, given)
        stacks = [stack(tracer, tracer.tensors[v], steps, now) for v in emitted]
        updates = carry(tracer, next_states, states)
    if steps:
        step = optimise(Routine(body, {}, stacks, updates))
        kernels = [kernel.renamed(step.updates) for kernel in step.kernels]
        kernels.append(advance(counter, steps, tracer.origins))
        tracer.kernels.append(Loop.of(kernels, capacity(steps)))
        stacks = step.results
    return [Tensor.stored(buffer) for buffer in (*states, *stacks)]


def item(sequence: Tensor, now: Expr) -> Tensor:
    return Tensor.of(sequence.shape[1:], lambda index: sequence[now, *index])


def stack(tracer: Tracer, value: Tensor, steps: Size, now: Expr) -> Buffer:
    """A buffer that gathers `value` from every step."""
    buffer, index = Buffer((steps, *value.shape), value.dtype), fresh_index(value.shape)
    tracer.emit(index, Store(buffer, (now if steps != 1 else ZERO, *index), value[index]))
    return buffer


def carry(
    tracer: Tracer, next_states: Sequence[Variable], states: Sequence[Buffer]
) -> dict[Buffer, Buffer]:
    """The updates that take each state to the next step."""
    updates = {}
    for variable, state in zip(next_states, states, strict=True):
        new = tracer.tensors[variable]
        if new.shape != state.sizes:
            raise ValueError(f"a step changed a state's shape, {state.sizes}, to {new.shape}")
        if state.size:
            updates[tracer.successor(new, state)] = state
    return updates


def advance(counter: Buffer, steps: Size, origins: tuple[str, ...]) -> Kernel:
    """The last kernel of a step: it counts, and asks for another unless that was the last."""
    following = linear([(load(counter, ()), 1)], 1)
    is_done = Check(call("ge", following, integer(steps)), AGAIN)
    return Kernel((), (Store(counter, (), following),), (is_done,), origins)
