"""The checking mode, in which a kernel that strays by one element crashes or gives NaN."""

from __future__ import annotations

import ctypes
import mmap

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..ir import Layout, Routine
from ..ir.layout import round_up
from .executable import Executable

POISON = 0xFF  # in every byte of a float, this is a NaN
GUARD = 16 * mmap.PAGESIZE  # wide, because a row too many may lie pages away
PROT_NONE = 0


class Guarded(Executable):
    """Rehearses each call twice on copies, then runs it for real. All three must agree.

    In a rehearsal each buffer has memory of its own, against a guard page: before it the first
    time, and after it the second. Whatever has not been written yet holds NaN.
    """

    def __init__(self, routine: Routine) -> None:
        super().__init__(routine)
        self.unguarded, self.run = self.run, self.guarded

    def guarded(self, arrays: tuple[np.ndarray, ...]) -> int:
        for array in (*arrays[len(self.routine.arguments) :], *self.temporaries):
            array.reshape(-1).view(np.uint8)[:] = POISON
        rehearsals = [self.rehearse(arrays, at_end) for at_end in (False, True)]
        status = self.unguarded(arrays)
        for rehearsed, copies in rehearsals:
            pairs = zip(arrays, copies, strict=True)
            if rehearsed != status or any(a.tobytes() != b.tobytes() for a, b in pairs):
                raise AssertionError("a routine's results depend on where its buffers lie")
        return status

    def rehearse(
        self, arrays: tuple[np.ndarray, ...], at_end: bool
    ) -> tuple[int, list[np.ndarray]]:
        layouts = dict(enumerate(self.routine.arguments.values()))
        everything = [*arrays, *self.constants, *self.temporaries]
        copies = [fenced_copy(a, layouts.get(n), at_end) for n, a in enumerate(everything)]
        usual = self.addresses.copy()
        self.addresses[:] = [copy.ctypes.data for copy in copies]
        try:
            return self.unguarded(tuple(copies[: len(arrays)])), copies[: len(arrays)]
        finally:
            self.addresses[:] = usual


def fenced_copy(array: np.ndarray, layout: Layout | None, at_end: bool) -> np.ndarray:
    """A copy with the same strides, and with the padding that its layout promises."""
    low, high = byte_bounds(array) if array.size else (array.ctypes.data,) * 2
    # Not the layout's size, because the number of rows may be open.
    padded = len(array) * array.strides[0] if layout and layout.padding > 1 else 0
    length = max(high - low, padded)
    memory = fenced(length, at_end)
    copy: np.ndarray = np.ndarray(
        array.shape, array.dtype, memory, array.ctypes.data - low, array.strides
    )
    copy[...] = array
    return copy


def fenced(length: int, at_end: bool) -> np.ndarray:
    """Poisoned bytes that end, or else begin, where memory may not be touched."""
    inside = round_up(length, mmap.PAGESIZE)
    region = np.frombuffer(mmap.mmap(-1, inside + 2 * GUARD, mmap.MAP_PRIVATE), np.uint8)
    region[GUARD:-GUARD] = POISON
    for guard in (region[:GUARD], region[-GUARD:]):
        address = ctypes.c_void_p(guard.ctypes.data)
        if ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(GUARD), PROT_NONE):
            raise MemoryError("the system allows no more guard pages")
    start = GUARD + (inside - length) * at_end
    return region[start : start + length]
