"""Special values, integer corners, long sums and denormals."""

import ctypes.util

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T
from croton import ops
from croton.graph.types import DTYPES
from croton.ops.elementwise import RULES, Domain

BINARY = [name for name, rule in RULES.items() if getattr(rule.function, "nin", 1) == 2] + ["gate"]
UNARY = [name for name in RULES if name not in (*BINARY, "switch")]
SPECIAL_FLOATS = [0, 0.5, 1, 1.5, 2, 2.5, 3, 7, 100, 1e-30, 1e30, np.inf, np.nan]


def corners(dtype):
    if dtype.startswith("float"):
        return np.array([SPECIAL_FLOATS, np.negative(SPECIAL_FLOATS)], dtype).ravel()
    if dtype == "bool":
        return np.array([False, True])
    low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits
    numbers = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, bits - 1, bits, high - 1, high]
    return np.array([n for n in numbers if n >= low], dtype)


def applicable(names, dtype):
    is_float = dtype.startswith("float")
    skipped = Domain.BITS if is_float else Domain.REAL
    return [n for n in names if RULES[n].domain is not skipped and (is_float or n != "pow")]


def assert_as_interpreted(inputs, outputs, *arguments):
    got, wanted = (
        croton.function(inputs, outputs, mode=mode)(*arguments)
        for mode in ("FAST_RUN", "FAST_COMPILE")
    )
    for name in outputs:
        a, b = got[name], wanted[name]
        if b.dtype.kind != "f":
            assert_array_equal(a, b, name, strict=True)
            continue
        limits = np.finfo(b.dtype)
        ulps = 64 if name == "gammaln" else 8  # Python's is less exact than the C library's
        assert_allclose(a, b, ulps * limits.eps, limits.tiny, err_msg=name, strict=True)
        if name not in ("maximum", "minimum"):  # NumPy's own choice of zero varies by processor
            assert_array_equal(np.signbit(a[b == 0]), np.signbit(b[b == 0]), f"zeros of {name}")


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_operation_on_every_pair_of_corner_values(dtype):
    x, y = T.vector("x", dtype), T.vector("y", dtype)
    outputs = {name: ops.elementwise(name, x) for name in applicable(UNARY, dtype)}
    outputs |= {name: ops.elementwise(name, x, y) for name in applicable(BINARY, dtype)}
    pairs = np.meshgrid(corners(dtype), corners(dtype))
    assert_as_interpreted([x, y], outputs, *map(np.ravel, pairs))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_constant_powers(dtype):
    x = T.vector("x", dtype)
    powers = [0, 1, 2, 3, -1, -2, 0.75, -0.5, 1.5, np.inf, -np.inf, np.nan]
    assert_as_interpreted([x], {f"x ** {p}": x**p for p in powers}, corners(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_cast_of_values_that_fit(dtype):
    x, values = T.vector("x", dtype), corners(dtype)
    values = values[(values > -1) & (values < 128)] if dtype.startswith("float") else values
    assert_as_interpreted([x], {other: x.astype(other) for other in DTYPES}, values)


def test_booleans_add_up_to_true_wherever_they_are_added():
    x, at = T.vector("x", "bool"), T.lvector("at")
    sums = [x + x, T.inc_subtensor(x[at], x[:2]), T.inc_subtensor(x[::2], x[:1]), T.outer(x, x) @ x]
    assert np.all(croton.function([x, at], sums)([True] * 4, [0, 1]))


@pytest.mark.parametrize("shape", [(3, 70), (70, 3)])
@pytest.mark.usefixtures("every_cpu")
def test_the_first_extreme_or_nan_wins_wherever_it_lies(shape):
    x = T.matrix("x")
    extremes = [x.argmax(), x.argmin(axis=0), x.argmax(axis=1), x.max(), x.min(axis=0)]
    f = croton.function([x], extremes)
    for odd in (np.nan, 1, -1, -np.inf):
        for first in range(0, 210, 11):
            v = np.full(210, -np.inf if odd == -np.inf else 0, "float32")
            v[first::13] = odd
            v = v.reshape(shape)
            wanted = [v.argmax(), v.argmin(axis=0), v.argmax(axis=1), v.max(), v.min(axis=0)]
            for a, b in zip(f(v), wanted, strict=True):
                assert_array_equal(a, b)


@pytest.mark.parametrize("shape", [(3_000_000, 1), (100_000, 33), (33, 100_000), (1500, 1500)])
def test_float32_sums_keep_their_digits_along_every_axis(shape):
    x, b, tenth = T.matrix("x"), T.vector("b"), float(np.float32(0.1))
    sums = [x.sum(), x.sum(axis=0), x.sum(axis=1), T.grad(((x + b) * x).sum(), b)]
    got = croton.function([x, b], sums)(np.full(shape, tenth, "float32"), [0] * shape[1])
    for total, terms in zip(got, [np.prod(shape), *shape, shape[0]], strict=True):
        assert_allclose(total, terms * tenth, rtol=1e-6)


@pytest.mark.parametrize(("terms", "columns"), [(4_000_000, 1), (120_000, 32), (500_000, 8)])
def test_long_float32_products_keep_four_digits(terms, columns):
    x, tenth = T.matrix("x"), float(np.float32(0.1))
    gram = croton.function([x], x.T @ x)(np.full((terms, columns), tenth, "float32"))
    assert_allclose(gram, terms * tenth**2, rtol=3e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_denormals_are_flushed_on_every_thread_and_only_inside_the_call(dtype, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "2")
    x, i, tiny = T.vector("x", dtype), T.lscalar("i"), np.finfo(dtype).tiny
    f, values = croton.function([x, i], [x / 4, x[i]]), np.full(1_000_000, tiny, dtype)
    for _ in range(20):
        assert not f(values, 0)[0].any()
    assert (values[:9] / 4 * 4 == tiny).all()
    with pytest.raises(IndexError):
        f(values, len(values))
    assert (values[:9] / 4 * 4 == tiny).all()


def test_a_call_leaves_the_callers_floating_point_flags_alone():
    libm, x = ctypes.CDLL(ctypes.util.find_library("m")), T.vector("x")
    f, values, every_flag = croton.function([x], 1 / x), np.float32([0, 3]), 0x1F
    f(values)
    libm.feclearexcept(every_flag)
    result = f(values)
    assert libm.fetestexcept(every_flag) == 0
    assert np.isinf(result[0])
