"""Shared variables change in place, all at once, and only if the whole step succeeds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T

SQUARE = np.arange(50.0 * 50).reshape(50, 50) % 7
ROWS = np.array([3, 0, 3, 49])

NEW_VALUES = {
    "transposed": lambda a, b: (a.T, b + b.T),
    "swapped": lambda a, b: (b, a),
    "crossed": lambda a, b: (a + b, a - b),
    "shifted": lambda a, b: (T.roll(a, 1, 0), T.set_subtensor(b[1:], b[:-1])),
    "multiplied": lambda a, b: (a @ b, b @ b),
    "centred": lambda a, b: (a - a.sum(axis=0), b - b[0, 0] + a.max()),
    "rows": lambda a, b: (T.inc_subtensor(a[ROWS], a[:4]), T.set_subtensor(b[ROWS[:2]], a[:2])),
    "resized": lambda a, b: (T.concatenate([a, b]), b + a[-1]),
    "through NumPy": lambda a, b: (T.cumsum(b, 0), T.sort(a + b)),
}


@pytest.mark.parametrize("name", NEW_VALUES)
def test_updates_and_outputs_read_the_old_values(name):
    def history(mode):
        a, b = croton.shared(SQUARE), croton.shared(SQUARE.T + 1)
        updates = zip((a, b), NEW_VALUES[name](a, b), strict=True)
        step = croton.function([], [a, b[::-1]], updates=list(updates), mode=mode)
        return [*step(), *step(), a.get_value(), b.get_value()]

    for got, wanted in zip(history("FAST_RUN"), history("FAST_COMPILE"), strict=True):
        assert_array_equal(got, wanted, strict=True)


def test_an_update_is_in_place():
    w = croton.shared(SQUARE)
    double = croton.function([], updates={w: 2 * w})
    double()
    memory = w.get_value(borrow=True)
    double()
    assert w.get_value(borrow=True) is memory
    assert_array_equal(memory, 4 * SQUARE)


def test_an_update_of_some_rows_touches_no_others(executables):
    table, rows = croton.shared(SQUARE), T.lvector("rows")
    croton.function([rows], updates={table: T.inc_subtensor(table[rows], 1)})(ROWS)
    assert_array_equal((table.get_value() - SQUARE)[:, 0], np.bincount(ROWS))
    assert sum(kernel.traffic for kernel, _ in executables[-1].describe()) < SQUARE.nbytes / 4


@pytest.mark.parametrize("shape", [(6, 6), (50, 50)], ids=["dense", "padded"])
@pytest.mark.parametrize("view", [lambda a: a, lambda a: a[:], np.asarray, memoryview])
def test_an_argument_may_be_the_variable_that_is_updated(shape, view):
    start = SQUARE[: shape[0], : shape[1]]
    w, x = croton.shared(start), T.dmatrix("x")
    step = croton.function([x], updates={w: w + x.T})
    step(np.zeros(shape))
    step(view(w.get_value(borrow=True)))
    assert_array_equal(w.get_value(), start + start.T)


def test_a_variable_may_borrow_the_memory_of_one_that_is_updated():
    w, snapshot = croton.shared(SQUARE[:6, :6]), croton.shared(np.zeros((6, 6)))
    step = croton.function([], updates={w: w + snapshot.T})
    step()
    snapshot.set_value(w.get_value(borrow=True), borrow=True)
    step()
    assert_array_equal(w.get_value(), SQUARE[:6, :6] + SQUARE[:6, :6].T)
    assert_array_equal(snapshot.get_value(), SQUARE[:6, :6])


def test_a_clone_on_the_same_storage_reads_the_old_value():
    w = croton.shared(SQUARE)
    alias = croton.clone(w, share_inputs=False)
    step = croton.function([], w.sum(axis=0) + w[0], updates={alias: alias + w.T})
    assert_array_equal(step(), SQUARE.sum(axis=0) + SQUARE[0])
    assert_array_equal(w.get_value(), SQUARE + SQUARE.T)


def test_functions_see_each_others_updates_and_set_value():
    w = croton.shared(SQUARE)
    total, double = croton.function([], w.sum()), croton.function([], updates={w: 2 * w})
    for value in (SQUARE, SQUARE + 1, SQUARE[:3, :30]):
        w.set_value(value)
        assert total() == value.sum()
        double()
        assert total() == 2 * value.sum()


FAILURES = {
    "index": (IndexError, lambda new, i: new[i]),
    "write": (IndexError, lambda new, i: T.inc_subtensor(new[T.stack([0, i])], 1)),
    "index from the update": (IndexError, lambda new, i: new[new.min().astype("int64") * 0 + i]),
    "assertion": (AssertionError, lambda new, i: T.opt.Assert("no")(new, new.min() + 50 > i)),
    "shape": (ValueError, lambda new, i: new + T.ones((i + 50,))),
    "after NumPy": (IndexError, lambda new, i: T.sort(new)[i]),
    "in a loop": (IndexError, lambda new, i: croton.map(lambda k: new[k], T.arange(i + 1))[0]),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failed_call_changes_nothing_and_leaves_the_function_usable(name):
    error, fallible = FAILURES[name]
    calls, w, log, i = croton.shared(0), croton.shared(SQUARE), croton.shared([0]), T.lscalar("i")
    updates = {calls: calls + 1, w: w + 1, log: T.concatenate([log, [i]])}
    step = croton.function([i], fallible(updates[w], i), updates=updates)
    for done in range(2):
        with pytest.raises(error):
            step(99)
        assert (calls.get_value(), len(log.get_value())) == (done, done + 1)
        assert_allclose(w.get_value(), SQUARE + done)
        step(0)


def interrupt_many_steps():
    from interrupts import interrupt_repeatedly

    class Interrupt(BaseException):
        pass

    calls, w = croton.shared(0), croton.shared(np.zeros((700, 700)))
    flipping = croton.shared(np.zeros((2, 3)))
    updates = {calls: calls + 1, w: w + 1, flipping: flipping.T + 1}
    step = croton.function([], updates=updates)

    def check():
        counts = [calls.get_value(), *(np.unique(v.get_value()).item() for v in (w, flipping))]
        assert counts == [calls.get_value()] * 3, counts

    step(), step()
    interrupt_repeatedly(step, check, times=200, spacing=1e-5, error=Interrupt)


def test_an_interrupted_step_happens_wholly_or_not_at_all(in_new_process):
    in_new_process(interrupt_many_steps)
