import numpy as np
import pytest
from numpy import s_

import croton
import croton.tensor as T
from croton.gradient import verify_grad

CUBE = np.random.default_rng(0).normal(size=(3, 4, 2))
KEYS = [
    *(s_[1], s_[-1, 2], s_[2, 3, 1], s_[:, -2], s_[..., 0], s_[:], s_[...], s_[[]]),
    *(s_[1:], s_[::-1, 3:0:-2], s_[9:-9:-1], s_[2:1], s_[None, 1:, None, 0]),
    *(s_[[2, 0, 2]], s_[:, [3, -4]], s_[[0, 1], :, [1, 1]], s_[:, [0, 0], [1, 1]]),
    *(s_[1, :, [0, 1]], s_[[[0], [2]], [1, 3]], s_[1:, None, [0, 2]], s_[:, [1], None, [0, 1]]),
    *(s_[:, [0, 1], ..., [1, 0]], s_[CUBE > 0], s_[:, CUBE[0] > 0], s_[CUBE[:, 0, 0] > 0, 1:]),
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_reading_and_writing_match_numpy(key):
    x, new = croton.shared(CUBE), np.random.default_rng(1).normal(size=CUBE[key].shape)
    replaced, increased = CUBE.copy(), CUBE.copy()
    replaced[key] = new
    np.add.at(increased, key, new)
    np.testing.assert_array_equal(x[key].eval(), CUBE[key], strict=True)
    np.testing.assert_array_equal(T.set_subtensor(x[key], new).eval(), replaced)
    np.testing.assert_allclose(T.inc_subtensor(x[key], new).eval(), increased)

    verify_grad(lambda x: x[key], [CUBE], n_tests=1)
    for write in (T.set_subtensor, T.inc_subtensor):
        verify_grad(lambda x, y, write=write: write(x[key], y), [CUBE, new], n_tests=1)
        verify_grad(lambda x, y, write=write: write(x[key], y), [CUBE, 0.5], n_tests=1)


@pytest.mark.parametrize("n", [-2, 1, 3])
def test_symbolic_bounds(n):
    v, k = np.arange(7.0), T.iscalar()
    x = croton.shared(v)
    got = croton.function([k], [x[::k], x[k:], x[:k:k], x[k]])(n)
    assert [a.tolist() for a in got] == [a.tolist() for a in (v[::n], v[n:], v[:n:n], v[n])]


def test_writing_goes_back_one_subscript():
    assert T.set_subtensor(croton.shared(CUBE)[1:][:, 2], 0).eval().shape == (2, 4, 2)


@pytest.mark.parametrize("index", [3, -4, np.uint64(2**64 - 1), [0, 3]])
def test_index_out_of_range(index):
    with pytest.raises(IndexError, match="'cube'"):
        croton.shared(CUBE, "cube")[index].eval()


def test_mask_of_another_shape():
    with pytest.raises(AssertionError, match="mask"):
        croton.shared(CUBE)[np.array([True, False])].eval()


def test_shapes_index_and_unpack():
    x = croton.shared(CUBE)
    rows, *rest = x.shape
    assert [int(n.eval()) for n in (rows, *rest, x.shape[-1], x.size)] == [3, 4, 2, 2, 24]
    assert T.zeros(x.shape[::-1] * 2).eval().shape == (4, 8, 6)
    with pytest.raises(TypeError, match="length"):
        list(T.vector("v"))
