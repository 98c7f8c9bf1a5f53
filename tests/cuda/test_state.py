"""Shared variables on the device, checks that fail, and what travels to and from the host."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T
from croton_kernels.cuda.device import open_device

SQUARE = np.arange(70.0 * 70).reshape(70, 70) % 7


def classifier(device, labels, mode=None):
    rng, index = np.random.default_rng(0), T.lscalar("index")
    x = croton.shared(rng.random((len(labels), 6), "float32"))
    y, w = croton.shared(labels, borrow=True), croton.shared(np.zeros((6, 3), "float32"))
    batch = slice(4 * index, 4 * index + 4)
    cost = T.nnet.categorical_crossentropy(T.nnet.softmax(x[batch] @ w), y[batch]).mean()
    return croton.function([index], [], mode, {w: w - T.grad(cost, w)}, device=device), w


def test_steps_are_one_replay_each_and_read_nothing_back(emulator):
    step, _ = classifier("cuda-emulator", np.arange(40) % 3)
    step(0)
    emulator.counts.clear()
    for index in range(10):
        step(index)
    assert emulator.counts == {"replays": 10}


def test_queued_steps_keep_their_own_arguments_and_a_short_batch_compiles_anew(device):
    def trained(mode):
        step, w = classifier(device, np.arange(22) % 3, mode)
        for index in [*range(6), 2, 5]:
            step(index)
        return w.get_value()

    assert_allclose(trained("FAST_RUN"), trained("FAST_COMPILE"), atol=1e-6)


def test_a_bad_label_raises_at_its_own_step_and_changes_nothing(device):
    step, w = classifier(device, np.array([0, 1, 2, 0, 1, 3, 0, 0]))
    step(0)
    before = w.get_value()
    with pytest.raises(IndexError, match="3"):
        step(1)
    assert_array_equal(w.get_value(), before)
    step(0)
    assert (w.get_value() != before).any()


def test_the_host_checks_the_labels_that_the_device_has(device):
    labels = np.array([0, 1, 2, 0, 1, 10**9, 0, 0])
    step, _ = classifier(device, labels)
    step(0)
    labels[5] = 0
    with pytest.raises(IndexError):
        step(1)


FAILURES = {
    "index": (IndexError, lambda new, i: new[i]),
    "second index": (IndexError, lambda new, i: new[new[i % 2, :3].astype("int64") + i * 10**7]),
    "first index": (IndexError, lambda new, i: new[new[i * 10**7, :3].astype("int64")]),
    "write": (IndexError, lambda new, i: T.inc_subtensor(new[T.stack([0, i])], 1)),
    "assertion": (AssertionError, lambda new, i: T.opt.Assert("no")(new, new.min() + 50 > i)),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_check_on_the_device_stops_all_that_follows(name, device, plans):
    error, fallible = FAILURES[name]
    w, calls, i = croton.shared(SQUARE), croton.shared(0), T.lscalar("i")
    updates = {w: w + 1, calls: calls + 1}
    step = croton.function([i], fallible(w + 1, i + calls // 9), updates=updates, device=device)
    for done in range(2):
        with pytest.raises(error):
            step(99)
        assert calls.get_value() == done
        assert_array_equal(w.get_value(), SQUARE + done)
        step(0)
    assert plans[-1].statuses


NEW_VALUES = {
    "transposed": lambda a, b: (a.T, b + b.T),
    "swapped": lambda a, b: (b, a),
    "multiplied": lambda a, b: (a @ b, b + a @ a),
    "centred": lambda a, b: (a - a.sum(axis=0), b - b[0, 0] + a.max(axis=1, keepdims=True)),
    "rows": lambda a, b: (T.inc_subtensor(a[[3, 0, 3]], a[:3]), T.set_subtensor(b[1:], b[:-1])),
    "resized": lambda a, b: (T.concatenate([a, b]), b + a[-1]),
    "through NumPy": lambda a, b: (T.cumsum(b, 0), T.sort(a + b)),
}


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("name", NEW_VALUES)
def test_updates_in_place_read_the_old_values(name, backwards, device, emulator, monkeypatch):
    monkeypatch.setattr(emulator, "backwards", backwards)

    def history(mode):
        a, b = croton.shared(SQUARE), croton.shared(SQUARE.T + 1)
        updates = list(zip((a, b), NEW_VALUES[name](a, b), strict=True))
        step = croton.function([], [a, b[::-1]], mode, updates, device=device)
        return [*step(), *step(), a.get_value(), b.get_value()]

    for got, wanted in zip(history("FAST_RUN"), history("FAST_COMPILE"), strict=True):
        assert_array_equal(got, wanted, strict=True)


def test_a_variable_follows_its_users_between_host_and_device(device):
    w = croton.shared(SQUARE)
    there, here = (croton.function([], updates={w: 2 * w}, device=d) for d in (device, "cpu"))
    total = croton.function([], w.sum(), device=device)
    for value in (SQUARE, SQUARE + 1, SQUARE[:3, :30], SQUARE):
        w.set_value(value)
        there(), here(), there()
        w.get_value()[:] = 0
        assert total() == 8 * value.sum()
        w.get_value(borrow=True)[:] += 1
        there()
        assert_array_equal(pickle.loads(pickle.dumps(w)).get_value(), 16 * value + 2)


def test_get_value_leaves_the_variable_on_the_device(emulator):
    w = croton.shared(SQUARE)
    double = croton.function([], updates={w: 2 * w}, device="cuda-emulator")
    for power in range(1, 4):
        double()
        assert_array_equal(w.get_value(), 2**power * SQUARE)
    assert (emulator.counts["uploads"], emulator.counts["downloads"]) == (1, 3)


def test_an_argument_may_change_while_its_call_is_queued(device):
    total, x, values = croton.shared(np.zeros(3)), T.dvector("x"), np.zeros(3)
    add = croton.function([x], updates={total: total + x}, device=device)
    for n in range(5):
        values[:] = n
        add(values)
    assert_array_equal(total.get_value(), [10, 10, 10])


def test_threads_lose_no_update(device):
    w, x = croton.shared(np.zeros(500)), T.dscalar("x")
    add = croton.function([x], updates={w: w + x}, device=device)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: (add(n), w.get_value(borrow=n % 2 == 0)), range(200)))
    assert set(w.get_value()) == {sum(range(200))}


def test_memory_is_returned(device):
    def held_after_a_run():
        gc.collect()
        w = croton.shared(np.ones(100_000))
        croton.function([], updates={w: w + 1}, device=device)()
        return open_device(device).allocated

    for _ in range(2):  # releasing what earlier tests left can make more garbage
        held_after_a_run()
    assert held_after_a_run() == held_after_a_run()


def test_a_full_device_collects_the_variables_that_have_died(emulator, monkeypatch):
    monkeypatch.setattr(emulator, "capacity", open_device("cuda-emulator").allocated + 2**22)
    gc.disable()
    try:
        for _ in range(8):
            w = croton.shared(np.ones(2**17))
            croton.function([], updates={w: w + 1}, device="cuda-emulator")()
    finally:
        gc.enable()
    assert (w.get_value() == 2).all()


def test_running_out_of_memory_says_how_much_was_needed(device):
    x = T.vector("x")
    square = T.outer(x, x + 1)
    function = croton.function([x], (square @ square).sum(), device=device)
    with pytest.raises(MemoryError, match=r"no room for [\d,]{9,}\.\d MiB of working memory"):
        function(np.ones(2**20, "float32"))
    assert function(np.ones(2, "float32")) == 32


def test_profiles_and_debug_mode(device):
    x, text = T.dmatrix("x"), StringIO()
    function = croton.function([x], (x @ x).sum(), "DebugMode", profile=True, device=device)
    assert function(SQUARE) == (SQUARE @ SQUARE).sum()
    function.profile.summary(text)
    assert "launch 0: i0 by i1 in tiles" in text.getvalue()
