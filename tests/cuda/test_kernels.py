"""Kernels without tiles: elementwise chains, reductions, pooling, gather, scatter and draws."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T
from croton.tensor.shared_randomstreams import RandomStreams
from croton.tensor.signal.pool import pool_2d
from croton_kernels.cuda.emitting import entry
from croton_kernels.cuda.emitting.ptx import ptx_for
from croton_kernels.cuda.planning import cut, product
from random_graphs import compare, generate

FUNCTIONS = [
    "exp expm1 log log1p tanh sqrt abs_ sgn floor ceil round",
    "sin cos tan",
    "arcsin arccos arctan sinh cosh",
    "arcsinh arccosh arctanh",
    "erf erfc gammaln log2 log10",
]
EDGES = [0.0, -0.0, 1, -1, 0.5, 1e-20, 30, -200, 1e6, -3e30, np.inf, -np.inf, np.nan]
TOLERANCES = {"float32": 2e-6, "float64": 1e-14}
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("names", FUNCTIONS)
def test_functions_of_floats(names, dtype, agrees, floats):
    values = np.concatenate([EDGES, 4 * floats(300)]).astype(dtype)
    functions = [getattr(T, name) for name in names.split()]
    tolerance = TOLERANCES[dtype]
    agrees(lambda x: [f(x) for f in functions], values, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_functions_of_two_floats(dtype, agrees):
    a, b = np.meshgrid(*[np.array([*EDGES[:5], 3, -2.5, 30, np.inf, np.nan], dtype)] * 2)
    agrees(lambda x, y: [x**y, x**-0.75, x % y, x // y, T.arctan2(x, y), T.maximum(x, y)], a, b)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_a_function_that_is_used_often_is_called_and_not_copied(dtype, agrees, plans):
    def formula(x):
        for _ in range(6):
            x = T.sin(x) + T.arctan2(x, 2)
        return x

    agrees(formula, np.array([0.5, -2, 1e6, 3e20], dtype))
    assert ptx_for(plans[-1].entries[0]).count("call.uni") == 12


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_what_should_vanish_is_exactly_zero(dtype, agrees):
    values = np.array([-np.inf, -1e30, -800], dtype)
    agrees(lambda x: [T.exp(x), T.nnet.sigmoid(x), T.nnet.softplus(x)], values, atol=0)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("logarithm", "base"), [(T.log2, 2), (T.log10, 10)])
def test_the_logarithm_of_a_power_of_its_base_is_whole(logarithm, base, dtype, device):
    x, reach = T.vector("x", dtype), int(-math.log(np.finfo(dtype).tiny, base))
    exponents = list(range(-reach, reach + 1))
    powers = np.array([Fraction(base) ** n for n in exponents], dtype)
    assert croton.function([x], logarithm(x), device=device)(powers).tolist() == exponents


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic(dtype, agrees, rng):
    limits = np.iinfo(dtype)
    edges = np.array([0, 1, 2, 7, limits.min, limits.max, limits.max // 3], dtype)
    a, b = np.meshgrid(*[np.concatenate([edges, -edges])] * 2)

    def formula(x, y):
        arithmetic = [x * y - x, x // y, x % y, x // 7, abs(x), T.minimum(x, y), x < y]
        return [*arithmetic, x & ~y ^ x, x.astype("float32"), x.max(axis=1), x.sum(axis=0)]

    agrees(formula, a, b)


@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 5), (70, 33), (2, 5001), (5001, 3), (600, 130)], ids=str
)
@pytest.mark.parametrize("axis", [0, 1, None])
def test_reductions(shape, axis, agrees, rng):
    def formula(x):
        return [
            x.sum(axis),
            x.min(axis),
            x.argmax(axis),
            (x > -9).all(axis),
            x.astype("float64").mean(axis),
        ]

    agrees(formula, rng.integers(-9, 9, shape).astype("float32"))


def test_an_extreme_is_the_first_nan(agrees, floats):
    x = floats(4, 3000)
    x[0, [1500, 77]], x[1], x[2, 2999] = np.nan, -np.inf, np.inf
    agrees(lambda x: [x.argmax(axis=1), x.max(axis=1), x.argmin(axis=1), x.sum(axis=1)], x)


def test_a_long_float32_sum_keeps_its_digits_and_fills_the_chip(agrees):
    first, _ = agrees(T.sum, np.full(3_000_000, 0.1, "float32"), rtol=3e-7)
    assert first.schedule.blocks >= 128


@pytest.mark.parametrize("shape", [(1, 7), (21, 10), (700, 10), (5, 3000)], ids=str)
def test_softmax_its_loss_and_their_gradient(shape, agrees, floats, rng):
    def formula(x, y):
        p = T.nnet.softmax(x)
        loss = T.nnet.categorical_crossentropy(p, y).mean()
        return [p, loss, T.grad(loss, x)]

    agrees(formula, 5 * floats(*shape), rng.integers(0, shape[1], shape[0]), atol=1e-6)


@pytest.mark.parametrize("mode", ["max", "average_exc_pad"])
@pytest.mark.parametrize("stride", [(3, 2), (2, 1)], ids=["apart", "overlapping"])
def test_pooling_and_its_gradient(mode, stride, agrees, floats):
    def formula(x):
        pooled = pool_2d(x, (3, 2), ignore_border=True, stride=stride, pad=(1, 0), mode=mode)
        return [pooled, T.grad(T.sqr(pooled).sum(), x)]

    assert not any(task.schedule.colliding for task in agrees(formula, floats(3, 5, 13, 11)))


@pytest.mark.parametrize("shape", [(40,), (40, 3), (40, 700)], ids=str)
def test_gather_and_scatter_with_repeated_indices(shape, agrees, floats, rng):
    def formula(table, rows, new):
        return [table[rows], T.inc_subtensor(table[rows], new), T.set_subtensor(table[rows], new)]

    arrays = floats(*shape), rng.integers(-40, 40, 300), floats(300, *shape[1:])
    assert any(task.schedule.colliding for task in agrees(formula, *arrays))


def test_empty_arrays(agrees, floats):
    agrees(lambda x, w: [x @ w, x.T @ x, x.sum(), w + 1], floats(0, 5), floats(5, 3))


def test_sixty_four_bit_offsets(monkeypatch, tmp_path, agrees, floats):
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(entry, "counter_for", lambda launch: "uint64")
    agrees(
        lambda x, w: [T.nnet.softmax(x[::-1] @ w), (x @ w).argmax(1)],
        floats(90, 61),
        floats(61, 70),
    )


def test_a_seed_gives_the_draws_of_the_cpu(device):
    def draws(device):
        streams = RandomStreams(7)
        variables = [
            streams.uniform((37, 9)),
            streams.binomial((300,), p=0.3),
            streams.normal((99,)),
        ]
        draw = croton.function([], variables, device=device)
        return [*draw(), *draw()]

    for n, (got, wanted) in enumerate(zip(draws(device), draws("cpu"), strict=True)):
        if n % 3 == 2:
            assert_allclose(got, wanted, rtol=1e-6, atol=1e-6)  # the cosine is each maker's own
        else:
            assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("seed", range(80))
def test_random_graphs(seed, device, emulator, monkeypatch):
    monkeypatch.setattr(emulator, "backwards", seed % 2 == 1)
    if seed % 4 > 1:  # The shapes are small, and would seldom be tiled or cut.
        monkeypatch.setattr(product, "LEAST_TERMS", 1)
        monkeypatch.setattr(product, "LEAST_SIDE", 2)
        monkeypatch.setattr(cut, "LONGEST_LOOP", 2)
    compare(generate(seed), device)
