"""What schedules need to know of a GPU."""

import os
from dataclasses import dataclass, field

WARP = 32
THREADS = 256  # in every block, so that any two kernels can share a launch
MOST_SHARED = 96 * 1024  # bytes that a block may have on every GPU from sm_80 on
WIDEST_ACCESS = 16  # bytes


def tf32_is_allowed() -> bool:
    return os.environ.get("CROTON_TF32", "0") not in ("", "0")


@dataclass(frozen=True)
class Chip:
    """By default, an H100."""

    multiprocessors: int = 132
    tf32: bool = field(default_factory=tf32_is_allowed)

    @property
    def full_grid(self) -> int:
        """The blocks that keep it busy."""
        return 2 * self.multiprocessors
