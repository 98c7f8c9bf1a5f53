"""Where a slice starts and how long it is, when its bounds may change from call to call."""

from __future__ import annotations

from collections.abc import Sequence

from croton.graph import Variable
from croton.lowering.sizes import Point, sampled, values_at
from croton.lowering.tracer import Tracer
from croton_kernels.ir import Const, Expr, Size
from croton_kernels.ir.algebra import ZERO, call, const, integer, linear, within
from croton_kernels.ir.expr import capacity


def slice_range(tracer: Tracer, size: Size, bounds: Sequence[Variable]) -> tuple[Expr, int, Size]:
    """The first position, which the routine may work out as it runs, the step, and the count."""
    start, stop = ends = bounds[:2]
    (step,) = tracer.numbers(bounds[2:])
    start_now, stop_now = (int(tracer.peek(end)) for end in ends)
    example = range(*sampled([size]))[start_now:stop_now:step]
    sign = 1 if step > 0 else -1
    stride = min(abs(step), capacity(size) + 1)  # a longer one picks the same, and could overflow

    def clamped(end: Variable, in_example: int) -> Expr:
        """An end as Python takes it: counted from the back if negative, and kept in range."""
        at, length = tracer.tensors[end].element, integer(size)
        if isinstance(at, Const) and isinstance(length, Const):
            return const(in_example)
        at = call("switch", call("lt", at, ZERO), call("add", at, length), at)
        low = 0 if step > 0 else -1
        at = call("minimum", call("maximum", at, const(low)), linear([(length, 1)], low))
        return tracer.compute((), lambda _: at).element

    first = clamped(start, example.start)
    if all(is_constant(tracer, end) or end in tracer.formulas for end in ends):
        count = foreseen_count(tracer, size, ends, step)
    else:
        # Only the count is assumed, so one routine serves every minibatch.
        count = len(example)
        distance = linear([(clamped(stop, example.stop), sign), (first, -sign)])
        least = (count - 1) * stride + 1 if count else -capacity(size) - 1
        tracer.assume(within(distance, least, count * stride + 1))
    if is_constant(tracer, start) and start_now >= 0 and step > 0 and count:
        first = const(start_now)  # it has an element, so there was nothing to clamp
    return first, sign * stride, count


def is_constant(tracer: Tracer, variable: Variable) -> bool:
    return isinstance(tracer.tensors[variable].element, Const)


def foreseen_count(tracer: Tracer, size: Size, ends: Sequence[Variable], step: int) -> Size:
    sources = [tracer.formulas.get(end) or int(tracer.peek(end)) for end in ends]

    def count(point: Point) -> int:
        start, stop = (end if isinstance(end, int) else int(end(point)) for end in sources)
        return len(range(*values_at([size], point))[start:stop:step])

    return tracer.varying.of(count)
