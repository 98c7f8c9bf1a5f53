"""Sees a matrix product in a kernel. A convolution is one whose rows are several axes."""

from dataclasses import dataclass

from ...ir import Axis, Expr, Kernel, Reduce
from ...ir.expr import volume, walk_in_context
from .strides import in_memory_order

LEAST_TERMS = 2**18  # a smaller product is over before tiles could pay
LEAST_SIDE = 8
LARGEST_WINDOW = 16
MOST_DOTS = 2


@dataclass(frozen=True)
class Product:
    """Dots of a factor that varies along `rows` with one that varies along the columns.

    The columns are the kernel's own `columns`, then the axes of `around`, a reduction of the
    product such as a pool or an argmin. Both factors may vary along `batch`.
    """

    dots: tuple[Reduce, ...]
    batch: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    columns: tuple[Axis, ...]
    around: Reduce | None
    stores_along_rows: bool

    @property
    def window(self) -> tuple[Axis, ...]:
        return self.around.over if self.around else ()

    @property
    def all_columns(self) -> tuple[Axis, ...]:
        return self.columns + self.window

    @property
    def sweeps(self) -> bool:
        """Whether one block goes through all the columns, and reduces them as it goes."""
        return not self.columns

    def factors(self, dot: Reduce) -> tuple[Expr, Expr]:
        a, b = dot.body.children
        return (a, b) if self.rows[0] in a.axes else (b, a)


def large_dots(kernel: Kernel) -> dict[Reduce, tuple[Reduce, ...]]:
    """The dots that tiles would speed up, largest first, with the reductions around each."""
    found = {
        expr: around
        for expr, around in walk_in_context(*kernel.roots)
        if isinstance(expr, Reduce)
        and expr.op == "dot"
        and volume(expr.axes) * volume(expr.over) >= LEAST_TERMS
        and min(map(volume, sides(expr))) >= LEAST_SIDE
    }
    return {dot: found[dot] for dot in sorted(found, key=lambda dot: -kernel.reductions[dot])}


def sides(dot: Reduce) -> tuple[frozenset[Axis], frozenset[Axis]]:
    a, b = (factor.axes & dot.axes for factor in dot.body.children)
    return a - b, b - a


def find_product(kernel: Kernel) -> Product | None:
    """None unless the kernel has large dots, and one tiling suits them all."""
    dots = large_dots(kernel)
    shapes = {(frozenset(sides(dot)), dot.axes, dot.dtype, dots[dot]) for dot in dots}
    if len(shapes) != 1 or len(dots) > MOST_DOTS or kernel.independent != set(kernel.axes):
        return None
    contexts = {around for expr, around in walk_in_context(*kernel.roots) if expr in dots}
    dot, (around, *other_contexts) = next(iter(dots)), contexts
    if other_contexts or len(around) > 1 or any(outer.share for outer in around):
        return None
    window = {axis for outer in around for axis in outer.over}
    if dot.axes != {*kernel.axes, *window}:
        return None
    axes = in_memory_order(kernel, kernel.axes)
    left, right = sides(dot)
    if (window or {axes[-1]}) <= left:
        left, right = right, left
    if not window <= right:
        return None
    rows = tuple(axis for axis in axes if axis in left)
    columns = tuple(axis for axis in axes if axis in right and volume(window) <= LARGEST_WINDOW)
    batch = tuple(axis for axis in axes if axis not in rows + columns)
    return Product(tuple(dots), batch, rows, columns, next(iter(around), None), axes[-1] in rows)
