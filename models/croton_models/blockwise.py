"""Graphs that take any number of rows, in blocks of a few fixed sizes that compile once."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np

import croton
import croton.tensor as T

LONG_BLOCK = 4096  # rows
STEP = 8  # from each size of block to the next
LARGEST_BLOCK, CACHED_BLOCK = 2**22, 2**18  # numbers

_PRESENT = np.repeat(np.array([1, 0], np.float32), STEP * LONG_BLOCK)  # Every mask is a slice.


class Blockwise:
    """Called as `f(rows, *whole)`, it applies `expression(*blocks, *whole)` block by block.

    Outputs have a row for each row, but for the last `totals` of them, which are summed over the
    blocks. An expression with totals first takes `present`: 1 for a row, and 0 for padding.
    """

    def __init__(self, expression: Callable[..., Any], totals: int = 0) -> None:
        self.expression = expression
        self.totals = totals
        # One function for all shapes would come to leave them open, and run more slowly.
        self.compiled = lru_cache(maxsize=64)(self._compile)

    def __call__(
        self,
        rows: Sequence[np.ndarray],
        *whole: np.ndarray | np.generic,
        chosen: np.ndarray | None = None,
        device: str | None = None,
    ) -> Any:
        """`rows` are arrays of one length. `chosen` lists the rows to take; by default, all."""
        types = [(a.dtype, (None, *a.shape[1:])) for a in rows]
        types += [(a.dtype, a.shape) for a in whole]
        count = len(rows[0] if chosen is None else chosen)
        width = max(prod(array.shape[1:]) for array in (*rows, *whole))
        pieces: list[list[np.ndarray]] = []
        totals: list[np.ndarray] = []
        for start, filled, size in _spans(count, width):
            function = self.compiled(device, croton.config.mode, size, *types)
            span = slice(start, start + filled)
            if chosen is None and filled == size:
                blocks = [array[span] for array in rows]
            else:
                index = np.zeros(size, np.intp)  # The first row serves as padding.
                index[:filled] = np.arange(start, span.stop) if chosen is None else chosen[span]
                blocks = [array.take(index, axis=0) for array in rows]
            if self.totals:
                outputs = function(_PRESENT[STEP * LONG_BLOCK - filled :][:size], *blocks, *whole)
                parts, outputs = outputs[-self.totals :], outputs[: -self.totals]
                totals = list(map(np.add, totals, parts)) or parts
            else:
                outputs = function(*blocks, *whole)
            pieces.append(outputs)
        results = [np.concatenate(piece)[:count] for piece in zip(*pieces, strict=True)] + totals
        return results[0] if len(results) == 1 else results

    def for_one_block(self, *arrays: np.ndarray, device: str | None) -> Callable[..., Any]:
        """The function itself, for a caller that pads its few rows once and then calls it often."""
        types = [(a.dtype, a.shape) for a in arrays]
        return self.compiled(device, croton.config.mode, len(arrays[0]), *types)

    def _compile(
        self, device: str | None, mode: Any, size: int, *types: tuple
    ) -> Callable[..., Any]:
        if self.totals:
            types = ((_PRESENT.dtype, _PRESENT.shape), *types)
        inputs = [T.TensorType(dtype.name, (False,) * len(shape))() for dtype, shape in types]
        outputs = self.expression(*inputs)
        outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
        return croton.function(inputs, outputs, mode=mode, device=device)


def with_totals(count: int) -> Callable[[Callable[..., Any]], Blockwise]:
    return partial(Blockwise, totals=count)


def _spans(count: int, width: int) -> Iterator[tuple[int, int, int]]:
    """Each block's start, rows and padded size. Short ones come last, to need less padding."""
    short = max(1, min(LONG_BLOCK, LARGEST_BLOCK // width) // STEP)
    sizes = [STEP * short, short]
    if STEP * LONG_BLOCK * width <= CACHED_BLOCK:  # For narrow rows, calls cost more than the work.
        sizes.insert(0, STEP * LONG_BLOCK)
    start = 0
    for size in sizes:
        while count - start > (0 if size == short else size * 3 // 4):
            yield start, min(size, count - start), size
            start += size
