"""A routine compiled for this processor: machine code, an arena, and the table that joins them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from time import perf_counter

import numpy as np

from ..arrays import aligned_empty, require_memory
from ..ir import Buffer, Layout, Routine
from ..ir.text import Listing
from ..passes.memory import plan_memory
from ..runnable import Description, Run
from . import jit, team
from .arrange import Scheduled, arrange
from .emit import ENTRY, emit
from .records import WORD, Plan, Step
from .target import Target, current_target, thread_count

CHUNK_CYCLES = 200_000  # long enough that claiming a chunk costs nothing
MOST_CHUNKS = 16


def identity(step: Scheduled, layouts: dict[Buffer, Layout]) -> str:
    """All that the code of a step depends on."""
    listing = Listing(step.kernel)
    buffers = [(listing.buffers[b], b, layouts[b]) for b in step.kernel.buffers]
    return f"{listing}\n{step.schedule.describe(listing.axis)}\n{buffers}"


def source(step: Scheduled, layouts: dict[Buffer, Layout]) -> str:
    return str(emit(step.kernel, step.schedule, layouts))


class Executable:
    """A `Runnable`. It has one arena, so two threads must not run it at once."""

    def __init__(self, routine: Routine, target: Target | None = None) -> None:
        target, threads = target or current_target(), thread_count()
        self.steps, layouts = arrange(routine, target, threads)
        passed = [*routine.arguments, *routine.results]
        self.constants = [np.ascontiguousarray(array) for array in routine.constants.values()]
        outside = {*passed, *routine.updates, *routine.constants}
        sizes = {b: layout.size * b.itemsize for b, layout in layouts.items() if b not in outside}
        arena = plan_memory([step.kernel for step in self.steps], sizes)
        returned = sum(buffer.nbytes for buffer in routine.results)
        require_memory(arena.size + returned, [*sizes, *routine.results])
        memory = aligned_empty(arena.size, "uint8")
        self.temporaries = [memory[start:][: sizes[b]] for b, start in arena.offsets.items()]
        slots = {b: n for n, b in enumerate([*passed, *routine.constants, *arena.offsets])}
        slots |= {new: slots[old] for new, old in routine.updates.items()}
        owned = [array.ctypes.data for array in (*self.constants, *self.temporaries)]
        self.addresses = words([0] * len(passed) + owned)
        self._libraries = [
            jit.load(identity(step, layouts), partial(source, step, layouts), target, [ENTRY])
            for step in self.steps
        ]
        self._slots = [words([slots[b] for b in step.kernel.buffers]) for step in self.steps]
        self._table = words(list(self._rows()))
        shared = any(step.members > 1 for step in self.steps)
        self._header = {
            Plan.TEAM: team.helpers(threads).address if shared else 0,
            Plan.ADDRESSES: self.addresses.ctypes.data,
            Plan.PASSED: len(passed),
        }
        self._plan = self._plan_for(0, len(self.steps))
        self.run: Run = partial(team.run(), self._plan.ctypes.data)

    def describe(self) -> list[Description]:
        return [
            Description(
                step.kernel,
                f"{step.schedule.describe(Listing(step.kernel).axis)}, {step.members} thread(s)",
            )
            for step in self.steps
        ]

    def _rows(self) -> Iterator[int]:
        for step, library, slots in zip(self.steps, self._libraries, self._slots, strict=True):
            most = min(MOST_CHUNKS, step.schedule.tasks // step.members)
            row = {
                Step.KERNEL: library[ENTRY],
                Step.ADDRESSES: self.addresses.ctypes.data,
                Step.SLOTS: slots.ctypes.data,
                Step.TASKS: step.schedule.tasks,
                Step.MEMBERS: step.members,
                Step.CHUNKS: max(1, min(most, int(step.cycles / CHUNK_CYCLES))),
            }
            yield from (row[field] for field in sorted(row))

    def _plan_for(self, first: int, end: int) -> np.ndarray:
        start, length = self._table.ctypes.data, WORD * Step.LENGTH
        steps = {Plan.FIRST_STEP: start + first * length, Plan.END_STEP: start + end * length}
        return words([(self._header | steps)[field] for field in Plan])

    def run_timed(self, seconds: np.ndarray, arrays: tuple[np.ndarray, ...]) -> int:
        """Runs the kernels one by one, and adds the time of each to `seconds`."""
        plans = [self._plan_for(n, n + 1) for n in range(len(self.steps))]
        addresses = [plan.ctypes.data for plan in plans]
        run, status, times = team.run(), 0, [perf_counter()]
        for address in addresses:
            status = status or run(address, arrays)
            times.append(perf_counter())
        seconds += np.diff(times)
        return status


def words(values: Sequence[int]) -> np.ndarray:
    return np.array(values, np.int64)
