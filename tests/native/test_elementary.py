"""The vector polynomials, and the functions of the C library, stay within 4 ulps.

CROTON_SWEEP_STRIDE=1 tries every float32, which takes minutes for each function.
"""

import os

import numpy as np
import pytest

import croton
import croton.tensor as T

STRIDE = int(os.environ.get("CROTON_SWEEP_STRIDE", 4099))
BATCH = 2**21

EXACT = {
    T.exp: np.exp,
    T.expm1: np.expm1,
    T.log: np.log,
    T.log1p: np.log1p,
    T.tanh: np.tanh,
    T.nnet.sigmoid: lambda x: 1 / (1 + np.exp(-x)),
    T.nnet.softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))),
}
CIRCULAR = ["sin", "cos", "tan", "arcsin", "arccos", "arctan"]
HYPERBOLIC = ["sinh", "cosh", "arcsinh", "arccosh", "arctanh"]
EXACT |= {getattr(T, name): getattr(np, name) for name in [*CIRCULAR, *HYPERBOLIC, "log2", "log10"]}


def power(exponent):
    def function(x):
        return np.power(x, exponent) if isinstance(x, np.ndarray) else x**exponent

    function.__name__ = f"power {exponent}"
    return function


EXACT |= {function: function for function in map(power, [3, 4, 0.5, -0.5, -1, -2, -0.75])}

pytestmark = [
    pytest.mark.usefixtures("every_cpu"),
    pytest.mark.parametrize(
        "function", EXACT, ids=lambda function: getattr(function, "__name__", str(function))
    ),
]


def assert_within_4_ulps(function, batches, dtype, wide):
    x, tiny = T.vector("x", dtype), np.finfo(dtype).tiny
    compiled = croton.function([x], function(x))
    for values in batches:
        with np.errstate(all="ignore"):
            values = values[~(abs(values) < tiny)]
            got, exact = compiled(values), EXACT[function](values.astype(wide))
            rounded = exact.astype(dtype)
            ulps = abs(got - exact) / abs(np.spacing(rounded))
            flushed = (abs(exact) < 2 * tiny) & (abs(got) < 2 * tiny)
        right = (ulps <= 4) | flushed | (got == rounded) | (np.isnan(got) & np.isnan(exact))
        assert right.all(), f"{ulps[~right][:5]} ulps at {values[~right][:5]}"


def test_a_sweep_of_float32(function):
    batches = (
        np.arange(first, min(first + BATCH * STRIDE, 2**32), STRIDE).astype("uint32")
        for first in range(0, 2**32, BATCH * STRIDE)
    )
    assert_within_4_ulps(function, (bits.view("float32") for bits in batches), "float32", "float64")


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 60, reason="needs a wider float to judge by")
def test_a_sample_of_float64(function, rng):
    batches = [rng.integers(0, 2**64, 50_000, "uint64").view("float64")]
    batches += [rng.uniform(-reach, reach, 50_000) for reach in (1e-4, 1, 4, 45, 750)]
    batches += [rng.uniform(-1e-3, 1e-3, 50_000) + np.resize([1, -1, 709.783, -708.396], 50_000)]
    assert_within_4_ulps(function, batches, "float64", np.longdouble)
