"""Lazy choice, as an ordinary node, so that `grad` and `givens` see inside its branches."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from croton.graph import Apply, Builtin, Gradients, TensorType, Variable, toposort
from croton.ops.shape import broadcast_pattern

DEEPEST_COPIED = 6  # choices that depend on each other; copies of longer chains could explode


class Choose(Builtin):
    """`Choose()(condition, *if_true, *if_false)`: the values of one branch or of the other."""

    def make_node(self, *inputs: Variable) -> Apply:
        alternatives = zip(*branches(inputs), strict=True)
        types = [TensorType(pair[0].dtype, broadcast_pattern(pair)) for pair in alternatives]
        return Apply(self, inputs, [output_type() for output_type in types])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, value in zip(storage, branches(inputs)[0 if inputs[0] else 1], strict=True):
            cell[0] = value

    def backward(self, node: Apply, gradients: Gradients, wanted: Sequence[bool]) -> Gradients:
        """Each holds only if its branch is taken, which `croton.guards` sees to."""
        return [None, *gradients, *gradients]


def branches(inputs: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    middle = 1 + len(inputs) // 2
    return inputs[1:middle], inputs[middle:]


def choice_depths(roots: Sequence[Variable]) -> dict[Apply, int]:
    """Each node in order, with the most choices on any path from a leaf to its results."""
    depths: dict[Apply, int] = {}
    for node in toposort(roots):
        below = max((depths[v.owner] for v in node.inputs if v.owner), default=0)
        depths[node] = below + isinstance(node.op, Choose)
    return depths


def eager_nodes(roots: Sequence[Variable]) -> dict[Apply, int]:
    """Those of `choice_depths` that run whichever way the choices go.

    Any other node is copied into each branch that needs it.
    """
    depths = choice_depths(roots)
    needed = {v.owner for v in roots}
    copies: Counter[Apply] = Counter()
    for node, depth in reversed(depths.items()):
        if isinstance(node.op, Choose) and copies[node] > 1 and depth > DEEPEST_COPIED:
            needed.add(node)
        if node in needed and isinstance(node.op, Choose):
            if_true, if_false = (set(toposort(branch)) for branch in branches(node.inputs))
            needed.update(if_true & if_false, [node.inputs[0].owner])
            copies.update(if_true ^ if_false)
        elif node in needed:
            needed.update(v.owner for v in node.inputs)
    return {node: depth for node, depth in depths.items() if node in needed}
