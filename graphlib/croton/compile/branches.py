"""Lazy choice.

While a graph is being built, a `Choose` is an ordinary node, so that `grad` and `givens` see every
variable in its branches. To compile it, what only one branch needs moves inside an `IfElse`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from croton.compile.graph import Backend, Graph, Program
from croton.compile.nested import Nested
from croton.graph import (
    Apply,
    Builtin,
    Constant,
    Gradients,
    TensorType,
    Variable,
    leaves,
    substitute,
    toposort,
)
from croton.ops.shape import broadcast_pattern
from croton.rewrites.driver import rewrite_inner_graphs


@dataclass(frozen=True)
class Choose(Builtin):
    """`Choose()(condition, *if_true, *if_false)`: the values of one branch or of the other."""

    def make_node(self, *inputs: Variable) -> Apply:
        alternatives = zip(*_branches(inputs), strict=True)
        types = [TensorType(pair[0].dtype, broadcast_pattern(pair)) for pair in alternatives]
        return Apply(self, inputs, [output_type() for output_type in types])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, value in zip(storage, _branches(inputs)[0 if inputs[0] else 1], strict=True):
            cell[0] = value

    def backward(self, node: Apply, gradients: Gradients, wanted: Sequence[bool]) -> Gradients:
        condition = node.inputs[0]
        if_true, if_false = (
            [
                None if g is None else self(condition, *(g, x.zeros_like())[::order])
                for g, x in zip(gradients, branch, strict=True)
            ]
            for branch, order in zip(_branches(node.inputs), (1, -1), strict=True)
        )
        return [None, *if_true, *if_false]


def _branches(inputs: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    middle = 1 + len(inputs) // 2
    return inputs[1:middle], inputs[middle:]


@dataclass(frozen=True, eq=False)
class IfElse(Nested):
    """`IfElse(a, b)(condition, *arguments)` runs graph `a` or graph `b` on all the arguments."""

    if_true: Graph
    if_false: Graph

    def bind(self, backend: Backend) -> Program:
        if_true, if_false = backend(self.if_true), backend(self.if_false)
        return lambda condition, *arguments: (if_true if condition else if_false)(*arguments)


def enclose_branches(graph: Graph) -> Graph:
    """`graph` with an `IfElse` for each `Choose`."""
    eager = _eager_nodes(graph)
    outside = {output for node in eager for output in node.outputs}
    image: dict[Variable, Variable] = {}
    for node in eager:
        op, inputs = (
            _enclosed(node, outside) if isinstance(node.op, Choose) else (node.op, node.inputs)
        )
        inputs = [image.get(v, v) for v in inputs]
        if op is not node.op or inputs != node.inputs:
            image.update(zip(node.outputs, node.with_inputs(inputs, op).outputs, strict=True))
    graph = graph.with_roots([image.get(v, v) for v in graph.roots])
    return rewrite_inner_graphs(graph, enclose_branches)


def _eager_nodes(graph: Graph) -> list[Apply]:
    """The nodes to run whichever way the choices go, in order."""
    nodes = graph.toposort()
    needed = {v.owner for v in graph.roots}
    enclosures: Counter[Apply] = Counter()
    for node in reversed(nodes):
        # Other nodes are copied into each branch that needs them. Copying choices could explode.
        if isinstance(node.op, Choose) and enclosures[node] > 1:
            needed.add(node)
        if node in needed and isinstance(node.op, Choose):
            if_true, if_false = (set(toposort(branch)) for branch in _branches(node.inputs))
            needed.update(if_true & if_false, [node.inputs[0].owner])
            enclosures.update(if_true ^ if_false)
        elif node in needed:
            needed.update(v.owner for v in node.inputs)
    return [node for node in nodes if node in needed]


def _enclosed(node: Apply, outside: set[Variable]) -> tuple[IfElse, list[Variable]]:
    arguments = [v for v in leaves(node.inputs[1:], stop=outside) if not isinstance(v, Constant)]
    parameters = {v: v.type(v.name) for v in arguments}
    if_true, if_false = (
        Graph(tuple(parameters.values()), tuple(substitute(branch, parameters)))
        for branch in _branches(node.inputs)
    )
    return IfElse(if_true, if_false), [node.inputs[0], *arguments]
