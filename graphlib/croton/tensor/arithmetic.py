"""Functions of each element. Their operands broadcast as in NumPy."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from croton import ops
from croton.graph import Variable, dtype_name
from croton.ops import as_variable, constant_value, elementwise, scalars, switch
from croton.ops.promotion import upcast
from croton.ops.scalars import eq, isinf, isnan, maximum, minimum, sqrt
from croton.ops.special import Polygamma

__all__ = [
    "add", "cast", "clip", "copy", "deg2rad", "exp2", "inv", "iround", "isclose", "largest", "mul",
    "pow", "psi", "rad2deg", "round", "smallest", "sqr",
]  # fmt: skip


def add(*terms: Any) -> Variable:
    """The sum of any number of terms."""
    return _fold("add", terms or (0,))


def mul(*factors: Any) -> Variable:
    """The product of any number of factors."""
    return _fold("mul", factors or (1,))


def largest(*values: Any) -> Variable:
    """The elementwise maximum of any number of values."""
    return _fold("maximum", values)


def smallest(*values: Any) -> Variable:
    """The elementwise minimum of any number of values."""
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
    -2: lambda x: sqr(1 / x),
    -1: lambda x: 1 / x,
    -0.5: lambda x: 1 / sqrt(x),
    0.5: sqrt,
    1: ops.Identity(),
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: sqr(x * x),
}


def sqr(x: Any) -> Variable:
    """`x * x`."""
    x = as_variable(x)
    return x * x


def inv(x: Any) -> Variable:
    """`1 / x`."""
    return 1.0 / as_variable(x)


def exp2(x: Any) -> Variable:
    """`2 ** x`."""
    return pow(2.0, x)


def deg2rad(x: Any) -> Variable:
    """Degrees as radians."""
    return mul(x, math.pi / 180)


def rad2deg(x: Any) -> Variable:
    """Radians as degrees."""
    return mul(x, 180 / math.pi)


def psi(x: Any) -> Variable:
    """The derivative of `gammaln`."""
    return Polygamma(0)(as_float(x))


def clip(x: Any, min: Any, max: Any) -> Variable:
    """`x` kept within bounds. On a bound, the gradient goes to `x`."""
    return minimum(maximum(x, min), max)


def round(x: Any, mode: str | None = None) -> Variable:
    """The nearest whole float. The `mode` is "half_to_even" or "half_away_from_zero"."""
    if mode in (None, "half_to_even"):
        return scalars.rint(x)
    if mode != "half_away_from_zero":
        raise ValueError(f"mode must be 'half_to_even' or 'half_away_from_zero', not {mode!r}")
    whole = scalars.trunc(x)
    return switch(abs(x - whole) >= 0.5, whole + scalars.sgn(x), whole)


def iround(x: Any, mode: str | None = None) -> Variable:
    """`round`, as int64."""
    return cast(round(x, mode), "int64")


def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Variable:
    """As `numpy.isclose`."""
    a, b = (x if x.weak else as_float(x) for x in map(as_variable, (a, b)))
    close = eq(a, b) | (scalars.le(abs(a - b), atol + rtol * abs(b)) & ~isinf(b))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def cast(x: Any, dtype: Any) -> Variable:
    """`x` in `dtype`. The result is never weak."""
    result = ops.cast(as_variable(x), dtype_name(dtype))
    return ops.Identity()(result) if result.weak else result


def as_float(value: Any) -> Variable:
    """`value` in the smallest float dtype that holds it, for formulas that would wrap integers."""
    x = as_variable(value)
    return cast(x, upcast(x.dtype, "float32"))


def copy(x: Any, name: str | None = None) -> Variable:
    """Another variable with the value of `x`."""
    result = ops.Identity()(as_variable(x))
    result.name = name
    return result
