"""K-means on real ranks, against the same on one."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from croton_models import load_model
from croton_models.cli import main

CROTON = ["-m", "croton_models"]
EMPTY_CLUSTERS = """
import numpy as np
from croton.ranks import world
from croton_models.clustering.kmeans import kmeans
from croton_models.data.spread import Spread

ranks = world()
points = np.random.default_rng(0).normal(1e4, size=(101, 3))
start = [np.vstack([points[:2], np.zeros((6, 3))])]
shares = Spread.from_first(points if ranks.is_first else points[:0], ranks)
one, many = kmeans(points, start), kmeans(shares, start)
assert (many.labels == one.labels).all() and many.iterations == one.iterations > 2
assert np.allclose([*many.centroids.flat, many.inertia], [*one.centroids.flat, one.inertia], 1e-12)
"""


def test_empty_clusters_take_the_furthest_points_of_any_rank(mpiexec):
    outcome = mpiexec(3, "-c", EMPTY_CLUSTERS)
    assert outcome.returncode == 0, outcome.stderr


def test_two_ranks_find_the_clusters_of_one(mpiexec, rng, capsys):
    np.savez("points", x=rng.normal(size=(301, 3)))
    command = ["cluster", "points.npz", "-k", "7", "--starts", "2", "--no-pictures", "--out"]
    outcome = mpiexec(2, *CROTON, *command, "two")
    main([*command, "one"])
    assert outcome.stdout.replace("in two", "in one") == capsys.readouterr().out
    assert Path("two/clusters.csv").read_text() == Path("one/clusters.csv").read_text()


def test_two_ranks_learn_the_features_of_one_and_another_number_resumes(mpiexec, rng):
    np.savez("images", x=rng.integers(256, size=(61, 1, 8, 8), dtype=np.uint8), y=np.arange(61) % 3)
    command = "train kmeans-features --data images.npz --centroids 4 --patch 3 --patches 501"
    words = [*command.split(), "--iterations", "3", "--no-pictures", "--out"]
    outcome = mpiexec(2, *CROTON, *words, "two", "--epochs", 2)
    assert outcome.returncode == 0, outcome.stderr
    assert main([*words, "two", "--epochs", "3", "--resume"]) == 0
    main([*words, "one", "--epochs", "3"])
    two, one = (json.loads(Path(run, "metrics.json").read_text()) for run in ("two", "one"))
    assert two["history"] == [pytest.approx(epoch, rel=1e-3) for epoch in one["history"]]
    images = np.load("images.npz")["x"]
    assert_allclose(*(load_model(run).predict_proba(images) for run in ("two", "one")), atol=1e-3)
