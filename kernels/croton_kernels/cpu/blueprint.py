"""All that is decided about a routine, as plain data. A warm start reads it, and only links."""

from __future__ import annotations

import marshal
from functools import partial
from typing import NamedTuple

from ..arrays import require_memory
from ..cache import cached
from ..host import usable_memory
from ..ir import Buffer, Kernel, Layout, Loop, Routine
from ..ir.text import Listing, show
from ..passes.memory import plan_memory
from . import jit
from .arrange import Scheduled, arrange
from .emit import emit
from .target import Target

CHUNK_CYCLES = 200_000  # long enough that claiming a chunk costs nothing
MOST_CHUNKS = 16


class Part(NamedTuple):
    """One kernel's code, the numbers of its buffers, and the other fields of its `Step`."""

    code: bytes
    slots: list[int]
    tasks: int
    members: int
    chunks: int
    back: int
    cycles: int


class Blueprint(NamedTuple):
    """Buffers are numbered: arguments, results, constants, then temporaries."""

    parts: list[Part]
    temporaries: list[tuple[int, int]]  # where each starts in the arena, and its bytes
    arena: int


def blueprint(routine: Routine, target: Target, threads: int) -> Blueprint:
    def build() -> bytes:
        made = design(routine, target, threads)
        return marshal.dumps(([tuple(part) for part in made.parts], made.temporaries, made.arena))

    key = f"{target} {target.triple}, {threads} threads, format {marshal.version}\n{spell(routine)}"
    key += f"\n{usable_memory()} bytes"  # what fits in one container may not in the next
    parts, *memory = marshal.loads(cached(key, build))
    return Blueprint([Part(*part) for part in parts], *memory)


def spell(routine: Routine) -> str:
    outside = [*routine.arguments, *routine.results, *routine.constants, *routine.updates]
    names = {buffer: f"b{n}" for n, buffer in enumerate(outside)}
    kernels = show(routine.kernels, names)
    roles = (
        len(routine.results),
        len(routine.constants),
        [names[b] for b in routine.updates.values()],
    )
    return f"{kernels}\n{list(names)}\n{list(routine.arguments.values())}\n{roles}"


def design(routine: Routine, target: Target, threads: int) -> Blueprint:
    steps, layouts = arrange(routine, target, threads)
    outside = [*routine.arguments, *routine.results, *routine.constants]
    placed = {*outside, *routine.updates}
    sizes = {b: layout.size * b.itemsize for b, layout in layouts.items() if b.owner not in placed}
    arena = plan_memory([kernel.buffers for kernel in with_loops_as_one(steps)], sizes)
    returned = sum(buffer.nbytes for buffer in routine.results)
    require_memory(arena.size + returned, [*sizes, *routine.results])
    slots = {buffer: n for n, buffer in enumerate([*outside, *arena.offsets])}
    slots |= {new: slots[old] for new, old in routine.updates.items()}

    def part(step: Scheduled) -> Part:
        code = jit.compiled(identity(step, layouts), partial(source, step, layouts, target), target)
        tasks, cycles = step.schedule.tasks, int(step.cycles) + 1
        chunks = max(1, min(MOST_CHUNKS, tasks // step.members, cycles // CHUNK_CYCLES))
        numbers = [slots[buffer.owner] for buffer in step.kernel.buffers]
        return Part(code, numbers, tasks, step.members, chunks, step.back, min(cycles, 2**40))

    temporaries = [(start, sizes[buffer]) for buffer, start in arena.offsets.items()]
    return Blueprint(list(map(part, steps)), temporaries, arena.size)


def with_loops_as_one(steps: list[Scheduled]) -> list[Kernel]:
    """Whatever a loop touches must stay in place through all its rounds."""
    kernels: list[Kernel] = []
    for step in steps:
        kernels.append(step.kernel)
        if step.back:
            kernels[-step.back :] = [
                Loop.of(list(dict.fromkeys(kernels[-step.back :])))
            ] * step.back
    return list(dict.fromkeys(kernels))


def identity(step: Scheduled, layouts: dict[Buffer, Layout]) -> str:
    """All that the code of a step depends on."""
    listing = Listing(step.kernel)
    buffers = [(listing.declare(b), layouts[b]) for b in step.kernel.buffers]
    return f"{listing}\n{step.schedule.describe(listing.axis)}\n{buffers}"


def source(step: Scheduled, layouts: dict[Buffer, Layout], target: Target) -> str:
    return str(emit(step.kernel, step.schedule, layouts, target))
