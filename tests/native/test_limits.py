"""Very large arrays, very deep graphs, and very many calls or functions."""

import cProfile
import gc
import pstats
import sys
import tracemalloc
import weakref

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T


@pytest.mark.skipif(psutil.virtual_memory().available < 6 * 2**30, reason="needs 6 GiB")
def test_more_than_two_billion_elements():
    rows, columns = 2**16 + 3, 2**15 + 1
    data = np.zeros((rows, columns), "int8")
    data[-1, -2], data[-2, 0] = 7, 3
    x, at = T.bmatrix("x"), T.ivector("at")
    outputs = [x.argmax(), x.sum(), x[at, at], x[at].max(axis=1), x.T[::-1, -1][:3], x[:, 0] + 1]
    place, total, picked, largest, corner, column = croton.function([x, at], outputs)(
        data, [-2, -1]
    )
    assert (place, total) == (rows * columns - 2, 10)
    assert [v.tolist() for v in (picked, largest, corner)] == [[0, 0], [3, 7], [0, 7, 0]]
    assert_array_equal(column, data[:, 0] + 1)
    flat = T.bvector("flat")
    counted = croton.function([flat], T.switch(T.arange(flat.shape[0]) > 2**31, flat, 1))
    result = counted(data.ravel())
    assert (result[2**31], result[2**31 + 1], result[-2]) == (1, 0, 7)


def chain(x, w, length):
    for _ in range(length // 4):
        x = x + 0.01 * T.tanh(x * w)
    return x


def layers(x, w, length):
    for _ in range(length // 4):
        x = T.tanh(x @ T.outer(w, w)) + x
    return x


def fan(x, w, length):
    return sum(T.tanh(x[n % 8] * w).sum() for n in range(length // 5))


@pytest.mark.parametrize("build", [chain, layers, fan])
def test_the_work_of_compiling_grows_linearly(build, floats):
    def calls(length):
        x, w = T.vector("x"), croton.shared(floats(8))
        y = build(x, w, length).sum()
        with cProfile.Profile() as profile:
            croton.function([x], y, updates={w: w - T.grad(y, w)})(floats(8))
        return pstats.Stats(profile).total_calls

    calls(40)  # the first also generates the code that the others find in the cache
    assert calls(400) < 4.4 * calls(100)


DEEP = {
    "arithmetic": lambda x: x * x[::-1] - x,
    "integers": lambda x: (x.astype("int64") + 1).astype("int32"),
    "views": lambda x: x.reshape((2, 3)).T[::-1].flatten(),
    "shifts": lambda x: T.inc_subtensor(x[1:], x[:-1]),
    "look-ups": lambda x: x[x % 6],
}


@pytest.mark.parametrize("name", DEEP)
def test_a_graph_deeper_than_the_recursion_limit(name, agrees):
    y = x = T.ivector("x")
    for _ in range(sys.getrecursionlimit() // 3):
        y = DEEP[name](y)
    agrees({x: np.int32([3, 0, 4, 1, 5, 2])}, [y])


def test_calls_leak_nothing():
    w, x, i = croton.shared(np.zeros(4)), T.dvector("x"), T.lscalar("i")
    step, argument = croton.function([x, i], x[i] * w, updates={w: w + x}), np.ones(4)

    def traced_after(calls):
        for _ in range(calls):
            step(argument, 0)
        with pytest.raises(IndexError):
            step(argument, 4)
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(argument)

    traced_after(1)
    tracemalloc.start()
    try:
        assert_allclose(traced_after(10), traced_after(20_000), atol=4096)
    finally:
        tracemalloc.stop()


def test_a_dropped_function_frees_its_code_and_arena_and_leaves_no_thread(executables, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "2")

    def use_and_drop(n):
        x, w = T.dmatrix("x"), croton.shared(np.ones((300, 300)))
        croton.function([x], updates={w: w + T.tanh(x).sum(axis=0) * n})(np.ones((300, 300)))
        made = executables.pop()
        return [weakref.ref(thing) for thing in (w.storage, made, *made.temporaries)]

    use_and_drop(2)
    threads = psutil.Process().num_threads()
    references = [reference for n in range(3, 8) for reference in use_and_drop(n)]
    gc.collect()
    assert not any(reference() is not None for reference in references)
    assert psutil.Process().num_threads() <= threads
