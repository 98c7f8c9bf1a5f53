import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import croton.tensor as T
from croton_models.blockwise import with_totals
from croton_models.clustering.kmeans import kmeans
from croton_models.clustering.seeding import spread_rows
from croton_models.errors import InputError


def nearest(points, centroids):
    return np.square(points[:, None] - centroids.astype(float)).sum(axis=2).argmin(axis=1)


def plain_lloyd(points, centroids, iterations):
    for _ in range(iterations):
        labels = nearest(points, centroids)
        means = [points[labels == k].mean(axis=0, dtype=float) for k in range(len(centroids))]
        centroids = np.array(means, points.dtype)
    return centroids, nearest(points, centroids)


SCREENED = {"assignments.LEAST_SCREENED": 0}
WAYS = {
    "afresh": {"assignments.LEAST_TRACKED": np.inf},
    "tracked": {"assignments.LEAST_TRACKED": 0},
    "screened": SCREENED,
    "crowd": SCREENED | {"assignments.LEAST_CROWD": 0, "screen.SWIFT_SHARE": 0.25},
}


@pytest.fixture(params=WAYS)
def noise(request, monkeypatch):
    for name, value in WAYS[request.param].items():
        monkeypatch.setattr(f"croton_models.clustering.{name}", value)
    return np.random.default_rng(0).normal(size=(1500, 12))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x,
        lambda x: x * 1e-40,
        lambda x: x * 1e40,
        lambda x: np.float32(x + 1e4),
        lambda x: np.float32(x + 1e4 * (np.arange(len(x)) % 2)[:, None]),
        lambda x: np.float32(np.round(x[:300])).repeat(5, axis=0)[np.arange(1500) * 7 % 1500],
    ],
    ids=["plain", "tiny", "huge", "far", "two far groups", "ties and duplicates"],
)
def test_the_result_is_plain_lloyds(noise, spoil):
    points = spoil(noise)
    found = kmeans(points, [points[:12]], iterations=25, tolerance=0)
    centroids, labels = plain_lloyd(points, points[:12], 25)
    assert_array_equal(found.labels, labels)
    assert_allclose(found.centroids, centroids, rtol=1e-6, atol=1e-9 * points.std())
    assert found.inertia == pytest.approx(np.square(points - centroids[labels]).sum(), rel=1e-5)


@pytest.mark.parametrize("noise", ["crowd"], indirect=True)
def test_an_emulated_gpu_finds_the_same(noise):
    points = np.float32(noise[:400])
    found = kmeans(points, [points[:12]], iterations=6, tolerance=0, device="cuda-emulator")
    assert_array_equal(found.labels, plain_lloyd(points, points[:12], 6)[1])


def test_empty_clusters_are_seeded_again(noise):
    found = kmeans(noise, [np.vstack([noise[:2], np.full((10, 12), 1e3)])])
    assert np.bincount(found.labels, minlength=12).min() > 20
    assert_array_equal(found.labels, nearest(noise, found.centroids))


def test_the_best_start_is_kept(noise):
    starts = [noise[first : first + 12] for first in (0, 12, 24)]
    inertias = [kmeans(noise, [start]).inertia for start in starts]
    assert kmeans(noise, starts).inertia == min(inertias) < max(inertias)


def test_seeding_finds_every_distant_group_however_small(noise):
    noise[:11] += 1000 * np.eye(12)[:11]
    seeds = spread_rows(noise, 12, np.random.RandomState(0))
    assert len(set(nearest(noise[:12], seeds))) == 12


def test_squares_that_overflow_are_refused(noise):
    points = np.float32(noise * 1e30)
    with pytest.raises(InputError, match="overflow float32"):
        kmeans(points, [points[:12]], iterations=2)


@pytest.mark.parametrize("count", [1, 512, 513, 4096, 9000, 70_000])
def test_padding_shows_in_neither_rows_nor_totals(count):
    rows, chosen = np.arange(1.0, count + 1), np.arange(count)[::-2]
    doubled, total = doubled_and_summed([rows])
    assert_array_equal(doubled, 2 * rows)
    assert total == rows.sum()
    doubled, total = doubled_and_summed([rows], chosen=chosen)
    assert_array_equal(doubled, 2 * rows[chosen])
    assert total == rows[chosen].sum()


@with_totals(1)
def doubled_and_summed(present, rows):
    return 2 * rows, T.sum(present * rows)
