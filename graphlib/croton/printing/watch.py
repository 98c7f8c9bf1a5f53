"""Printing a value as it is computed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from croton import ops
from croton.graph import Apply, Gradients, Op, Variable


class Print(Op):
    """`Print(message)(x)` is `x`, and prints it, or its `attrs`, each time it is computed.

    `global_fn(op, value)` replaces the printing.
    """

    def __init__(
        self,
        message: str = "",
        attrs: Sequence[str] = ("__str__",),
        global_fn: Callable[[Print, np.ndarray], None] | None = None,
    ) -> None:
        self.message = message
        self.attrs = tuple(attrs)
        self.global_fn = global_fn

    def make_node(self, *inputs: Any) -> Apply:
        (x,) = map(ops.as_variable, inputs)
        return Apply(self, [x], [x.type()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        (value,) = inputs
        if self.global_fn:
            self.global_fn(self, value)
        else:
            for name in self.attrs:
                attribute = getattr(value, name)
                print(self.message, name, "=", attribute() if callable(attribute) else attribute)
        storage[0][0] = value

    def grad(self, inputs: list[Variable], output_gradients: list[Variable]) -> Gradients:
        return output_gradients
