"""Calls to the C library's mathematics, on whole vectors where glibc's libmvec has them."""

from __future__ import annotations

import ctypes
from contextlib import suppress
from functools import cache

from llvmlite import ir

from .values import INT32, Code, Value, concatenated, llvm_type

VECTOR_ABI = {16: "b", 32: "d", 64: "e"}  # how a symbol names each x86 register, by its bytes
INEXACT_ON_VECTORS = {"log10"}  # it misses 1e7, so that rounding up would count a digit too many


@cache
def vector_library() -> ctypes.CDLL | None:
    """Loading it also puts its symbols where the linker looks."""
    with suppress(OSError):
        return ctypes.CDLL("libmvec.so.1", ctypes.RTLD_GLOBAL)
    return None


def through_library(name: str, *operands: Value) -> Value:
    code = operands[0].code
    args = code.align(*operands)
    x = args[0]
    symbol = f"{name}f" if x.dtype == "float32" else name
    if x.lanes > 1:
        lanes = min(x.lanes, 8 * code.x86_bytes // x.bits)
        abi = VECTOR_ABI.get(lanes * x.bits // 8)
        whole = f"_ZGV{abi}N{lanes}{'v' * len(args)}_{symbol}"
        if abi and symbol not in INEXACT_ON_VECTORS and hasattr(vector_library(), whole):
            pieces = zip(*(arg.pieces(lanes) for arg in args), strict=True)
            return concatenated([call(whole, *piece) for piece in pieces])
        symbol = by_lane(symbol, x, len(args))
    return call(symbol, *args)


def call(symbol: str, *args: Value) -> Value:
    x = args[0]
    return x.like(x.code.call(symbol, x.llvm.type, *(arg.llvm for arg in args)))


def by_lane(symbol: str, like: Value, arity: int) -> str:
    """Names a wrapper. It is not inlined, or every use would add a call for each lane."""
    module, kind, name = like.code.function.module, like.llvm.type, f"{symbol}.{like.lanes}"
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(kind, [kind] * arity), name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        code, result = Code(function), kind(ir.Undefined)
        for lane in map(INT32, range(like.lanes)):
            scalars = [code.builder.extract_element(arg, lane) for arg in function.args]
            one = code.call(symbol, llvm_type(like.dtype), *scalars)
            result = code.builder.insert_element(result, one, lane)
        code.builder.ret(result)
    return name
