import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.tensor.shared_randomstreams import RandomStreams
from croton_models import InputError
from croton_models.autoencoder import Autoencoder
from croton_models.layers import Conv, Dense, Dropout, MaxPool, Rescale, ResponseNorm
from croton_models.network import Network
from croton_models.optimisers import adam, momentum, sgd
from croton_models.outputs import Identity, Logistic, Softmax

IMAGES = np.random.default_rng(0).uniform(size=(3, 6, 9, 11)).astype("float32")


def value(expression):
    return croton.function([], expression, mode="FAST_COMPILE")()


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (Dense(5), (5,)),
        (Conv(4, 5, pool=2), (4, 2, 3)),
        (Conv(4, 3, stride=2, pad=1, groups=2), (4, 5, 6)),
        (MaxPool(3, stride=2), (6, 4, 5)),
        (MaxPool(10, stride=2), (6, 1, 1)),
        (Softmax(7), (7,)),
    ],
)
def test_a_layer_gives_the_shape_it_promised(layer, shape):
    assert layer.build(IMAGES.shape[1:], np.random.RandomState(0)) == shape
    assert value(layer(croton.shared(IMAGES))).shape == (3, *shape)


def test_a_filter_larger_than_the_image_is_refused():
    with pytest.raises(InputError, match="too small"):
        Network((1, 4, 4), [Conv(2, 5)])


def test_weights_are_drawn_as_in_the_published_recipes():
    network = Network((1, 8, 8), [Conv(4, 5, "tanh", pool=2), Dense(3, "sigmoid")], seed=7)
    rng, bounds = np.random.RandomState(7), np.sqrt([6 / (25 + 25), 6 / (16 + 3)])
    filters = rng.uniform(-bounds[0], bounds[0], (4, 1, 5, 5))
    weights = 4 * rng.uniform(-bounds[1], bounds[1], (16, 3))
    np.testing.assert_array_equal(network.get_weights()["0.w"], filters.astype("float32"))
    np.testing.assert_array_equal(network.get_weights()["1.w"], weights.astype("float32"))


def test_rescale_works_by_channel():
    pixels = croton.shared(np.array([10, 200], np.uint8).reshape(1, 2, 1, 1))
    assert value(Rescale((20, 100), (2, 4))(pixels)).ravel().tolist() == [-5, 25]


def test_response_norm_sums_over_neighbouring_channels():
    sums = np.stack([(IMAGES[:, max(0, c - 2) : c + 3] ** 2).sum(1) for c in range(6)], axis=1)
    got = value(ResponseNorm(alpha=0.5)(croton.shared(IMAGES)))
    np.testing.assert_allclose(got, IMAGES / (2 + 0.5 * sums) ** 0.75, rtol=1e-5)


def test_dropout_keeps_the_mean_and_acts_only_in_training():
    ones = T.ones((100, 100), "float32")
    assert Dropout(0.75)(ones) is ones
    dropped = value(Dropout(0.75)(ones, RandomStreams(1)))
    assert set(dropped.ravel()) == {0, 4}
    assert dropped.mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("output", "bias", "target", "cost"),
    [
        (Softmax(2), [500, -500], [1], 1000),
        (Logistic(), [500], [0], 500),
        (Identity(), [3], [[1.0]], 4),
        (Identity(loss="absolute"), [3], [[1.0]], 2),
    ],
)
def test_costs_are_right_even_far_from_the_target(output, bias, target, cost):
    network = Network((1,), [output])
    output.b.set_value(np.float32(bias))
    x, y = croton.shared(np.float32([[0]])), croton.shared(np.array(target))
    assert network.cost(x, y).eval() == pytest.approx(cost)


def test_the_sparsity_penalty_vanishes_at_the_wanted_activity():
    layer = Autoencoder(2, activity=0.25)
    penalties = [value(layer.excess_activity(T.ones((4, 2)) * p)) for p in (0.25, 0.5)]
    divergence = 0.25 * np.log(0.25 / 0.5) + 0.75 * np.log(0.75 / 0.5)
    assert penalties == pytest.approx([0, 2 * divergence])


@pytest.mark.parametrize(
    ("optimiser", "moved"), [(sgd, 2 + 0.2), (momentum, 2 + 0.9 * 2 + 0.2), (adam, 1 + 0.1)]
)
def test_two_steps_down_a_slope_with_a_changing_rate(optimiser, moved):
    w, rate = croton.shared(np.zeros(1, "float32")), T.fscalar("rate")
    step = croton.function([rate], [], updates=optimiser([w], T.grad(T.sum(2 * w), [w]), rate))
    step(np.float32(1))
    step(np.float32(0.1))
    assert w.get_value()[0] == pytest.approx(-moved, rel=1e-4)
