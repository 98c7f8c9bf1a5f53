"""exp, log and their kin as polynomials without branches, so that they work on whole vectors.

Each stays within 4 ulps, and treats NaN, the infinities and the zeros as NumPy does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import e, factorial, inf, log2, nan, sqrt

from .values import Value


@dataclass(frozen=True)
class Format:
    integer: str
    mantissa: int
    bias: int
    ln2: tuple[float, float]  # the first part is short, so that its multiples are exact
    exp_terms: int
    log_terms: int


FORMATS = {
    "float32": Format("int32", 23, 127, (0.693359375, -2.1219444005469057e-4), 7, 4),
    "float64": Format("int64", 52, 1023, (0.6931471803691238, 1.9082149292705877e-10), 13, 10),
}


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.fma(coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = total.fma(x, coefficient)
    return total


def at_least(x: Value, low: float) -> Value:
    return (x < low).select(low, x)  # in this form, NaN passes


def at_most(x: Value, high: float) -> Value:
    return (x > high).select(high, x)


def exp_parts(x: Value) -> tuple[Value, Value]:
    """An integer n and a small q for which exp(x) = 2**n * (1 + q)."""
    form = FORMATS[x.dtype]
    # Adding this rounds to an integer, which can then be read from the low bits.
    rounder = x.code.constant(1.5 * 2**form.mantissa, x.dtype)
    shifted = x.fma(log2(e), rounder)
    whole = shifted - rounder
    r = whole.fma(-form.ln2[1], whole.fma(-form.ln2[0], x))
    series = polynomial(r, [1 / factorial(k) for k in range(2, form.exp_terms + 1)])
    n = shifted.reinterpret(form.integer) - rounder.reinterpret(form.integer)
    return n, series.fma(r * r, r)


def power_of_two(n: Value, dtype: str) -> Value:
    form = FORMATS[dtype]
    return ((n + form.bias) << form.mantissa).reinterpret(dtype)


def exp(x: Value) -> Value:
    limit = (FORMATS[x.dtype].bias + 2) / log2(e)
    n, q = exp_parts(at_least(at_most(x, limit), -limit))
    # Two factors, because 2**n alone may be out of range where the result is not.
    half = n >> 1
    first = power_of_two(half, x.dtype)
    return q.fma(first, first) * power_of_two(n - half, x.dtype)


def exp_of_negative(x: Value) -> Value:
    """exp(-|x|), which cannot overflow."""
    n, q = exp_parts(at_least(-abs(x), -FORMATS[x.dtype].bias / log2(e)))
    # Not q * scale + scale: without a fused multiply-add, the product could be flushed to zero.
    return (q + 1) * power_of_two(n, x.dtype)


def moderate_expm1(x: Value) -> Value:
    n, q = exp_parts(x)
    scale = power_of_two(n, x.dtype)
    return q.fma(scale, scale - 1)


def expm1(x: Value) -> Value:
    near = moderate_expm1(at_least(at_most(x, 40), -40)).intrinsic("copysign", x)
    return (x > 40).select(exp(x), near)


def tanh(x: Value) -> Value:
    grown = moderate_expm1(at_most(abs(x), 20) * 2)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def sigmoid(x: Value) -> Value:
    small = exp_of_negative(x)
    return (x < 0).select(small, 1) / (small + 1)


def softplus(x: Value) -> Value:
    small = exp_of_negative(x)
    # Halving 1 + small, where it is large, brings it into the range of the series.
    halve = small > sqrt(2) - 1
    fraction = halve.select(small.fma(0.5, -0.5), small)
    return at_least(x, 0) + log_of_parts(halve.cast(x.dtype), fraction)


def log_of_parts(n: Value, f: Value) -> Value:
    """log(2**n * (1 + f)), for 1 + f between the square roots of a half and of two."""
    form = FORMATS[f.dtype]
    s = f / (f + 2)
    square = s * s
    series = polynomial(square, [2 / (2 * k + 3) for k in range(form.log_terms)])
    near_one = s.fma(series.fma(square, -f), f)  # 2 atanh(s), arranged so that f stays exact
    return n.fma(form.ln2[0], n.fma(form.ln2[1], near_one))


def log(x: Value) -> Value:
    form = FORMATS[x.dtype]
    bits = x.reinterpret(form.integer)
    n = (bits - x.code.constant(sqrt(0.5), x.dtype).reinterpret(form.integer)) >> form.mantissa
    fraction = (bits - (n << form.mantissa)).reinterpret(x.dtype) - 1
    regular = log_of_parts(n.cast("int32").cast(x.dtype), fraction)
    special = x.equals(0).select(-inf, (x < 0).select(nan, x))
    return ((x > 0) & (x < inf)).select(regular, special)


def log1p(x: Value) -> Value:
    rounded = x + 1
    lost = ((rounded > 0) & (rounded < inf)).select((x - (rounded - 1)) / rounded, 0)
    return x.equals(0).select(x, log(rounded) + lost)
