"""Checks of the sum across ranks. test_sums.py runs this on three real ranks."""

import os
import pickle

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T
from croton.ranks import BatchStreams, world
from croton_models.data.spread import Spread

ranks = world()
MODES = ["FAST_RUN", "FAST_COMPILE"]


def of_rank(rank, *shape):
    return np.random.default_rng(rank).uniform(-1, 1, shape)


def mine(*shape):
    return of_rank(ranks.rank, *shape)


def total(*shape):
    return sum(of_rank(rank, *shape) for rank in range(ranks.size))


def shapes_and_dtypes():
    x, n = T.dmatrix(), T.lscalar()
    sums = ranks.sum([x, x.T * 2, T.cast(x, "float32"), x[:0], x.sum(), n, n > 0])
    for mode in MODES:
        function = pickle.loads(pickle.dumps(croton.function([x, n], [*sums, x + 1], mode=mode)))
        for rows in (3, 1, 7, 9, 0):  # The later sizes are left open.
            given, wanted = mine(rows, 5), total(rows, 5)
            expected = [wanted, 2 * wanted.T, wanted, wanted[:0], wanted.sum(), 3, 2, given + 1]
            for got, want in zip(function(given, ranks.rank), expected, strict=True):
                assert got.shape == np.shape(want)
                assert_allclose(got, want, atol=1e-6)
            assert_array_equal(given, mine(rows, 5))


def gradient_of_all_costs():
    x = T.dvector()
    (summed,) = ranks.sum([x**2])
    cost = T.sum(T.tanh(summed) * x)
    all_costs = croton.function([x], ranks.sum([cost])[0], mode="FAST_COMPILE")
    gradient = croton.function([x], T.grad(cost, x))(mine(2))
    for rank, index in np.ndindex(ranks.size, 2):
        nudge = 1e-6 * np.eye(2)[index] * (rank == ranks.rank)
        slope = (all_costs(mine(2) + nudge) - all_costs(mine(2) - nudge)) / 2e-6
        if rank == ranks.rank:
            assert_allclose(gradient[index], slope, rtol=1e-5)


def inside_a_loop():
    x = T.dvector()
    states, _ = croton.scan(lambda state: ranks.sum([state])[0], outputs_info=x, n_steps=2)
    assert_allclose(states.eval({x: mine(4)}), [total(4), 3 * total(4)])


def on_a_device():
    w, x = croton.shared(np.ones((4, 2), "float32")), T.fmatrix()
    (gradient,) = ranks.sum(T.grad(T.sum(x @ w), [w]))
    step = croton.function([x], updates=[(w, w - gradient)], device="cuda-emulator")
    step(mine(3, 4).astype("float32"))
    assert_allclose(w.get_value()[:, 0], 1 - total(3, 4).sum(axis=0), atol=1e-5)


def noise_is_a_share_of_one_draw():
    def draw(share):
        streams = BatchStreams(8, share)
        streams.seed(1)
        return streams.normal((share.stop - share.start, 5)).eval()

    assert_allclose(draw(ranks.share(8)), draw(slice(0, 8))[ranks.share(8)])


def rows_follow_their_batches():
    rows = np.arange(46).reshape(23, 2)
    spread = Spread.from_first(rows if ranks.is_first else rows[:0], ranks)
    assert_array_equal(spread.here, rows[ranks.share(23)])
    for seed in range(2):
        order = np.random.default_rng(seed).permutation(23)
        wanted = order[:21].reshape(3, 7)[:, ranks.share(7)].ravel()
        places = spread.deal(order, 7)
        assert_array_equal(spread.here[places[: len(wanted)]], rows[wanted])
        assert sum(ranks.gather(len(spread.here))) == 23
    assert_array_equal(spread[2:20].on_first(), rows[2:20] if ranks.is_first else rows[:0])


def each_has_its_part_of_the_node():
    assert ranks.gather(os.environ["CUDA_VISIBLE_DEVICES"]) == ["4", "6", "7"]
    assert 1 <= int(os.environ["CROTON_THREADS"]) <= max(1, os.cpu_count() // ranks.size)


assert ranks.size == 3
shapes_and_dtypes()
gradient_of_all_costs()
inside_a_loop()
on_a_device()
noise_is_a_share_of_one_draw()
rows_follow_their_batches()
each_has_its_part_of_the_node()
ranks.on_first(print, "all is well")
