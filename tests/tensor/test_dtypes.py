import numpy as np
import pytest

import croton
import croton.tensor as T


@pytest.fixture(params=["float32", "float64"])
def floatX(request):
    with croton.config.change_flags(floatX=request.param):
        yield request.param


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_weak_scalars_take_the_dtype_beside_them_unrounded(floatX, dtype):
    x = croton.shared(np.ones(3, dtype))
    for weak, exact in [(0.1, 0.1), (1 / x.shape[0], 1 / 3), (T.sqrt(2.0), 2**0.5), (x.size, 3)]:
        np.testing.assert_array_equal((x * weak).eval(), np.full(3, exact, dtype), strict=True)


def test_weak_float_without_a_float_tensor_is_floatX(floatX):
    mask = T.vector() > 0
    results = [mask * 0.5, T.switch(mask, 1.0, 0.1), T.ivector() / 2, 1 / mask.shape[0]]
    assert {result.dtype for result in results} == {floatX}


def test_integers_are_compared_with_a_weak_float_exactly(floatX):
    assert (croton.shared(2**24 + 1) > 2.0**24 + 0.5).eval()


def test_small_integers_widen_only_when_they_must():
    pixels = croton.shared(np.full(300, 200, "uint8"))
    assert (pixels + 10).dtype == "uint8"
    assert [int(v.eval()[0]) for v in (pixels + 300, pixels * -1)] == [500, -200]
    assert (pixels + pixels.shape[0]).eval()[0] == 500
    assert pixels.sum().eval() == 60000


def test_masks_leave_float32_alone():
    x = T.fvector()
    assert ((1 - (x > 0)) * x).dtype == (T.switch(x > 0, 1, -1) * x).dtype == "float32"


def test_a_cast_is_never_weak():
    assert (T.fvector() * T.cast(0.1, "float64")).dtype == "float64"


def test_float32_sums_keep_their_digits_along_any_axis():
    total = croton.shared(np.full((200_000, 2), 0.1, "float32")).sum(axis=0).eval()
    np.testing.assert_allclose(total, np.full(2, 20000, "float32"), rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "mistake", [lambda: T.vector(dtype="float16"), lambda: T.vector() & 1, lambda: T.exp("x")]
)
def test_refusals(mistake):
    with pytest.raises(TypeError):
        mistake()


def test_counts_of_bytes_do_not_wrap():
    ones = np.ones(300, "uint8")
    assert T.bincount(ones).eval().tolist() == [0, 300]
    assert T.cumsum(ones).eval()[-1] == 300
