"""Each function gives NumPy's values, and gradients that finite differences confirm."""

import math

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.gradient import verify_grad

RNG = np.random.default_rng(0)
V, W = RNG.normal(size=4), RNG.normal(size=4)
X, Y, M = RNG.normal(size=(3, 4)), RNG.normal(size=(3, 4)), RNG.normal(size=(4, 5))
SQUARE, CUBE, STACK = (
    RNG.normal(size=(3, 3)),
    RNG.normal(size=(2, 3, 4)),
    RNG.normal(size=(2, 4, 2)),
)
UNIT = RNG.uniform(0.1, 0.9, (3, 4))
WITH_ZEROS = np.array([[2.0, 0.0, 3.0, 4.0], [0.0, 5.0, 0.0, 1.5], [1.0, 2.0, 3.0, 0.5]])

SAME_NAME = """
    sqrt exp expm1 exp2 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh
    arctanh square deg2rad rad2deg sum prod mean var std max min ptp cumsum cumprod sort tril triu
    transpose diagonal diag trace
"""

# Expressions in `m`, which stands for NumPy and then for croton.tensor.
SAME_SPELLING = {
    "arithmetic": (lambda m, x, y: (x + y) * x / (2 + y * y) - abs(-y), X, Y),
    "broadcast": (lambda m, x, v: x * v + v, X, V),
    "run-time broadcast": (lambda m, a, b: a * b - a / b, UNIT[:1], UNIT[:, :1]),
    "powers": (lambda m, u: sum(u**p for p in (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 2.5)), UNIT),
    "power of tensors": (lambda m, u, x: u**x, UNIT, X),
    "modulo": (lambda m, x, u: x % u + x // u, X, UNIT),
    "extremes": (lambda m, x, y: m.maximum(x, y) * m.minimum(x, 0.1), X, Y),
    "clip": (lambda m, x, u: m.clip(x, -u, u), X, UNIT),
    "where": (lambda m, x, v: m.where(x > 0, x, v), X, V),
    "steps": (lambda m, x: x + m.floor(x) + m.ceil(x) + m.trunc(x) + m.round(x), X),
    "arctan2": (lambda m, x, y: m.arctan2(x, y), X, Y),
    "arccosh": (lambda m, u: m.arccosh(1 + u), UNIT),
    "sum over axes": (lambda m, t: t.sum(axis=(0, 2), keepdims=True), CUBE),
    "max over axes": (lambda m, t: t.max(axis=(0, 2)) + t.min(axis=(2, 0)), CUBE),
    "var with ddof": (lambda m, t: t.var(axis=(0, 2), ddof=1) + t.std(ddof=1), CUBE),
    "prod with zeros": (lambda m, z: z.prod(axis=1), WITH_ZEROS),
    "cumprod with zeros": (lambda m, z: z.cumprod(axis=1), WITH_ZEROS),
    "sort along an inner axis": (lambda m, t: m.sort(t, axis=1) * t, CUBE),
    "mask of three axes": (lambda m, t: t[t > 0.1], CUBE),
    "dot": (lambda m, t, s: m.dot(t, s), CUBE, STACK),
    "outer": (lambda m, v, w: m.outer(v, w), V, W),
    "tensordot": (lambda m, t, s: m.tensordot(t, s, [[0, 2], [0, 1]]), CUBE, STACK),
    "matmul": (lambda m, x, w, v: (x @ w).sum() + v @ v + (v @ w).sum() + x @ v, X, M, V),
    "matmul of stacks": (lambda m, t, s, x: t @ s + x @ s, CUBE, STACK, X),
    "matmul broadcasts": (lambda m, t, s: t @ s, CUBE[:1], STACK),
    "einsum of three": (lambda m, t, w, v: m.einsum("bij,jk,j->kb", t, w, v), CUBE, M, V),
    "einsum of one": (lambda m, q, t: m.einsum("ii", q) + m.einsum("...j->j...", t), SQUARE, CUBE),
    "einsum diagonal": (lambda m, q, x: m.einsum("ii,ij->j", q, x), SQUARE, X),
    "reshape": (lambda m, t: t.reshape((t.shape[2], -1)).T.ravel(), CUBE),
    "swapaxes": (lambda m, t: t.swapaxes(0, -1), CUBE),
    "concatenate": (lambda m, x, q: m.concatenate([x, q, x], axis=-1), X, SQUARE),
    "stack": (lambda m, x, y: m.stack([x, y], axis=1), X, Y),
    "tile": (lambda m, x: m.tile(x, (2, 1, 3)), X),
    "repeat": (lambda m, x: m.repeat(m.repeat(x, 2, 1), [2, 0, 1], 0), X),
    "roll": (lambda m, x: m.roll(x, -5, 1) + m.roll(x, 2), X),
    "take": (lambda m, x: m.take(x, [5, -1], 1, mode="wrap") + m.take(x, [0, 99], mode="clip"), X),
    "compress": (lambda m, x: m.compress([0, 1, 0, 1], x, 1), X),
    "diag of a vector": (lambda m, v: m.diag(v, -1), V),
    "diagonal with offset": (lambda m, t: m.diagonal(t, 1, 1, 2), CUBE),
}

OTHER_SPELLING = {
    "erf": (lambda x: T.erf(x) - T.erfc(x), lambda x: 2 * np.vectorize(math.erf)(x) - 1, X),
    "gammaln": (T.gammaln, np.vectorize(math.lgamma), UNIT),
    "sigmoid": (T.nnet.sigmoid, lambda x: 1 / (1 + np.exp(-x)), X),
    "softplus": (T.nnet.softplus, lambda x: np.logaddexp(0, x), X),
    "softmax": (T.nnet.softmax, lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), X),
    "logsoftmax": (T.nnet.logsoftmax, lambda x: x - np.log(np.exp(x).sum(1, keepdims=True)), X),
    "relu": (lambda x: T.nnet.relu(x, 0.1), lambda x: np.maximum(x, 0.1 * x), X),
    "elu": (T.nnet.elu, lambda x: np.where(x > 0, x, np.expm1(x)), X),
    "norm": (lambda x: x.norm(3, axis=1), lambda x: np.linalg.norm(x, 3, axis=1), X),
    "batched_dot": (T.batched_dot, np.matmul, CUBE, STACK),
    "alloc": (lambda v: T.alloc(v, 2, 3, 4), lambda v: np.broadcast_to(v, (2, 3, 4)), V),
    "split": (lambda x: T.split(x, [1, 3], 2, axis=1)[1], lambda x: x[:, 1:], X),
    "tile to a rank": (lambda v: T.tile(v, 2, ndim=2), lambda v: np.tile(v, (1, 2)), V),
    "mean by position": (lambda x: x.mean(1, None, True), lambda x: x.mean(1, keepdims=True), X),
    "reshape by name": (lambda x: x.reshape(shape=(2, 6)), lambda x: x.reshape(2, 6), X),
    "conv2d_transpose by position": (
        lambda x: T.nnet.conv2d_transpose(x, V[None, None, None], (1, 4), None, 0, 1, False),
        lambda x: x * V,
        X[:, :1, None, None],
    ),
    "diff": (lambda x: T.extra_ops.diff(x, 2), lambda x: np.diff(x, 2), X),
    "bincount": (lambda v: T.bincount([3, 0, 3, 1], v), lambda v: np.bincount([3, 0, 3, 1], v), V),
    "crossentropy of labels": (
        lambda u: T.nnet.categorical_crossentropy(u, [3, 0, 1]),
        lambda u: -np.log(u[[0, 1, 2], [3, 0, 1]]),
        UNIT,
    ),
    "binary crossentropy": (
        T.nnet.binary_crossentropy,
        lambda p, t: -t * np.log(p) - (1 - t) * np.log(1 - p),
        UNIT,
        UNIT[::-1],
    ),
    "batch normalisation": (
        lambda x, v, w: T.nnet.bn.batch_normalization_train(x, v, w)[0],
        lambda x, v, w: (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-4) * v + w,
        *(X, V, W),
    ),
}


def check(symbolic, reference, *arrays):
    result = symbolic(*map(croton.shared, arrays)).eval()
    np.testing.assert_allclose(result, reference(*arrays), rtol=1e-10, atol=1e-12, strict=True)
    verify_grad(symbolic, arrays, n_tests=1)

    def slope(*inputs):
        return T.grad(T.sin(symbolic(*inputs)).sum(), inputs[0])

    return slope


@pytest.mark.parametrize("name", SAME_NAME.split())
def test_function_of_a_matrix(name):
    slope = check(getattr(T, name), getattr(np, name), UNIT)
    verify_grad(slope, [UNIT], n_tests=1)


@pytest.mark.parametrize("name", SAME_SPELLING)
def test_expression(name):
    expression, *arrays = SAME_SPELLING[name]
    slope = check(lambda *xs: expression(T, *xs), lambda *xs: expression(np, *xs), *arrays)
    if name != "cumprod with zeros":  # Only its first derivative is exact at a zero.
        verify_grad(slope, arrays, n_tests=1, rel_tol=1e-4)


@pytest.mark.parametrize("name", OTHER_SPELLING)
def test_function_that_numpy_spells_otherwise(name):
    symbolic, reference, *arrays = OTHER_SPELLING[name]
    verify_grad(check(symbolic, reference, *arrays), arrays, n_tests=1)


@pytest.mark.parametrize(
    "expression",
    [
        lambda m, i: i // 3 + i % -4,
        lambda m, i: (i << 2) ^ (i >> 1) | ~i & 5,
        lambda m, i: m.argmax(i, axis=1) + m.argmin(i),
        lambda m, i: m.argsort(i, kind="stable"),
        lambda m, i: m.any(i > 7, axis=0) | m.all(i),
        lambda m, i: m.any(i[:0], axis=0),
        lambda m, i: m.nonzero(i > 0)[1],
        lambda m, i: m.arange(i[0, 0], 20, 3, dtype="int64"),
        lambda m, i: m.arange(1, -1, -0.3),
        lambda m, i: m.eye(3, 4, -1) + m.tri(3, 4, 1),
        lambda m, i: m.isclose(i, 2.0000001),
    ],
)
def test_expression_of_integers(expression):
    integers = np.array([[2, -7, 9, 9], [0, 4, -7, 1]], "int32")
    result = expression(T, croton.shared(integers)).eval()
    np.testing.assert_allclose(result, expression(np, integers), atol=1e-12, strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint64"])
@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x.norm(1),
        lambda x: x.norm(2),
        lambda x: x.norm(np.inf),
        lambda x: T.isclose(x, x[::-1], atol=3),
        lambda x: T.nnet.softsign(x),
        lambda x: T.nnet.batch_normalization(x, 1, 0, x[::-1], 2),
    ],
)
def test_integers_do_not_wrap_inside_a_formula_of_real_numbers(formula, dtype):
    x = np.array([[3, np.iinfo(dtype).max], [0, np.iinfo(dtype).min]], dtype)
    exact = formula(croton.shared(x.astype("float64"))).eval()
    np.testing.assert_allclose(formula(croton.shared(x)).eval(), exact, rtol=1e-6)


@pytest.mark.parametrize("value", [True, np.int8(-100), np.uint8(200)])
def test_a_pool_of_small_integers_holds_their_sum(value):
    pooled = T.signal.pool.pool_2d(np.full((2, 2), value), (2, 2), mode="sum")
    assert pooled.eval() == 4 * int(value)


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
@pytest.mark.parametrize(
    ("logarithm", "base", "dtype", "highest"),
    [
        (T.log2, 2, "float64", 62),
        (T.log2, 2, "float32", 62),
        (T.log10, 10, "float32", 10),
        (T.log10, 10, "float64", 18),
    ],
)
def test_the_logarithm_of_a_power_of_its_base_is_whole(logarithm, base, dtype, highest, mode):
    x, exponents = T.vector("x", dtype), np.arange(highest + 1)
    found = croton.function([x], logarithm(x), mode)((base**exponents).astype(dtype))
    assert found.tolist() == exponents.tolist()


@pytest.mark.parametrize("shape", [(5,), (3, 1, 4), (2, 0, 3), (3, 0)])
def test_nonzero_gives_every_coordinate(shape, rng):
    values = rng.choice([0, -0.0, 2, np.nan], shape)
    found = T.nonzero(croton.shared(values), return_matrix=True).eval()
    np.testing.assert_array_equal(found, np.array(values.nonzero()), strict=True)


def test_an_unsigned_number_of_a_diagonal():
    assert (T.triu(SQUARE, croton.shared(np.uint8(0))).eval() == np.triu(SQUARE)).all()


def test_unique_and_confusion_matrix():
    matrix, classes = T.nnet.confusion_matrix([7, 2, 2, 7], [7, 7, 2, 5])
    assert classes.eval().tolist() == [2, 5, 7]
    assert matrix.eval().tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize("label", [-1, 4])
def test_label_out_of_range(label):
    for result in (
        T.nnet.categorical_crossentropy(UNIT[:1], [label]),
        T.extra_ops.to_one_hot([label], 4),
    ):
        with pytest.raises(IndexError):
            result.eval()


@pytest.mark.parametrize("subscripts", ["ij,jk", "ijk", "ij->ii", "ij->k", "i1"])
def test_bad_einsum(subscripts):
    with pytest.raises(ValueError, match="i"):
        T.einsum(subscripts, X)


def test_psi_is_the_slope_of_gammaln():
    euler = 0.5772156649015329
    np.testing.assert_allclose(T.psi([1, 2]).eval(), [-euler, 1 - euler])
    for function in (T.gammaln, T.psi):
        verify_grad(function, [np.array([-2.3, 0.4, 30.0])])


def test_an_interpreted_product_is_rounded_once():
    """So a row's result is the same wherever the row stands, as it is in compiled code."""
    x, w = (RNG.normal(size=shape).astype("float32") for shape in [(37, 300), (300, 3)])
    exact = [[math.fsum(row * column) for column in w.T.astype(float)] for row in x.astype(float)]
    np.testing.assert_array_equal(T.dot(x, w).eval(), np.float32(exact), strict=True)
