"""A Python function as an operation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np

from croton.graph import Apply, Op, TensorType, listed


class FromFunctionOp(Op):
    """Calls a function of arrays in the middle of a graph. It has no gradient."""

    __props__ = ("function",)

    def __init__(
        self,
        function: Callable[..., Any],
        itypes: Sequence[TensorType],
        otypes: Sequence[TensorType],
    ) -> None:
        self.function = function
        self.itypes, self.otypes = itypes, otypes

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, value in zip(storage, listed(self.function(*inputs)), strict=True):
            cell[0] = value

    def __str__(self) -> str:
        return self.function.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        # As a decorator this operation took the function's name, so pickle can't find the function.
        home = self.function.__module__, self.function.__qualname__
        return _look_up, (*home, self.itypes, self.otypes)

    def __deepcopy__(self, memo: dict[int, Any]) -> FromFunctionOp:
        return self


def _look_up(module: str, name: str, *types: Sequence[TensorType]) -> FromFunctionOp:
    found = resolve_name(f"{module}:{name}")
    return found if isinstance(found, FromFunctionOp) else FromFunctionOp(found, *types)


def as_op(
    itypes: TensorType | Sequence[TensorType],
    otypes: TensorType | Sequence[TensorType],
    infer_shape: Any = None,
) -> Callable[[Callable[..., Any]], FromFunctionOp]:
    """A decorator that turns a function of arrays into an operation with these types."""
    return lambda function: FromFunctionOp(function, listed(itypes), listed(otypes))
