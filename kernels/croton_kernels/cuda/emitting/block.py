"""What the threads of a block can do: read and write memory, wait, and exchange values."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
from llvmlite import ir

from ...codegen.access import advance, stored_dtype
from ...codegen.values import INT32, VOID, Code, Value, llvm_type
from ..chip import WARP, WIDEST_ACCESS

GLOBAL_POINTER, SHARED_POINTER = ir.PointerType(addrspace=1), ir.PointerType(addrspace=3)
WHOLE_WARP = INT32(-1)


@dataclass(frozen=True)
class Memory:
    """The elements from an address on. Adding to it moves the address."""

    code: Code
    pointer: ir.Value
    dtype: str

    def __add__(self, elements: Value | int) -> Memory:
        distance = elements if isinstance(elements, int) else elements.cast("int64")
        return replace(self, pointer=advance(self.code, self.pointer, self.dtype, distance))

    def alignment(self, count: int) -> int:
        return min(WIDEST_ACCESS, count * np.dtype(self.dtype).itemsize)

    def read(self, count: int = 1) -> list[Value]:
        """Several elements are read as one vector, and must be aligned as one."""
        stored = stored_dtype(self.dtype)
        kind = llvm_type(stored, count)
        found = self.code.builder.load(self.pointer, align=self.alignment(count), typ=kind)
        vector = Value(self.code, found, stored, count).cast(self.dtype)
        return [vector.lane(n) for n in range(count)] if count > 1 else [vector]

    def write(self, *values: Value) -> None:
        builder, stored = self.code.builder, stored_dtype(self.dtype)
        whole, *_ = elements = [value.cast(stored).llvm for value in values]
        if len(values) > 1:
            whole = llvm_type(stored, len(values))(ir.Undefined)
            for n, element in enumerate(elements):
                whole = builder.insert_element(whole, element, INT32(n))
        builder.store(whole, self.pointer, align=self.alignment(len(values)))


class Block:
    """`counter` is the dtype of loop counters and offsets: 32 bits wherever they suffice."""

    def __init__(self, code: Code, counter: str) -> None:
        self.code, self.counter = code, counter
        self.thread, self.number = map(self.special_register, ("tid.x", "ctaid.x"))
        kind = ir.ArrayType(ir.IntType(8), 0)  # of the size that the launch asks for
        self._shared = ir.GlobalVariable(code.function.module, kind, "shared")
        self._shared.addrspace, self._shared.type = SHARED_POINTER.addrspace, SHARED_POINTER
        self._shared.align = WIDEST_ACCESS

    def special_register(self, name: str) -> Value:
        found = self.code.call(f"llvm.nvvm.read.ptx.sreg.{name}", INT32)
        return Value(self.code, found, "uint32", 1).cast(self.counter)

    def count(self, n: Value | int) -> Value:
        return n if isinstance(n, Value) else self.code.constant(n, self.counter)

    def shared(self, dtype: str) -> Memory:
        return Memory(self.code, self._shared, dtype)

    def only_if(self, condition: Value) -> AbstractContextManager[object]:
        return self.code.builder.if_then(condition.llvm)

    def barrier(self) -> None:
        self.code.call("llvm.nvvm.barrier0", VOID)

    def exchange(self, value: Value, distance: int) -> Value:
        """The value of the thread in this warp whose number differs in the bit `distance`."""

        def swap(word: Value) -> Value:
            operands = word.cast("uint32").llvm, INT32(distance), INT32(WARP - 1)
            found = self.code.call("llvm.nvvm.shfl.sync.bfly.i32", INT32, WHOLE_WARP, *operands)
            return word.like(found, "uint32").cast("uint64")

        bits = as_word(value)
        return from_word(
            swap(bits) | (swap(bits >> 32) << 32 if value.bits > 32 else 0), value.dtype
        )


def as_word(value: Value) -> Value:
    """The bits of a value, in the low end of 64."""
    bits = value if value.dtype == "bool" else value.reinterpret(f"uint{value.bits}")
    return bits.cast("uint64")


def from_word(word: Value, dtype: str) -> Value:
    if dtype == "bool":
        return word.cast(dtype)
    return word.cast(f"uint{8 * np.dtype(dtype).itemsize}").reinterpret(dtype)


def digits(number: Value, sizes: Sequence[int]) -> list[Value]:
    """The row-major index of element `number`. The first digit takes any excess."""
    found = []
    for size in reversed(sizes[1:]):
        found.append(number % size)
        number = number / size
    return [number, *reversed(found)] if sizes else []
