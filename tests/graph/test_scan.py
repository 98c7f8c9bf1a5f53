import numpy as np
import pytest
from numpy.testing import assert_allclose

import croton
import croton.tensor as T
from croton import ops
from croton.gradient import verify_grad
from croton.ifelse import ifelse
from croton.scan_module import Scan, until
from croton.tensor.shared_randomstreams import RandomStreams

RNG = np.random.default_rng(0)
XS, H, W = RNG.normal(size=(4, 2)), RNG.normal(size=2), RNG.normal(size=(2, 2))


def scanned(*args, **kwargs):
    return croton.scan(*args, **kwargs)[0]


def recurrence(xs, h, w, **options):
    return scanned(lambda x, h: T.tanh(T.sin(x) @ w.T + h @ w), xs, h, **options)


LOOPS = {
    "recurrence": recurrence,
    "backwards": lambda xs, h, w: recurrence(xs, h, w, go_backwards=True)[-1],
    "fewer steps": lambda xs, h, w: recurrence(xs, h, w, n_steps=2),
    "two states": lambda xs, h, w: scanned(
        lambda x, a, b: (T.tanh(b @ w), a * x, (a * b).sum()), xs, [h, -h, None]
    )[2],
    "taps": lambda xs, h, w: scanned(
        lambda before, after, older, newer: T.tanh(before * older + after * newer @ w),
        {"input": xs, "taps": [-1, 1]},
        {"initial": T.stack([h, 2 * h, -h]), "taps": [-3, -1]},
    ),
    "until": lambda xs, h, w: scanned(
        lambda x, t, h: (T.tanh(x + h @ w), until(t >= 2)), [xs, T.arange(4)], h
    ),
    "look-up": lambda xs, h, w: scanned(lambda i, h: T.tanh(xs[i] @ w * h), np.array([3, 0, 3]), h),
    "ragged": lambda xs, h, w: scanned(lambda t, h: (xs[:t] @ (w * h)).sum(0), T.arange(1, 4), h),
    "nested": lambda xs, h, w: scanned(lambda x, h: recurrence(w * x, h, w)[-1], xs[:2], h),
    "branch": lambda xs, h, w: scanned(lambda x, h: ifelse(x[0] > 0, h @ w, h * x), xs, h),
    "passed through": lambda xs, h, w: sum(
        scanned(lambda x, g: (g, x, w[0], g), xs, [h, *[None] * 3])
    ),
    "gradient inside": lambda xs, h, w: scanned(
        lambda x, h: h - 0.1 * T.grad(T.cos(h @ w * x).sum(), h), xs, h
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_first_and_second_derivatives(name):
    def slopes(*inputs):
        gradients = T.grad(T.sin(LOOPS[name](*inputs)).sum(), inputs)
        return T.concatenate([g.flatten() for g in gradients])

    verify_grad(LOOPS[name], [XS, H, W], n_tests=1)
    verify_grad(slopes, [XS, H, W], n_tests=1)


def test_values_match_a_python_loop():
    h, expected = H, []
    for x in XS[::-1]:
        expected.append(h := np.tanh(np.sin(x) @ W.T + h @ W))
    assert_allclose(recurrence(XS, H, T.constant(W), go_backwards=True).eval(), expected)


def test_only_the_recurrent_product_stays_in_each_loop():
    xs, h, w = T.matrix(), T.vector(), T.matrix()
    graph = croton.function([xs, h, w], T.grad(recurrence(xs, h, w).sum(), w)).graph
    bodies = [node.op.body for node in graph.toposort() if isinstance(node.op, Scan)]
    products = [sum(isinstance(n.op, ops.Contract) for n in body.toposort()) for body in bodies]
    assert products == [1, 1]


def test_truncation_treats_earlier_steps_as_constant():
    xs, h, w = map(croton.shared, (XS, H, W))
    truncated = T.grad(recurrence(xs, h, w, truncate_gradient=2)[-1].sum(), [xs, h, w])
    midway = croton.gradient.zero_grad(recurrence(xs[:2], h, w)[-1])
    expected = T.grad(recurrence(xs[2:], midway, w)[-1].sum(), [xs, h, w])
    for got, want in zip(truncated, expected, strict=True):
        assert_allclose(got.eval(), want.eval())


def test_no_steps():
    xs, h, w = map(croton.shared, (XS[:0], H, W))
    states = recurrence(xs, h, w)
    assert states.eval().shape == (0, 2)
    assert not T.grad(states.sum(), w).eval().any()


def test_updates_and_their_gradient():
    total, xs = croton.shared(1.0), T.vector()
    seen, updates = croton.scan(lambda x: (total + 0, {total: total * x}), xs)
    f = croton.function([xs], [seen, T.grad(updates[total], xs)], updates=updates)
    assert [v.tolist() for v in f([2, 3, 4])] == [[1, 2, 6], [12, 8, 6]]
    assert total.get_value() == 24


@pytest.mark.parametrize("pass_updates", [True, False])
def test_each_step_draws_afresh(pass_updates):
    rng = RandomStreams(0)
    draws, updates = croton.scan(lambda: rng.uniform((5,)), n_steps=3)
    f = croton.function([], draws, updates=updates if pass_updates else None)
    assert len(np.unique([f(), f()])) == 30


def test_a_draw_passed_as_a_non_sequence_is_made_once():
    draws = scanned(lambda noise: noise, non_sequences=RandomStreams(0).uniform((5,)), n_steps=3)
    assert len(np.unique(draws.eval())) == 5


def test_gradient_replays_the_draws():
    rng, w = RandomStreams(0), croton.shared(np.ones(5))
    noisy = scanned(lambda: w * rng.uniform((5,)), n_steps=3).sum(axis=0)
    assert_allclose(*croton.function([], [noisy, T.grad(noisy.sum(), w)])())


def test_folds():
    digits = np.array([1, 2, 3])
    assert croton.foldl(lambda d, n: 10 * n + d, digits, 0)[0].eval() == 123
    assert croton.foldr(lambda d, n: 10 * n + d, digits, 0)[0].eval() == 321


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: scanned(lambda h: h, outputs_info=H),
        lambda: scanned(lambda x, n: n + x, H, 0),
        lambda: scanned(lambda x, h: (h, h), XS, H),
        lambda: scanned(lambda x: x, XS, n_steps=5),
        lambda: scanned(lambda h: h[1:], outputs_info=H, n_steps=2),
        lambda: scanned(lambda h: h, outputs_info=H, n_steps=-1),
    ],
)
def test_refusals(mistake):
    with pytest.raises(ValueError, match="step"):
        mistake().eval()
