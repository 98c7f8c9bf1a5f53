"""Two bare loops that find a CPU's limits. They owe nothing to the compiler that they judge."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from timeit import repeat

import numpy as np
from llvmlite import ir

from croton_kernels.arrays import aligned_empty
from croton_kernels.cpu import jit
from croton_kernels.cpu.target import current_target, thread_count

TRIALS = 8
MULTIPLY_ADD_TURNS = 10_000_000
BEYOND_CACHES = 2**29  # bytes
STREAMS = 4  # One alone leaves most of a core's prefetchers idle.


def flops(dtype: str) -> float:
    """Of multiply-adds in registers, on enough independent vectors to hide their latency."""
    vectors = for_each_thread(current_target().registers * 3 // 4, 1, dtype)
    seconds = least_time(vectors, MULTIPLY_ADD_TURNS, reading=False)
    return 2 * vectors.size * MULTIPLY_ADD_TURNS / seconds


@cache
def bandwidth() -> float:
    """The bytes read from memory in a second."""
    length = BEYOND_CACHES // (thread_count() * STREAMS * current_target().vector_bytes)
    length -= 999  # Streams that lie a power of two apart would compete for the same cache sets.
    vectors = for_each_thread(STREAMS, length, "float32")
    return vectors.nbytes / least_time(vectors, length, reading=True)


def for_each_thread(chains: int, length: int, dtype: str) -> np.ndarray:
    """Zeros, as (thread, chain, vector, lane)."""
    lanes = current_target().vector_bytes // np.dtype(dtype).itemsize
    vectors = aligned_empty([thread_count() * chains * length * lanes], np.dtype(dtype))
    vectors[:] = 0
    return vectors.reshape(-1, chains, length, lanes)


def least_time(vectors: np.ndarray, turns: int, reading: bool) -> float:
    source = loop(vectors[0], turns, reading)
    library = jit.load(source, lambda: source, current_target(), ["loop"])
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["loop"])  # It releases the GIL.
    addresses = [part.ctypes.data for part in vectors]
    with ThreadPoolExecutor(len(addresses)) as pool:
        return min(repeat(lambda: list(pool.map(call, addresses)), repeat=TRIALS, number=1))


def loop(vectors: np.ndarray, turns: int, reading: bool) -> str:
    """LLVM IR that repeats `v += x * x` in each chain, where `x` is `v` or the next vector read."""
    chains, length, lanes = vectors.shape
    vector = ir.VectorType(ir.FloatType() if vectors.itemsize == 4 else ir.DoubleType(), lanes)
    word, module = ir.IntType(64), ir.Module()
    name = f"llvm.fmuladd.v{lanes}f{8 * vectors.itemsize}"
    multiply_add = ir.Function(module, ir.FunctionType(vector, [vector] * 3), name)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [vector.as_pointer()]), "loop")
    entry, body, end = (function.append_basic_block() for _ in range(3))

    build = ir.IRBuilder(entry)
    starts = [build.gep(function.args[0], [word(n * length)]) for n in range(chains)]
    before = [word(0), *map(build.load, starts)]
    build.branch(body)

    build.position_at_end(body)
    turn, *sums = during = [build.phi(value.type) for value in before]
    after = [build.add(turn, word(1))]
    for start, v in zip(starts, sums, strict=True):
        x = build.load(build.gep(start, [turn])) if reading else v
        after.append(build.call(multiply_add, [x, x, v]))
    for phi, first, following in zip(during, before, after, strict=True):
        phi.add_incoming(first, entry)
        phi.add_incoming(following, body)
    build.cbranch(build.icmp_signed("<", after[0], word(turns)), body, end)

    build.position_at_end(end)
    for start, v in zip(starts, after[1:], strict=True):
        build.store(v, start)
    build.ret_void()
    return str(module)
