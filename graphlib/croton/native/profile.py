"""Where the time of a function goes, kernel by kernel."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Iterator
from textwrap import indent
from typing import TextIO

import numpy as np

from croton_kernels.ir import Buffer
from croton_kernels.ir.text import Listing
from croton_kernels.runnable import Description, Run, Runnable


class Timed:
    """A `Runnable` that keeps the times of another."""

    def __init__(self, inner: Runnable) -> None:
        self.inner, self.calls = inner, 0
        self.seconds = np.zeros(len(inner.describe()))
        self.run: Run = lambda arrays: self.run_timed(self.seconds, arrays)

    def describe(self) -> list[Description]:
        return self.inner.describe()

    def run_timed(self, seconds: np.ndarray, arrays: tuple[np.ndarray, ...]) -> int:
        spent = np.zeros_like(seconds)
        status = self.inner.run_timed(spent, arrays)
        if not status:
            # The first call pays for fresh pages and sleeping threads, so later ones replace it.
            seconds[:] = spent + seconds * (self.calls > 1)
            self.calls += 1
        return status

    def lines(self, listings: bool) -> Iterator[str]:
        means = self.seconds / max(1, self.calls - 1)
        yield f"{len(means)} kernel(s), {means.sum() * 1e6:.1f} us a call, {self.calls} calls"
        yield f"{'us':>10} {'share':>6} {'GFLOP/s':>8} {'bytes':>12}  schedule and origin"
        names: dict[Buffer, str] = {}
        for (kernel, schedule), mean in zip(self.describe(), means, strict=True):
            yield (
                f"{mean * 1e6:10.1f} {mean / means.sum():6.1%} {kernel.flops / mean / 1e9:8.1f} "
                f"{kernel.traffic:12,}  {schedule}"
            )
            details = [*kernel.origins, *([str(Listing(kernel, names))] if listings else [])]
            yield from (indent(text, " " * 43) for text in details)


class Profile:
    """Collects the times of one function, and prints them when the program ends."""

    def __init__(self) -> None:
        self.routines: list[Timed] = []
        atexit.register(self.summary)

    def watch(self, runnable: Runnable) -> Runnable:
        self.routines.append(Timed(runnable))
        return self.routines[-1]

    def summary(self, file: TextIO | None = None, listings: bool = False) -> None:
        """Prints now instead. With `listings`, each kernel is shown in the Kernel IR too."""
        atexit.unregister(self.summary)
        for routine in self.routines:
            if routine.calls:
                print("\n".join(routine.lines(listings)), file=file or sys.stderr)
