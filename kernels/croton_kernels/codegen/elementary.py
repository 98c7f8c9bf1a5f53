"""exp, log and their kin as polynomials without branches, so that they work on whole vectors.

Each stays within 4 ulps, and treats NaN, the infinities and the zeros as NumPy does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import e, factorial, inf, log2, nan, sqrt

from numpy.polynomial import Chebyshev, Polynomial

from .values import Operand, Value


@dataclass(frozen=True)
class Format:
    integer: str
    mantissa: int
    bias: int
    ln2: tuple[float, float]  # the first part is short, so that its multiples are exact
    exp_terms: int
    log_terms: int

    @cached_property
    def exp_series(self) -> list[float]:
        """Of (exp(r) - 1 - r) / r**2."""
        taylor, reach = [1 / factorial(k + 2) for k in range(20)], 0.5 / log2(e)
        return economised(taylor, (-reach, reach), self.exp_terms)

    @cached_property
    def log_series(self) -> list[float]:
        """Of (2 atanh(s) / s - 2) / s**2, in powers of s**2."""
        taylor, reach = [2 / (2 * k + 3) for k in range(20)], (sqrt(2) - 1) / (sqrt(2) + 1)
        return economised(taylor, (0, reach**2), self.log_terms)


FORMATS = {
    "float32": Format("int32", 23, 127, (0.693359375, -2.1219444005469057e-4), 5, 3),
    "float64": Format("int64", 52, 1023, (0.6931471803691238, 1.9082149292705877e-10), 10, 7),
}


def economised(taylor: list[float], domain: tuple[float, float], terms: int) -> list[float]:
    """Dropping Chebyshev terms in place of powers spreads the error evenly over the domain."""
    series = Polynomial(taylor).convert(domain, Chebyshev).truncate(terms)
    return list(series.convert(kind=Polynomial).coef)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.fma(coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = total.fma(x, coefficient)
    return total


def at_least(x: Value, low: float) -> Value:
    return (x < low).select(low, x)  # in this form, NaN passes


def at_most(x: Value, high: Operand) -> Value:
    return (x > high).select(high, x)


def exp_parts(x: Value, halvings: int = 0) -> tuple[Value, Value]:
    """A power of two and a small r for which exp(x) = power * 2**halvings * exp(r)."""
    form = FORMATS[x.dtype]
    # Adding this rounds to an integer, and leaves the power's exponent field in the low bits.
    rounder = 1.5 * 2**form.mantissa + form.bias - halvings
    shifted = x.fma(log2(e), rounder)
    whole = shifted - rounder
    r = whole.fma(-form.ln2[1], whole.fma(-form.ln2[0], x))
    return (shifted.reinterpret(form.integer) << form.mantissa).reinterpret(x.dtype), r


def exp(x: Value) -> Value:
    """Half the power is in range wherever the result is, and at the limits is 0 and infinity."""
    form = FORMATS[x.dtype]
    low, high = (1 - form.bias) / log2(e), (form.bias + 2) / log2(e)
    half_power, r = exp_parts(at_least(at_most(x, high), low), halvings=1)
    return polynomial(r, [2 * c for c in (1, 1, *form.exp_series)]) * half_power


def moderate_expm1(x: Value) -> Value:
    power, r = exp_parts(x)
    return polynomial(r, FORMATS[x.dtype].exp_series).fma(r * r, r).fma(power, power - 1)


def expm1(x: Value) -> Value:
    near = moderate_expm1(at_least(at_most(x, 40), -40)).intrinsic("copysign", x)
    return (x > 40).select(exp(x), near)


def tanh(x: Value) -> Value:
    grown = moderate_expm1(at_most(abs(x), 20) * 2)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def sigmoid(x: Value) -> Value:
    return x.code.constant(1, x.dtype) / (exp(-x) + 1)


def softplus(x: Value) -> Value:
    small = exp(-abs(x))
    # Halving 1 + small, where it is large, brings it into the range of the series.
    halve = small > sqrt(2) - 1
    fraction = halve.select(small.fma(0.5, -0.5), small)
    return at_least(x, 0) + log_of_parts(halve.cast(x.dtype), fraction)


def log_of_parts(n: Value, f: Value) -> Value:
    """log(2**n * (1 + f)), for 1 + f between the square roots of a half and of two."""
    form = FORMATS[f.dtype]
    s = f / (f + 2)
    square = s * s
    series = polynomial(square, form.log_series)
    near_one = s.fma(series.fma(square, -f), f)  # 2 atanh(s), arranged so that f stays exact
    return n.fma(form.ln2[0], n.fma(form.ln2[1], near_one))


def log(x: Value, of_parts: Callable[[Value, Value], Value] = log_of_parts) -> Value:
    form = FORMATS[x.dtype]
    bits = x.reinterpret(form.integer)
    n = (bits - x.code.constant(sqrt(0.5), x.dtype).reinterpret(form.integer)) >> form.mantissa
    fraction = (bits - (n << form.mantissa)).reinterpret(x.dtype) - 1
    regular = of_parts(n.cast("int32").cast(x.dtype), fraction)
    special = x.equals(0).select(-inf, (x < 0).select(nan, x))
    return ((x > 0) & (x < inf)).select(regular, special)


def log1p(x: Value) -> Value:
    rounded = x + 1
    lost = ((rounded > 0) & (rounded < inf)).select((x - (rounded - 1)) / rounded, 0)
    return x.equals(0).select(x, log(rounded) + lost)
