"""Arrays in odd layouts, shapes that change, and who owns which memory."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import croton
import croton.tensor as T
from croton.native.stretch import MOST_VERSIONS
from croton.tensor.signal.pool import pool_2d

GRID = np.arange(20.0 * 70).reshape(20, 70) % 11

LAYOUTS = {
    "columns first": np.asfortranarray,
    "rows reversed": lambda a: a[::-1],
    "part of each row": lambda a: a[:, 3:40],
    "every third": lambda a: a[::3, ::3],
    "one row repeated": lambda a: np.broadcast_to(a[0], a.shape),
    "overlapping rows": lambda a: np.lib.stride_tricks.sliding_window_view(a[0], 40),
    "swapped bytes": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "field of records": lambda a: np.rec.fromarrays([a.astype("int8"), a]).f1,
}


@pytest.mark.parametrize("dtype", ["float64", "int16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_as_an_argument_or_a_borrowed_variable(layout, dtype):
    array = LAYOUTS[layout](GRID.astype(dtype))
    x, w = T.matrix("x", dtype), croton.shared(np.zeros((1, 1), dtype))
    w.set_value(array, borrow=True)
    product, total = croton.function([x], [x @ w.T, (x + w).sum(axis=0)])(array)
    assert_array_equal(product, array @ array.T)
    assert_array_equal(total, 2 * array.sum(axis=0))


def test_a_boolean_is_true_whatever_its_byte():
    x = T.vector("x", "bool")
    assert croton.function([x], x.sum())(np.uint8([0, 1, 2, 255] * 9).view(bool)) == 27


@pytest.mark.parametrize("wrap", [lambda v: v, T.sort], ids=["native", "through NumPy"])
def test_results_share_memory_with_nothing(wrap):
    x, w, table = T.dmatrix("x"), croton.shared(GRID), T.constant(GRID)
    y, argument = wrap(x), GRID.copy()
    f = croton.function([x], [x, x.T, y, y, w, w[0], table], updates={w: y})
    arrays = [*f(argument), *f(argument), argument, w.get_value(borrow=True), table.data]
    assert not any(np.shares_memory(a, b) for a, b in combinations(arrays, 2))


def test_batches_of_any_size_in_any_order(floats):
    x, y = T.tensor4("x"), T.ivector("y")
    filters, w = croton.shared(floats(3, 2, 3, 3)), croton.shared(floats(12, 4))
    features = pool_2d(T.nnet.conv2d(x, filters), (2, 2), ignore_border=True).flatten(2)
    cost = T.nnet.categorical_crossentropy(T.nnet.softmax(features @ w), y).sum()
    outputs = [cost, *T.grad(cost, [x, filters, w])]
    compiled, interpreted = (
        croton.function([x, y], outputs, mode=mode) for mode in ("FAST_RUN", "FAST_COMPILE")
    )
    for size in (9, 0, 1, 9, 2, 0):
        batch = floats(size, 2, 6, 6), np.arange(size, dtype="int32") % 4
        for got, wanted in zip(compiled(*batch), interpreted(*batch), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, strict=True)


def test_sizes_that_depend_on_values():
    x, n = T.dvector("x"), T.lscalar("n")
    f, values = croton.function([x, n], x[n:]), np.arange(MOST_VERSIONS + 3.0)
    for start in [*range(len(values) + 2), 0, -1, -(2**63), 2**63 - 1]:
        assert_array_equal(f(values, start), values[start:])


@pytest.mark.parametrize("step", [1, 2, -1, -3, 2**62])
def test_slices_with_any_bounds(step):
    x, (start, stop) = T.dvector("x"), T.lscalars("start", "stop")
    part, values = x[start:stop:step], np.arange(1.0, 6)
    f = croton.function([x, start, stop], [part, T.grad(part.sum(), x)])
    bounds = [-(2**63), -6, -5, -2, 0, 1, 4, 5, 2**63 - 1]
    for a in bounds:
        for b in bounds:
            got, gradient = f(values, a, b)
            assert_array_equal(got, values[a:b:step])
            assert_array_equal(gradient, np.isin(values, got))


@pytest.mark.parametrize("width", [1, 3, 200])
def test_of_repeated_indices_all_add_and_the_last_sets(width, rng, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "3")
    table, rows, y = T.imatrix("table"), T.wvector("rows"), T.imatrix("y")
    written = [T.inc_subtensor(table[rows], y), T.set_subtensor(table[rows], y)]
    at, values = rng.integers(-5, 5, 20_000, "int16"), rng.integers(0, 99, (20_000, width), "int32")
    added, last = np.zeros((2, 5, width), "int32")
    got = croton.function([table, rows, y], written)(added, at, values)
    np.add.at(added, at, values)
    last[at] = values
    assert_array_equal(got, [added, last])


def test_a_large_result_starts_on_a_cache_line_and_may_become_a_variable(floats):
    x, first, second = T.matrix("x"), floats(300, 300), floats(300, 300)
    log = croton.shared(first)
    f = croton.function([x], [x + 1, log.sum()], updates={log: T.concatenate([log, x])})
    result, _ = f(second)
    assert result.ctypes.data % 64 == 0
    f(result)
    np.testing.assert_array_equal(result, second + 1)
    np.testing.assert_array_equal(log.get_value(), np.concatenate([first, second, second + 1]))
