"""Work along one long axis, which is cut so that threads can share it."""

import numpy as np
import pytest

import croton
import croton.tensor as T


@pytest.mark.parametrize("device", ["cpu", "cuda-emulator"])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *[((9001,), 0), ((10_000, 2), 0), ((3, 9999), 1), ((19, 1), 1), ((5, 21, 11), 1)],
        *[((4, 0), 1), ((11, 3001), 1), ((301, 139), 0)],
    ],
)
def test_running_sums_in_blocks_and_whole(shape, axis, dtype, device, rng):
    x, values = T.tensor(dtype, [False] * len(shape)), rng.integers(-9, 9, shape).astype(dtype)
    got = croton.function([x], T.cumsum(2 * x, axis), device=device)(values)
    np.testing.assert_array_equal(got, np.cumsum(2 * values, axis), strict=True)


@pytest.mark.parametrize("kind", ["max", "min", "prod", "sum"])
def test_large_columns_are_reduced_a_few_rows_at_a_time(kind, rng, executables, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "2")
    x, values = T.dmatrix("x"), rng.uniform(0.9, 1.1, (1003, 301))
    values[[0, 500, 1002], [1, 2, 300]] = np.nan, -np.inf, 7
    f = croton.function([x], getattr(x, kind)(0))
    np.testing.assert_allclose(f(values), getattr(values, kind)(0), 1e-12)
    assert any(store.merge for step in executables[0].steps for store in step.kernel.stores)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float32"])
@pytest.mark.parametrize("kind", ["max", "min"])
def test_extremes_of_large_columns_as_the_rows_vary(kind, dtype, rng, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "2")
    x = T.matrix("x", dtype)
    f = croton.function([x], getattr(x, kind)(0))
    for rows in (4001, 4002, 4003, 2500, 3):
        values = np.full((rows, 601), kind == "min", dtype)
        values[rng.integers(rows, size=300), rng.integers(601, size=300)] = kind == "max"
        np.testing.assert_array_equal(f(values), getattr(values, kind)(0), strict=True)


@pytest.mark.parametrize("device", ["cpu", "cuda-emulator"])
@pytest.mark.parametrize("kind", ["max", "min", "prod", "sum"])
def test_a_reduction_is_added_to_a_row_only_once(kind, device, rng, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "3")
    x, i, g = T.ftensor3("x"), T.lvector("i"), T.ftensor3("g")
    f = croton.function([x, i, g], T.inc_subtensor(x[i], getattr(g, kind)(1)[None]), device=device)
    terms = rng.uniform(0.99, 1.01, (4, 1000, 256 if device == "cpu" else 8)).astype("float32")
    found = f(np.ones((3, *terms[:, 0].shape), "float32"), [2], terms)
    np.testing.assert_allclose(found[2], 1 + getattr(terms.astype(float), kind)(1), 1e-4)


def test_a_running_product_is_carried_in_float64():
    x, factors = T.fvector("x"), np.array([1e30, 1e30, 1e-30, 1e-30], "float32")
    np.testing.assert_allclose(
        croton.function([x], T.cumprod(x))(factors), [1e30, np.inf, 1e30, 1], 1e-6
    )


@pytest.mark.parametrize("device", ["cpu", "cuda-emulator"])
@pytest.mark.parametrize("planted", [{}, {70_000: 2, 130_001: 2}, {5: 2, 99_999: np.nan}])
def test_a_long_argmax_in_parts_finds_the_first_winner(planted, device, monkeypatch):
    monkeypatch.setenv("CROTON_THREADS", "3")
    x, values = T.fvector("x"), np.full(200_003, -np.inf, "float32")
    values[list(planted)] = list(planted.values())
    top, place = croton.function([x], T.max_and_argmax(x), device=device)(values)
    np.testing.assert_equal((top, place), (values.max(), values.argmax()))
