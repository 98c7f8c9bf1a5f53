"""`outputs[-1]` of a loop is its final state, which needs no record of the steps before."""

import croton
from croton import ops
from croton.graph import Apply, Variable


def read_final_state(node: Apply) -> list[Variable] | None:
    if node.op != ops.Gather() or len(node.inputs) != 2:
        return None
    stack, index = node.inputs
    loop = stack.owner
    if loop is None or not isinstance(loop.op, croton.scan_module.Scan):
        return None
    scan, position = loop.op, stack.index - loop.op.n_states
    if position < 0 or ops.constant_value(index) != -1:
        return None
    if scan.emitted[position] not in scan.next_states:
        return None
    final = loop.outputs[scan.next_states.index(scan.emitted[position])]
    # Still an index into a stack, of one step or none, so that no steps is still an IndexError.
    last = ops.sliced(ops.with_rank(final, stack.ndim), 0, None, loop.inputs[0])
    return [node.op(last, index)]
