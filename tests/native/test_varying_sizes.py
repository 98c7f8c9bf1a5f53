"""One routine serves many shapes, and is right at each."""

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.tensor.signal.pool import pool_2d

RNG = np.random.default_rng(0)


def noise(*shape):
    return RNG.uniform(-1, 1, shape).astype("float32")


def classifier():
    x, y = T.matrix(), T.lvector()
    w, v = croton.shared(noise(36, 70)), croton.shared(noise(70, 5))
    p = T.nnet.softmax(T.tanh(x @ w) @ v)
    cost = -T.log(p)[T.arange(y.shape[0]), y].mean()
    outputs = [cost, p, p.argmax(axis=1), *T.grad(cost, [w, v, x])]
    return [x, y], outputs, lambda n: (noise(n, 36), RNG.integers(5, size=n))


def convolution():
    x, k = T.matrix(), croton.shared(noise(9, 2, 3, 3))
    maps = T.nnet.conv2d(x.reshape((-1, 2, 8, 8)), k, border_mode="half")
    cost = (pool_2d(maps, (2, 2), ignore_border=True).flatten(2) ** 2).mean()
    return [x], [cost, *T.grad(cost, [k, x])], lambda n: (noise(n, 128),)


def recurrence():
    x, u, w = T.tensor3(), croton.shared(noise(20, 20) / 4), croton.shared(noise(7, 20))
    start = T.zeros((x.shape[1], 20))
    states, _ = croton.scan(lambda item, h: T.tanh(item @ w + h @ u), x, start)
    cost = (states**2).mean() + states[-1].sum()
    return [x], [states, *T.grad(cost, [u, w])], lambda n: (noise(n, 3, 7),)


def both_axes_vary():
    inputs, outputs, _ = recurrence()
    return inputs, outputs, lambda n: (noise(n % 23 + 3, n // 8 + 2, 7),)


def later_axis():
    x = T.matrix()
    outputs = [x.sum(axis=1), x.max(axis=1), x.argmin(axis=1), x.T, x @ x.T, T.exp(x[:, ::-1])]
    return [x], outputs, lambda n: (noise(5, n),)


def pieces():
    x = T.vector()
    joined = T.concatenate([x, 2 * x])
    return [x], [joined, x[-1] * x, T.grad((joined**2).sum(), x)], lambda n: (noise(n),)


def counted_steps():
    n, start = T.lscalar(), croton.shared(noise(4))
    powers, _ = croton.scan(lambda h: h * 0.99 + 0.1, outputs_info=start, n_steps=n)
    return [n], [powers], lambda n: (n,)


def stretch_of_data():
    first, last, data = T.lscalar(), T.lscalar(), croton.shared(noise(500, 6))
    return [first, last], [data[first:last].mean(axis=0)], lambda n: (n % 7, n % 7 + n)


MODELS = [
    classifier,
    convolution,
    recurrence,
    both_axes_vary,
    later_axis,
    pieces,
    counted_steps,
    stretch_of_data,
]


@pytest.mark.parametrize("order", ["rising", "shuffled"])
@pytest.mark.parametrize("model", MODELS)
def test_two_hundred_sizes_take_five_compilations(model, order, executables):
    inputs, outputs, arguments_for = model()
    compiled, interpreted = (
        croton.function(inputs, outputs, mode=mode) for mode in ("FAST_RUN", "FAST_COMPILE")
    )
    sizes = np.arange(1, 201)
    for n in sizes if order == "rising" else RNG.permutation(sizes):
        arguments = arguments_for(int(n))
        for got, wanted in zip(compiled(*arguments), interpreted(*arguments), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-3, 1e-4, strict=True, err_msg=f"size {n}")
    assert len(executables) <= 5


def test_a_routine_with_open_sizes_still_refuses_bad_input():
    inputs, outputs, arguments_for = classifier()
    f = croton.function(inputs, outputs[0])
    for n in (5, 6, 7, 8):
        x, y = arguments_for(n)
        f(x, y)
    with pytest.raises(IndexError):
        f(x, y + 5)
    with pytest.raises(IndexError):
        f(x[:6], y)
    with pytest.raises(ValueError, match="36"):
        f(x[:, 1:], y)


def test_a_long_open_axis_is_shared_among_threads(monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "3")
    x, w = T.matrix(), croton.shared(noise(90, 40))
    f = croton.function([x], [x.T @ T.tanh(x @ w), x.sum(axis=0)])
    for n in (3000, 3001, 5000, 4097, 17, 2, 8192, 2048):
        rows = noise(n, 90)
        product, total = f(rows)
        np.testing.assert_allclose(product, rows.T @ np.tanh(rows @ w.get_value()), atol=2e-2)
        np.testing.assert_allclose(total, rows.sum(axis=0, dtype="float64"), atol=1e-3)
