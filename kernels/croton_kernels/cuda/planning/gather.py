"""Turns windows that add into an image into an image that collects from its windows.

Overlapping windows would need atomic additions, whose order, and so whose sum, would vary.
"""

from dataclasses import replace

from ...ir import Axis, Buffer, Expr, Kernel, Reduce, Store
from ...ir.algebra import (
    TRUE,
    ZERO,
    call,
    const,
    guarded,
    linear,
    reduce,
    substitute,
    terms_of,
    within,
)
from ...ir.expr import volume
from ...ir.kernel import axes_in, fresh_index, stores_to_each
from ...passes.split import hoist

MOST_WASTE = 1.5  # times the products, where the margins make up the excess


def gather_windows(kernels: list[Kernel]) -> list[Kernel]:
    writers = stores_to_each(kernels)
    result: list[Kernel] = []
    blanks: dict[Buffer, Kernel] = {}
    for kernel in kernels:
        match kernel.stores:
            case (Store(buffer, _, value, None),) if value is const(0, buffer.dtype):
                if volume(kernel.axes) == buffer.size and not kernel.checks:
                    blanks[buffer] = kernel
            case (Store(buffer, index, _, "add"),) if overlaps(kernel, index):
                from_zero = buffer in blanks and writers[buffer] == 2
                if from_zero:
                    result.remove(blanks[buffer])
                result += Gathering(kernel, None if from_zero else "add").kernels()
                continue
        result.append(kernel)
    return result


def overlaps(kernel: Kernel, index: tuple[Expr, ...]) -> bool:
    """Whether the points collide, and each axis moves one dimension forward by fixed steps."""
    terms = [term for at in index for term in terms_of(at)[0]]
    return (
        kernel.independent != set(kernel.axes)
        and all(isinstance(term, Axis) and weight > 0 for term, weight in terms)
        and len(dict(terms)) == len(terms)
    )


class Gathering:
    """In each dimension, solves the index of a store for its longest axis, and sums the others."""

    def __init__(self, kernel: Kernel, merge: str | None) -> None:
        self.kernel, self.merge, (self.store,) = kernel, merge, kernel.stores
        self.index = fresh_index(self.store.buffer.shape)
        self.solved: dict[Axis, Expr] = {}
        self.sliding: list[Axis] = []  # those of `solved` whose solution may be out of range
        self.inside: Expr = TRUE
        for at, target in zip(self.store.index, self.index, strict=True):
            self.solve(at, target)
        self.summed = [axis for axis in kernel.axes if axis not in self.solved]

    def solve(self, at: Expr, target: Expr) -> None:
        if not at.axes:
            self.require(call("eq", at, target))
            return
        axis = max(at.axes, key=lambda axis: (axis.size, -axis.serial))
        step = dict(terms_of(at)[0])[axis]
        distance = linear([(target, 1), (at, -1), (axis, step)])
        self.require(within(distance, 0, step * axis.size))
        if step > 1:
            self.require(call("eq", call("mod", distance, const(step)), ZERO))
        self.solved[axis] = call("floordiv", distance, const(step)) if step > 1 else distance
        if at is not axis:
            self.sliding.append(axis)

    def require(self, condition: Expr) -> None:
        self.inside = call("and", self.inside, condition)

    def kernels(self) -> list[Kernel]:
        value = self.store.value
        if merged := self.as_one_dot(value):
            return [self.storing(merged)]
        before = []
        if self.kernel.reductions:
            # Sliding axes go last, so that neighbouring elements collect from neighbours.
            order = sorted(self.kernel.axes, key=self.sliding.__contains__)
            first, rest = hoist(self.kernel, value, order)
            before, value = [first], rest.stores[0].value
        return [*before, self.storing(reduce("sum", self.summed, self.where_inside(value)))]

    def as_one_dot(self, value: Expr) -> Expr | None:
        """The gradient of a convolution's image is a convolution of the padded gradient."""
        if not isinstance(value, Reduce) or value.op != "dot":
            return None
        weights, gradient = sorted(value.body.children, key=self.slides)
        waste = self.store.buffer.size / volume(self.solved)
        if self.slides(weights) or waste > MOST_WASTE:
            return None
        term = call("mul", self.where_inside(gradient), substitute(weights, self.solved))
        return reduce("dot", [*value.over, *self.summed], term)

    def slides(self, factor: Expr) -> bool:
        return not factor.axes.isdisjoint(self.sliding)

    def where_inside(self, value: Expr) -> Expr:
        found = guarded(substitute(value, self.solved), self.inside)
        return call("switch", self.inside, found, const(0, value.dtype))

    def storing(self, value: Expr) -> Kernel:
        store = Store(self.store.buffer, self.index, value, self.merge)
        return replace(self.kernel, axes=axes_in(self.index), stores=(store,))
