"""Cuts a reduction out of its kernel, whole or as partial results that can be made in parallel."""

from __future__ import annotations

from ..ir import Axis, Buffer, Kernel, Position, Reduce, Share, Store
from ..ir.algebra import load, reduce
from ..ir.expr import walk, walk_in_context
from ..ir.layout import ceil_div


def separable(kernel: Kernel) -> list[Reduce]:
    """The outermost reductions, but for those whose position is wanted too."""
    located = {expr.extreme for expr in walk(*kernel.roots) if isinstance(expr, Position)}
    return [
        expr
        for expr, around in walk_in_context(*kernel.roots)
        if isinstance(expr, Reduce) and not around and not expr.share and expr not in located
    ]


def split(kernel: Kernel, reduction: Reduce, axis: Axis, length: int) -> tuple[Kernel, Kernel]:
    """A kernel that reduces runs of `length` along `axis`, and one that does all the rest."""
    axes = tuple(a for a in kernel.axes if a in reduction.axes)
    parts = ceil_div(axis.size, length)
    if parts == 1:
        whole = Buffer(tuple(a.size for a in axes), reduction.dtype)
        first = Kernel(axes, (Store(whole, axes, reduction),), origins=kernel.origins)
        return first, kernel.substitute({reduction: load(whole, axes)})
    part, again = Axis(parts), Axis(parts)
    partials = Buffer((parts, *(a.size for a in axes)), reduction.dtype)
    over = (axis, *(a for a in reduction.over if a is not axis))
    partial = reduce(reduction.op, over, reduction.body, Share(part, length))
    first = Kernel((part, *axes), (Store(partials, (part, *axes), partial),), (), kernel.origins)
    total = reduce(reduction.op, [again], load(partials, (again, *axes)))
    return first, kernel.substitute({reduction: total})
