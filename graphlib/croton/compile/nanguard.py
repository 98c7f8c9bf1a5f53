"""Finding the first expression whose value goes bad."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from croton import ops
from croton.compile.graph import Graph
from croton.graph import Apply, Constant, Variable, describe, explain, postorder

_BIG = 1e10


class NanGuard:
    """Observes the interpreter, and raises AssertionError at NaN, infinity or over 1e10."""

    def __init__(self, graph: Graph, nan: bool, inf: bool, big: bool) -> None:
        tests: list[tuple[bool, str, Callable[[np.ndarray], np.ndarray]]] = [
            (nan, "NaN", np.isnan),
            (inf, "infinity", np.isinf),
            (big, "a number over 1e10", lambda x: np.isfinite(x) & (np.abs(x) > _BIG)),
        ]
        self._tests = [(name, test) for enabled, name, test in tests if enabled]
        self._watched = set(_watched(graph))

    def __call__(
        self, node: Apply, operands: Sequence[np.ndarray], results: Sequence[np.ndarray]
    ) -> None:
        values = zip([*node.inputs, *node.outputs], [*operands, *results], strict=True)
        for variable, value in values:
            if variable in self._watched and variable.owner in (None, node):
                for name, test in self._tests:
                    if test(value).any():
                        culprit = (
                            "the result" if variable.owner else describe(variable, value.shape)
                        )
                        error = AssertionError(f"{culprit} contains {name}")
                        raise explain(error, node, [x.shape for x in operands])


def _watched(graph: Graph) -> Iterator[Variable]:
    """The floats of `graph` that are meant to be finite."""

    def sources(variable: Variable) -> list[Variable]:
        node = variable.owner
        if node is None:
            return []
        # A gate exists to stop an infinite derivative. If one gets through, its result shows it.
        return node.inputs[:1] if node.op == ops.Elementwise("gate") else node.inputs

    for variable in postorder(graph.roots, sources):
        op = variable.owner.op if variable.owner else None
        # Max pooling pads with -inf, and a constant such as an open bound is the user's choice.
        deliberate = isinstance(op, ops.Pad | ops.Windows | ops.DimShuffle | ops.Concatenate)
        if variable.is_float and not deliberate and not isinstance(variable, Constant):
            yield variable
    for node in graph.toposort():
        for inner in node.op.inner_graphs().values():
            yield from _watched(inner)
