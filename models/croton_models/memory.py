"""Refusing what will not fit, before the time is spent on reading it."""

from pathlib import Path

import psutil

from croton_models.errors import InputError

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_limit() -> int:
    """Half of the machine's memory in bytes. Splitting and training need the other half."""
    total = psutil.virtual_memory().total
    if CONTAINER_LIMIT.exists() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        total = min(total, int(limit))
    return total // 2


def require_memory(size: int, what: str, advice: str) -> None:
    limit = memory_limit()
    if size > limit:
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, over the limit of {limit / 1e9:,.1f} GB "
            f"(half of this machine's memory); {advice}"
        )
