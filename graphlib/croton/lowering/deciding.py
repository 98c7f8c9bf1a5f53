"""Which values decide shapes. A routine must know those before it runs."""

from __future__ import annotations

from croton import ops
from croton.compile.graph import Graph
from croton.graph import Apply, Variable, toposort
from croton.scan_module.op import Scan


def deciding_shapes(graph: Graph) -> set[Variable]:
    """The variables whose values, and not only whose shapes, bear on some shape in `graph`."""
    found: set[Variable] = set()
    for node in reversed(toposort(graph.roots, stop=graph.inputs)):
        found.update(sizes_among_inputs(node))
        if found.intersection(node.outputs) and not isinstance(node.op, ops.Length):
            found.update(node.inputs)
    return found


def sizes_among_inputs(node: Apply) -> list[Variable]:
    if isinstance(node.op, Scan):
        steps, *operands = node.inputs
        inside = deciding_shapes(node.op.body)
        pairs = zip(operands, node.op.body.inputs, strict=True)
        return [steps, *(outer for outer, inner in pairs if inner in inside)]
    if isinstance(node.op, ops.Iota):
        return node.inputs[:1]
    return node.inputs[1:] if isinstance(node.op, ops.SHAPED_BY_SIZES) else []
