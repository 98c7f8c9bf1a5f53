"""Products, convolutions and their epilogues, in tiles of every shape."""

from dataclasses import replace

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.tensor.signal.pool import pool_2d
from croton_kernels.cuda.planning import cut, tiling
from croton_kernels.cuda.planning.tiling import Tiling

TILES = [(8, 16), (16, 16), (32, 8), (16, 128), (64, 64), (128, 64), (32, 256), (128, 128)]


def tiled(tasks):
    return [task.schedule for task in tasks if isinstance(task.schedule, Tiling)]


@pytest.fixture
def force_tile(monkeypatch):
    """Test shapes are small, so the estimate alone would always choose small tiles."""

    def force(*shape):
        def choose(product, chip):
            return next(t for t in tiling.tilings(product, chip) if (t.height, t.width) == shape)

        monkeypatch.setattr(cut, "tile", choose)

    return force


@pytest.mark.parametrize("tile", TILES, ids=str)
def test_a_ragged_product_with_bias_and_activation(tile, force_tile, agrees, floats):
    force_tile(*tile)
    arrays = floats(131, 37), floats(37, 259), floats(259)
    assert tiled(agrees(lambda x, w, b: T.tanh(x @ w + b), *arrays))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("flips", ["--", "T-", "-T", "TT"])
def test_transposed_factors_are_read_in_whole_vectors(flips, dtype, force_tile, agrees, floats):
    force_tile(64, 64)
    shapes = [
        shape[:: -1 if f == "T" else 1]
        for shape, f in zip([(76, 52), (52, 84)], flips, strict=True)
    ]

    def formula(*factors):
        a, b = (x.T if flip == "T" else x for x, flip in zip(factors, flips, strict=True))
        return a @ b

    tolerance = 1e-4 if dtype == "float32" else 1e-12
    arrays = [floats(*shape, dtype=dtype) for shape in shapes]
    assert tiled(agrees(formula, *arrays, rtol=tolerance, atol=tolerance))


def test_rows_that_start_off_a_vector(agrees, floats):
    def formula(x, w, i):
        return x[:, 1:65] @ w + x[:, i : i + 64] @ w

    assert tiled(agrees(formula, floats(90, 68), floats(64, 72), np.array(3)))


def test_a_small_output_splits_its_terms_among_blocks(agrees, floats):
    first, *rest = agrees(
        lambda x, y: 2 * (x.T @ y), floats(20_003, 12), floats(20_003, 20), atol=1e-3
    )
    assert first.schedule.product.dots[0].share
    assert first.schedule.blocks > 32 and len(rest) == 1


def test_two_products_share_a_tile(agrees, floats):
    (found,) = tiled(agrees(lambda a, b, c: a.T @ b - b.T @ c, *[floats(50, 80) for _ in range(3)]))
    assert len(found.product.dots) == 2


def test_a_batch_of_products(agrees, floats):
    (found,) = tiled(agrees(T.batched_dot, floats(7, 33, 41), floats(7, 41, 35)))
    assert found.product.batch


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, w: T.sqr(x @ w).sum(),
        lambda x, w: (x @ w).min(axis=1).sum(),
        lambda x, w: T.exp(x @ w).sum(axis=0),
        lambda x, w: (x @ w).T,
        lambda x, w: x @ w + (x.T @ x)[0, 0],
    ],
)
def test_products_inside_other_reductions(formula, agrees, floats):
    assert tiled(agrees(formula, floats(150, 45), floats(45, 70)))


@pytest.mark.parametrize("tile", [(8, 32), (64, 64), (128, 128), (256, 16)], ids=str)
def test_nearest_centroids_never_store_the_distances(tile, force_tile, agrees, rng):
    force_tile(*tile)
    # Small integers make exact ties, of which the first must win.
    x, c = (rng.integers(0, 2, shape).astype("float32") for shape in [(261, 12), (301, 12)])
    tasks = agrees(lambda x, c: T.argmin(T.sqr(c).sum(axis=1) - 2 * (x @ c.T), axis=1), x, c)
    assert tiled(tasks)[0].product.sweeps
    assert max(store.buffer.size for task in tasks for store in task.kernel.stores) <= 301


CONVOLUTIONS = {
    "valid": ({}, (9, 8, 11, 10), (10, 8, 3, 4)),
    "same": ({"border_mode": "half"}, (5, 9, 10, 9), (11, 9, 3, 3)),
    "full": ({"border_mode": "full"}, (6, 8, 7, 7), (9, 8, 3, 3)),
    "strided": ({"subsample": (2, 3), "border_mode": (1, 2)}, (9, 8, 16, 17), (10, 8, 3, 4)),
    "dilated": ({"filter_dilation": (2, 2)}, (8, 8, 12, 11), (9, 8, 3, 3)),
    "grouped": ({"num_groups": 2}, (5, 16, 9, 9), (18, 8, 3, 3)),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution_and_both_its_gradients(name, agrees, floats):
    options, images, filters = CONVOLUTIONS[name]

    def formula(x, w):
        maps = T.nnet.conv2d(x, w, **options)
        return [maps, *T.grad(T.tanh(maps).sum(), [x, w])]

    tasks = agrees(formula, floats(*images), floats(*filters))
    assert len(tiled(tasks)) == 3
    assert all(task.kernel.independent == set(task.kernel.axes) for task in tasks)


@pytest.mark.parametrize("window", [(2, 2), (3, 3), (5, 4)], ids=str)
def test_pooling_is_an_epilogue_of_convolution(window, agrees, floats):
    def formula(x, w, b):
        pooled = pool_2d(T.nnet.conv2d(x, w), window, ignore_border=True)
        maps = T.tanh(pooled + b.dimshuffle("x", 0, "x", "x"))
        return [maps, *croton.grad(maps.sum(), [x, w, b])]

    tasks = agrees(formula, floats(7, 3, 19, 16), floats(13, 3, 4, 4), floats(13))
    assert any(found.product.around for found in tiled(tasks))


def test_pooled_maps_may_be_stored_with_their_channels_last(agrees, floats):
    def formula(x, w):
        return pool_2d(T.nnet.conv2d(x, w), (2, 2), ignore_border=True).dimshuffle(0, 2, 3, 1)

    (found,) = tiled(agrees(formula, floats(7, 3, 19, 16), floats(13, 3, 4, 4)))
    assert found.product.stores_along_rows


@pytest.mark.parametrize("tile", [(64, 64), (128, 64), (256, 16), (128, 128)], ids=str)
def test_tensor_cores_are_an_option(tile, force_tile, driver, monkeypatch, agrees, floats, rng):
    force_tile(*tile)
    monkeypatch.setattr(driver, "chip", replace(driver.chip, tf32=True))
    whole = [rng.integers(-9, 9, shape).astype("float32") for shape in [(150, 43), (43, 140)]]
    (found,) = tiled(agrees(T.dot, *whole, rtol=0, atol=0))
    assert found.tensor_cores
    agrees(T.dot, floats(150, 43), floats(43, 140), atol=1e-2)
    with pytest.raises(AssertionError):
        agrees(T.dot, floats(150, 43), floats(43, 140), atol=1e-5)


@pytest.mark.parametrize("tile", [(8, 128), (128, 128)], ids=str)
def test_exact_assignment_screens_in_float32(tile, force_tile, driver, monkeypatch, agrees, rng):
    force_tile(*tile)
    monkeypatch.setattr(driver, "chip", replace(driver.chip, tf32=True))
    x, c = (rng.integers(100, 103, shape).astype("float32") for shape in [(261, 12), (301, 12)])
    (found,) = tiled(agrees(T.nearest, x, c))
    assert found.product.sweeps and not found.tensor_cores
