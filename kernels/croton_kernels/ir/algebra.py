"""Builds expressions, simplifying as it goes. No rule here changes a floating-point result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from math import prod
from operator import attrgetter
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .expr import (
    INDEX,
    Affine,
    Axis,
    Buffer,
    Call,
    Const,
    Expr,
    Load,
    Position,
    Reduce,
    RunnerUp,
    Share,
    Size,
    Varying,
    volume,
    walk,
)

# With the outcomes for which each holds.
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=", "ne": "<>"}
PREDICATES = frozenset({*COMPARISONS, "isnan", "isinf"})

Terms = tuple[tuple[Expr, int], ...]
Replaced = TypeVar("Replaced", bound=Expr)  # a Mapping from axes is not a Mapping from Expr


def const(value: ArrayLike, dtype: str = INDEX) -> Const:
    return Const(dtype, np.asarray(value).astype(dtype).tobytes())


def integer(size: Size | Expr) -> Expr:
    if isinstance(size, Varying):
        return size.limit
    return size if isinstance(size, Expr) else const(size)


ZERO, TRUE, FALSE = const(0), const(True, "bool"), const(False, "bool")


def terms_of(expr: Expr) -> tuple[Terms, int]:
    """An integer as weighted terms and an offset."""
    if isinstance(expr, Affine):
        return expr.terms, expr.offset
    if isinstance(expr, Const):
        return (), expr.value
    return ((expr, 1),), 0


def linear(parts: Iterable[tuple[Expr, int]], offset: int = 0) -> Expr:
    """`offset` plus each part times its factor, with like terms gathered."""
    weights: dict[Expr, int] = {}
    for part, factor in parts:
        terms, constant = terms_of(part)
        offset += factor * constant
        for term, weight in terms:
            weights[term] = weights.get(term, 0) + factor * weight
    ordered = [(term, _wrap(weights[term])) for term in sorted(weights, key=attrgetter("serial"))]
    terms = tuple((term, weight) for term, weight in ordered if weight)
    if not terms:
        return const(_wrap(offset))
    if len(terms) == 1 and terms[0][1] == 1 and not offset:
        return terms[0][0]
    return Affine(terms, _wrap(offset))


def _wrap(value: int) -> int:
    """As 64-bit arithmetic would leave it."""
    return (value + 2**63) % 2**64 - 2**63


def row_major(index: Sequence[Expr], shape: Sequence[Size]) -> Expr:
    """The position of `index`. All sizes but the first are needed as plain numbers."""
    return linear((at, prod(map(int, shape[dim + 1 :]))) for dim, at in enumerate(index))


def bounds(expr: Expr) -> tuple[int, int]:
    """The least and the greatest value that an integer can take."""
    low, high = _range_of(expr.dtype)
    match expr:
        case Const():
            return expr.value, expr.value
        case Axis():
            return 0, expr.size - 1
        case Affine(terms, offset):
            ends = [sorted(weight * end for end in bounds(term)) for term, weight in terms]
            least, greatest = (offset + sum(side) for side in zip(*ends, strict=True))
        case Call("below", _, (_, Const() as limit)):
            return 0, limit.value - 1
        case Call("cast", _, (x,)) if not is_float(x.dtype):
            least, greatest = bounds(x)
        case _:
            return low, high
    return (least, greatest) if low <= least and greatest <= high else (low, high)


@cache
def _range_of(dtype: str) -> tuple[int, int]:
    if dtype == "bool":
        return 0, 1
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def cast(x: Expr, dtype: str) -> Expr:
    match x:
        case _ if x.dtype == dtype:
            return x
        case Const():
            with np.errstate(all="ignore"):
                return const(np.array(x.value, x.dtype), dtype)
        case Call("cast", _, (inner,)) if _is_widened_integer(inner.dtype, x.dtype):
            return cast(inner, dtype)
    return Call("cast", dtype, (x,))


def _is_widened_integer(before: str, after: str) -> bool:
    return not is_float(after) and np.can_cast(before, after)


def call(op: str, *args: Expr) -> Expr:
    dtype = "bool" if op in PREDICATES else args[-1].dtype
    if op in COMPARISONS and not is_float(args[0].dtype):
        return _compare_integers(op, *args)
    match op, args:
        case ("add" | "sub", (a, b)) if dtype == INDEX:
            return linear([(a, 1), (b, 1 if op == "add" else -1)])
        case ("mul", (Const() as factor, x) | (x, Const() as factor)) if dtype == INDEX:
            return linear([(x, factor.value)])
        case ("mul", (Const(value=1), x) | (x, Const(value=1))) | ("div", (x, Const(value=1))):
            return x
        case ("neg", (Call("neg", _, (x,)),)):
            return x
        case ("switch", (Const(value=chosen), a, b)):
            return a if chosen else b
        case ("and", (Const(value=keep), x) | (x, Const(value=keep))) if dtype == "bool":
            return x if keep else FALSE
        case ("gate", (Const(value=weight) as g, derivative)):
            return call("mul", g, derivative) if weight else const(0, dtype)
        case ("pow", (x, Const(value=power))) if power in (0, 1, 2):
            return [const(1, dtype), x, call("mul", x, x)][int(power)]
        case ("pow", (x, Const(value=0.5))):  # as in NumPy, also at minus infinity
            return call("sqrt", x)
    return Call(op, dtype, args)


def _compare_integers(op: str, a: Expr, b: Expr) -> Expr:
    if op == "lt" and isinstance(a, Axis) and a.limit is b:
        return TRUE
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    outcomes = {"<": a_low < b_high, ">": a_high > b_low, "=": a_low <= b_high and b_low <= a_high}
    verdicts = {outcome in COMPARISONS[op] for outcome, possible in outcomes.items() if possible}
    if len(verdicts) < 2:
        return FALSE if False in verdicts else TRUE
    # Half as wide is twice as many to a vector.
    if a.dtype == INDEX and min(a_low, b_low) >= -(2**31) and max(a_high, b_high) < 2**31:
        a, b = cast(a, "int32"), cast(b, "int32")
    return Call(op, "bool", (a, b))


def within(at: Expr, low: Size | Expr, high: Size) -> Expr:
    return call("and", call("ge", at, integer(low)), call("lt", at, integer(high)))


def load(buffer: Buffer, index: Sequence[Expr], guard: Expr | None = None) -> Expr:
    if not buffer.size or guard is FALSE:
        return const(0, buffer.dtype)
    index = tuple(ZERO if size == 1 else at for at, size in zip(index, buffer.shape, strict=True))
    return Load(buffer, index, None if guard is TRUE or not index else guard)


def identity(op: str, dtype: str) -> Const:
    """The value that leaves a reduction unchanged."""
    if op in ("max", "min"):
        lowest, highest = (-np.inf, np.inf) if is_float(dtype) else _range_of(dtype)
        return const(np.array(lowest if op == "max" else highest, dtype), dtype)
    return const(op == "prod", dtype)


def reduce(op: str, over: Iterable[Axis], body: Expr, share: Share | None = None) -> Expr:
    over = tuple(axis for axis in over if axis.size != 1)
    if not volume(over):
        return identity(op, body.dtype)
    if not over or (op in ("max", "min") and isinstance(body, Const)):
        return body
    product = "mul" if is_float(body.dtype) else "pairs"
    if op == "dot" and not (isinstance(body, Call) and body.op == product):
        op = "sum"
    return Reduce(op, over, body, share)


def position(extreme: Expr, over: Sequence[Axis]) -> Expr:
    """Where `extreme`, a max or min along `over`, is first reached."""
    if isinstance(extreme, Reduce) and extreme.over[0] in over:
        return Position(extreme)
    return const(0, "int32")


def rebuild(expr: Expr, children: Sequence[Expr]) -> Expr:
    """`expr` with other children, simplified anew."""
    if tuple(children) == expr.children:
        return expr
    match expr:
        case Affine(terms, offset):
            return linear(zip(children, (weight for _, weight in terms), strict=True), offset)
        case Call("cast", dtype):
            return cast(children[0], dtype)
        case Call(op):
            return call(op, *children)
        case Load(buffer, index):
            return load(buffer, children[: len(index)], *children[len(index) :])
        case Reduce(op, over, _, share):
            return reduce(op, over, children[0], share and Share(children[1], share.length))
        case RunnerUp():
            assert isinstance(children[0], Reduce)
            return RunnerUp(children[0])
    assert isinstance(expr, Position)
    return position(children[0], expr.extreme.over)


def transform(roots: Sequence[Expr], rule: Callable[[Expr], Expr]) -> list[Expr]:
    """Applies `rule` to every subexpression, once its children have been replaced."""
    done: dict[Expr, Expr] = {}
    for expr in walk(*roots):
        done[expr] = rule(rebuild(expr, [done[child] for child in expr.children]))
    return [done[root] for root in roots]


def substitute(root: Expr, replacements: Mapping[Replaced, Expr]) -> Expr:
    """Replaces subexpressions all at once, and does not look inside what it puts in."""
    done: dict[Expr, Expr] = dict(replacements.items())
    for expr in walk(root):
        if expr not in done:
            done[expr] = rebuild(expr, [done[child] for child in expr.children])
    return done[root]


def guarded(root: Expr, condition: Expr) -> Expr:
    """`root` where `condition` holds. Elsewhere it reads no memory, and its value means nothing."""

    def protect(expr: Expr) -> Expr:
        if isinstance(expr, Load):
            return load(expr.buffer, expr.index, call("and", expr.guard or TRUE, condition))
        return expr

    return transform([root], protect)[0]


def distinguishes(index: Iterable[Expr]) -> set[Axis]:
    """The axes whose values can be told from the element that `index` picks."""
    return {axis for at in index for axis in _digits(at)}


def _digits(at: Expr) -> list[Axis]:
    """The axes of a sum, if each steps further than all the finer ones reach together."""
    terms, _ = terms_of(at)
    reach, axes = 0, []
    for axis, weight in sorted(terms, key=lambda term: abs(term[1])):
        if not isinstance(axis, Axis) or abs(weight) <= reach:
            return []
        reach += abs(weight) * (axis.size - 1)
        axes.append(axis)
    return axes
