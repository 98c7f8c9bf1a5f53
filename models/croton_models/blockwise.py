"""Graphs that take any number of rows, in blocks of fixed sizes, so that they compile once."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

import croton
import croton.tensor as T

LONGEST_BLOCK = 4096
LARGEST_BLOCK = 2**22  # numbers
SHORT_BLOCKS_IN_A_LONG = 8

_PRESENT = np.repeat(np.array([1, 0], np.float32), LONGEST_BLOCK)  # Every mask is a slice of it.


class Blockwise:
    """Called as `f(rows, *whole)`, it applies `expression(*blocks, *whole)` block by block.

    Outputs have a row for each row, but for the last `totals` of them, which are summed over the
    blocks. An expression with totals first takes `present`: 1 for a row, and 0 for padding.
    """

    def __init__(self, expression: Callable[..., Any], totals: int = 0) -> None:
        self.expression = expression
        self.totals = totals
        self.compiled = cache(self._compile)

    def __call__(
        self,
        rows: Sequence[np.ndarray],
        *whole: np.ndarray | np.generic,
        chosen: np.ndarray | None = None,
        device: str | None = None,
    ) -> Any:
        """`rows` are arrays of one length. `chosen` lists the rows to take; by default, all."""
        types = tuple((array.dtype, array.ndim) for array in (*rows, *whole))
        function = self.compiled(types, device, croton.config.mode)
        count = len(rows[0] if chosen is None else chosen)
        results: list[np.ndarray] = []
        for start, stop, size in _spans(count, width=rows[0][0].size):
            filled = stop - start
            if chosen is None and filled == size:
                blocks = [array[start:stop] for array in rows]
            else:
                index = np.zeros(size, np.intp)  # The first row serves as padding.
                index[:filled] = np.arange(start, stop) if chosen is None else chosen[start:stop]
                blocks = [array.take(index, axis=0) for array in rows]
            if self.totals:
                blocks.insert(0, _PRESENT[LONGEST_BLOCK - filled :][:size])
            outputs = function(*blocks, *whole)
            rowwise = len(outputs) - self.totals
            if start == 0:
                results = [np.empty((count, *o.shape[1:]), o.dtype) for o in outputs[:rowwise]]
                results += outputs[rowwise:]
            else:
                for total, output in zip(results[rowwise:], outputs[rowwise:], strict=True):
                    total += output
            for result, output in zip(results, outputs[:rowwise], strict=False):
                result[start:stop] = output[:filled]
        return results[0] if len(results) == 1 else results

    def _compile(self, types: tuple, device: str | None, mode: str) -> Callable[..., Any]:
        if self.totals:
            types = ((_PRESENT.dtype, 1), *types)
        inputs = [T.TensorType(dtype.name, (False,) * rank)() for dtype, rank in types]
        outputs = self.expression(*inputs)
        outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
        return croton.function(inputs, outputs, mode=mode, device=device)


def with_totals(count: int) -> Callable[[Callable[..., Any]], Blockwise]:
    return partial(Blockwise, totals=count)


def _spans(count: int, width: int) -> Iterator[tuple[int, int, int]]:
    """Each block's start, stop and padded size. Short blocks at the end keep the padding small."""
    short = max(1, min(LONGEST_BLOCK, LARGEST_BLOCK // width) // SHORT_BLOCKS_IN_A_LONG)
    long = short * SHORT_BLOCKS_IN_A_LONG
    start = 0
    while start < count:
        size = long if count - start >= long else short
        yield start, min(start + size, count), size
        start += size
