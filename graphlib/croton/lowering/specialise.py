"""From a graph and the arrays of one call to a routine of fused kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from croton import ops
from croton.compile.graph import Graph
from croton.graph import Apply, Constant, SharedVariable, Variable, explain, leaves, toposort
from croton.graph.perform import perform
from croton.lowering.loops import lower_loop
from croton.lowering.nearest import screened_argmin
from croton.lowering.rules import lower
from croton.lowering.sizes import Point, sampled, varies
from croton.lowering.sparse import Sparsity
from croton.lowering.tracer import Shape, Tensor, Tracer
from croton.scan_module.op import Scan
from croton_kernels.ir import Buffer, Const, Layout, Routine
from croton_kernels.passes import optimise

LONGEST_SHAPE = 64  # arithmetic on constants this small is done once, by NumPy


@dataclass(frozen=True)
class Specialised:
    """The routine's results are the graph's outputs, then the new values of `replaced`."""

    routine: Routine
    replaced: list[SharedVariable]
    fallible: list[Apply]


def specialise(
    graph: Graph, tracer: Tracer, passed: Mapping[Variable, tuple[Shape, Layout]]
) -> Specialised:
    """`passed` holds the inputs and shared variables, in the order that the routine takes them.

    After them it takes the value of each of the tracer's extents.
    """
    buffers = {v: Buffer(shape, v.dtype) for v, (shape, _) in passed.items()}
    tracer.tensors = {v: Tensor.stored(buffer) for v, buffer in buffers.items()}
    Lowering(tracer).trace(graph.roots, graph.inputs)
    tracer.node = None

    results = [tracer.store(tracer.tensors[output]) for output in graph.outputs]
    updates, replaced = {}, []
    # An array of a new shape must be put in place by Python. Then all are, so that Ctrl-C cannot
    # come between two kinds of update.
    resizes = any(tracer.tensors[value].shape != buffers[v].sizes for v, value in graph.updates)
    for target, value in graph.updates:
        tensor, old = tracer.tensors[value], buffers[target]
        if resizes:
            results.append(tracer.store(tensor))
            replaced.append(target)
        elif old.size:
            updates[tracer.successor(tensor, old)] = old
    arguments = {buffers[v]: layout for v, (_, layout) in passed.items()}
    arguments |= {extent.buffer: Layout.dense(()) for extent in tracer.varying.extents.values()}
    routine = Routine(tracer.kernels, arguments, results, updates, tracer.constants)
    return Specialised(optimise(routine), replaced, tracer.fallible)


class Lowering:
    """Gives each variable its tensor, and follows those that sizes and constants alone decide."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.sparsity = tracer, Sparsity(tracer)
        self.fixed: set[Variable] = set()  # the same in every call that the routine serves

    def trace(self, roots: Sequence[Variable], given: Sequence[Variable]) -> None:
        tracer = self.tracer
        for leaf in leaves(roots, stop=set(given)):
            if isinstance(leaf, Constant) and leaf not in self.fixed:
                tracer.tensors[leaf] = tracer.constant(leaf.data)
                self.fixed.add(leaf)
        for node in toposort(roots, stop=given):
            tracer.node = node
            try:
                self.lower(node)
            except (ValueError, IndexError, MemoryError) as error:
                raise explain(error, node, [tracer.tensors[v].shape for v in node.inputs]) from None

    def lower(self, node: Apply) -> None:
        tracer = self.tracer
        if isinstance(node.op, Scan):
            tensors = lower_loop(node.op, tracer, self.trace, node.inputs)
            tracer.tensors.update(zip(node.outputs, tensors, strict=True))
            return
        (output,) = node.outputs
        tensor = self.sparsity.improve(node, lower(node.op, tracer, *node.inputs))
        tensor = screened_argmin(tracer, node) or tensor
        tracer.tensors[output] = tensor
        if isinstance(tensor.element, Const):
            value = np.array(tensor.element.value, output.dtype)
            tracer.values[output] = np.broadcast_to(value, sampled(tensor.shape))
            self.fixed.add(output)
        elif isinstance(node.op, ops.Length):  # of an open axis, since it is not a constant
            extent = tracer.tensors[node.inputs[0]].shape[node.op.axis]
            tracer.values[output] = np.array(extent.at(tracer.varying.example))
            tracer.formulas[output] = lambda point: np.array(extent.at(point))
        elif all(map(self.is_foreseen, node.inputs)) and is_small(tensor.shape):
            self.foresee(node)

    def is_foreseen(self, variable: Variable) -> bool:
        known = variable in self.fixed or variable in self.tracer.formulas
        return known and is_small(self.tracer.tensors[variable].shape)

    def foresee(self, node: Apply) -> None:
        """Notes how to work out the result without running the routine, in case it is a size."""
        tracer, (output,) = self.tracer, node.outputs
        if self.fixed.issuperset(node.inputs):
            self.fixed.add(output)
            if prod(tracer.tensors[output].shape) == 1:
                tracer.tensors[output] = tracer.constant(tracer.peek(output))
            return
        operands = node.inputs
        if isinstance(node.op, ops.Assert):
            # The routine checks its conditions. A formula is also tried at sizes that no call has.
            tracer.peek(output)
            operands = operands[:1]
        sources = [tracer.formulas.get(v) or tracer.peek(v) for v in operands]

        def formula(point: Point) -> np.ndarray:
            return perform(node, [s(point) if callable(s) else s for s in sources])[0]

        tracer.formulas[output] = tracer.varying.remembering(formula)


def is_small(shape: Shape) -> bool:
    return not varies(shape) and prod(shape) <= LONGEST_SHAPE
