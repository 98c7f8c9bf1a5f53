"""Loads and stores of one value, of a run of lanes, or of lanes that are scattered."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from llvmlite import ir

from ..ir import Access, Axis, Load
from ..ir.layout import power_at_least
from .values import INT32, POINTER, VOID, Code, Value, concatenated, llvm_type, overload_name


@dataclass(frozen=True)
class Place:
    """`lanes` elements from `pointer` on or, with `offsets`, at those distances from it."""

    code: Code
    pointer: ir.Value
    dtype: str
    lanes: int = 1
    offsets: Value | None = None
    mask: Value | None = None

    @property
    def stored(self) -> str:
        return stored_dtype(self.dtype)

    @property
    def alignment(self) -> int:
        return np.dtype(self.dtype).itemsize

    def read(self) -> Value:
        kind = llvm_type(self.stored, self.lanes)
        if self.offsets or self.mask:
            name, where = self._masked("gather" if self.offsets else "load")
            found = self.code.call(name, kind, *where, kind(None))
        else:
            found = self.code.builder.load(self.pointer, align=self.alignment, typ=kind)
        return Value(self.code, found, self.stored, self.lanes).cast(self.dtype)

    def write(self, value: Value) -> None:
        llvm = value.cast(self.stored).spread(self.lanes).llvm
        if self.offsets or self.mask:
            name, where = self._masked("scatter" if self.offsets else "store")
            self.code.call(name, VOID, llvm, *where)
        else:
            self.code.builder.store(llvm, self.pointer, align=self.alignment)

    def _masked(self, verb: str) -> tuple[str, list[ir.Value]]:
        pointer, pointers = self.pointer, "p0"
        if self.offsets:
            pointer, pointers = (
                advance(self.code, pointer, self.dtype, self.offsets),
                f"v{self.lanes}p0",
            )
            pointer.type = ir.VectorType(POINTER, self.lanes)  # llvmlite does not infer this
        mask = (self.mask or self.code.constant(True, "bool")).spread(self.lanes)
        if self.mask and self.alignment * self.lanes > self.code.x86_bytes > 0:
            # LLVM cuts such a vector in halves. If it only then finds that one half's mask is
            # constant, it may abort, or load a half whose mask is all false.
            mask = mask if isinstance(mask.llvm, ir.Constant) else mask ^ hidden_false(self.code)
        name = f"llvm.masked.{verb}.{overload_name(self.stored, self.lanes)}.{pointers}"
        return name, [pointer, INT32(self.alignment), mask.llvm]


def is_spaced(access: Access, stride: int | None, lane: Axis) -> bool:
    """Whether `read_spaced` can serve a load."""
    return isinstance(access, Load) and stride in (-1, 2, 3, 4) and not (access.guard or lane.limit)


def read_spaced(
    code: Code, pointer: ir.Value, dtype: str, lanes: int, stride: int, live: int
) -> Value:
    """Lanes a few elements apart, from a few whole vectors: far cheaper than a gather."""
    span = (live - 1) * abs(stride) + 1
    first = (span - 1) * (stride < 0)
    mask = code.vector([n < span for n in range(lanes)], "bool") if span < lanes else None
    # The last vector overlaps the one before it, so that it reads nothing beyond the span.
    count, last = power_at_least(abs(stride)), max(0, span - lanes)
    starts = [min(n * lanes, last) for n in range(count)]
    pointers = (advance(code, pointer, dtype, start - first) for start in starts)
    wide = concatenated([Place(code, at, dtype, lanes, mask=mask).read() for at in pointers])
    held = [start + n for start in starts for n in range(lanes)]
    return wide.shuffle(wide, [held.index(first + stride * min(n, live - 1)) for n in range(lanes)])


def stored_dtype(dtype: str) -> str:
    return "uint8" if dtype == "bool" else dtype


def advance(code: Code, pointer: ir.Value, dtype: str, elements: Value | int) -> ir.Value:
    if isinstance(elements, int):
        if not elements:
            return pointer
        elements = code.constant(elements, "int64")
    return code.builder.gep(pointer, [elements.llvm], source_etype=llvm_type(stored_dtype(dtype)))


def prefetch(code: Code, pointer: ir.Value) -> None:
    read, keep_close, data = INT32(0), INT32(3), INT32(1)
    code.call("llvm.prefetch.p0", VOID, pointer, read, keep_close, data)


def hidden_false(code: Code) -> Value:
    """No instruction, but LLVM cannot know its value."""
    zero = code.builder.asm(ir.FunctionType(INT32, [INT32]), "", "=r,0", [INT32(0)], False)
    return Value(code, zero, "int32", 1).cast("bool")


def forget_memory(code: Code) -> None:
    """No instruction, but LLVM may not carry a loaded value past it."""
    code.builder.asm(ir.FunctionType(VOID, []), "", "~{memory}", [], side_effect=True)
