"""How accesses move through memory. On the device, every buffer is dense and row-major."""

from collections.abc import Iterable
from math import inf

from ...ir import Access, Axis, Expr, Kernel, Load
from ...ir.algebra import row_major, terms_of
from ...ir.expr import volume, walk


def offset_of(access: Access) -> Expr:
    return row_major(access.index, access.buffer.shape)


def stride(access: Access, axis: Axis) -> float:
    """In elements. It is infinite where `axis` moves the access irregularly, or not at all."""
    return abs(dict(terms_of(offset_of(access))[0]).get(axis, inf))


def stride_in(expr: Expr, axis: Axis) -> float:
    """That of the load which reads the most, of those that `axis` moves."""
    moved = [found for found in walk(expr) if isinstance(found, Load) and axis in found.axes]
    return stride(max(moved, key=lambda found: volume(found.axes)), axis) if moved else inf


def in_memory_order(kernel: Kernel, axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """Ordered so that neighbouring points store to neighbouring addresses."""
    return tuple(sorted(axes, key=lambda axis: -stride(kernel.stores[0], axis)))


def reads_runs(expr: Expr, axis: Axis, length: int) -> bool:
    """Whether `length` steps of `axis`, from a multiple of `length`, read one aligned vector."""
    if not isinstance(expr, Load) or expr.guard or axis.size % length:
        return False
    terms, constant = terms_of(offset_of(expr))
    others = [(term, weight) for term, weight in terms if term is not axis]
    return (
        (axis, 1) in terms
        and constant % length == 0
        and all(weight % length == 0 and axis not in term.axes for term, weight in others)
    )
