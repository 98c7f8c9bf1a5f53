"""Convolution and pooling, against plain loops."""

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.gradient import verify_grad
from croton.tensor.nnet import abstract_conv
from croton.tensor.signal.pool import pool_2d, pool_3d

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(1, 2, 6, 5))


def convolve(images, filters, padding, stride, dilation, groups):
    images = np.pad(images, [(0, 0), (0, 0), *padding])
    count, depth, *size = filters.shape
    spans = (np.array(size) - 1) * dilation + 1
    maps = np.zeros((len(images), count, *((images.shape[2:] - spans) // stride + 1)))
    for n, f, *place in np.ndindex(maps.shape):
        first = f // (count // groups) * depth
        corner = np.multiply(place, stride)
        patch = images[n, first : first + depth][:, *map(slice, corner, corner + spans, dilation)]
        maps[n, f, *place] = (patch * np.flip(filters[f], range(1, patch.ndim))).sum()
    return maps


@pytest.mark.parametrize(
    ("mode", "padding", "stride", "dilation", "groups"),
    [
        ("valid", [(0, 0), (0, 0)], (1, 1), (1, 1), 1),
        ("full", [(2, 2), (1, 1)], (3, 2), (1, 1), 1),
        ("half", [(2, 2), (1, 1)], (1, 2), (2, 1), 2),
        (((1, 0), 2), [(1, 0), (2, 2)], (2, 1), (1, 3), 1),
    ],
)
def test_convolution_and_its_transposes(mode, padding, stride, dilation, groups):
    filters = RNG.normal(size=(2, 2 // groups, 3, 2))
    options = {
        "border_mode": mode,
        "subsample": stride,
        "filter_dilation": dilation,
        "num_groups": groups,
    }

    def convolution(x, w):
        return T.nnet.conv2d(x, w, **options)

    x, w = croton.shared(IMAGES), croton.shared(filters)
    maps = convolution(x, w).eval()
    np.testing.assert_allclose(maps, convolve(IMAGES, filters, padding, stride, dilation, groups))
    assert maps.shape == abstract_conv.get_conv_output_shape(
        IMAGES.shape, filters.shape, mode, stride, dilation
    )
    verify_grad(convolution, [IMAGES, filters], n_tests=1)

    def transposed(maps, w):
        return abstract_conv.conv2d_grad_wrt_inputs(maps, w, IMAGES.shape, **options)

    by_images, by_filters = T.Lop(convolution(x, w), [x, w], maps)
    direct = abstract_conv.conv2d_grad_wrt_weights(x, maps, filters.shape, **options)
    np.testing.assert_allclose(transposed(maps, w).eval(), by_images.eval())
    np.testing.assert_allclose(direct.eval(), by_filters.eval())
    verify_grad(transposed, [maps, filters], n_tests=1)


def test_three_dimensions():
    volumes, filters = RNG.normal(size=(1, 1, 3, 4, 3)), RNG.normal(size=(2, 1, 2, 3, 2))
    expected = convolve(volumes, filters, [(0, 0)] * 3, (1, 1, 1), (1, 1, 1), 1)
    np.testing.assert_allclose(T.nnet.conv3d(volumes, filters).eval(), expected)
    verify_grad(lambda x, w: pool_3d(T.nnet.conv3d(x, w), (2, 2, 1)), [volumes, filters])


@pytest.mark.parametrize("mode", ["max", "sum", "average_inc_pad", "average_exc_pad"])
@pytest.mark.parametrize(
    ("size", "stride", "pad", "whole", "shape"),
    [
        ((2, 2), (2, 2), (0, 0), True, (3, 2)),
        ((4, 2), (4, 2), (0, 0), False, (2, 3)),
        ((3, 3), (2, 2), (0, 0), False, (3, 2)),
        ((1, 2), (4, 5), (0, 0), False, (2, 1)),
        ((7, 7), (1, 7), (0, 0), False, (1, 1)),
        ((3, 3), (2, 1), (2, 1), True, (4, 5)),
    ],
)
def test_pooling(mode, size, stride, pad, whole, shape):
    image, expected = IMAGES[0, 0] - 5, np.zeros(shape)
    for place in np.ndindex(shape):
        corner = np.multiply(place, stride) - pad
        cells = image[*map(slice, np.maximum(corner, 0), corner + size)]
        divisor = np.prod(size) if whole and mode == "average_inc_pad" else cells.size
        expected[place] = {"max": cells.max(), "sum": cells.sum()}.get(mode, cells.sum() / divisor)

    def pooled(x):
        return pool_2d(x, size, whole, stride, pad, mode)

    np.testing.assert_allclose(pooled(image).eval(), expected, strict=True)
    verify_grad(pooled, [image], n_tests=1)


def test_a_tie_goes_to_the_first_real_cell():
    x = croton.shared(np.full((2, 3), -np.inf))
    gradient = T.grad(pool_2d(x, (2, 2), True, pad=(1, 1)).sum(), x)
    assert gradient.eval().tolist() == [[1, 1, 0], [1, 1, 0]]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: T.nnet.conv2d(IMAGES, np.ones((1, 2, 3, 3)), border_mode="same"),
        lambda: T.nnet.conv2d(IMAGES, np.ones((1, 2, 3, 3)), border_mode=-1),
        lambda: T.nnet.conv2d(IMAGES, np.ones((1, 3, 3, 3))),
        lambda: T.nnet.conv2d(IMAGES, np.ones((1, 2, 7, 3))),
        lambda: pool_2d(IMAGES, (2, 2), False, pad=(1, 1)),
        lambda: pool_2d(IMAGES, (2, 2), True, pad=(2, 0)),
        lambda: pool_2d(IMAGES, (2, 2), True, mode="mean"),
    ],
)
def test_refusals(mistake):
    with pytest.raises(ValueError):
        mistake().eval()
