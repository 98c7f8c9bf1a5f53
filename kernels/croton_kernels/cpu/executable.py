"""A routine loaded on this processor: machine code, an arena, and the table that joins them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from time import perf_counter

import numpy as np

from ..arrays import aligned_empty
from ..ir import Routine
from ..ir.kernel import AGAIN
from ..ir.text import Listing
from ..runnable import Description, Run
from . import jit, team
from .arrange import Scheduled, arrange
from .blueprint import blueprint
from .emit import ENTRY
from .records import PAUSED, Plan, Step
from .target import Target, current_target, thread_count


class Executable:
    """A `Runnable`. It has one arena, so two threads must not run it at once."""

    def __init__(self, routine: Routine, target: Target | None = None) -> None:
        self.routine = routine
        self.target, self.threads = target or current_target(), thread_count()
        parts, temporaries, size = blueprint(routine, self.target, self.threads)
        arena = aligned_empty([size], np.dtype("uint8"))
        self.constants = [np.ascontiguousarray(array) for array in routine.constants.values()]
        self.temporaries = [arena[start:][:length] for start, length in temporaries]
        passed = len(routine.arguments) + len(routine.results)
        owned = [array.ctypes.data for array in (*self.constants, *self.temporaries)]
        self.addresses = words([0] * passed + owned)
        self._libraries = [jit.link(part.code, [ENTRY]) for part in parts]
        self._slots = [words(part.slots) for part in parts]
        rows = [
            (library[ENTRY], self.addresses.ctypes.data, slots.ctypes.data, *part[2:])
            for part, library, slots in zip(parts, self._libraries, self._slots, strict=True)
        ]
        self._table = np.array(rows, np.int64).reshape(len(parts), Step.LENGTH)
        shared = any(part.members > 1 for part in parts)
        helpers = team.helpers(self.threads).address if shared else 0
        self._header = [helpers, self.addresses.ctypes.data, passed]
        self._plan = self._plan_for(self._table)
        self.run: Run = team.bind(self._plan)
        if self._table[:, Step.BACK].any():
            self.run = partial(run_with_pauses, self.run, self._plan, self._table.ctypes.data)

    def _plan_for(self, rows: np.ndarray) -> np.ndarray:
        return words([*self._header, rows.ctypes.data, rows.ctypes.data + rows.nbytes])

    @cached_property
    def steps(self) -> list[Scheduled]:
        """Worked out again when asked for, because the blueprint may have come from the cache."""
        return arrange(self.routine, self.target, self.threads)[0]

    def describe(self) -> list[Description]:
        def schedule(step: Scheduled) -> str:
            loop = f", ends a loop of {step.back}" if step.back else ""
            loops = step.schedule.describe(Listing(step.kernel).axis)
            return f"{loops}, {step.members} thread(s){loop}"

        return [Description(step.kernel, schedule(step)) for step in self.steps]

    @cached_property
    def _single_runs(self) -> list[Run]:
        self._unlooped = self._table.copy()  # kept, since plans hold only its address
        self._unlooped[:, Step.BACK] = 0
        return [team.bind(self._plan_for(row)) for row in self._unlooped]

    def run_timed(self, seconds: np.ndarray, arrays: tuple[np.ndarray, ...]) -> int:
        runs, backs = self._single_runs, self._table[:, Step.BACK].tolist()
        spent, n, status = [0.0] * len(runs), 0, 0
        while n < len(runs) and status <= 0:
            began = perf_counter()
            status = runs[n](arrays)
            spent[n] += perf_counter() - began
            n += 1 - backs[n] * (status == AGAIN)
        seconds += spent
        return status


def run_with_pauses(run: Run, plan: np.ndarray, start: int, arrays: tuple[np.ndarray, ...]) -> int:
    """Loops end before any update begins, so Ctrl-C during a pause leaves all as it was."""
    plan[Plan.FIRST_STEP] = start
    while (status := run(arrays)) == PAUSED:
        pass
    return status


def words(values: Sequence[int]) -> np.ndarray:
    return np.array(values, np.int64)
