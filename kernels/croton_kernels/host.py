"""The cores and the memory that this process may use, in a container too."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from math import ceil
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def allowed_cores() -> set[int]:
    has_affinity = hasattr(os, "sched_getaffinity")
    return os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))


def usable_cores() -> int:
    quotas = limits(["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min([len(allowed_cores()), *(ceil(quota / period) for quota, period in quotas)])


@cache
def usable_memory() -> int:
    """In bytes."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    caps = limits(["memory.limit_in_bytes"], ["memory.max"])
    return min([installed, *(cap for (cap,) in caps)])


def limits(version_1: list[str], version_2: list[str]) -> Iterator[list[int]]:
    """The numbers in those files, for this process's control group and each above that sets any."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        for group in (Path(path), *Path(path).parents):
            folder = CGROUPS / controllers / group.relative_to("/")
            files = [folder / name for name in (version_1 if controllers else version_2)]
            if all(os.access(file, os.R_OK) for file in files):
                words = " ".join(file.read_text() for file in files).split()
                if words[0].isdecimal():
                    yield list(map(int, words))
