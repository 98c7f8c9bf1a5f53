"""Cuts a reduction out of its kernel, whole or as partial results that can be made in parallel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..ir import INDEX, Axis, Buffer, Expr, Kernel, Position, Reduce, RunnerUp, Share, Store
from ..ir.algebra import cast, identity, is_float, load, position, reduce, row_major
from ..ir.expr import MERGES, volume, walk, walk_in_context
from ..ir.kernel import axes_in, fresh_index, tabulate
from ..ir.layout import ceil_div

FEW_RESULTS = 64
LONGEST_NARROW_DOT = 2**14  # float32 terms in one accumulator, beyond which digits would be lost


def separable(kernel: Kernel) -> list[Reduce]:
    """The outermost reductions that can be cut along their longest axis."""

    def keeps_positions(extreme: Reduce) -> bool:
        """Runs must come in order of position. With many results, there is no need for any."""
        is_in_order = extreme.over[0] is extreme.longest
        return is_in_order and extreme not in kernel.ranked and volume(extreme.axes) <= FEW_RESULTS

    return [
        expr
        for expr, around in walk_in_context(*kernel.roots)
        if isinstance(expr, Reduce) and not around and not expr.share
        if expr not in kernel.located or keeps_positions(expr)
    ]


def hoist(kernel: Kernel, value: Expr, first: Sequence[Axis] = ()) -> tuple[Kernel, Kernel]:
    """A kernel that stores `value`, with its position, and one that does the rest."""
    axes = tuple(dict.fromkeys([*(a for a in first if a in value.axes), *free_axes(kernel, value)]))
    ranks = (e for e in walk(*kernel.roots) if isinstance(e, Position | RunnerUp))
    values = [value, *(rank for rank in ranks if rank.extreme is value)]
    stores = tuple(Store(Buffer([a.extent for a in axes], e.dtype), axes, e) for e in values)
    rest = kernel.substitute({store.value: load(store.buffer, axes) for store in stores})
    return Kernel(axes, stores, origins=kernel.origins), rest


def split(kernel: Kernel, reduction: Reduce, axis: Axis, length: int) -> tuple[Kernel, Kernel]:
    """A kernel that reduces runs of `length` along `axis`, and one that does all the rest."""
    parts = ceil_div(axis.size, length)
    if parts == 1:
        return hoist(kernel, reduction)
    axes = free_axes(kernel, reduction)
    part, again = Axis(parts), Axis(parts)
    shape = parts, *(a.extent for a in axes)
    partials, partial = Buffer(shape, reduction.dtype), run_of(reduction, axis, Share(part, length))
    stores = [Store(partials, (part, *axes), partial)]
    total = reduce(reduction.op, [again], load(partials, (again, *axes)))
    totals: dict[Expr, Expr] = {reduction: total}
    if reduction in kernel.located:
        places, winner = Buffer(shape, Position(reduction).dtype), position(total, [again])
        stores.append(Store(places, (part, *axes), position(partial, reduction.over)))
        totals[Position(reduction)] = load(places, (cast(winner, INDEX), *axes))
    return Kernel((part, *axes), tuple(stores), (), kernel.origins), kernel.substitute(totals)


def split_in_rounds(
    kernel: Kernel, reduction: Reduce, axis: Axis, length: int, parts: int
) -> tuple[Kernel, Kernel, Kernel]:
    """As `split`, but each of `parts` partial results takes in several runs in turn.

    Runs can then be short enough to stay in cache, without a partial result for each. The first
    kernel clears the partial results.
    """
    axes = free_axes(kernel, reduction)
    runs = ceil_div(axis.size, length)
    shape = (parts, ceil_div(runs, parts))
    (part, turn), (again,) = fresh_index(shape), fresh_index((parts,))
    dtype = "float64" if reduction.op == "sum" and is_float(reduction.dtype) else reduction.dtype
    partials = Buffer((parts, *(a.extent for a in axes)), dtype)
    clear = tabulate(partials, lambda _: identity(reduction.op, dtype), kernel.origins)
    run = run_of(reduction, axis, Share(row_major((part, turn), shape), length))
    store = Store(partials, (part, *axes), cast(run, dtype), MERGES[reduction.op])
    add = Kernel((*axes_in((part, turn)), *axes), (store,), (), kernel.origins)
    total = reduce(reduction.op, axes_in((again,)), load(partials, (again, *axes)))
    return clear, add, kernel.substitute({reduction: cast(total, reduction.dtype)})


def in_rounds(kernel: Kernel, reduction: Reduce, axis: Axis, length: int) -> Kernel:
    """For a kernel that adds a sum to memory: adds the sum of one run of `axis` at a time."""
    turn = Axis(ceil_div(axis.size, length))
    rounds = kernel.substitute({reduction: run_of(reduction, axis, Share(turn, length))})
    return replace(rounds, axes=(*kernel.axes, turn))


def free_axes(kernel: Kernel, value: Expr) -> tuple[Axis, ...]:
    """Those along which it varies: the kernel's in their order, then those of reductions."""
    others = sorted(value.axes - set(kernel.axes), key=lambda axis: axis.serial)
    return *(axis for axis in kernel.axes if axis in value.axes), *others


def run_of(reduction: Reduce, axis: Axis, share: Share) -> Expr:
    """The reduction over one share of `axis`, which must therefore come first."""
    over = (axis, *(other for other in reduction.over if other is not axis))
    return reduce(reduction.op, over, reduction.body, share)
