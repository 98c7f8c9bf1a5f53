"""A routine compiled for a device: its kernels, its memory, and the graph that joins them."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np

from ..cpu.executable import Executable
from ..ir import INDEX, Buffer, Routine
from ..passes.memory import Arena, plan_memory
from ..runnable import Description
from .device import Device, DeviceArray
from .driver import Node, Span
from .emitting.entry import NAME
from .emitting.ptx import ptx_for
from .planning.plan import Entry, Plan, plan


class Recording:
    """Launches with fixed addresses, which one call to the driver replays."""

    def __init__(self, device: Device, nodes: Sequence[Node]) -> None:
        self.graph = device.driver.record(nodes)
        device.release_with(self, device.driver.discard, self.graph)


class DeviceExecutable:
    """A `Runnable` whose arguments, but for the first `inputs`, are `DeviceArray`s.

    It waits for the device only if it has results, or checks that the host cannot decide.
    """

    def __init__(self, routine: Routine, inputs: int, device: Device) -> None:
        self.device, self.driver = device, device.driver
        self.plan = made = plan(routine, inputs, self.driver.chip)
        arguments = list(routine.arguments)
        place = {buffer: n for n, buffer in enumerate([*arguments, *routine.results])}
        self._resident, self._state = arguments[inputs:], slice(inputs, len(arguments))
        self._updated = [place[buffer] for buffer in routine.updates.values()]

        arena = lay_out(made, routine, self._resident)
        largest = max(arena.offsets, key=lambda buffer: buffer.nbytes, default=None)
        purpose = f"working memory, whose largest array is {largest}"
        start = device.allocate(self, arena.size, purpose)
        self._spans = {b: Span(start + offset, b.nbytes) for b, offset in arena.offsets.items()}
        for buffer, array in routine.constants.items():
            if buffer in self._spans:
                self.driver.upload(self._spans[buffer].address, np.ascontiguousarray(array))
        self._functions = [
            self.driver.load(ptx_for(entry), NAME, entry.launch.shared_bytes)
            for entry in made.entries
        ]
        for function in self._functions:
            device.release_with(self, self.driver.unload, function)

        scalars = made.entries[0].scalars if made.entries else []
        self._words = np.zeros(len(scalars), np.uint64)
        cells = {b: np.ndarray((), b.dtype, self._words[n:]) for n, b in enumerate(scalars)}
        self._by_value = [(cell, place[b]) for b, cell in cells.items() if b in place]
        copied = [b for b in arguments[:inputs] if b in self._spans and b not in cells]
        self._uploads = [(self._spans[b].address, place[b]) for b in copied]
        self._downloads = [(self._spans[b].address, place[b]) for b in routine.results if b.size]

        self._prelude = Executable(made.prelude) if made.prelude.kernels else None
        self._screened = [place[buffer] for buffer in made.prelude.arguments]
        self._derived = [cells.get(b, np.empty((), b.dtype)) for b in made.prelude.results]
        self._recordings: dict[bool, list[Recording]] = {}
        self._recorded_for: list[Span] = []

    def describe(self) -> list[Description]:
        return [
            Description(task.kernel, f"launch {n}: {schedule}")
            for n, entry in enumerate(self.plan.entries)
            for task, schedule in zip(entry.launch.tasks, entry.schedules, strict=True)
        ]

    def run(self, arrays: tuple[Any, ...]) -> int:
        if status := self._begin(arrays):
            return status
        for recording in self._recorded(arrays, one_by_one=False):
            self.driver.replay(recording.graph, self._words)
        return self._end(arrays)

    def run_timed(self, seconds: np.ndarray, arrays: tuple[Any, ...]) -> int:
        """Waits for each launch, and shares its time equally among its kernels."""
        if status := self._begin(arrays):
            return status
        recordings, shares = self._recorded(arrays, one_by_one=True), []
        self.driver.synchronise()
        for entry, recording in zip(self.plan.entries, recordings, strict=True):
            start, kernels = perf_counter(), len(entry.launch.tasks)
            self.driver.replay(recording.graph, self._words[: len(entry.scalars)])
            self.driver.synchronise()
            shares += [(perf_counter() - start) / kernels] * kernels
        seconds += shares
        return self._end(arrays)

    def _begin(self, arrays: tuple[Any, ...]) -> int:
        if self._prelude:
            known = [on_host(arrays[n]) for n in self._screened]
            if status := self._prelude.run((*known, *self._derived)):
                return status
        for cell, n in self._by_value:
            cell[()] = arrays[n]
        for address, n in self._uploads:
            self.driver.upload(address, arrays[n])
        for n in self._updated:
            arrays[n].will_change()
        return 0

    def _end(self, arrays: tuple[Any, ...]) -> int:
        if self.plan.statuses:
            status = np.empty((), INDEX)
            self.driver.download(self._spans[self.plan.statuses[-1]].address, status)
            if status:
                return int(status)
        for address, n in self._downloads:
            self.driver.download(address, arrays[n])
        return 0

    def _recorded(self, arrays: tuple[Any, ...], one_by_one: bool) -> list[Recording]:
        """A graph holds addresses, so it is made again if a shared variable has moved."""
        state = [array.span for array in arrays[self._state]]
        if state != self._recorded_for:
            self._recordings, self._recorded_for = {}, state
        if one_by_one not in self._recordings:
            spans = self._spans | dict(zip(self._resident, state, strict=True))
            pairs = zip(self._functions, self.plan.entries, strict=True)
            nodes = [as_node(function, entry, spans) for function, entry in pairs]
            groups = [[node] for node in nodes] if one_by_one else [nodes]
            self._recordings[one_by_one] = [Recording(self.device, g) for g in groups if g]
        return self._recordings[one_by_one]


def as_node(function: Any, entry: Entry, spans: dict[Buffer, Span]) -> Node:
    launch, addresses = entry.launch, [spans[buffer] for buffer in entry.buffers]
    return Node(function, launch.blocks, launch.shared_bytes, len(entry.scalars), addresses)


def on_host(array: np.ndarray | DeviceArray) -> np.ndarray:
    return array.on_host() if isinstance(array, DeviceArray) else array


def lay_out(made: Plan, routine: Routine, resident: list[Buffer]) -> Arena:
    """The routine's own memory. What the host writes or reads must outlast all launches."""
    launches = [entry.buffers for entry in made.entries]
    sizes = {b: b.nbytes for used in launches for b in used if b not in resident}
    lasting = [*routine.arguments, *routine.results, *routine.constants, *made.statuses]
    return plan_memory([lasting, *launches, lasting], sizes)
