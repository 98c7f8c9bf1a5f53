"""What the machine is called, and the most that it can do."""

import platform
import re
from pathlib import Path

from croton_kernels.cpu.target import current_target, thread_count
from croton_models.bench import probes
from croton_models.bench.contest import Contest
from croton_models.bench.kernels import Gemm, Sum
from croton_models.bench.results import Peak
from croton_models.errors import BenchmarkFailed

CPU_INFO = Path("/proc/cpuinfo")


def describe(device: str) -> str:
    found = re.search(r"model name\s*: (.+)", CPU_INFO.read_text() if CPU_INFO.exists() else "")
    processor = found[1] if found else platform.machine()
    host = f"{processor}, {current_target().name}, {thread_count()} threads"
    return host if device == "cpu" else f"{device} beside {host}"


def measure_peak(device: str, dtype: str, contest: Contest) -> Peak:
    if device == "cuda":
        return gpu_peak(dtype, contest)
    return Peak(probes.flops(dtype), probes.bandwidth())


def gpu_peak(dtype: str, contest: Contest) -> Peak:
    """The best that any engine reaches on a large product and on a large sum."""
    product = contest.measure("peak product", Gemm(4096, 4096, 4096), dtype)
    total = contest.measure("peak sum", Sum(rows=2**14, columns=2**13, axis=1), dtype)
    if failure := product.failure or total.failure:
        raise BenchmarkFailed(f"cannot measure the GPU's peak: {failure}")
    multiplying, adding = (min(t.median for t in r.timings.values()) for r in (product, total))
    return Peak(product.flops / multiplying, total.traffic / adding)
