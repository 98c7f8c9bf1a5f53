"""DebugMode: native code is run beside the interpreter, and must agree with it."""

from __future__ import annotations

import numpy as np

from croton.compile.graph import Graph, Program
from croton.graph import SharedVariable, describe, leaves
from croton.graph.errors import quote
from croton.lowering.tracer import Tracer

TOLERANCES = {"float32": 1e-3, "float64": 1e-8}  # relative to the largest element


class Checked:
    def __init__(self, graph: Graph, native: Program) -> None:
        self.graph, self.native = graph, native
        self.shared = [v for v in leaves(graph.roots) if isinstance(v, SharedVariable)]

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        given = dict(zip(self.graph.inputs, arguments, strict=True))
        oracle = Tracer({v: v.storage.array for v in self.shared} | given)
        expected = [np.array(oracle.peek(root)) for root in self.graph.roots]
        results = self.native(*arguments)
        found = results + [target.storage.array for target, _ in self.graph.updates]
        for root, got, wanted in zip(self.graph.roots, found, expected, strict=True):
            if not agree(got, wanted):
                where = f"\n  at {quote(root.owner.origin)}" if root.owner else ""
                raise AssertionError(
                    f"native code and the interpreter differ on {describe(root, wanted.shape)}:"
                    f"\n{got}\nagainst\n{wanted}{where}"
                )
        return results


def agree(got: np.ndarray, wanted: np.ndarray) -> bool:
    if got.shape != wanted.shape or wanted.dtype.name not in TOLERANCES:
        return np.array_equal(got, wanted)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3)
    return np.allclose(got, wanted, 0, TOLERANCES[wanted.dtype.name] * scale, equal_nan=True)
