"""The processor that code is generated for, and how many threads may use it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache

from llvmlite import binding

from ..host import usable_cores

KIB = 1024


@dataclass(frozen=True)
class Target:
    name: str
    architecture: str
    cpu: str
    needs: tuple[str, ...]  # host features, by LLVM's names
    vector_bytes: int
    registers: int
    l1: int = 32 * KIB
    l2: int = 512 * KIB
    features: str = ""

    @property
    def x86_bytes(self) -> int:
        """Of a vector register of this `cpu`, or 0 if it is of another family."""
        return {"x86-64": 16, "x86-64-v3": 32, "x86-64-v4": 64}.get(self.cpu, 0)

    @property
    def triple(self) -> str:
        _, rest = binding.get_process_triple().split("-", 1)
        return f"{self.architecture}-{rest}"


AVX512_FEATURES = ("avx512f", "avx512vl", "avx512bw", "avx512dq")
TARGETS = {  # best first
    target.name: target
    for target in (
        Target("avx512", "x86_64", "x86-64-v4", AVX512_FEATURES, 64, 32, l2=1024 * KIB),
        Target("avx2", "x86_64", "x86-64-v3", ("avx2", "fma", "bmi2"), 32, 16),
        Target("sse2", "x86_64", "x86-64", (), 16, 16),
        Target("neon", "aarch64", "generic", (), 16, 32, features="+neon"),
    )
}


@cache
def supported_targets() -> dict[str, Target]:
    architecture = binding.get_process_triple().split("-")[0].replace("arm64", "aarch64")
    return {
        name: target
        for name, target in TARGETS.items()
        if target.architecture == architecture
        and all(binding.get_host_cpu_features().get(need) for need in target.needs)
    }


def current_target() -> Target:
    """The best instruction set that the host has, unless CROTON_CPU names a lesser one."""
    supported = supported_targets()
    if not supported:
        raise RuntimeError(f"croton cannot generate code for {binding.get_process_triple()}")
    name = os.environ.get("CROTON_CPU", "").lower() or next(iter(supported))
    if name not in supported:
        raise ValueError(f"CROTON_CPU is {name!r}, but this processor runs: {', '.join(supported)}")
    return supported[name]


def thread_count() -> int:
    wanted = os.environ.get("CROTON_THREADS")
    if not wanted:
        return usable_cores()
    if not wanted.strip().isdecimal() or not 1 <= int(wanted) <= 1024:
        raise ValueError(f"CROTON_THREADS must be a whole number from 1 to 1024, not {wanted!r}")
    return int(wanted)
