"""Makes one axis of two that every access walks as one, such as the rows and columns of an image.

Vectors then fill up where the rows are short or ragged. Only buffers whose layouts are given can
be known to allow it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from ..ir import Access, Axis, Buffer, Expr, Kernel, Layout, Load, Loop, Reduce
from ..ir.algebra import linear, load, reduce, terms_of, transform
from ..ir.expr import walk
from ..ir.kernel import index_axes

Item = TypeVar("Item")


class View(Buffer):
    """The memory of another buffer, with the dimension `dim` and the next as one."""

    def __init__(self, source: Buffer, dim: int) -> None:
        size = source.shape[dim] * source.shape[dim + 1]
        super().__init__(joined(source.sizes, dim, size), source.dtype)
        self.source = source

    @property
    def owner(self) -> Buffer:
        return self.source.owner


def joined(items: Sequence[Item], at: int, both: Item) -> tuple[Item, ...]:
    return (*items[:at], both, *items[at + 2 :])


class Merger:
    """Adds the layout of each view that it makes to `layouts`."""

    def __init__(self, layouts: dict[Buffer, Layout]) -> None:
        self.layouts = layouts
        self.views: dict[tuple[Buffer, int], View] = {}

    def merged(self, kernel: Kernel) -> Kernel:
        if isinstance(kernel, Loop) or kernel.may_skip or kernel.located:
            return kernel
        for axes in (kernel.axes, *(reduction.over for reduction in kernel.reductions)):
            for outer, inner in pairwise(axes):
                moved = [a for a in kernel.accesses if {outer, inner} & index_axes(a)]
                if (
                    outer.limit
                    or inner.limit
                    or not all(self.walks(a, outer, inner) for a in moved)
                ):
                    continue
                simpler = self.with_one_axis(kernel, outer, inner)
                if {outer, inner}.isdisjoint(walk(*simpler.roots)):  # unless their values count
                    return self.merged(simpler)
        return kernel

    def walks(self, access: Access, outer: Axis, inner: Axis) -> bool:
        layout, index = self.layouts.get(access.buffer), access.index
        dims = [dim for dim, at in enumerate(index) if {outer, inner} & at.axes]
        if not layout or len(dims) != 2 or dims[1] != dims[0] + 1:
            return False
        first, second = dims
        moving = [term for term in terms_of(index[first])[0] if term[0].axes]
        return (
            (moving, index[second]) == ([(outer, 1)], inner)
            and layout.strides[first] == inner.size * layout.strides[second]
            and access.buffer.shape[second] == inner.size
        )

    def with_one_axis(self, kernel: Kernel, outer: Axis, inner: Axis) -> Kernel:
        both = Axis(outer.size * inner.size)

        def one(axes: tuple[Axis, ...]) -> tuple[Axis, ...]:
            return tuple(both if axis is outer else axis for axis in axes if axis is not inner)

        def place(access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
            if inner not in access.index:
                return access.buffer, access.index
            dim = access.index.index(inner) - 1
            at = linear([(access.index[dim], inner.size), (outer, -inner.size), (both, 1)])
            return self.view(access.buffer, dim), joined(access.index, dim, at)

        def rule(expr: Expr) -> Expr:
            if isinstance(expr, Load):
                return load(*place(expr), expr.guard)
            return reduce(expr.op, one(expr.over), expr.body) if isinstance(expr, Reduce) else expr

        kernel = kernel.map(lambda root: transform([root], rule)[0])
        places = zip(kernel.stores, map(place, kernel.stores), strict=True)
        stores = tuple(replace(store, buffer=view, index=at) for store, (view, at) in places)
        return replace(kernel, axes=one(kernel.axes), stores=stores)

    def view(self, buffer: Buffer, dim: int) -> View:
        if (buffer, dim) not in self.views:
            view = self.views[buffer, dim] = View(buffer, dim)
            old = self.layouts[buffer]
            inner = None if old.inner is None else old.inner - (old.inner > dim)
            self.layouts[view] = Layout(
                joined(old.strides, dim, old.strides[dim + 1]), old.size, inner
            )
        return self.views[buffer, dim]
