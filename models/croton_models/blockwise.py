"""Graphs that take any number of rows, in blocks of two fixed sizes, so that they compile once."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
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

    def __init__(
        self, expression: Callable[..., Any], totals: int = 0, longest: int = LONGEST_BLOCK
    ) -> None:
        self.expression = expression
        self.totals = totals
        self.longest = longest
        # One function for all widths would come to leave them open, and run more slowly.
        self.compiled = lru_cache(maxsize=32)(self._compile)

    def __call__(
        self,
        rows: Sequence[np.ndarray],
        *whole: np.ndarray | np.generic,
        chosen: np.ndarray | None = None,
        device: str | None = None,
    ) -> Any:
        """`rows` are arrays of one length. `chosen` lists the rows to take; by default, all."""
        types = [(a.dtype, (None, *a.shape[1:])) for a in rows] + [
            (a.dtype, a.shape) for a in whole
        ]
        function = self.compiled(device, croton.config.mode, *types)
        count = len(rows[0] if chosen is None else chosen)
        pieces: list[list[np.ndarray]] = []
        totals: list[np.ndarray] = []
        for start, filled, size in self._spans(count, width=rows[0].size // len(rows[0])):
            span = slice(start, start + filled)
            if chosen is None and filled == size:
                blocks = [array[span] for array in rows]
            else:
                index = np.zeros(size, np.intp)  # The first row serves as padding.
                index[:filled] = np.arange(start, span.stop) if chosen is None else chosen[span]
                blocks = [array.take(index, axis=0) for array in rows]
            if self.totals:
                outputs = function(_PRESENT[LONGEST_BLOCK - filled :][:size], *blocks, *whole)
                parts, outputs = outputs[-self.totals :], outputs[: -self.totals]
                totals = list(map(np.add, totals, parts)) or parts
            else:
                outputs = function(*blocks, *whole)
            pieces.append(outputs)
        results = [np.concatenate(piece)[:count] for piece in zip(*pieces, strict=True)] + totals
        return results[0] if len(results) == 1 else results

    def for_one_block(self, *arrays: np.ndarray, device: str | None) -> Callable[..., Any]:
        """The function itself, for a caller that pads its few rows once and then calls it often."""
        return self.compiled(device, croton.config.mode, *((a.dtype, a.shape) for a in arrays))

    def _spans(self, count: int, width: int) -> Iterator[tuple[int, int, int]]:
        """Each block's start, rows and padded size. Short ones come last, to need less padding."""
        short = max(1, min(self.longest, LARGEST_BLOCK // width) // SHORT_BLOCKS_IN_A_LONG)
        long = short * SHORT_BLOCKS_IN_A_LONG
        start = 0
        while start < count:
            size = long if count - start > long - 2 * short else short
            yield start, min(size, count - start), size
            start += size

    def _compile(self, device: str | None, mode: Any, *types: tuple) -> Callable[..., Any]:
        if self.totals:
            types = ((_PRESENT.dtype, _PRESENT.shape), *types)
        inputs = [T.TensorType(dtype.name, (False,) * len(shape))() for dtype, shape in types]
        outputs = self.expression(*inputs)
        outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
        return croton.function(inputs, outputs, mode=mode, device=device)


def with_totals(
    count: int, longest: int = LONGEST_BLOCK
) -> Callable[[Callable[..., Any]], Blockwise]:
    return partial(Blockwise, totals=count, longest=longest)
