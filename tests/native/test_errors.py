"""Errors name the variable, its shape and the user's line."""

import copy

import numpy as np
import pytest

import croton
import croton.tensor as T

MISMATCHES = [
    lambda pixels, weights: pixels @ weights,
    lambda pixels, weights: pixels + weights,
    lambda pixels, weights: T.concatenate([pixels, weights]),
    lambda pixels, weights: pixels.reshape(weights.shape),
    lambda pixels, weights: pixels[weights.shape[1] :].max(axis=0),
    lambda pixels, weights: T.inc_subtensor(pixels[[0, 1, 2, 0, 1]], weights),
]


@pytest.mark.parametrize("build", MISMATCHES)
def test_shapes_that_do_not_fit(build, floats):
    pixels, weights = T.matrices("pixels", "weights")
    f = croton.function([pixels, weights], build(pixels, weights))
    with pytest.raises(ValueError, match=r"'pixels'") as caught:
        f(floats(3, 4), floats(5, 6))
    assert ", 4]" in str(caught.value)
    assert f"test_errors.py:{build.__code__.co_firstlineno}: lambda pixels" in str(caught.value)


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [("int8", -128), ("uint8", 255), ("int32", 5), ("int64", -(2**63)), ("uint64", 2**64 - 1)],
)
@pytest.mark.parametrize("place", [0, 17, 36])
def test_one_index_out_of_range_among_many(dtype, bad, place, floats):
    table, rows = T.matrix("table"), T.vector("rows", dtype)
    picked = table[rows]
    indices = np.zeros(37, dtype)
    indices[place] = bad
    for output in (picked.sum(), T.grad(picked.sum(), table), T.set_subtensor(picked, 0)):
        with pytest.raises(IndexError, match=r"(?s)\[5, 3\].*test_errors.py"):
            croton.function([table, rows], output)(floats(5, 3), indices)


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_out_of_range(label, floats):
    logits, labels = T.matrix("logits"), T.ivector("labels")
    cost = T.nnet.categorical_crossentropy(T.nnet.softmax(logits), labels).mean()
    for output in (cost, T.grad(cost, logits)):
        with pytest.raises(IndexError, match="labels"):
            croton.function([logits, labels], output)(floats(2, 3), [0, label])


@pytest.mark.parametrize("side", [10**7, 10**12])
@pytest.mark.parametrize(
    "build",
    [
        lambda x: x + 1,
        lambda x: (x @ x).sum() + (x @ x)[::-1].max(),
        lambda x: T.sort(x).sum(),
    ],
    ids=["result", "temporary", "for NumPy"],
)
def test_a_shape_too_large_for_memory(build, side):
    n, fill = T.lscalar("n"), T.scalar("fill")
    f = croton.function([n, fill], build(T.exp(T.alloc(fill, n, n))))
    with pytest.raises(MemoryError, match=f"{side}, {side}"):
        f(side, 0)
    assert np.all(f(2, 0) > 0)


@pytest.mark.parametrize(
    ("name", "value"), [("CROTON_CPU", "z80"), ("CROTON_THREADS", "0"), ("CROTON_THREADS", "many")]
)
def test_a_bad_setting_is_named(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    x = T.vector("x")
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        croton.function([x], x + 1)([1])


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
@pytest.mark.parametrize(
    ("call", "build"),
    [
        ("sub", lambda p, t: p - t),
        ("add", lambda p, t: (p > 0) + (t > 0)),
        ("matmul", lambda p, t: p @ t),
        ("xlogy0", T.xlogx.xlogy0),
        ("mul", lambda p, t: t * T.log(T.nnet.softmax(p))),
        ("categorical_crossentropy", T.nnet.categorical_crossentropy),
        ("binary_crossentropy", lambda p, t: T.grad(T.nnet.binary_crossentropy(p, t).sum(), p)),
        ("conv2d", lambda p, t: T.nnet.conv2d(p[None, None], t[None, None])),
        ("set_subtensor", lambda p, t: T.set_subtensor(p[1:], t)),
        ("dot", lambda p, t: croton.map(lambda row: T.dot(row, t), p)[0]),
    ],
)
def test_an_error_names_what_the_user_called(call, build, mode, floats):
    p, t = T.matrices("p", "t")
    f = croton.function([p, t], build(p, t), mode)
    for function in (f, copy.deepcopy(f)):
        with pytest.raises(ValueError, match=f"\n  in {call}, with\n"):
            function(floats(3, 4), floats(5, 6))


def test_an_error_in_a_gradient_names_what_was_differentiated():
    x = T.vector("x")
    f = croton.function([x], T.grad(T.sqrt(x).sum(), x), "NanGuardMode")
    with pytest.raises(AssertionError, match="in the gradient of sqrt, with"):
        f([0])
