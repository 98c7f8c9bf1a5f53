"""From a graph and the arrays of one call to a routine of fused kernels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from croton.compile.graph import Graph
from croton.graph import Apply, Constant, Variable, explain, leaves, toposort
from croton.native import indexing, views  # noqa: F401  (they register their rules)
from croton.native.rules import lower
from croton.native.sparse import Sparsity
from croton.native.tracer import Tensor, Tracer
from croton_kernels.ir import Buffer, Const, Layout, Routine
from croton_kernels.passes.commit import commit_in_place
from croton_kernels.passes.fuse import fuse

LONGEST_SHAPE = 64  # arithmetic on constants this small is done once, by NumPy


@dataclass(frozen=True)
class Specialised:
    """The routine's results are the graph's outputs, then the new values of `resized`."""

    routine: Routine
    resized: list[Variable]
    fallible: list[Apply]


def specialise(
    graph: Graph,
    examples: Mapping[Variable, np.ndarray],
    layouts: Mapping[Variable, Layout],
    lanes: int = 0,
) -> Specialised:
    """`examples` holds the inputs and shared variables, in the order that they will be passed.

    `lanes` is the length of a vector of float32 on a target that should skip structural zeros.
    """
    tracer = Tracer(examples)
    buffers = {v: Buffer(array.shape, v.dtype) for v, array in examples.items()}
    tracer.tensors = {v: Tensor.stored(buffer) for v, buffer in buffers.items()}
    trace(tracer, graph, Sparsity(tracer, lanes))

    results = [tracer.store(tracer.tensors[output]) for output in graph.outputs]
    updates, resized = {}, []
    for target, value in graph.updates:
        new = tracer.hand_over(tracer.tensors[value])
        if new.shape != buffers[target].shape:
            results.append(new)
            resized.append(target)
        elif new.size:
            updates[new] = buffers[target]
    arguments = {buffers[v]: layouts[v] for v in examples}
    routine = Routine(tracer.kernels, arguments, results, updates, tracer.constants)
    return Specialised(commit_in_place(fuse(routine)), resized, tracer.fallible)


def trace(tracer: Tracer, graph: Graph, sparsity: Sparsity) -> None:
    fixed: set[Variable] = set()  # those that follow from constants and shapes alone
    for leaf in leaves(graph.roots, stop=set(graph.inputs)):
        if isinstance(leaf, Constant):
            tracer.tensors[leaf] = tracer.constant(leaf.data)
            fixed.add(leaf)
    for node in toposort(graph.roots, stop=graph.inputs):
        tracer.node, (output,) = node, node.outputs
        try:
            tensor = sparsity.improve(node, lower(node.op, tracer, *node.inputs))
        except (ValueError, IndexError, MemoryError) as error:
            raise explain(error, node, [tracer.tensors[v].shape for v in node.inputs]) from None
        if isinstance(tensor.element, Const):
            value = np.array(tensor.element.value, output.dtype)
            tracer.values[output] = np.broadcast_to(value, tensor.shape)
            fixed.add(output)
        elif all(v in fixed and prod(tracer.tensors[v].shape) <= LONGEST_SHAPE for v in node.inputs):
            fixed.add(output)
            if prod(tensor.shape) == 1:
                tensor = tracer.constant(tracer.peek(output))
        tracer.tensors[output] = tensor
    tracer.node = None
