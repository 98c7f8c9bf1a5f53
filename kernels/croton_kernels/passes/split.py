"""Cuts a reduction out of its kernel, whole or as partial results that can be made in parallel."""

from __future__ import annotations

from dataclasses import replace

from ..ir import Axis, Buffer, Expr, Kernel, Reduce, Share, Store
from ..ir.algebra import cast, const, is_float, load, reduce, row_major
from ..ir.expr import walk_in_context
from ..ir.kernel import axes_in, fresh_index, tabulate
from ..ir.layout import ceil_div


def separable(kernel: Kernel) -> list[Reduce]:
    """The outermost reductions, but for those whose position is wanted too."""
    return [
        expr
        for expr, around in walk_in_context(*kernel.roots)
        if isinstance(expr, Reduce) and not around and not expr.share and expr not in kernel.located
    ]


def split(kernel: Kernel, reduction: Reduce, axis: Axis, length: int) -> tuple[Kernel, Kernel]:
    """A kernel that reduces runs of `length` along `axis`, and one that does all the rest."""
    axes = free_axes(kernel, reduction)
    parts = ceil_div(axis.size, length)
    if parts == 1:
        whole = Buffer([a.extent for a in axes], reduction.dtype)
        first = Kernel(axes, (Store(whole, axes, reduction),), origins=kernel.origins)
        return first, kernel.substitute({reduction: load(whole, axes)})
    part, again = Axis(parts), Axis(parts)
    partials = Buffer((parts, *(a.extent for a in axes)), reduction.dtype)
    partial = run_of(reduction, axis, Share(part, length))
    first = Kernel((part, *axes), (Store(partials, (part, *axes), partial),), (), kernel.origins)
    total = reduce(reduction.op, [again], load(partials, (again, *axes)))
    return first, kernel.substitute({reduction: total})


def split_in_rounds(
    kernel: Kernel, reduction: Reduce, axis: Axis, length: int, parts: int
) -> tuple[Kernel, Kernel, Kernel]:
    """As `split` for a sum, but each of `parts` partial results adds up several runs in turn.

    Runs can then be short enough to stay in cache, without a partial result for each. The first
    kernel clears the partial results.
    """
    axes = free_axes(kernel, reduction)
    runs = ceil_div(axis.size, length)
    shape = (parts, ceil_div(runs, parts))
    (part, turn), (again,) = fresh_index(shape), fresh_index((parts,))
    dtype = "float64" if reduction.op == "sum" and is_float(reduction.dtype) else reduction.dtype
    partials = Buffer((parts, *(a.extent for a in axes)), dtype)
    clear = tabulate(partials, lambda _: const(0, dtype), kernel.origins)
    run = run_of(reduction, axis, Share(row_major((part, turn), shape), length))
    store = Store(partials, (part, *axes), cast(run, dtype), accumulate=True)
    add = Kernel((*axes_in((part, turn)), *axes), (store,), (), kernel.origins)
    total = reduce("sum", axes_in((again,)), load(partials, (again, *axes)))
    return clear, add, kernel.substitute({reduction: cast(total, reduction.dtype)})


def in_rounds(kernel: Kernel, reduction: Reduce, axis: Axis, length: int) -> Kernel:
    """For a kernel that adds a sum to memory: adds the sum of one run of `axis` at a time."""
    turn = Axis(ceil_div(axis.size, length))
    rounds = kernel.substitute({reduction: run_of(reduction, axis, Share(turn, length))})
    return replace(rounds, axes=(*kernel.axes, turn))


def free_axes(kernel: Kernel, reduction: Reduce) -> tuple[Axis, ...]:
    """Those along which the result varies, in the kernel's order."""
    return tuple(axis for axis in kernel.axes if axis in reduction.axes)


def run_of(reduction: Reduce, axis: Axis, share: Share) -> Expr:
    """The reduction over one share of `axis`, which must therefore come first."""
    over = (axis, *(other for other in reduction.over if other is not axis))
    return reduce(reduction.op, over, reduction.body, share)
