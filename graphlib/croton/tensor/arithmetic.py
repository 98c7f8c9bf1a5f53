"""Functions of each element. Their operands broadcast as in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from croton import ops
from croton.graph import Variable, dtype_name
from croton.ops import as_variable, constant_value, elementwise, switch
from croton.ops.special import Polygamma


def _unary(name: str) -> Callable[[Any], Variable]:
    def function(x: Any) -> Variable:
        return elementwise(name, x)

    return _published(function, name)


def _binary(name: str) -> Callable[[Any, Any], Variable]:
    def function(x: Any, y: Any) -> Variable:
        return elementwise(name, x, y)

    return _published(function, name)


def _published(function: Callable[..., Variable], name: str) -> Callable[..., Variable]:
    """Let pickle find `function` by name: a saved model often holds its activation."""
    function.__name__ = function.__qualname__ = _PUBLIC_NAMES.get(name, name)
    function.__doc__ = f"The elementwise `{name}`."
    return function


_PUBLIC_NAMES = {
    "abs": "abs_",
    "and": "and_",
    "div": "true_div",
    "floordiv": "int_div",
    "ne": "neq",
    "or": "or_",
    "shl": "left_shift",
    "shr": "right_shift",
    "sign": "sgn",
}

neg, abs_, sgn, invert = map(_unary, ["neg", "abs", "sign", "invert"])
floor, ceil, trunc, isnan, isinf = map(_unary, ["floor", "ceil", "trunc", "isnan", "isinf"])
sqrt, exp, expm1, log, log1p = map(_unary, ["sqrt", "exp", "expm1", "log", "log1p"])
sin, cos, tan, sinh, cosh, tanh = map(_unary, ["sin", "cos", "tan", "sinh", "cosh", "tanh"])
arcsin, arccos, arctan = map(_unary, ["arcsin", "arccos", "arctan"])
arcsinh, arccosh, arctanh = map(_unary, ["arcsinh", "arccosh", "arctanh"])
erf, erfc, gammaln = map(_unary, ["erf", "erfc", "gammaln"])
sigmoid, softplus = map(_unary, ["sigmoid", "softplus"])

sub, true_div, int_div, mod = map(_binary, ["sub", "div", "floordiv", "mod"])
maximum, minimum, arctan2 = map(_binary, ["maximum", "minimum", "arctan2"])
lt, le, gt, ge, eq, neq = map(_binary, ["lt", "le", "gt", "ge", "eq", "ne"])
and_, or_, xor, left_shift, right_shift = map(_binary, ["and", "or", "xor", "shl", "shr"])


def add(*terms: Any) -> Variable:
    return _fold("add", terms or (0,))


def mul(*factors: Any) -> Variable:
    return _fold("mul", factors or (1,))


def largest(*values: Any) -> Variable:
    return _fold("maximum", values)


def smallest(*values: Any) -> Variable:
    return _fold("minimum", values)


def _fold(name: str, values: tuple[Any, ...]) -> Variable:
    return reduce(lambda x, y: elementwise(name, x, y), map(as_variable, values))


def pow(x: Any, y: Any) -> Variable:
    """`x ** y`. Small constant powers become products and roots, which are cheaper."""
    x, y = as_variable(x), as_variable(y)
    exponent = constant_value(y) if y.ndim <= x.ndim and not x.weak else None
    if exponent is not None and exponent in _SMALL_POWERS:
        base, _ = ops.promote(x, y)
        if base.is_float or (exponent > 1 and base.dtype != "bool"):
            return _SMALL_POWERS[exponent](base)
    return elementwise("pow", x, y)


_SMALL_POWERS: dict[Any, Callable[[Variable], Variable]] = {
    -2: lambda x: 1 / (x * x),
    -1: lambda x: 1 / x,
    -0.5: lambda x: 1 / sqrt(x),
    0.5: sqrt,
    1: ops.Identity(),
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: sqr(x * x),
}


def sqr(x: Any) -> Variable:
    x = as_variable(x)
    return x * x


def inv(x: Any) -> Variable:
    return true_div(1.0, x)


def exp2(x: Any) -> Variable:
    return pow(2.0, x)


def log2(x: Any) -> Variable:
    return log(x) / math.log(2)


def log10(x: Any) -> Variable:
    return log(x) / math.log(10)


def deg2rad(x: Any) -> Variable:
    return mul(x, math.pi / 180)


def rad2deg(x: Any) -> Variable:
    return mul(x, 180 / math.pi)


def psi(x: Any) -> Variable:
    """The derivative of `gammaln`."""
    x = as_variable(x)
    return Polygamma(0)(x if x.is_float else cast(x, "float64"))


def clip(x: Any, min: Any, max: Any) -> Variable:
    """`x` kept within bounds. On a bound, the gradient goes to `x`."""
    return minimum(maximum(x, min), max)


def round(x: Any, mode: str | None = None) -> Variable:
    """The nearest whole float. The `mode` is "half_to_even" or "half_away_from_zero"."""
    if mode in (None, "half_to_even"):
        return elementwise("rint", x)
    if mode != "half_away_from_zero":
        raise ValueError(f"mode must be 'half_to_even' or 'half_away_from_zero', not {mode!r}")
    whole = trunc(x)
    return switch(abs(x - whole) >= 0.5, whole + sgn(x), whole)


def iround(x: Any, mode: str | None = None) -> Variable:
    return cast(round(x, mode), "int64")


def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Variable:
    close = eq(a, b) | (le(abs_(sub(a, b)), atol + rtol * abs_(b)) & ~isinf(b))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def cast(x: Any, dtype: Any) -> Variable:
    """`x` in `dtype`. The result is never weak."""
    result = ops.cast(as_variable(x), dtype_name(dtype))
    return ops.Identity()(result) if result.weak else result


def copy(x: Any, name: str | None = None) -> Variable:
    """Another variable with the value of `x`."""
    result = ops.Identity()(as_variable(x))
    result.name = name
    return result
