"""Refusing what will not fit, before the time is spent on reading it."""

from croton_kernels.host import usable_memory
from croton_models.errors import InputError


def memory_limit() -> int:
    """Half of the machine's memory in bytes. Splitting and training need the other half."""
    return usable_memory() // 2


def require_memory(size: int, what: str, advice: str) -> None:
    limit = memory_limit()
    if size > limit:
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, over the limit of {limit / 1e9:,.1f} GB "
            f"(half of this machine's memory); {advice}"
        )
