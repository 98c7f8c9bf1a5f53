"""What the runner needs and Numba lacks: raw words, atomics, and calls through addresses."""

from __future__ import annotations

from collections.abc import Callable
from platform import machine
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .records import WORD

INT32, INT64 = ir.IntType(32), ir.IntType(64)
ON_X86 = machine() == "x86_64"
FLUSH_DENORMALS = 0x8040 if ON_X86 else 1 << 24  # MXCSR's FTZ and DAZ, or FPCR's FZ


def on_words(count: int, emit: Callable[..., ir.Value | None]) -> Any:
    """A Numba function of `count` words, whose body is whatever `emit` writes."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return emit(builder, *args) or INT64(0)

    typed = types.int64(*[types.int64] * count), generate
    by_count = {
        0: lambda context: typed,
        1: lambda context, a: typed,
        2: lambda context, a, b: typed,
        3: lambda context, a, b, c: typed,
        4: lambda context, a, b, c, d: typed,
        5: lambda context, a, b, c, d, e: typed,
    }
    return intrinsic(by_count[count])


def field(builder: ir.IRBuilder, record: ir.Value, n: ir.Value) -> ir.Value:
    address = builder.add(record, builder.mul(n, INT64(WORD)))
    return builder.inttoptr(address, INT64.as_pointer())


def call_named(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def emit_read(builder: ir.IRBuilder, record: ir.Value, n: ir.Value) -> ir.Value:
    return builder.load_atomic(field(builder, record, n), "acquire", WORD)


def emit_write(builder: ir.IRBuilder, record: ir.Value, n: ir.Value, value: ir.Value) -> None:
    builder.store_atomic(value, field(builder, record, n), "release", WORD)


def emit_add(builder: ir.IRBuilder, record: ir.Value, n: ir.Value, value: ir.Value) -> ir.Value:
    return builder.atomic_rmw("add", field(builder, record, n), value, "acq_rel")


def emit_replace(builder: ir.IRBuilder, record: ir.Value, n: ir.Value, *old_new: ir.Value) -> Any:
    outcome = builder.cmpxchg(field(builder, record, n), *old_new, "acq_rel", "acquire")
    return builder.zext(builder.extract_value(outcome, 1), INT64)


def emit_call(builder: ir.IRBuilder, address: ir.Value, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(INT64, [INT64] * len(args))
    return builder.call(builder.inttoptr(address, kind.as_pointer()), args)


def emit_pause(builder: ir.IRBuilder) -> None:
    if ON_X86:
        call_named(builder, "llvm.x86.sse2.pause", ir.VoidType())
    else:
        call_named(builder, "llvm.aarch64.hint", ir.VoidType(), INT32(1))


def emit_float_mode(builder: ir.IRBuilder) -> ir.Value:
    if not ON_X86:
        return call_named(builder, "llvm.aarch64.get.fpcr", INT64)
    cell = cgutils.alloca_once(builder, INT32)
    call_named(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), cell)
    return builder.zext(builder.load(cell), INT64)


def emit_set_float_mode(builder: ir.IRBuilder, mode: ir.Value) -> None:
    if ON_X86:
        cell = cgutils.alloca_once_value(builder, builder.trunc(mode, INT32))
        call_named(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), cell)
    else:
        call_named(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), mode)


read = on_words(2, emit_read)
write = on_words(3, emit_write)
add = on_words(3, emit_add)
replace = on_words(4, emit_replace)  # 1 if the field held the old value and now holds the new
call_system = on_words(3, emit_call)  # for C functions of up to two arguments
call_kernel = on_words(5, emit_call)
pause = on_words(0, emit_pause)
float_mode = on_words(0, emit_float_mode)
set_float_mode = on_words(1, emit_set_float_mode)
release_gil = on_words(0, lambda builder: call_named(builder, "PyEval_SaveThread", INT64))
take_gil = on_words(
    1, lambda builder, state: call_named(builder, "PyEval_RestoreThread", INT64, state)
)
python_integer = on_words(
    1, lambda builder, n: call_named(builder, "PyLong_FromLongLong", INT64, n)
)
