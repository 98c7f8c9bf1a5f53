"""Each statistical bound is five standard errors or more."""

import pickle

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.sandbox.rng_mrg import MRG_RandomStreams
from croton.tensor.shared_randomstreams import RandomStreams

MANY = (200, 200)


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda rng: rng.uniform(MANY, -1, 3), 1, 4 / 3),
        (lambda rng: rng.uniform(MANY, dtype="float32"), 0.5, 1 / 12),
        (lambda rng: rng.normal(MANY, 2, 0.5), 2, 0.25),
        (lambda rng: rng.binomial(MANY, p=0.3), 0.3, 0.21),
        (lambda rng: rng.binomial(n=5, p=np.full(MANY, 0.2)), 1, 0.8),
        (lambda rng: rng.random_integers(MANY, -1, 2), 0.5, 1.25),
        (lambda rng: rng.multinomial(MANY, 4, [0.25, 0, 0.75])[..., 0], 1, 0.75),
        (lambda rng: rng.choice(MANY, 3, p=[0.5, 0, 0.5]), 1, 1),
        (lambda rng: rng.permutation(MANY, 3)[..., 0], 1, 2 / 3),
    ],
)
def test_moments(draw, mean, variance):
    values = draw(RandomStreams(0)).eval()
    assert values.shape == MANY
    np.testing.assert_allclose([values.mean(), values.var()], [mean, variance], atol=0.035)


def test_sampling_without_replacement():
    rng = RandomStreams(1)
    assert sorted(rng.choice((5,), 5, replace=False).eval()) == [0, 1, 2, 3, 4]
    shuffled = rng.shuffle_row_elements(np.tile(np.arange(9), (2, 1))).eval()
    assert np.sort(shuffled).tolist() == [list(range(9))] * 2
    assert shuffled[0].tolist() != shuffled[1].tolist()


def test_variables_and_calls_are_independent_and_a_seed_repeats_them():
    rng = MRG_RandomStreams()
    f = croton.function([], [rng.uniform((4000,)), rng.uniform((4000,))])
    draws = np.array(f() + f())
    assert len(np.unique(draws)) == draws.size
    assert abs(np.corrcoef(draws) - np.eye(4)).max() < 0.1
    rng.seed(12345)
    np.testing.assert_array_equal(f() + f(), draws)


def test_gradient_sees_the_same_draw():
    x = croton.shared(np.ones(50))
    dropped = x * RandomStreams(2).binomial(x.shape, dtype="float64")
    np.testing.assert_array_equal(*croton.function([], [dropped, T.grad(dropped.sum(), x)])())


def test_streams_are_saved_with_their_variables():
    rng = RandomStreams(3)
    noise = rng.normal((3,))
    loaded_rng, loaded = pickle.loads(pickle.dumps((rng, noise)))
    first = noise.eval()
    np.testing.assert_array_equal(loaded.eval(), first)
    loaded_rng.seed(3)
    np.testing.assert_array_equal(loaded.eval(), first)
