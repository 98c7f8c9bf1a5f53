"""The passes that make launches of a routine, in order."""

from dataclasses import dataclass, replace
from functools import cached_property

from ...ir import Buffer, Layout, Routine
from ...ir.text import Listing
from ..chip import Chip
from .cut import tasks_for
from .gates import add_gates
from .gather import gather_windows
from .launches import Launch, pack
from .prelude import MOST_SCALARS, needed, take_prelude


@dataclass(frozen=True)
class Entry:
    """A launch as a function. It takes the values of `scalars`, then the addresses of `buffers`.

    Only the first has scalars. It stores those that it has an address for, where later ones look.
    """

    launch: Launch
    scalars: list[Buffer]
    buffers: list[Buffer]

    @cached_property
    def listings(self) -> list[Listing]:
        names = {b: f"b{n}" for n, b in enumerate(dict.fromkeys(self.scalars + self.buffers))}
        return [Listing(task.kernel, names) for task in self.launch.tasks]

    @property
    def schedules(self) -> list[str]:
        tasks = zip(self.launch.tasks, self.listings, strict=True)
        return [task.schedule.describe(listing.axis) for task, listing in tasks]

    def __str__(self) -> str:
        """All that its code depends on."""
        names = self.listings[0].buffers
        lines = [f"value {names[b]}: {b.dtype}" for b in self.scalars]
        lines += [f"address {names[b]}: {b.dtype}{list(b.shape)}" for b in self.buffers]
        firsts = {chain[0] for chain in self.launch.chains}
        for task, listing, how in zip(
            self.launch.tasks, self.listings, self.schedules, strict=True
        ):
            blocks = f"in {task.schedule.blocks} block(s)" if task in firsts else "then"
            gate = f", unless {names[task.gate]}" if task.gate else ""
            lines += [f"{blocks}: {how}{gate}", str(listing)]
        return "\n".join(lines)


@dataclass(frozen=True)
class Plan:
    """The host runs `prelude`, then the device `entries`. `statuses` ends with the routine's."""

    prelude: Routine
    entries: list[Entry]
    statuses: list[Buffer]


def plan(routine: Routine, inputs: int, chip: Chip) -> Plan:
    """The first `inputs` arguments come from the host at each call; the rest stay on the device."""
    routine = replace(
        routine,
        # Updates are in place, which the order of launches respects only if it sees one buffer.
        kernels=[kernel.renamed(routine.updates) for kernel in routine.kernels],
        arguments={buffer: Layout.dense(buffer.shape) for buffer in routine.arguments},
    )
    prelude, kernels = take_prelude(routine)
    kernels = gather_windows(kernels)
    kernels = needed(kernels, wanted=[*routine.results, *routine.updates.values()])
    tasks, statuses = add_gates(task for kernel in kernels for task in tasks_for(kernel, chip))
    launches = pack(tasks, chip)
    scalars = [b for b in list(routine.arguments)[:inputs] if not b.shape][:MOST_SCALARS]
    return Plan(prelude, entries(launches, prelude.results + scalars), statuses)


def entries(launches: list[Launch], scalars: list[Buffer]) -> list[Entry]:
    if not launches:
        return []
    first, *rest = launches
    later = {buffer for launch in rest for buffer in launch.buffers}
    values = [b for b in scalars if b in later or b in first.buffers]
    addresses = [b for b in first.buffers if b not in values] + [b for b in values if b in later]
    return [Entry(first, values, addresses), *(Entry(each, [], each.buffers) for each in rest)]
