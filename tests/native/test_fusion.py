"""What never reaches memory."""

import tracemalloc

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.tensor.signal.pool import pool_2d


@pytest.fixture
def stored(executables):
    """The number of elements of each buffer that the latest routine writes."""

    def sizes():
        kernels = [kernel for kernel, _ in executables[-1].describe()]
        return [buffer.size for buffer in {s.buffer for kernel in kernels for s in kernel.stores}]

    return sizes


def test_a_chain_of_elementwise_operations_is_one_kernel(floats, agrees, executables):
    x, b = T.matrix("x"), T.vector("b")
    agrees({x: floats(37, 50), b: floats(50)}, [T.tanh(2 * x + b) * T.exp(-x) - x.T.T])
    assert len(executables[-1].describe()) == 1


def test_views_of_views_cost_no_kernel(floats, agrees, executables):
    x = T.tensor3("x")
    view = x[1:, ::-2].dimshuffle(2, "x", 0, 1)[::3].reshape((2, 2, 4, 3))
    agrees({x: floats(5, 6, 12)}, [view + 1])
    assert len(executables[-1].describe()) == 1


def test_bias_and_activation_happen_in_the_product(floats, agrees, executables):
    x, w, b = T.matrix("x"), T.matrix("w"), T.vector("b")
    agrees({x: floats(24, 40), w: floats(40, 48), b: floats(48)}, [T.tanh(x @ w + b)])
    (product,) = (kernel for kernel, _ in executables[-1].describe() if kernel.flops)
    assert (48,) in [found.buffer.shape for found in product.loads]


def test_the_weight_gradient_of_a_descent_step_is_never_stored(floats, stored):
    x, y, w = T.matrix("x"), T.ivector("y"), croton.shared(floats(300, 200), "w")
    cost = T.nnet.categorical_crossentropy(T.nnet.softmax(x @ w), y).mean() + 1e-4 * (w**2).sum()
    step = croton.function([x, y], cost, updates={w: w - 0.1 * T.grad(cost, w)})
    step(floats(20, 300), np.arange(20, dtype="int32"))
    assert [size for size in stored() if size >= 300 * 200] == [300 * 200]  # w itself


def test_the_distances_of_kmeans_are_never_stored(floats, agrees, stored):
    points, centroids = T.matrix("points"), T.matrix("centroids")
    distances = (centroids**2).sum(axis=1) - 2 * points @ centroids.T
    whole_numbers = {points: np.rint(9 * floats(500, 20)), centroids: np.rint(9 * floats(100, 20))}
    agrees(whole_numbers, [distances.argmin(axis=1)])
    assert max(stored()) <= 500 * 20


def test_a_convolution_is_never_stored_before_pooling(floats, agrees, stored):
    x, w = T.tensor4("x"), T.tensor4("w")
    maps = T.tanh(pool_2d(T.nnet.conv2d(x, w), (2, 2), ignore_border=True))
    agrees({x: floats(16, 2, 14, 14), w: floats(24, 2, 3, 3)}, [maps])
    assert max(stored()) < 16 * 24 * 12 * 12


def test_the_gradients_of_a_convolution_store_no_windows(floats, agrees, stored):
    x, w = T.tensor4("x"), T.tensor4("w")
    gradients = T.grad((T.nnet.conv2d(x, w) ** 2).mean(), [x, w])
    agrees({x: floats(8, 6, 12, 12), w: floats(4, 6, 5, 5)}, gradients)
    assert max(stored()) < 8 * 6 * (8 * 8) * (5 * 5)


def test_a_minibatch_is_read_in_place_by_one_routine(floats, stored, executables):
    data, i = croton.shared(floats(600, 50)), T.lscalar("i")
    total = croton.function([i], data.astype("float64")[100 * i : 100 * (i + 1)].sum())
    wanted = data.get_value().reshape(6, -1).sum(axis=1, dtype="float64")
    np.testing.assert_allclose([total(n) for n in range(6)], wanted)
    assert len(executables) == 1
    assert max(stored()) < 100 * 50


def test_a_step_allocates_only_its_results(floats):
    x, w, v = T.matrix("x"), croton.shared(floats(200, 300)), croton.shared(floats(300, 100))
    y = T.tanh(x @ w) @ v
    updates = [(p, p - 1e-3 * T.grad((y**2).mean(), p)) for p in (w, v)]
    step, batch = croton.function([x], y, updates=updates), floats(128, 200)
    step(batch)
    tracemalloc.start()
    try:
        result = step(batch)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.nbytes <= peak < result.nbytes + 4096


def test_a_concatenation_is_written_straight_into_the_result(floats, agrees, stored):
    x, y = T.matrix("x"), T.matrix("y")
    agrees({x: floats(30, 7), y: floats(30, 9)}, [T.concatenate([x, T.exp(y)], axis=1)])
    assert stored() == [30 * 16]


def test_updates_that_share_a_gradient_are_one_kernel(floats, executables):
    x = T.matrix("x")
    w, mean, square = (croton.shared(floats(40, 30) ** 2) for _ in range(3))
    g = T.grad(T.tanh(x @ w).sum(), w)
    new_mean, new_square = 0.9 * mean + 0.1 * g, 0.9 * square + 0.1 * g**2
    updates = {mean: new_mean, square: new_square, w: w - new_mean / T.sqrt(new_square)}
    croton.function([x], updates=updates, mode="DebugMode")(floats(8, 40))
    kernels = [kernel for kernel, _ in executables[-1].describe()]
    sizes = [[s.buffer.size for s in kernel.stores] for kernel in kernels]
    assert [each for each in sizes if 40 * 30 in each] == [[40 * 30] * 3]


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(
    "part", [lambda i: slice(i * 3, i * 3 + 3), lambda i: slice(3), lambda i: i]
)
def test_an_update_of_a_few_rows_or_columns_leaves_the_others_alone(part, axis, executables):
    wanted = np.ones(np.roll([500, 2, 3], axis), "float32")
    table, i, before = croton.shared(wanted), T.lscalar("i"), (slice(None),) * axis
    update = T.inc_subtensor(table[*before, part(i)], i.astype("float32"))
    croton.function([i], updates={table: update})(2)
    wanted[*before, part(2)] += 2
    np.testing.assert_array_equal(table.get_value(), wanted)
    assert max(kernel.traffic for kernel, _ in executables[-1].describe()) < 500


def test_parts_of_one_width_are_joined_in_one_pass(floats, executables):
    value = floats(30, 20)
    w = croton.shared(value)
    croton.function([], updates={w: T.concatenate([w[:, 10:], 2 * w[:, :10]], axis=1)})()
    np.testing.assert_array_equal(w.get_value(), np.hstack([value[:, 10:], 2 * value[:, :10]]))
    assert max(len(kernel.stores) for kernel, _ in executables[-1].describe()) == 2
