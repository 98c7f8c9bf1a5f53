"""Where arithmetic on a GPU must differ from that of `codegen`."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from math import inf, log

import numpy as np

from ...codegen import elementary
from ...codegen.operations import OPERATIONS as PORTABLE
from ...codegen.reducers import LONGEST_NARROW_SUM, Reducer, State, reducer_kind
from ...codegen.values import Code, Value
from ...ir import Kernel, Reduce


def flushed(x: Value) -> Value:
    """The polynomials count on denormal numbers being zero, as the CPU is told to make them."""
    return (abs(x) < float(np.finfo(x.dtype).tiny)).select(0, x)


def logarithm(base: int, x: Value) -> Value:
    """Exact at the powers of `base`, given fused multiply-adds. In libdevice log2(8.0) is not 3."""
    of_two = Decimal(2).ln() / Decimal(base).ln()
    high = float(np.array(of_two, x.dtype))
    low = float(of_two - Decimal(high))

    def of_parts(n: Value, f: Value) -> Value:
        near_one = elementary.log_of_parts(x.code.constant(0, x.dtype), f) * (1 / log(base))
        return n.fma(high, n.fma(low, near_one))

    return elementary.log(flushed(x), of_parts)


OPERATIONS: dict[str, Callable[..., Value]] = PORTABLE | {
    "log": lambda x: elementary.log(flushed(x)),
    "log2": partial(logarithm, 2),
    "log10": partial(logarithm, 10),
}


class Compensated(Reducer):
    """A float32 sum that keeps what rounding drops. Most GPUs have little float64 to widen to."""

    def start(self) -> State:
        return self.neutral, self.neutral

    def take(self, state: State, terms: Sequence[State]) -> State:
        total, lost = state
        for (term,) in terms:
            corrected = term + lost
            before, total = total, total + corrected
            lost = (abs(total) < inf).select(corrected - (total - before), 0)
        return total, lost

    def finish(self, state: State) -> State:
        return (state[0] + state[1],)


class Fused(Reducer):
    """A dot. Each term is its two factors."""

    def take(self, state: State, terms: Sequence[State]) -> State:
        for a, b in terms:
            state = (a.fma(b, state[0]),)
        return state


def reducer_for(code: Code, kernel: Kernel, reduction: Reduce, rounds: int) -> Reducer:
    """`rounds` is how many terms one thread takes."""
    kind = reducer_kind(kernel, reduction)
    if reduction.op == "dot":
        kind = Fused
    elif reduction.op == "sum" and reduction.dtype == "float32" and rounds > LONGEST_NARROW_SUM:
        kind = Compensated
    return kind(code, reduction, rounds=1)  # told of no more, none of them widens its sum
