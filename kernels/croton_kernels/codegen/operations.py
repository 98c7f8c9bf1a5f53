"""The scalar operations of the Kernel IR, by name."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from math import inf

from . import elementary
from .library import through_library
from .values import RELATIONS, Value, llvm_type

POLYNOMIALS = ("exp", "expm1", "log", "log1p", "tanh", "sigmoid", "softplus")
C_NAMES = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "erf", "erfc", "pow")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: name for name in ("log2", "log10")},
    "gammaln": "lgamma",
}


def extreme(relation: str, a: Value, b: Value) -> Value:
    """`b` if it beats `a`. NaN beats everything."""
    wins = b.compare(relation, a)
    if b.is_float:
        wins |= b.is_nan()
    return wins.select(b, a)


def sign(x: Value) -> Value:
    if x.dtype == "bool":
        return x
    return (x > 0).select(1, (x < 0).select(-1, abs(x)))


def divide_with_floor(a: Value, b: Value) -> tuple[Value, Value]:
    """Python's quotient and remainder. Integers divided by zero give zero, as in NumPy."""
    if a.is_float:
        remainder = through_library("fmod", a, b)
        quotient = ((a - remainder) / b).intrinsic("rint")
    else:
        # The processor traps on a divisor of zero, and on the least integer divided by -1.
        minus_one = b.equals(-1) & int(a.is_signed)
        divisor = (b.equals(0) | minus_one).select(1, b)
        remainder = a % divisor
        quotient = b.equals(0).select(0, minus_one.select(-a, a / divisor))
    overshot = remainder.compare("ne", 0) & ((remainder < 0) ^ (b < 0))
    quotient = overshot.select(quotient - 1, quotient)
    if a.is_float:
        quotient = b.equals(0).select(a / b, quotient.intrinsic("copysign", a / b))
        remainder = remainder.equals(0).select(remainder.intrinsic("copysign", b), remainder)
    return quotient, overshot.select(remainder + b, remainder)


def shift(direction: Callable[[Value, Value], Value], x: Value, by: Value) -> Value:
    """Shifting by the width or more is undefined to LLVM. NumPy shifts every bit out."""
    if x.dtype == "bool":
        return shift(direction, x.cast("int8"), by.cast("int8")).cast("bool")
    in_range = by.compare("ge", 0) & (by < x.bits)
    shifted = direction(x, in_range.select(by, x.bits - 1))
    return in_range.select(shifted, direction(shifted, x.code.constant(1, x.dtype)))


def pairs(a: Value, b: Value) -> Value:
    """Takes each int32 as two int16, and adds the two products."""
    a, b = a.code.align(a, b)
    if a.lanes != 8:
        return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16)
    halves = [a.code.builder.bitcast(x.llvm, llvm_type("int16", 16)) for x in (a, b)]
    return a.like(a.code.call("llvm.x86.avx2.pmadd.wd", a.llvm.type, *halves))


def compare(relation: str, a: Value, b: Value) -> Value:
    return a.compare(relation, b)


def rounding(name: str, x: Value) -> Value:
    return x.intrinsic(name) if x.is_float else x


OPERATIONS: dict[str, Callable[..., Value]] = {
    "add": lambda a, b: a | b if a.dtype == "bool" else a + b,
    "sub": operator.sub,
    "mul": operator.mul,
    "pairs": pairs,
    "div": operator.truediv,
    "floordiv": lambda a, b: divide_with_floor(a, b)[0],
    "mod": lambda a, b: divide_with_floor(a, b)[1],
    "neg": operator.neg,
    "abs": abs,
    "sign": sign,
    "maximum": partial(extreme, "gt"),
    "minimum": partial(extreme, "lt"),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "invert": operator.invert,
    "shl": partial(shift, operator.lshift),
    "shr": partial(shift, operator.rshift),
    "below": lambda x, _: x,  # a promise about the range of an index, for the cost model
    "switch": Value.select,
    "gate": lambda g, derivative: g.equals(0).select(0, g * derivative),
    "isnan": Value.is_nan,
    "isinf": lambda x: abs(x).equals(inf) if x.is_float else x.is_nan(),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    **{name: getattr(elementary, name) for name in POLYNOMIALS},
    **{name: partial(compare, name) for name in RELATIONS},
    **{name: partial(rounding, name) for name in ("floor", "ceil", "trunc", "rint")},
    **{name: partial(through_library, symbol) for name, symbol in C_NAMES.items()},
}
