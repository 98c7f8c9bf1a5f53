"""What the machine is called, and the most that it can do."""

import ctypes
import platform
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np
from llvmlite import ir

from croton_kernels.cpu import jit
from croton_kernels.cpu.target import current_target, thread_count
from croton_models.bench.contest import Contest
from croton_models.bench.kernels import Gemm, Sum
from croton_models.bench.results import Peak
from croton_models.errors import BenchmarkFailed

TRIALS = 8
LOOP_TURNS = 10_000_000
BEYOND_CACHES = 2**29  # bytes
CPU_INFO = Path("/proc/cpuinfo")


def describe(device: str) -> str:
    found = re.search(r"model name\s*: (.+)", CPU_INFO.read_text() if CPU_INFO.exists() else "")
    processor = found[1] if found else platform.machine()
    host = f"{processor}, {current_target().name}, {thread_count()} threads"
    return host if device == "cpu" else f"{device} beside {host}"


def measure_peak(device: str, dtype: str, contest: Contest) -> Peak:
    if device == "cuda":
        return gpu_peak(dtype, contest)
    return Peak(arithmetic_peak(np.dtype(dtype)), memory_peak())


def gpu_peak(dtype: str, contest: Contest) -> Peak:
    """The best that any engine reaches on a large product and on a large sum."""
    product = contest.measure("peak product", Gemm(4096, 4096, 4096), dtype)
    total = contest.measure("peak sum", Sum(rows=2**14, columns=2**13, axis=1), dtype)
    if failure := product.failure or total.failure:
        raise BenchmarkFailed(f"cannot measure the GPU's peak: {failure}")
    multiplying, adding = (min(t.median for t in r.timings.values()) for r in (product, total))
    return Peak(product.flops / multiplying, total.traffic / adding)


def arithmetic_peak(dtype: np.dtype) -> float:
    target = current_target()
    lanes, chains = target.vector_bytes // dtype.itemsize, target.registers * 3 // 4
    source = multiply_add_loop(dtype, lanes, chains)
    library = jit.load(source, lambda: source, target, ["spin"])
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["spin"])
    vectors = np.zeros((thread_count(), chains, lanes), dtype)
    return 2 * vectors.size * LOOP_TURNS / fastest(lambda part: spin(part.ctypes.data), vectors)


def memory_peak() -> float:
    parts = np.ones((thread_count(), BEYOND_CACHES // 4 // thread_count()), "int32")
    return parts.nbytes / fastest(np.max, parts)


def fastest(work: Callable[[np.ndarray], object], parts: np.ndarray) -> float:
    """The least time in which a thread for each part does `work`, which releases the GIL."""
    times = []
    with ThreadPoolExecutor(len(parts)) as pool:
        for _ in range(TRIALS):
            began = perf_counter()
            list(pool.map(work, parts))
            times.append(perf_counter() - began)
    return min(times)


def multiply_add_loop(dtype: np.dtype, lanes: int, chains: int) -> str:
    """LLVM IR that repeats `v = v * v + v` in registers, on enough vectors to hide the latency."""
    vector = ir.VectorType(ir.FloatType() if dtype == "float32" else ir.DoubleType(), lanes)
    word, module = ir.IntType(64), ir.Module()
    name = f"llvm.fmuladd.v{lanes}f{8 * dtype.itemsize}"
    multiply_add = ir.Function(module, ir.FunctionType(vector, [vector] * 3), name)
    spin = ir.Function(module, ir.FunctionType(ir.VoidType(), [vector.as_pointer()]), "spin")
    entry, loop, end = (spin.append_basic_block() for _ in range(3))
    build = ir.IRBuilder(entry)
    places = [build.gep(spin.args[0], [word(n)]) for n in range(chains)]
    before = [word(LOOP_TURNS), *(build.load(place, align=1) for place in places)]
    build.branch(loop)

    build.position_at_end(loop)
    turns, *vectors = during = [build.phi(value.type) for value in before]
    after = [build.sub(turns, word(1)), *(build.call(multiply_add, [v] * 3) for v in vectors)]
    for phi, first, following in zip(during, before, after, strict=True):
        phi.add_incoming(first, entry)
        phi.add_incoming(following, loop)
    build.cbranch(build.icmp_signed(">", after[0], word(0)), loop, end)

    build.position_at_end(end)
    for place, value in zip(places, after[1:], strict=True):
        build.store(value, place, align=1)
    build.ret_void()
    return str(module)
