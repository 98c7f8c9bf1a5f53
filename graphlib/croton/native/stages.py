"""Graphs with operations that have no kernel, which NumPy runs between native stretches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from croton import ops
from croton.compile.graph import Backend, Graph, Program
from croton.graph import Apply, Constant, SharedVariable, Variable, leaves, toposort
from croton.graph.perform import perform
from croton.lowering.messages import pack_messages
from croton.rewrites.driver import rewrite

Test = Callable[[Apply], bool]

# Cheaper to derive again in each stretch than to carry over.
VIEWS = (ops.Broadcast, ops.DimShuffle, ops.Identity, ops.Iota, ops.Length, ops.Slice, ops.Windows)


@dataclass(frozen=True)
class Stage:
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    run: Program


class Stages:
    """A `Program`. All updates belong to its last stretch, so they are committed together."""

    def __init__(self, graph: Graph, native: Backend, inner: Backend, has_kernel: Test) -> None:
        graph = rewrite(graph, pack_messages)
        self.inputs = graph.inputs
        waves = waves_without_kernels(graph, has_kernel)
        known = set(graph.inputs)
        made: list[list[Variable]] = []  # what each stretch could hand on
        stops: list[set[Variable]] = []
        for wave in waves:
            stops.append(set(known))
            operands = [v for node in wave for v in node.inputs]
            nodes = toposort(operands, stop=known)
            kept = [v for node in nodes if not isinstance(node.op, VIEWS) for v in node.outputs]
            made.append([v for v in dict.fromkeys(kept + operands) if v.owner and v not in known])
            known.update(kept, (v for node in wave for v in node.outputs))

        def stretch(part: Graph, stop: set[Variable]) -> Stage:
            inputs = tuple(v for v in leaves(part.roots, stop) if v in stop)
            return Stage(inputs, part.outputs, native(Graph(inputs, part.outputs, part.updates)))

        backwards = [stretch(graph, known)]
        needed = set(backwards[0].inputs)
        for wave, candidates, stop in zip(waves[::-1], made[::-1], stops[::-1], strict=True):
            backwards += [in_numpy(node, inner) for node in reversed(wave)]
            needed.update(v for node in wave for v in node.inputs)
            if outputs := tuple(v for v in candidates if v in needed):
                backwards.append(stretch(Graph((), outputs), stop))
                needed.update(backwards[-1].inputs)
        self.stages = backwards[::-1]

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        values = dict(zip(self.inputs, arguments, strict=True))
        for stage in self.stages:
            results = stage.run(
                *[values[v] if v in values else leaf_value(v) for v in stage.inputs]
            )
            values.update(zip(stage.outputs, results, strict=True))
        return results


def waves_without_kernels(graph: Graph, has_kernel: Test) -> list[list[Apply]]:
    """The nodes without kernels, in groups that depend only on earlier groups."""
    depth: defaultdict[Variable, int] = defaultdict(int)
    waves: defaultdict[int, list[Apply]] = defaultdict(list)
    for node in graph.toposort():
        level = max((depth[v] for v in node.inputs), default=0)
        if not has_kernel(node):
            waves[level].append(node)
            level += 1
        depth.update(dict.fromkeys(node.outputs, level))
    return [waves[level] for level in sorted(waves)]


def in_numpy(node: Apply, inner: Backend) -> Stage:
    bind: Callable[[Backend], Program] | None = getattr(node.op, "bind", None)
    run = partial(perform, node, bound=bind(inner) if bind else None)
    return Stage(tuple(node.inputs), tuple(node.outputs), lambda *arrays: run(arrays))


def leaf_value(leaf: Variable) -> np.ndarray:
    assert isinstance(leaf, Constant | SharedVariable)
    return leaf.data if isinstance(leaf, Constant) else leaf.storage.array
