"""Runs a graph node by node in NumPy: the oracle for compiled code, and the mode for debugging."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from croton.compile.graph import Graph, Program
from croton.graph import Apply, Constant, SharedVariable, Variable, leaves
from croton.graph.perform import perform
from croton.graph.variable import assign_together

Observer: TypeAlias = Callable[[Apply, Sequence[np.ndarray], Sequence[np.ndarray]], None]
"""Sees each node with the values of its inputs and outputs, and may raise."""


class _Step(NamedTuple):
    node: Apply
    bound: Program | None
    last_uses: list[Variable]


class Interpreter:
    """A `Program` that computes a graph exactly as it is written."""

    def __init__(self, graph: Graph, observer: Observer | None = None) -> None:
        self.graph = graph
        self._observer = observer
        sources = leaves(graph.roots)
        self._constants = {v: v.data for v in sources if isinstance(v, Constant)}
        self._shared = [v for v in sources if isinstance(v, SharedVariable)]
        self._steps = self._schedule()

    def _schedule(self) -> list[_Step]:
        steps, needed_later = [], set(self.graph.roots)
        for node in reversed(self.graph.toposort()):
            last_uses = list({*node.inputs, *node.outputs} - needed_later)
            needed_later.update(node.inputs)
            bind = getattr(node.op, "bind", None)
            bound = bind(lambda inner: Interpreter(inner, self._observer)) if bind else None
            steps.append(_Step(node, bound, last_uses))
        return steps[::-1]

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        values: dict[Variable, np.ndarray] = dict(zip(self.graph.inputs, arguments, strict=True))
        values.update(self._constants.items())
        values.update((v, v.storage.array) for v in self._shared)
        for node, bound, last_uses in self._steps:
            operands = [values[v] for v in node.inputs]
            results = perform(node, operands, bound)
            if self._observer:
                self._observer(node, operands, results)
            values.update(zip(node.outputs, results, strict=True))
            for dead in last_uses:
                del values[dead]
        # A value may be a view of an argument, of shared state or of another result.
        fresh = [np.array(values[v], order="C") for v in self.graph.roots]
        split = len(self.graph.outputs)
        assign_together([target.storage for target, _ in self.graph.updates], fresh[split:])
        return fresh[:split]
