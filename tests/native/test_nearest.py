import numpy as np
import pytest

import croton
import croton.tensor as T
from croton_kernels.ir.text import show
from random_graphs.machines import Machine


def nearest(points, centroids):
    x, c = (T.matrix(dtype=array.dtype.name) for array in (points, centroids))
    return croton.function([x, c], T.nearest(x, c))(points, centroids)


def by_definition(points, centroids):
    return ((points.astype("float64")[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize(
    "shape", [(1, 3, 2), (130, 1, 4), (70, 200, 1), (1001, 77, 19), (90, 5, 40)]
)
def test_whole_numbers_with_many_ties_far_from_the_origin(shape, dtype, rng, every_cpu):
    rows, count, columns = shape
    points, centroids = (rng.integers(-2, 3, (n, columns)) + 10**6 for n in (rows, count))
    points, centroids = points.astype(dtype), centroids.astype(dtype)
    np.testing.assert_array_equal(
        nearest(points, centroids), by_definition(points, centroids), strict=True
    )


def test_close_centroids_beside_a_distant_one(floats):
    points, centroids = floats(300, 12), floats(40, 12) / 1000
    centroids[7] = 1e5
    np.testing.assert_array_equal(nearest(points, centroids), by_definition(points, centroids))


@pytest.mark.parametrize("count", [5, 40])
def test_centroids_that_float32_cannot_tell_apart(count, floats):
    points = floats(500, 64)
    centroids = floats(1, 64) + floats(count, 64) * np.float32(1e-6)
    centroids[0] = -3
    np.testing.assert_array_equal(nearest(points, centroids), by_definition(points, centroids))


@pytest.mark.parametrize("count", [5, 40])
@pytest.mark.parametrize("scale", [1e-25, 1e-22, 1e25])
def test_squares_that_float32_cannot_hold(scale, count, floats):
    points, centroids = (floats(rows, 12) * np.float32(scale) for rows in (50, count))
    np.testing.assert_array_equal(nearest(points, centroids), by_definition(points, centroids))


@pytest.mark.parametrize("count", [5, 40])
def test_a_row_with_nan_gives_zero(count, floats):
    points, centroids = floats(20, 12), floats(count, 12)
    points[3, 5] = np.nan
    found = nearest(points, centroids)
    assert found[3] == 0
    np.testing.assert_array_equal(found, by_definition(points, centroids))


def test_no_points_and_no_centroids(floats):
    assert nearest(floats(0, 12), floats(40, 12)).shape == (0,)
    with pytest.raises(ValueError, match="no centroids"):
        nearest(floats(3, 12), floats(0, 12))


def spread_out(rng, rows):
    return rng.random((rows, 49), "float32")


def in_far_clumps(rng, rows):
    """Here the screen can settle almost nothing, and the trial turns it off."""
    return spread_out(rng, rows) + np.float32(300) * (np.arange(rows) % 3)[:, None].astype(
        "float32"
    )


def with_awkward_rows(rng, rows):
    found = spread_out(rng, rows)
    found[200:204] = found[204:208]  # ties
    found[210] *= np.float32(1e-30)
    found[211, 3] = 5  # nearly all its length in one element
    return found


@pytest.mark.parametrize("draw", [spread_out, in_far_clumps, with_awkward_rows])
def test_large_assignments_through_the_screen(draw, rng, executables):
    points, centroids = draw(rng, 2051), draw(rng, 515)
    points[300], points[301, 7], points[302] = centroids[205], np.nan, centroids.mean(axis=0)
    x, c = T.matrix(), T.matrix()
    forms = [
        T.argmin((c**2).sum(axis=1) - 2 * (x @ c.T), axis=1),
        T.argmax(x @ c.T * 3 + 1, axis=1),
    ]
    with Machine("avx2", threads=2).in_use():
        exact, *fast = croton.function([x, c], [T.nearest(x, c), *forms])(points, centroids)
    assert "pairs(" in show(executables[0].routine.kernels)

    distances = np.array([((row - centroids) ** 2).sum(axis=1) for row in points.astype("float64")])
    np.testing.assert_array_equal(exact, distances.argmin(axis=1))
    products = points.astype("float64") @ centroids.T
    for chosen, scores in zip(fast, [distances, -products], strict=True):
        assert chosen[301] == 0
        excess = scores[np.arange(len(points)), chosen] - scores.min(axis=1)
        assert np.nanmax(excess) <= 1e-5 * np.nanmax(products)
