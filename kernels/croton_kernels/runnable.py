"""What every back end makes of a routine."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .ir import Kernel

Run = Callable[[tuple[np.ndarray, ...]], int]
"""Takes a routine's arguments and then its results. Gives 0, or the code of a check that failed."""


class Description(NamedTuple):
    kernel: Kernel
    schedule: str


class Runnable(Protocol):
    @property
    def run(self) -> Run: ...

    def describe(self) -> list[Description]:
        """The kernels as they are run, in order."""

    def run_timed(self, seconds: np.ndarray, arrays: tuple[np.ndarray, ...]) -> int:
        """As `run`, and adds the time of each kernel to `seconds`."""
