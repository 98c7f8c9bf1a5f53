"""What the threads of a block can do: read and write memory, wait, and exchange values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
from llvmlite import ir

from ...codegen.access import Place, advance
from ...codegen.values import INT32, VOID, Code, Value
from ..chip import WARP, WIDEST_ACCESS

GLOBAL_POINTER, SHARED_POINTER = ir.PointerType(addrspace=1), ir.PointerType(addrspace=3)
WHOLE_WARP = INT32(-1)


class Memory(Place):
    """The elements from an address on. Adding to it moves the address."""

    def __add__(self, elements: Value | int) -> Memory:
        distance = elements if isinstance(elements, int) else elements.cast("int64")
        return replace(self, pointer=advance(self.code, self.pointer, self.dtype, distance))

    @property
    def alignment(self) -> int:
        """A run of elements travels as one vector, and must be aligned as one."""
        return min(WIDEST_ACCESS, self.lanes * super().alignment)

    def read_run(self, count: int) -> list[Value]:
        vector = replace(self, lanes=count).read()
        return [vector.lane(n) for n in range(count)]

    def write_run(self, values: Sequence[Value]) -> None:
        vector = values[0].spread(len(values))
        for n, value in enumerate(values[1:], start=1):
            vector = vector.like(
                self.code.builder.insert_element(vector.llvm, value.llvm, INT32(n))
            )
        replace(self, lanes=len(values)).write(vector)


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

    def repeat(self, times: int, body: Callable[[Value], None]) -> None:
        self.code.repeat(self.count(0), times, body)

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
