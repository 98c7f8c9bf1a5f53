"""Scan runs inside the native call, and agrees with the interpreter at sizes with real tiles."""

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton_kernels.ir import Loop
from random_graphs.machines import Machine


def recurrent(item, h, c, u):
    return T.tanh(item + h @ u), c


def gated(item, h, c, u):
    z, half = item + h @ u, h.shape[1] // 2
    c = T.nnet.sigmoid(z) * c + T.tanh(T.concatenate([z[:, half:], z[:, :half]], axis=1))
    return T.tanh(c), c


def swapped(item, h, c, u):
    return c @ u.T + item, h


@pytest.mark.parametrize(
    "machine", [Machine("avx2", 2), Machine("avx512", 3), Machine("sse2", 2, 7)]
)
@pytest.mark.parametrize("batch", [1, 32])
@pytest.mark.parametrize("cell", [recurrent, gated, swapped])
def test_cells_and_their_gradients(cell, batch, machine, floats, agrees, executables):
    x, u, start = T.tensor3(), T.matrix(), T.matrix()
    (states, _), _ = croton.scan(cell, x, [start, 2 * start], u)
    cost = (states**2).sum()
    arguments = {x: floats(5, batch, 128), u: floats(128, 128) / 16, start: floats(batch, 128)}
    with machine.in_use():
        agrees(arguments, [states, *T.grad(cost, [x, u, start])], atol=2e-3)
    (executable,) = executables
    assert sum(isinstance(kernel, Loop) for kernel in executable.routine.kernels) == 2


def test_a_loop_in_a_loop(floats, agrees):
    x, u = T.tensor3(), T.matrix()

    def sentence(words, before):
        return croton.scan(lambda word, h: T.tanh(word + h @ u), words, before)[0][-1]

    summaries, _ = croton.scan(sentence, x, T.zeros_like(x[0, 0]))
    agrees({x: floats(3, 4, 40), u: floats(40, 40) / 8}, [summaries, T.grad(summaries.sum(), u)])


def test_a_bad_index_in_a_late_step_changes_nothing():
    table, calls, picks = croton.shared(np.arange(4.0)), croton.shared(0), T.lvector()
    found, _ = croton.scan(lambda n, at: table[at].astype("int64") + n, picks, np.int64(0))
    f = croton.function([picks], found, updates=[(calls, calls + 1)])
    assert f([1, 1, 1]).tolist() == [1, 2, 3]
    with pytest.raises(IndexError, match="5"):
        f([2, 3, 1])
    assert calls.get_value() == 1


def test_shapes_that_differ_from_step_to_step(agrees):
    n = T.lscalar()
    totals, _ = croton.scan(lambda k: T.arange(k).sum(), T.arange(n))
    agrees({n: 5}, [totals])


def test_an_inner_loop_whose_shapes_differ_with_the_outer_step(floats, agrees):
    x, lengths = T.matrix(), T.lvector()

    def heads(length):
        return croton.scan(lambda row: row[:length].sum(), x)[0]

    agrees({x: floats(3, 6), lengths: [2, 5, 1]}, [croton.scan(heads, lengths)[0]])
