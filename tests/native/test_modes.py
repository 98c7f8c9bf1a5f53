"""Profiles, DebugMode and the checking mode."""

import io
import re

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.lowering import rules
from croton_kernels.ir.algebra import call


def test_a_profile_counts_calls_and_quotes_the_users_lines(floats):
    x, w = T.matrix("x"), croton.shared(floats(30, 20))
    hidden = T.tanh(x @ w)
    f, batch = croton.function([x], hidden, profile=True), floats(10, 30)
    for _ in range(3):
        np.testing.assert_allclose(f(batch), np.tanh(batch @ w.get_value()), atol=1e-5)
    f.profile.summary(report := io.StringIO(), listings=True)
    for expected in ("3 calls", "GFLOP/s", r"test_modes.py:\d+: hidden = T.tanh", r"dot\("):
        assert re.search(expected, report.getvalue())


def test_a_profiled_step_updates_once_or_on_failure_not_at_all():
    w, i = croton.shared(np.zeros(3)), T.lscalar("i")
    step = croton.function([i], w[i], updates={w: w + 1}, profile=True)
    step(0)
    with pytest.raises(IndexError):
        step(3)
    step.profile.summary(io.StringIO())
    assert w.get_value().tolist() == [1, 1, 1]


def test_debug_mode_runs_a_right_step_once(floats):
    w, x = croton.shared(np.ones(3, "float32")), T.vector("x")
    step = croton.function([x], T.log(x) @ w, updates={w: w * 2}, mode="DebugMode")
    assert np.isnan(step([1, -1, 2]))
    assert w.get_value().tolist() == [2, 2, 2]


def test_debug_mode_names_a_wrong_result(monkeypatch):
    monkeypatch.setattr(rules, "call", lambda op, *args: call(op.replace("sub", "add"), *args))
    x, y = T.vectors("x", "y")
    gap = x - y
    gap.name = "gap"
    with pytest.raises(AssertionError, match=r"(?s)'gap'.*gap = x - y"):
        croton.function([x, y], gap, mode="DebugMode")([1, 2], [3, 4])


def test_the_checking_mode_changes_no_result(monkeypatch, floats):
    def train():
        w, x = croton.shared(np.ones((50, 70), "float32")), T.matrix("x")
        cost = T.tanh(x @ w).var()
        step = croton.function([x], cost, updates={w: w - T.grad(cost, w)})
        return [step(batch) for batch in batches], w.get_value().tolist()

    batches = [floats(9, 50), floats(9, 50), floats(1, 50)]
    usual = train()
    monkeypatch.setenv("CROTON_CHECK_MEMORY", "1")
    assert train() == usual


def test_the_gradient_of_a_max_on_both_sides_of_a_sort(floats, agrees):
    """The second stretch is handed the winners' mask, but not what it was made from."""
    x = T.matrix("x")
    top = x.max(axis=1)
    first = T.grad((top**2).sum(), x)
    second = T.grad((top * T.sort(first.sum(axis=1))).sum() + x.sum(), x, consider_constant=[first])
    agrees({x: floats(9, 20)}, [second * x])
