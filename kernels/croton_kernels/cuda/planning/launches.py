"""Packs tasks into few launches, since a launch costs more than most kernels of a small step.

Tasks that do not depend on each other take different blocks of one launch. Tasks that do can still
share one, as a chain, if each block needs only what that same block has made.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...ir import Buffer
from ...ir.expr import volume
from ...ir.layout import ceil_div
from ..chip import Chip
from .cut import Task
from .spread import Spread, spread, work

Chain = tuple[Task, ...]

MOST_TASKS = 16  # in a launch: bounds compile time
MOST_BUFFERS = 256  # the addresses of a launch must fit in its 4 KiB of parameters
BLOCK_WORK = 2**13  # terms that one block does in about the time of a launch
USUAL_BLOCK_WORK = 2**10
CROWDING_BYTES = 32 * 1024  # of shared memory, beyond which few blocks fit on a multiprocessor


@dataclass(frozen=True, eq=False)
class Launch:
    """Each chain has a range of the blocks, which do its tasks in turn with barriers between."""

    chains: tuple[Chain, ...]

    @cached_property
    def tasks(self) -> list[Task]:
        return [task for chain in self.chains for task in chain]

    @property
    def blocks(self) -> int:
        return sum(map(blocks_of, self.chains))

    @property
    def shared_bytes(self) -> int:
        return max(task.schedule.shared_bytes for task in self.tasks)

    @cached_property
    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(buffer for task in self.tasks for buffer in touched(task)))

    @cached_property
    def written(self) -> set[Buffer]:
        return {buffer for task in self.tasks for buffer in task.kernel.written}


def blocks_of(chain: Chain) -> int:
    return chain[0].schedule.blocks


def touched(task: Task) -> list[Buffer]:
    return task.kernel.buffers + ([task.gate] if task.gate else [])


def pack(tasks: Sequence[Task], chip: Chip) -> list[Launch]:
    """Puts each task on the earliest level that it can have. Levels run one after another."""
    position = {task: n for n, task in enumerate(tasks)}
    level_of: dict[Task, int] = {}
    chain_of: dict[Task, Chain] = {}
    for task, after in zip(tasks, predecessors(tasks), strict=True):
        level = max((level_of[earlier] for earlier in after), default=0)
        joined = {t for earlier in after if level_of[earlier] == level for t in chain_of[earlier]}
        chain = (*sorted(joined, key=position.__getitem__), task)
        if joined and not can_chain(chain, chip):
            level, chain = level + 1, (task,)
        level_of[task] = level
        chain_of.update(dict.fromkeys(chain, chain))
    levels: defaultdict[int, list[Chain]] = defaultdict(list)
    for chain in dict.fromkeys(chain_of.values()):
        levels[level_of[chain[0]]].append(aligned(chain, chip))
    return [launch for level in sorted(levels) for launch in side_by_side(levels[level], chip)]


def predecessors(tasks: Sequence[Task]) -> Iterator[set[Task]]:
    """For each task, the last writers of what it touches and the readers of what it overwrites."""
    writer: dict[Buffer, Task] = {}
    readers: defaultdict[Buffer, list[Task]] = defaultdict(list)
    for task in tasks:
        after = {writer[buffer] for buffer in touched(task) if buffer in writer}
        for buffer in touched(task):
            readers[buffer].append(task)
        for store in task.kernel.stores:
            after.update(readers.pop(store.buffer, ()))
            writer[store.buffer] = task
        yield after - {task}


def can_chain(chain: Chain, chip: Chip) -> bool:
    launch = Launch((chain,))
    if not fits(launch) or not all(isinstance(task.schedule, Spread) for task in chain):
        return False
    *before, last = (work(task.kernel) for task in chain)
    if (rows := rows_of(chain)) > 1:
        return max(*before, last) <= BLOCK_WORK * rows or rows >= chip.full_grid
    # To take in one more task, a chain does not give up many blocks for one.
    return max(before) <= 2 * USUAL_BLOCK_WORK and last <= BLOCK_WORK


def rows_of(chain: Chain) -> int:
    """The length of a first axis along which the chain falls into independent rows, or else 1."""
    firsts = [
        t.schedule.axes[0] for t in chain if isinstance(t.schedule, Spread) and t.schedule.axes
    ]
    written = Launch((chain,)).written
    if len(firsts) < len(chain) or len({axis.size for axis in firsts}) > 1:
        return 1
    row_dims = {buffer: set(range(len(buffer.shape))) for buffer in written}
    for task, first in zip(chain, firsts, strict=True):
        for access in task.kernel.accesses:
            if access.buffer in written:
                row_dims[access.buffer] &= {d for d, at in enumerate(access.index) if at is first}
    return firsts[0].size if all(row_dims.values()) else 1


def aligned(chain: Chain, chip: Chip) -> Chain:
    """Schedules the tasks of a chain again, so that a block has the same rows in all of them."""
    if len(chain) == 1:
        return chain
    rows = rows_of(chain)
    heaviest = max(work(task.kernel) for task in chain)
    rows_a_block = min(rows, ceil_div(USUAL_BLOCK_WORK * rows, heaviest))

    def align(task: Task) -> Task:
        span = volume(task.kernel.independent) // rows * rows_a_block
        return replace(task, schedule=spread(task.kernel, chip, span))

    return tuple(map(align, chain))


def fits(launch: Launch) -> bool:
    return len(launch.tasks) <= MOST_TASKS and len(launch.buffers) <= MOST_BUFFERS


def side_by_side(chains: list[Chain], chip: Chip) -> Iterator[Launch]:
    """Blocks start in order, so those with the most to do come first."""
    sharing: tuple[Chain, ...] = ()
    for chain in sorted(chains, key=lambda c: -sum(work(t.kernel) for t in c) / blocks_of(c)):
        alone = Launch((chain,))
        # Every block of a launch gets the registers and shared memory of its greediest task.
        if alone.shared_bytes > CROWDING_BYTES and alone.blocks >= chip.full_grid:
            yield alone
        elif not sharing or fits(Launch((*sharing, chain))):
            sharing += (chain,)
        else:
            yield Launch(sharing)
            sharing = (chain,)
    if sharing:
        yield Launch(sharing)
