import numpy as np
import pytest

import croton
import croton.tensor as T


def nearest(points, centroids):
    x, c = (T.matrix(dtype=array.dtype.name) for array in (points, centroids))
    return croton.function([x, c], T.nearest(x, c))(points, centroids)


def by_definition(points, centroids):
    return ((points.astype("float64")[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("shape", [(1, 3, 2), (130, 1, 4), (70, 200, 1), (1001, 77, 19)])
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


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_squares_that_float32_cannot_hold(scale, floats):
    points, centroids = floats(50, 12) * np.float32(scale), floats(40, 12) * np.float32(scale)
    np.testing.assert_array_equal(nearest(points, centroids), by_definition(points, centroids))


def test_a_row_with_nan_gives_zero(floats):
    points, centroids = floats(20, 12), floats(40, 12)
    points[3, 5] = np.nan
    found = nearest(points, centroids)
    assert found[3] == 0
    np.testing.assert_array_equal(found, by_definition(points, centroids))


def test_no_points_and_no_centroids(floats):
    assert nearest(floats(0, 12), floats(40, 12)).shape == (0,)
    with pytest.raises(ValueError, match="no centroids"):
        nearest(floats(3, 12), floats(0, 12))
