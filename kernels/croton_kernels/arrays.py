"""NumPy arrays whose memory suits the kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from ctypes import addressof, c_char
from functools import partial
from math import prod

import numpy as np

from .host import usable_memory
from .ir import Buffer, Layout
from .ir.layout import CACHE_LINE

WORTH_ALIGNING = 2**15  # bytes, for which vectors that span two cache lines cost more than a view
SHORTEST_PADDED_ROW = 3 * CACHE_LINE  # so that padding adds a third at most


def aligned_empty(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line."""
    room = np.empty(prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    address = addressof(c_char.from_buffer(room.data))  # `room.ctypes` would take microseconds
    return np.ndarray(shape, dtype, room, -address % CACHE_LINE)


def allocator(shape: Sequence[int], dtype: np.dtype) -> Callable[[], np.ndarray]:
    """Makes a new result at each call."""
    is_large = prod(shape) * dtype.itemsize >= WORTH_ALIGNING
    return partial(aligned_empty if is_large else np.empty, shape, dtype)


def require_memory(size: int, buffers: Iterable[Buffer]) -> None:
    """Refuses early: the system may grant more than it has, and kill the process on its use."""
    if size > (usable := usable_memory()):
        largest = max(buffers, key=lambda buffer: buffer.nbytes)
        raise MemoryError(
            f"this call needs {size / 2**30:,.1f} GiB of the {usable / 2**30:,.1f} there is; "
            f"its largest array is {largest.dtype}{list(largest.shape)}"
        )


def resident_layout(buffer: Buffer) -> Layout:
    """For arrays that stay from call to call. Long rows of a matrix start on cache lines."""
    if len(buffer.shape) == 2 and buffer.shape[1] * buffer.itemsize >= SHORTEST_PADDED_ROW:
        return Layout.rows(buffer, 1, CACHE_LINE // buffer.itemsize)
    return Layout.dense(buffer.shape)


def resident_copy(array: np.ndarray) -> np.ndarray:
    """A copy in the resident layout."""
    layout = resident_layout(Buffer(array.shape, array.dtype.name))
    memory = aligned_empty([layout.size], array.dtype)
    memory[:] = 0
    strides = [stride * array.itemsize for stride in layout.strides]
    copy: np.ndarray = np.ndarray(array.shape, array.dtype, memory, strides=strides)
    copy[...] = array
    return copy


def layout_of(array: np.ndarray) -> Layout | None:
    """How a kernel can read `array` where it is, or None if it must be copied first."""
    if array.flags.c_contiguous:
        return Layout.dense(array.shape)
    if array.ndim == 2 and array.strides[1] == array.itemsize and array.flags.aligned:
        return Layout((array.strides[0] // array.itemsize, 1), array.size, 1)
    return None
