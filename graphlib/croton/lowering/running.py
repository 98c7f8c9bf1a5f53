"""Running sums and products: kernels that carry a total from each point to the next."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from croton import ops
from croton.graph import Variable
from croton.lowering.rules import lower, reduced
from croton.lowering.sizes import varies
from croton.lowering.tracer import Index, Shape, Tensor, Tracer
from croton.lowering.views import SHORT_LINE, padded, replaced
from croton_kernels.ir import Buffer, Expr, Size, Store
from croton_kernels.ir.algebra import call, cast, const, identity, is_float, linear, load, reduce
from croton_kernels.ir.expr import MERGES
from croton_kernels.ir.kernel import axes_in, fresh_index

FEW_LINES = 8  # too few to share among threads and to hide the latency of a carry
BLOCK = 1000  # not a power of two, or all blocks would meet in the same cache sets


@lower.register
def cumulative(op: ops.Cumulative, tracer: Tracer, source: Variable) -> Tensor:
    x = tracer.tensors[source]
    return x if 0 in x.shape else Running(tracer, op.kind, x, op.axis).lower()


@dataclass
class Running:
    """Its indices are a block, then the line along which a total runs, then a step in the block."""

    tracer: Tracer
    kind: str
    x: Tensor
    axis: int

    def __post_init__(self) -> None:
        self.result = Buffer(self.x.shape, self.x.dtype)
        self.lines: Shape = self.x.shape[: self.axis] + self.x.shape[self.axis + 1 :]
        self.neutral = identity(self.kind, "float64" if is_float(self.x.dtype) else self.x.dtype)

    def lower(self) -> Tensor:
        length = self.x.shape[self.axis]
        if isinstance(length, int) and length <= SHORT_LINE:
            return self.tracer.compute(self.x.shape, self.from_the_start)
        is_thin = not varies(self.x.shape) and prod(self.lines) < FEW_LINES < length // BLOCK
        if self.kind == "sum" and is_thin:
            self.in_blocks(*divmod(length, BLOCK))
        else:
            self.carry(Tensor.of((1, *self.lines), lambda _: self.neutral), length)
        return Tensor.stored(self.result)

    def from_the_start(self, index: Index) -> Expr:
        """More arithmetic, but with no carry it fills vectors and fuses."""
        (step,) = over = fresh_index([self.x.shape[self.axis]])
        term = cast(self.x[replaced(index, self.axis, step)], self.neutral.dtype)
        counted = call("switch", call("le", step, index[self.axis]), term, self.neutral)
        return cast(reduce(self.kind, axes_in(over), counted), self.x.dtype)

    def in_blocks(self, blocks: int, rest: int) -> None:
        """Each block starts from the sum of those before it, and so all can run at once."""
        terms = Tensor.of((blocks, *self.lines, BLOCK), self.term)
        sums = reduced(self.tracer, "sum", terms, [len(terms.shape) - 1], keep=False)
        starts = Running(self.tracer, "sum", padded(sums, 0, 1, 0, self.neutral), 0).lower()
        self.carry(Tensor.of(sums.shape, starts.__getitem__), BLOCK)
        last = Tensor.of((1, *self.lines), lambda index: starts[const(blocks), *index[1:]])
        self.carry(last, rest, first_block=blocks)

    def carry(self, starts: Tensor, steps: Size, first_block: int = 0) -> None:
        totals, index = self.tracer.store(starts), fresh_index((*starts.shape, steps))
        at = (linear([(index[0], 1)], first_block), *index[1:])
        total = call(MERGES[self.kind], load(totals, index[:-1]), self.term(at))
        answer = Store(self.result, self.place(at), cast(total, self.x.dtype))
        self.tracer.emit(index, Store(totals, index[:-1], total), answer)

    def term(self, index: Index) -> Expr:
        return cast(self.x[self.place(index)], self.neutral.dtype)

    def place(self, index: Index) -> Index:
        block, *line, step = index
        return (*line[: self.axis], linear([(block, BLOCK), (step, 1)]), *line[self.axis :])
