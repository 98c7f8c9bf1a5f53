"""Typed LLVM values with Python's operators, and the builder that they write to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
from llvmlite import ir

POINTER = ir.PointerType()
INT32, INT64, VOID = ir.IntType(32), ir.IntType(64), ir.VoidType()
RELATIONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}

Operand: TypeAlias = "Value | float"


def bits_of(dtype: str) -> int:
    return 1 if dtype == "bool" else 8 * np.dtype(dtype).itemsize


@cache
def llvm_type(dtype: str, lanes: int = 1) -> ir.Type:
    if lanes > 1:
        return ir.VectorType(llvm_type(dtype), lanes)
    if dtype.startswith("float"):
        return ir.FloatType() if dtype == "float32" else ir.DoubleType()
    return ir.IntType(bits_of(dtype))


def overload_name(dtype: str, lanes: int) -> str:
    """How the name of an LLVM intrinsic spells a type."""
    scalar = llvm_type(dtype).intrinsic_name
    return f"v{lanes}{scalar}" if lanes > 1 else scalar


class Splat(ir.Constant):
    """A constant vector of one number, which llvmlite would spell out for every lane."""

    def __init__(self, kind: ir.Type, element: ir.Constant) -> None:
        self.type, self.constant = kind, element

    def _get_reference(self) -> str:
        return f"splat ({self.constant})"


def _operator(floating: str, signed: str, unsigned: str = "") -> Callable[[Value, Operand], Value]:
    """An operator from the builder's methods for each kind of number."""

    def apply(self: Value, other: Operand) -> Value:
        a, b = self.code.align(self, other)
        name = floating if a.is_float else signed if a.is_signed else unsigned or signed
        return a.like(getattr(a.code.builder, name)(a.llvm, b.llvm))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """One number, or one for each lane. A single number is spread wherever it meets a vector."""

    code: Code
    llvm: ir.Value
    dtype: str
    lanes: int

    __add__ = __radd__ = _operator("fadd", "add")
    __sub__ = _operator("fsub", "sub")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __truediv__ = _operator("fdiv", "sdiv", "udiv")  # integers truncate
    __floordiv__ = __truediv__  # for counts, which are not negative
    __mod__ = _operator("frem", "srem", "urem")
    __and__ = _operator("", "and_")
    __or__ = _operator("", "or_")
    __xor__ = _operator("", "xor")
    __lshift__ = _operator("", "shl")
    __rshift__ = _operator("", "ashr", "lshr")

    @property
    def is_float(self) -> bool:
        return self.dtype[0] == "f"

    @property
    def is_signed(self) -> bool:
        return self.dtype[0] == "i"

    @property
    def bits(self) -> int:
        return bits_of(self.dtype)

    def like(self, llvm: ir.Value, dtype: str = "") -> Value:
        return Value(self.code, llvm, dtype or self.dtype, self.lanes)

    def __rsub__(self, other: float) -> Value:
        return self.code.constant(other, self.dtype) - self

    def __neg__(self) -> Value:
        return self.like(self.code.builder.fneg(self.llvm)) if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ (1 if self.dtype == "bool" else -1)

    def __abs__(self) -> Value:
        if self.is_float:
            return self.intrinsic("fabs")
        return (self < 0).select(-self, self) if self.is_signed else self

    def compare(self, relation: str, other: Operand) -> Value:
        a, b = self.code.align(self, other)
        builder = self.code.builder
        if a.is_float:
            test = builder.fcmp_unordered if relation == "ne" else builder.fcmp_ordered
        else:
            test = builder.icmp_signed if a.is_signed else builder.icmp_unsigned
        return a.like(test(RELATIONS[relation], a.llvm, b.llvm), "bool")

    def __lt__(self, other: Operand) -> Value:
        return self.compare("lt", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("gt", other)

    def equals(self, other: Operand) -> Value:
        return self.compare("eq", other)

    def is_nan(self) -> Value:
        return self.compare("ne", self)

    def select(self, yes: Operand, no: Operand) -> Value:
        a, b = (v.spread(self.lanes) for v in self.code.align(yes, no))
        return a.like(self.code.builder.select(self.llvm, a.llvm, b.llvm))

    def intrinsic(self, name: str, *others: Operand) -> Value:
        args = self.code.align(self, *others)
        a = args[0]
        full_name = f"llvm.{name}.{overload_name(a.dtype, a.lanes)}"
        return a.like(self.code.call(full_name, a.llvm.type, *(arg.llvm for arg in args)))

    def fma(self, factor: Operand, addend: Operand) -> Value:
        return self.intrinsic("fmuladd", factor, addend)

    def spread(self, lanes: int) -> Value:
        if lanes <= self.lanes:
            return self
        builder, kind = self.code.builder, llvm_type(self.dtype, lanes)
        if isinstance(self.llvm, ir.Constant):
            return Value(self.code, Splat(kind, self.llvm), self.dtype, lanes)
        one = builder.insert_element(kind(ir.Undefined), self.llvm, INT32(0))
        zeros = ir.VectorType(INT32, lanes)(None)
        return Value(self.code, builder.shuffle_vector(one, one, zeros), self.dtype, lanes)

    def shuffle(self, other: Value, picks: Sequence[int]) -> Value:
        """The chosen lanes of this vector followed by `other`."""
        mask = ir.VectorType(INT32, len(picks))(list(picks))
        picked = self.code.builder.shuffle_vector(self.llvm, other.llvm, mask)
        return Value(self.code, picked, self.dtype, len(picks))

    def pieces(self, lanes: int) -> list[Value]:
        if lanes == self.lanes:
            return [self]
        return [self.shuffle(self, range(n, n + lanes)) for n in range(0, self.lanes, lanes)]

    def first(self, count: int) -> Value:
        return self.lane(0) if count == 1 else self.shuffle(self, range(count))

    def lane(self, n: int) -> Value:
        element = self.code.builder.extract_element(self.llvm, INT32(n))
        return Value(self.code, element, self.dtype, 1)

    def reinterpret(self, dtype: str) -> Value:
        return self.like(self.code.builder.bitcast(self.llvm, llvm_type(dtype, self.lanes)), dtype)

    def cast(self, dtype: str) -> Value:
        if dtype == self.dtype:
            return self
        if dtype == "bool":
            return self.compare("ne", 0)
        builder, kind = self.code.builder, llvm_type(dtype, self.lanes)
        bits, to_float = bits_of(dtype), dtype.startswith("float")
        if self.is_float and to_float:
            convert = builder.fpext if bits > self.bits else builder.fptrunc
        elif self.is_float:
            return self._truncate(dtype)
        elif to_float:
            convert = builder.sitofp if self.is_signed else builder.uitofp
        elif bits < self.bits:
            convert = builder.trunc
        else:
            convert = builder.sext if self.is_signed else builder.zext
        return self.like(convert(self.llvm, kind), dtype)

    def _truncate(self, dtype: str) -> Value:
        """Float to integer. A value out of range is undefined to LLVM, so none may reach it."""
        wide = {"uint64": "uint64", "int64": "int64", "uint32": "int64"}.get(dtype, "int32")
        limits = np.iinfo(wide)
        fits = self.compare("ge", float(limits.min)) & (self < float(limits.max + 1))
        convert = self.code.builder.fptoui if wide == "uint64" else self.code.builder.fptosi
        safe = fits.select(self, float(limits.min))
        return self.like(convert(safe.llvm, llvm_type(wide, self.lanes)), wide).cast(dtype)


def concatenated(pieces: Sequence[Value]) -> Value:
    """Of equal vectors, as many as a power of two."""
    if len(pieces) == 1:
        return pieces[0]
    half = len(pieces) // 2
    low, high = concatenated(pieces[:half]), concatenated(pieces[half:])
    return low.shuffle(high, range(2 * low.lanes))


def digits(number: Value, sizes: Sequence[Operand]) -> list[Value]:
    """The row-major index of element `number`. The first digit takes any excess."""
    found = []
    for size in reversed(sizes[1:]):
        found.append(number % size)
        number = number // size
    return [number, *reversed(found)] if sizes else []


class Code:
    """Writes one function. `x86_bytes` is the size of a vector register, on those processors."""

    def __init__(self, function: ir.Function, x86_bytes: int = 0) -> None:
        self.function, self.x86_bytes = function, x86_bytes
        self.builder = ir.IRBuilder(function.append_basic_block())

    def constant(self, value: float, dtype: str) -> Value:
        if dtype.startswith("float"):
            with np.errstate(over="ignore"):
                value = float(np.array(value, dtype))
        else:
            value = int(value)
        return Value(self, llvm_type(dtype)(value), dtype, 1)

    def vector(self, values: Sequence[int], dtype: str) -> Value:
        return Value(self, llvm_type(dtype, len(values))(list(values)), dtype, len(values))

    def align(self, *operands: Operand) -> list[Value]:
        """The operands with one dtype and one number of lanes."""
        values = [operand for operand in operands if isinstance(operand, Value)]
        lanes, dtype = max(value.lanes for value in values), values[0].dtype
        return [
            (v if isinstance(v, Value) else self.constant(v, dtype)).spread(lanes) for v in operands
        ]

    def call(self, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
        module = self.function.module
        callee = module.globals.get(name) or ir.Function(
            module, ir.FunctionType(result, [arg.type for arg in args]), name
        )
        return self.builder.call(callee, args)

    def repeat(
        self, start: Value | int, stop: Value | int, body: Callable[[Value], object]
    ) -> None:
        """A loop that carries nothing."""

        def once(count: Value, _: object) -> list[Value]:
            body(count)
            return []

        self.loop(start, stop, [], once)

    def loop(
        self,
        start: Value | int,
        stop: Value | int,
        carried: Sequence[Value],
        body: Callable[[Value, Sequence[Value]], Sequence[Value]],
    ) -> Sequence[Value]:
        """Runs `body` for each count from `start` up to `stop`, keeping `carried` in registers."""
        builder = self.builder
        first = start if isinstance(start, Value) else self.constant(start, "int64")
        before = builder.block
        inside, after = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch((first < stop).llvm, inside, after)

        builder.position_at_end(inside)
        count, *state = (value.like(builder.phi(value.llvm.type)) for value in (first, *carried))
        results = body(count, state)
        following, last = count + 1, builder.block
        builder.cbranch((following < stop).llvm, inside, after)

        builder.position_at_end(after)
        final = [value.like(builder.phi(value.llvm.type)) for value in carried]
        joins = [
            (count, first, following),
            *zip(state, carried, results, strict=True),
            *zip(final, carried, results, strict=True),
        ]
        for phi, on_entry, after_a_round in joins:
            phi.llvm.add_incoming(on_entry.llvm, before)
            phi.llvm.add_incoming(after_a_round.llvm, last)
        return final
