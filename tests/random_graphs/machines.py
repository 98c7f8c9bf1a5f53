"""The processors that a program is compiled for, real and imitated."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from random import Random
from unittest.mock import patch

from croton.native import versions
from croton_kernels.cpu import search, stream, target
from croton_kernels.cpu.cost import Workload
from croton_kernels.cpu.target import TARGETS, supported_targets


def runnable_target(name):
    """The target, or its lanes and registers in the host's instructions if the host lacks it."""
    best, wanted = next(iter(supported_targets().values())), TARGETS[name]
    if name in supported_targets():
        return wanted
    return replace(wanted, architecture=best.architecture, cpu=best.cpu, features=best.features)


@dataclass(frozen=True)
class Machine:
    target: str
    threads: int
    whim: int = 0  # if not 0, seeds errors in the cost model: every schedule must be right

    @staticmethod
    def drawn(seed):
        rng = Random(f"machine {seed}")
        name = rng.choice([*TARGETS, "avx512", next(iter(supported_targets()))])
        return Machine(name, rng.randint(1, 5), rng.choice([0, rng.randrange(1, 1000)]))

    @contextmanager
    def in_use(self):
        settings = {"CROTON_THREADS": str(self.threads), "CROTON_CPU": self.target}
        with ExitStack() as stack:
            stack.enter_context(patch.dict(os.environ, settings))
            targets = {self.target: runnable_target(self.target)}
            stack.enter_context(patch.object(target, "supported_targets", lambda: targets))
            # Sizes are left open one routine sooner than usual, which takes fewer calls to test.
            stack.enter_context(patch.object(versions, "EXACT_VERSIONS", 1))
            if self.whim:
                stack.enter_context(patch.multiple(Workload, **erratic(Random(self.whim))))
                stack.enter_context(patch.object(stream, "BEYOND_CACHE", 0))
                stack.enter_context(patch.object(search, "SHORT_ROW", 0))
            yield


def erratic(rng):
    """Estimates so high that small kernels get threads and splits, and so wild that any may win."""
    issue = Workload.issue
    return dict(
        issue=lambda *args: (issue(*args) ** 0.5 + 100) * 10 ** rng.uniform(2, 5),
        traffic=lambda *args: 10 ** rng.uniform(4, 6),
    )
