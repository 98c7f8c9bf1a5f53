"""Schedules a kernel, first cutting it into several if it would leave most of the chip idle."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...ir import Buffer, Kernel, Reduce
from ...ir.expr import volume, walk
from ...ir.layout import ceil_div, round_up
from ...passes.split import LONGEST_NARROW_DOT, hoist, separable, split
from ..chip import THREADS, Chip
from .product import Product, find_product, large_dots
from .spread import Spread, spread, terms_in
from .tiling import STRIP, Tiling, tile

LAUNCH_CYCLES = 6000  # for one more launch, and the trip of partial results through memory
BYTES_A_CYCLE = 1000
LONGEST_LOOP = 32  # terms that a thread takes in turn while other threads have nothing to do


@dataclass(frozen=True, eq=False)
class Task:
    """A kernel with its schedule. It is skipped unless the status in `gate` is zero."""

    kernel: Kernel
    schedule: Spread | Tiling
    gate: Buffer | None = None


def tasks_for(kernel: Kernel, chip: Chip) -> Iterator[Task]:
    if product := find_product(kernel):
        yield from product_tasks(kernel, product, chip)
    elif pieces := free_a_dot(kernel) or free_inner_reduction(kernel, chip) or free_a_total(kernel):
        for piece in pieces:
            yield from tasks_for(piece, chip)
    else:
        yield from spread_tasks(kernel, chip)


def free_a_dot(kernel: Kernel) -> tuple[Kernel, Kernel] | None:
    """Takes a large dot out of a kernel whose shape keeps it from being tiled."""
    for dot, around in large_dots(kernel).items():
        if around and find_product((pieces := hoist(kernel, around[-1]))[0]):
            return pieces
        if find_product((pieces := hoist(kernel, dot))[0]):
            return pieces
    return None


def free_inner_reduction(kernel: Kernel, chip: Chip) -> tuple[Kernel, Kernel] | None:
    """Only an outermost reduction is shared by a team, so a long inner one may have to move."""
    for expr in reversed(list(walk(*kernel.roots))):
        if (
            isinstance(expr, Reduce)
            and not expr.axes <= set(kernel.axes)
            and terms_in(expr) > LONGEST_LOOP
            and volume(expr.axes) < chip.full_grid * THREADS
        ):
            return hoist(kernel, expr)
    return None


def free_a_total(kernel: Kernel) -> tuple[Kernel, Kernel] | None:
    """The sums in a cost, such as those of a weight decay, can run side by side and early."""
    totals = [] if kernel.axes else separable(kernel)
    longest = max(totals, key=terms_in, default=None)
    if longest and len(totals) > 1 and terms_in(longest) > THREADS * STRIP:
        return hoist(kernel, longest)
    return None


def in_parts(kernel: Kernel, reduction: Reduce, parts: int) -> tuple[Kernel, Kernel] | None:
    axis = reduction.longest
    length = max(2, ceil_div(axis.size, parts))
    if len(reduction.over) == 1:
        length = round_up(length, STRIP)  # so that each part starts on a whole vector
    return split(kernel, reduction, axis, length) if length < axis.size else None


def spread_tasks(kernel: Kernel, chip: Chip) -> Iterator[Task]:
    schedule = spread(kernel, chip)
    longest = max(separable(kernel), key=terms_in, default=None)
    if longest and (rounds := terms_in(longest) // schedule.team) > LONGEST_LOOP:
        to_fill = min(chip.full_grid // schedule.blocks, 4 * rounds // LONGEST_LOOP)
        parts = max(to_fill, ceil_div(rounds, LONGEST_NARROW_DOT))
        if pieces := in_parts(kernel, longest, parts):
            yield Task(pieces[0], spread(pieces[0], chip))
            yield from tasks_for(pieces[1], chip)
            return
    yield Task(kernel, schedule)


def product_tasks(kernel: Kernel, product: Product, chip: Chip) -> Iterator[Task]:
    if kernel.ranked:
        chip = replace(chip, tf32=False)  # its lead is compared with the rounding of float32
    whole = Task(kernel, tile(product, chip))
    options: list[tuple[float, Task, Kernel | None]] = [(cost(whole, chip), whole, None)]
    dot, parts = product.dots[0], 2
    while dot in separable(kernel) and parts <= min(chip.full_grid, terms_in(dot) // LONGEST_LOOP):
        pieces = in_parts(kernel, dot, parts)
        if pieces and (partial := find_product(pieces[0])):
            first = Task(pieces[0], tile(partial, chip))
            extra = LAUNCH_CYCLES + 2 * pieces[0].stores[0].buffer.nbytes / BYTES_A_CYCLE
            options.append((cost(first, chip) + extra, first, pieces[1]))
        parts *= 2
    _, first, rest = min(options, key=lambda option: option[0])
    yield first
    if rest:
        yield from tasks_for(rest, chip)


def cost(task: Task, chip: Chip) -> float:
    """Cycles, with a penalty on a sum too long for float32."""
    tiling = task.schedule
    assert isinstance(tiling, Tiling)
    dot = tiling.product.dots[0]
    excess = terms_in(dot) / tiling.slices / LONGEST_NARROW_DOT if dot.dtype == "float32" else 1
    return tiling.cycles(chip) * max(1, excess)
