"""The one walk that applies rewrites, and their order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from croton.graph import Apply, Builtin, Variable, attributed_to
from croton.ops import cast
from croton.rewrites.last_step import read_final_state
from croton.rewrites.merge import Merger
from croton.rewrites.near_zero import keep_small_digits
from croton.rewrites.stabilise import stabilise

if TYPE_CHECKING:
    from croton.compile.graph import Graph

Rewrite: TypeAlias = Callable[[Apply], Sequence[Variable] | None]
"""Gives equivalents of a node's outputs, or None to leave it alone."""


def optimise(graph: Graph) -> Graph:
    """`graph` in its stable form, with nothing computed twice."""
    graph = rewrite_inner_graphs(graph, optimise)
    for rule in (stabilise, keep_small_digits, read_final_state, Merger()):
        graph = rewrite(graph, rule)
    return graph


def rewrite(graph: Graph, rule: Rewrite) -> Graph:
    """`graph` with `rule` applied to each node, after it has been applied to the node's inputs."""
    return _walk(graph, lambda node, original: rule(node))


def _walk(graph: Graph, visit: Callable[[Apply, Apply], Sequence[Variable] | None]) -> Graph:
    image: dict[Variable, Variable] = {}
    for original in graph.toposort():
        inputs = [image.get(v, v) for v in original.inputs]
        node = original if inputs == original.inputs else original.with_inputs(inputs)
        with attributed_to(node.origin):
            results = visit(node, original) or node.outputs
            for old, new in zip(original.outputs, results, strict=True):
                # A weak float takes floatX, which may have changed since the graph was built.
                image[old] = cast(new, old.dtype)
    return graph.with_roots([image.get(v, v) for v in graph.roots])


def rewrite_inner_graphs(graph: Graph, transform: Callable[[Graph], Graph]) -> Graph:
    """`graph` with `transform` applied to the body of each loop and branch in it."""

    def rule(node: Apply) -> Sequence[Variable] | None:
        changes = {name: transform(inner) for name, inner in node.op.inner_graphs().items()}
        if changes and isinstance(node.op, Builtin):
            return node.with_inputs(node.inputs, replace(node.op, **changes)).outputs
        return None

    return rewrite(graph, rule)


def prune(graph: Graph) -> Graph:
    """`graph` without the outputs of loops that nothing reads, such as records for a gradient."""
    used = {*graph.roots, *(v for node in graph.toposort() for v in node.inputs)}

    def rule(node: Apply, original: Apply) -> Sequence[Variable] | None:
        wanted = [output in used for output in original.outputs]
        return node.op.without_unused(node, wanted)

    return rewrite_inner_graphs(_walk(graph, rule), prune)
