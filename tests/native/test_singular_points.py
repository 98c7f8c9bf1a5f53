"""Kinks, discarded branches and saturation survive compilation, in loops too.

The right values are worked out by hand, so these hold even if the interpreter is wrong.
"""

from math import inf, log, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T
from croton.tensor.nnet import binary_crossentropy, relu, sigmoid, softmax
from croton.tensor.shared_randomstreams import RandomStreams
from croton.tensor.signal.pool import pool_2d


def beside_zero(x):
    return T.stack([x, T.zeros_like(x)], axis=1)


def pooled_with_itself(x):
    return pool_2d(T.stack([x, x]), (2, 1), ignore_border=True)[0]


CASES = {  # a function of each element, then points as (x, value, slope)
    "discarded log": (lambda x: T.switch(x > 0, x * T.log(x), 0), (0, 0, 0), (-1, 0, 0), (1, 0, 1)),
    "discarded pole": (lambda x: T.switch(T.eq(x, 0), x, 1 / x), (0, 0, 1), (2, 0.5, -0.25)),
    "discarded overflow": (lambda x: T.minimum(T.exp(x), 5), (2000, 5, 0), (0, 1, 1)),
    "floored root": (lambda x: T.maximum(1, T.sqrt(x)), (0, 1, 0), (4, 2, 0.25)),
    "zeroth power": (lambda x: x**0 + x**2, (0, 1, 0), (3, 10, 6)),
    "norm": (lambda x: beside_zero(x).norm(2, axis=1), (0, 0, 0), (-3, 3, -1)),
    "zero factor": (lambda x: T.stack([x, x + 2]).prod(0), (0, 0, 2), (-2, 0, -2)),
    "kinks": (lambda x: abs(x) + relu(x) + T.clip(x, 0, 1), (0, 0, 1.5), (1, 3, 3)),
    "tied maximum": (lambda x: beside_zero(x).max(axis=1), (0, 0, 1), (nan, nan, 1)),
    "tied pool": (pooled_with_itself, (2, 2, 1), (-inf, -inf, 1), (nan, nan, 1)),
    "nothing folded": (lambda x: x * 0 + (x - x), (inf, nan, 0), (1, 0, 0)),
    "log sigmoid": (lambda x: T.log(sigmoid(x)[::-1])[::-1], (-900, -900, 1), (900, 0, 0)),
    "cross-entropy": (lambda x: binary_crossentropy(sigmoid(x), 0), (900, 900, 1), (-900, 0, 0)),
    "log softmax": (lambda x: T.log(softmax(beside_zero(x)).T[1]), (900, -900, -1), (-900, 0, 0)),
    "log sum exp": (lambda x: T.log(T.exp(beside_zero(x)).sum(1)), (900, 900, 1), (0, log(2), 0.5)),
}


@pytest.mark.parametrize(("dtype", "in_loop"), [("float32", False), ("float64", True)])
@pytest.mark.parametrize("name", CASES)
def test_value_and_slope(name, dtype, in_loop):
    function, *points = CASES[name]
    at, values, slopes = (np.resize(np.array(c, dtype), (3, 37)) for c in zip(*points, strict=True))
    x = T.matrix("x", dtype)
    y = croton.map(function, x)[0] if in_loop else function(x.flatten()).reshape(x.shape)
    got = croton.function([x], [y, T.grad(y.sum(), x)])(at)
    assert_allclose(got, [values, slopes], 1e-6, strict=True)


@pytest.mark.parametrize("in_loop", [False, True])
def test_a_gradient_meets_the_mask_of_its_own_call(in_loop):
    x, streams = T.matrix("x"), RandomStreams(1)

    def drop(values):
        return values * (streams.uniform(values.shape) < 0.5)

    y, updates = croton.map(drop, x) if in_loop else (drop(x), {})
    f, ones = croton.function([x], [y, T.grad(y.sum(), x)], updates=updates), np.ones((3, 99), "f")
    (first, slope), (second, _) = f(ones), f(ones)
    assert_array_equal(first, slope)
    assert len({row.tobytes() for row in [*first, *second]}) == 6


@pytest.mark.parametrize("in_loop", [False, True])
@pytest.mark.parametrize("spoilt", [inf, nan, 2])
def test_a_gradient_behind_a_pool_reaches_only_the_winners_window(spoilt, in_loop):
    x, g, filters = T.tensor4("x"), T.tensor4("g"), np.ones((4, 16, 3, 3), "float32")

    def gradient(x):
        pooled = pool_2d(T.nnet.conv2d(x, filters), (2, 2), ignore_border=True)
        return T.grad(None, x, known_grads={pooled: g})

    f = croton.function([x, g], croton.map(gradient, x[None])[0][0] if in_loop else gradient(x))
    for batch in (2, 3, 5, 4):  # the last ones share a routine
        slopes = np.zeros((batch, 4, 2, 2), "float32")
        slopes[-1, 3, 0, 0], slopes[0, 1, 1, 1] = spoilt, 1
        wanted = np.zeros((batch, 16, 6, 6), "float32")
        wanted[-1, :, :3, :3], wanted[0, :, 2:5, 2:5] = spoilt, 1  # of equals, the first wins
        assert_array_equal(f(np.zeros_like(wanted), slopes), wanted)
