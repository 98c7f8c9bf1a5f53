"""The sum across ranks, as an operation of the graph."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

import croton
from croton import ops
from croton.graph import Apply, Builtin, Gradients, Variable


class SumAcrossRanks(Builtin):
    """Tensors of one dtype, each added up over the ranks, all in one message.

    It is its own adjoint, so a gradient through it is that of the sum of all the ranks' costs.
    """

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, inputs, [x.type() for x in inputs])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        message, shapes = self.open(inputs)
        croton.ranks.world().sum_in_place(message)
        start = 0
        for place, shape in zip(storage, shapes, strict=True):
            stop = start + prod(shape)
            place[0], start = message[start:stop].reshape(shape), stop

    def open(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, list[tuple[int, ...]]]:
        """A vector that may be overwritten, and the shapes of the tensors in it."""
        return np.concatenate(inputs, axis=None), [x.shape for x in inputs]

    def grad(self, inputs: list[Variable], output_gradients: list[Variable]) -> Gradients:
        return sum_across_ranks(output_gradients)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return np.eye(len(node.inputs), dtype=bool).tolist()


def sum_across_ranks(variables: Sequence[Variable]) -> list[Variable]:
    """One message for each dtype. Booleans are counted."""
    terms = [ops.cast(x, "int64") if x.dtype == "bool" else x for x in variables]
    sums: dict[Variable, Variable] = {}
    for dtype in dict.fromkeys(x.dtype for x in terms):
        alike = [x for x in terms if x.dtype == dtype]
        sums.update(zip(alike, SumAcrossRanks()(*alike, return_list=True), strict=True))
    return [sums[x] for x in terms]
