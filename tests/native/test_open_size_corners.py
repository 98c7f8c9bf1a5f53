"""Routines with open sizes, where a capacity, a probe or a narrow integer could mislead them."""

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton import ops
from croton.tensor.signal.pool import pool_2d

MODES = ("FAST_RUN", "FAST_COMPILE")


@pytest.fixture
def agrees_on_each(monkeypatch):
    """Asserts that one compiled function gives what the interpreter gives, call after call."""
    monkeypatch.setenv("CROTON_CHECK_MEMORY", "1")

    def check(inputs, outputs, calls):
        compiled, interpreted = (croton.function(inputs, outputs, mode=mode) for mode in MODES)
        for arguments in calls:
            for got, wanted in zip(compiled(*arguments), interpreted(*arguments), strict=True):
                np.testing.assert_allclose(got, wanted, 1e-4, 1e-4, strict=True)

    return check


def test_the_gradient_behind_a_maximum_over_two_open_axes(agrees_on_each, floats):
    images, filters = T.tensor4(), T.tensor4()
    cost = (T.nnet.conv2d(images, filters).max(axis=(2, 3)) ** 2).sum()
    calls = [(floats(2, 16, n, n + 2), floats(3, 16, 2, 2)) for n in (3, 4, 5, 6)]
    agrees_on_each([images, filters], [T.grad(cost, filters)], calls)


def test_the_gradient_behind_a_maximum_over_time(agrees_on_each, floats):
    text, filters = T.tensor4(), T.tensor4()
    cost = (T.nnet.conv2d(text, filters, filter_flip=False).max(axis=3) ** 2).sum()
    calls = [(floats(2, 16, 1, n), floats(4, 16, 1, 3)) for n in (7, 8, 9, 12)]
    agrees_on_each([text, filters], [T.grad(cost, text)], calls)


def test_the_gradient_behind_a_pool_with_filters_of_open_width(agrees_on_each, floats):
    text, filters = T.tensor4(), T.tensor4()
    maps = T.nnet.conv2d(text, filters, filter_flip=False)
    cost = (pool_2d(maps, (1, 4), ignore_border=True) ** 2).sum()
    calls = [(floats(2, 16, 1, 20), floats(4, 16, 1, n)) for n in (2, 3, 4, 5)]
    agrees_on_each([text, filters], [T.grad(cost, text)], calls)


def test_an_assertion_about_a_size_that_holds_in_every_call(agrees_on_each, floats):
    x = T.vector()
    n = ops.Assert("too long")(x.shape[0], x.shape[0] < 10)
    agrees_on_each([x], [T.arange(n) * x], [(floats(n),) for n in (3, 4, 5, 9)])


def test_a_size_wraps_around_as_its_dtype_does(agrees_on_each, floats):
    x, n = T.vector(), T.bscalar()
    calls = [(floats(300), n) for n in (2, 3, 4, 5, 11, 12, 17)]
    agrees_on_each([x, n], [x[: n * n]], calls)


def test_many_short_open_axes_do_not_exhaust_memory(floats):
    x = T.TensorType("float32", [False] * 7)()
    f = croton.function([x], T.exp(x))
    for n in (2, 3, 4, 5):
        values = floats(*[n] * 7)
        np.testing.assert_allclose(f(values), np.exp(values), 1e-5)


@pytest.mark.parametrize("dtype", ["int32", "uint8"])
def test_lengths_computed_from_a_length_and_an_argument(dtype, agrees_on_each, floats, executables):
    x, skipped = T.vector(), T.scalar(dtype=dtype)
    agrees_on_each([x, skipped], [2 * x[skipped:]], [(floats(n), 3) for n in range(5, 20)])
    assert len(executables) <= 4


def test_a_length_that_a_shared_counter_gives(executables):
    x, count = T.lvector(), croton.shared(2)
    f = croton.function([x], x[:count], updates=[(count, count + 1)])
    for n in range(2, 20):
        assert f(np.arange(30)).tolist() == list(range(n))
    assert len(executables) <= 3


def test_a_shared_variable_that_grows_with_each_call(floats, executables):
    row, log = T.matrix(), croton.shared(floats(2, 5))
    f = croton.function([row], log.sum(axis=0), updates=[(log, T.concatenate([log, row]))])
    for _ in range(15):
        before, new = log.get_value(), floats(1, 5)
        np.testing.assert_allclose(f(new), before.sum(axis=0), atol=1e-5)
        np.testing.assert_array_equal(log.get_value(), np.concatenate([before, new]))
    assert len(executables) <= 3


@pytest.mark.parametrize("columns", [(), (1,), (5,), (130,)], ids=str)
def test_an_update_in_place_with_an_open_length(columns, floats, monkeypatch):
    monkeypatch.setenv("CROTON_CHECK_MEMORY", "1")
    rows, table = T.lvector(), croton.shared(floats(2, *columns))
    f = croton.function([rows], [], updates=[(table, T.inc_subtensor((2 * table)[rows], 1))])
    for n in (3, 4, 17, 2, 64, 16, 1, 33):
        table.set_value(wanted := floats(n, *columns))
        f(picks := [0, -1, n // 2, 0])
        wanted = 2 * wanted
        np.add.at(wanted, picks, 1)
        np.testing.assert_allclose(table.get_value(), wanted, atol=1e-6)
