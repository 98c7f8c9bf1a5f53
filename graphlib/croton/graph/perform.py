"""Running one node in NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from croton.graph.errors import explain
from croton.graph.node import Apply


def perform(
    node: Apply,
    arrays: Sequence[np.ndarray],
    bound: Callable[..., list[np.ndarray]] | None = None,
) -> list[np.ndarray]:
    """The values of the outputs of `node`, which may be views of `arrays`.

    `bound` is the result of `op.bind`, for an operation with inner graphs.
    """
    try:
        with np.errstate(all="ignore"):
            return bound(*arrays) if bound else _checked_results(node, arrays)
    except Exception as error:
        explained = explain(error, node, [np.shape(array) for array in arrays])
        raise explained.with_traceback(error.__traceback__) from None


def _checked_results(node: Apply, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(arrays), storage)
    results = []
    for output, (value,) in zip(node.outputs, storage, strict=True):
        if value is None:
            raise TypeError(f"perform left output {output.index} empty")
        array = np.asarray(value, output.dtype)
        if array.ndim != output.ndim:
            raise TypeError(f"perform gave shape {array.shape} for an output of type {output.type}")
        results.append(array)
    return results
