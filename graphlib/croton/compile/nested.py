"""The base of operations that run graphs of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from croton.compile.graph import Backend, Graph, Program
from croton.compile.interpreter import Interpreter
from croton.graph import Apply, Builtin


class Nested(Builtin):
    """An operation whose fields hold inner graphs, which use no shared variable."""

    def inner_graphs(self) -> dict[str, Graph]:
        return {name: value for name, value in self._fields().items() if isinstance(value, Graph)}

    def bind(self, backend: Backend) -> Program:
        """This operation as a function of arrays, with its graphs compiled by `backend`."""
        raise NotImplementedError

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, value in zip(storage, self.bind(Interpreter)(*inputs), strict=True):
            cell[0] = value
