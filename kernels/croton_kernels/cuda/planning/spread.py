"""The general schedule: the points of a kernel are dealt out to teams of threads."""

from collections.abc import Callable
from dataclasses import dataclass

from ...ir import Axis, Kernel, Reduce
from ...ir.expr import volume, walk
from ...ir.layout import ceil_div, power_at_least, power_at_most
from ..chip import THREADS, WARP, Chip
from .strides import in_memory_order, stride_in

SECTOR = 8  # float32 elements that memory delivers together
MOST_PASSES = 4
WIDEST_STATE = 24  # bytes of a partial result: a value, its position and the runner-up


@dataclass(frozen=True)
class Spread:
    """Each block takes `span` consecutive points of `axes`, and gives each a team of threads.

    The members of a team share the terms of its reductions, and sit `spacing` threads apart.
    Points that may write the same element differ only along `colliding`. There each member goes
    through all of them in order, and does the stores to those elements that it owns.
    """

    axes: tuple[Axis, ...]
    colliding: tuple[Axis, ...]
    span: int
    team: int
    spacing: int

    @property
    def blocks(self) -> int:
        return ceil_div(volume(self.axes), self.span)

    @property
    def shared_bytes(self) -> int:
        return THREADS * WIDEST_STATE if self.team * self.spacing > WARP else 0

    def describe(self, name: Callable[[Axis], str]) -> str:
        points = " ".join(map(name, self.axes)) or "one point"
        team = f", teams of {self.team} spaced {self.spacing}" if self.team > 1 else ""
        order = f", in order of {' '.join(map(name, self.colliding))}" if self.colliding else ""
        return f"{points} at {self.span} a block{team}{order}"


def team_reductions(kernel: Kernel) -> list[Reduce]:
    """Those that have one value at each point, each after those that it needs."""
    axes = set(kernel.axes)
    return [e for e in walk(*kernel.roots) if isinstance(e, Reduce) and e.axes <= axes]


def terms_in(reduction: Reduce) -> int:
    first, *rest = reduction.over
    return reduction.extent(first) * volume(rest)


def work(kernel: Kernel) -> int:
    return volume(kernel.axes) + sum(kernel.reductions.values())


def spread(kernel: Kernel, chip: Chip, span: int | None = None) -> Spread:
    """With `span`, for blocks that must take just that many points."""
    axes = in_memory_order(kernel, (axis for axis in kernel.axes if axis in kernel.independent))
    colliding = tuple(axis for axis in kernel.axes if axis not in axes)
    points = volume(axes)
    longest = max(team_reductions(kernel), key=terms_in, default=None)
    if colliding:
        # Every owner scans all the indices, so more of them help only while threads are idle.
        shareable = len(kernel.stores) == 1 and not kernel.reductions
        useful, adjacent = (min(WARP, volume(colliding)) if shareable else 1), False
    elif longest:
        # If the data decides which points have terms, those few should each get a whole warp.
        is_uneven = bool(longest.share and not isinstance(longest.share.part, Axis))
        useful = terms_in(longest)
        adjacent = is_uneven or stride_in(longest.body, longest.over[-1]) == 1
    else:
        useful, adjacent = 1, False
    most = min(THREADS, power_at_least(useful))
    # Neighbouring threads should read neighbouring addresses, be they of one point or of several.
    least = min(WARP, power_at_most(useful // 4)) if adjacent else 1
    if span is None:
        span = max(power_at_most(points // chip.full_grid), THREADS // most)
        span = max(span, 1 if adjacent else SECTOR)
        span = min(span, THREADS // least if useful > 1 else THREADS * MOST_PASSES, points)
    team = min(most, max(least, THREADS // power_at_least(span)))
    return Spread(axes, colliding, span, team, 1 if adjacent or team == 1 else THREADS // team)
