"""Products that skip the zeros in the gradient of a maximum.

Behind a 2x2 max pool, three of every four gradients are zero. Such a tensor is also described by
its entries alone, and a product may run over those instead of over every element.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from operator import attrgetter

from croton import ops
from croton.graph import Apply, Variable
from croton.lowering.rules import extreme, index_for_positions
from croton.lowering.tracer import Index, Shape, Tensor, Tracer
from croton.lowering.views import padded, replaced
from croton.lowering.windows import under_window
from croton_kernels.ir import Axis, Const, Expr, Kernel, Load, Store, Varying
from croton_kernels.ir.algebra import (
    ZERO,
    bounds,
    call,
    cast,
    const,
    integer,
    is_float,
    linear,
    reduce,
    row_major,
    substitute,
    terms_of,
)
from croton_kernels.ir.expr import capacity, limits, volume
from croton_kernels.ir.kernel import axes_in, fresh_index, shape_of
from croton_kernels.ir.layout import round_up

LEAST_GAIN = 1.2  # a sparse term needs a load of its own, which dense terms share


@dataclass(frozen=True)
class Entries:
    """The tensor made by adding `value` to the element `at`, for each point of `axes`.

    `winners` are further axes, of which only the one value that each is mapped to counts. After a
    product, the value is multiplied by `factor[factor_at]`.
    """

    axes: tuple[Axis, ...]
    winners: dict[Axis, Expr]
    at: Index
    value: Expr
    factor: Tensor | None = None
    factor_at: Index = ()

    @property
    def is_regular(self) -> bool:
        return not any(self.winners.keys() & at.axes for at in self.at)


class Sparsity:
    """Follows a trace, and knows the entries of some of its tensors."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.lanes = tracer, tracer.cpu.vector_bytes // 4 if tracer.cpu else 0
        self.known: dict[Tensor, Callable[[], Entries]] = {}  # each use needs axes of its own

    def improve(self, node: Apply, dense: Tensor) -> Tensor:
        """The result of `node`: `dense`, or the same from less arithmetic."""
        if not self.lanes or not is_float(dense.dtype) or 0 in dense.shape:
            return dense
        operands = [self.tracer.tensors[v] for v in node.inputs]
        if node.op == ops.Elementwise("switch"):
            self.find_winners(node.inputs[0], operands[1], operands[2], dense)
        elif isinstance(node.op, ops.Fold) and operands[0] in self.known:
            geometry = self.tracer.numbers(node.inputs[1 + node.op.n :])
            return self.fold(node.op.n, operands[0], geometry, dense)
        elif isinstance(node.op, ops.Contract) and self.known.keys() & operands:
            return self.multiply(node.op, operands, dense)
        return dense

    def find_winners(self, test: Variable, g: Tensor, otherwise: Tensor, dense: Tensor) -> None:
        """Recognises `switch(eq(argmax(x), positions), g, 0)`."""
        found = compared_with_winner(test)
        if found is None:
            return
        search, x, positions = found
        tensors, axes = self.tracer.tensors, search.axes
        if not tensors.keys() >= {x, positions} or tensors[x].shape != dense.shape:
            return
        counted, window = tensors[positions], [dense.shape[axis] for axis in axes]
        if not (
            counted.element is row_major([counted.index[axis] for axis in axes], window)
            and all(g.shape[axis] == 1 for axis in axes)
            and isinstance(otherwise.element, Const)
            and otherwise.element.value == 0
        ):
            return
        winner = extreme(self.tracer, search.kind, x, axes)[1]

        def entries() -> Entries:
            index = index_for_positions(dense.shape, axes)
            outer = tuple(at for axis, at in enumerate(index) if axis not in axes)
            inner = axes_in(tuple(index[axis] for axis in axes))
            places = coordinates(winner[outer], [axis.size for axis in inner])
            return Entries(axes_in(outer), dict(zip(inner, places, strict=True)), index, g[index])

        self.known[dense] = entries

    def multiply(self, op: ops.Contract, operands: list[Tensor], dense: Tensor) -> Tensor:
        sides = list(zip(operands, (op.left, op.right), strict=True))
        (sparse, own), (other, others) = sides if operands[0] in self.known else reversed(sides)
        source = self.known[sparse]
        if source().factor:
            return dense
        new = {label: n for label, n in zip(others, other.shape, strict=True) if label not in own}

        def entries() -> Entries:
            found, fresh = source(), fresh_index(new.values())
            at = dict(zip([*own, *new], found.at + fresh, strict=True))
            return replace(
                found,
                axes=found.axes + axes_in(fresh),
                at=tuple(at[label] for label in op.out),
                factor=other,
                factor_at=tuple(at[label] for label in others),
            )

        if entries().is_regular:
            dense_terms = prod(map(capacity, (*sparse.shape, *new.values())))
            return self.summed(entries(), dense_terms, dense)
        self.known[dense] = entries  # a fold may yet make it regular
        return dense

    def fold(self, n: int, windows: Tensor, geometry: Shape, dense: Tensor) -> Tensor:
        source = self.known[windows]

        def entries() -> Entries:
            found = source()
            return replace(found, at=under_window(found.at, n, geometry[:n], geometry[n:]))

        found = entries()
        if not found.factor:
            self.known[dense] = entries
            return dense
        terms = volume(found.axes) * volume(found.winners)
        for dim in range(len(found.at)):
            found = shift_factor_instead(found, dim)
        total = self.summed(found, terms, dense) if found.is_regular else dense
        if total is not dense and found.factor is not source().factor:
            self.redo_unless_finite(entries(), total)
        return total

    def redo_unless_finite(self, found: Entries, total: Tensor) -> None:
        """A padded factor's zeros would spread an infinite value, as NaN, to where it has no term.

        So in that rare case the entries are added one by one. Otherwise no loop here has a round.
        """
        tracer, value = self.tracer, found.value
        over = sorted(value.axes, key=attrgetter("serial"))
        nothing = reduce("sum", over, call("sub", value, value))
        is_spoilt = tracer.compute((), lambda _: call("isnan", nothing)).element

        def if_spoilt(axes: Sequence[Axis], store: Store) -> None:
            ends = [call("switch", is_spoilt, integer(axis.extent), ZERO) for axis in axes]
            gated = tuple(Axis(Varying(a.size, end)) for a, end in zip(axes, ends, strict=True))
            kernel = Kernel(gated, (store,), origins=tracer.origins)
            tracer.kernels.append(kernel.substitute(dict(zip(axes, gated, strict=True))))

        assert isinstance(total.element, Load)
        buffer, at = total.element.buffer, tuple(substitute(at, found.winners) for at in found.at)
        if_spoilt(axes_in(total.index), Store(buffer, total.index, const(0, total.dtype)))
        if_spoilt(found.axes, Store(buffer, at, self.term("gate", found), merge="add"))

    def term(self, times: str, found: Entries) -> Expr:
        """What one entry adds."""
        assert found.factor is not None
        factor = self.tracer.settle(found.factor)[found.factor_at]
        return substitute(call(times, found.value, factor), found.winners)

    def summed(self, found: Entries, dense_terms: int, dense: Tensor) -> Tensor:
        """The tensor that regular entries make, if that takes fewer vector operations."""
        # Winners differ along the sparse operand's axes, so only the others can fill a vector.
        varying = found.value.axes.union(*(place.axes for place in found.winners.values()))
        sizes = [axis.size for axis in found.axes if axis not in varying]
        filled = max((n / round_up(n, self.lanes) for n in sizes), default=1 / self.lanes)
        if filled * dense_terms < LEAST_GAIN * volume(found.axes):
            return dense
        tracer = self.tracer
        kept = tuple(axis for axis in found.axes if any(axis in at.axes for at in found.at))
        over = [axis for axis in found.axes if axis not in kept]
        total = reduce("dot", over, self.term("mul", found))
        writes_each_once = shape_of(found.at) == dense.shape and len(kept) == len(axes_in(found.at))
        if writes_each_once:
            return Tensor.stored(tracer.store(Tensor(dense.shape, found.at, total)))
        buffer = tracer.store(Tensor.zeros(dense.shape, dense.dtype))
        tracer.emit(kept, Store(buffer, found.at, total, merge="add"))
        return Tensor.stored(buffer)


def compared_with_winner(test: Variable) -> tuple[ops.ArgReduce, Variable, Variable] | None:
    """For `eq(argmax(x, keepdims=True), positions)`: the argmax, `x` and `positions`."""
    match test.owner:
        case Apply(
            op=ops.Elementwise("eq"),
            inputs=[Variable(owner=Apply(op=ops.DimShuffle(order), inputs=[winner])), positions],
        ):
            match winner.owner:
                case Apply(op=ops.ArgReduce() as search, inputs=[x]):
                    kept = [axis for axis in range(x.ndim) if axis not in search.axes]
                    keepdims = tuple(kept.index(a) if a in kept else "x" for a in range(x.ndim))
                    return (search, x, positions) if order == keepdims else None
    return None


def shift_factor_instead(found: Entries, dim: int) -> Entries:
    """Writes at a fixed place, and reads a padded factor at a place that depends on the winner.

    An image's gradient adds `g * w[i]` at `p + winner + i`. With `j = winner + i` that is
    `g * w[j - winner]` at `p + j`, which can be summed over the filters in registers.
    """
    terms, offset = terms_of(found.at[dim])
    shift = linear((term, weight) for term, weight in terms if term in found.winners)
    taps = [term for term, weight in terms if weight == 1 and term in found.factor_at]
    low, reach = bounds(shift)
    if found.factor is None or low or not reach or not taps or taps[0] in found.value.axes:
        return found
    tap = taps[0]
    assert isinstance(tap, Axis)
    if tap.limit or limits(shift.axes):
        return found  # `wider` would run to the capacity, and so past the end of the image
    wider, along = Axis(tap.size + reach), found.factor_at.index(tap)
    return replace(
        found,
        axes=tuple(wider if axis is tap else axis for axis in found.axes),
        at=replaced(found.at, dim, linear([*terms, (shift, -1), (tap, -1), (wider, 1)], offset)),
        factor=padded(found.factor, along, reach, reach, const(0, found.factor.dtype)),
        factor_at=replaced(found.factor_at, along, linear([(wider, 1), (shift, -1)], reach)),
    )


def coordinates(position: Expr, shape: Sequence[int]) -> list[Expr]:
    """The index that has a given row-major position."""
    found = []
    for size in reversed(shape[1:]):
        rest = call("div", position, const(size, position.dtype))
        found.append(linear([(cast(position, "int64"), 1), (cast(rest, "int64"), -size)]))
        position = rest
    index = [cast(position, "int64"), *reversed(found)]
    return [call("below", at, const(size)) for at, size in zip(index, shape, strict=False)]
