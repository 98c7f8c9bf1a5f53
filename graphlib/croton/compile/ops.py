"""A Python function as an operation."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from croton.graph import Apply, Op, TensorType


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
        results = self.function(*inputs)
        results = results if isinstance(results, list | tuple) else [results]
        for cell, value in zip(storage, results, strict=True):
            cell[0] = value

    def __str__(self) -> str:
        return self.function.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        # As a decorator this operation took the function's name, so pickle can't find the function.
        return _look_up, (
            self.function.__module__,
            self.function.__qualname__,
            self.itypes,
            self.otypes,
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> FromFunctionOp:
        return self


def _look_up(module: str, name: str, *types: Sequence[TensorType]) -> FromFunctionOp:
    found: Any = reduce(getattr, name.split("."), importlib.import_module(module))
    return found if isinstance(found, FromFunctionOp) else FromFunctionOp(found, *types)


def as_op(
    itypes: TensorType | Sequence[TensorType],
    otypes: TensorType | Sequence[TensorType],
    infer_shape: Any = None,
) -> Callable[[Callable[..., Any]], FromFunctionOp]:
    """A decorator that turns a function of arrays into an operation with these types."""
    inputs, outputs = ([t] if isinstance(t, TensorType) else list(t) for t in (itypes, otypes))
    return lambda function: FromFunctionOp(function, inputs, outputs)
