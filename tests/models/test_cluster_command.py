import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from croton_models import load_model

QUIET = "--no-pictures --out run"


def groups(sizes=(30, 20, 10)):
    """Three columns: one that parts the groups, noise, and a constant. All far from the origin."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(2, len(truth)))
    return 1e9 + np.column_stack([100 * truth + noise[0], noise[1], 0 * truth]), truth


def labels():
    return pd.read_csv("run/clusters.csv")["cluster"].to_numpy()


def test_a_table_is_clustered_described_and_predicted(cli, plants):
    done = cli("cluster -k 3 --ignore soil --ignore size --out run", plants)
    table = pd.read_csv(plants).assign(cluster=labels())
    assert (table.groupby("kind")["cluster"].nunique() == 1).all()
    assert "cluster 2: 40 rows (33.3%)" in done.out
    assert "kind=moss is higher: 1 against 0 elsewhere" in Path("run/description.txt").read_text()
    assert Path("run/clusters.png").exists()

    heights = pd.read_csv("run/summary.csv").query("variable == 'height'")
    expected = table.groupby("cluster")["height"].agg(["mean", "std", "min", "median", "max"])
    assert_allclose(heights[["mean", "deviation", "min", "median", "max"]], expected)
    assert_allclose(heights["elsewhere"].iloc[0], table.query("cluster != 0")["height"].mean())

    assert cli("predict run", plants).out == Path("run/clusters.csv").read_text()
    shares = pd.read_csv(io.StringIO(cli("predict run --memberships", plants).out)).iloc[:, 2:]
    assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(shares.to_numpy().argmax(axis=1), labels())


@pytest.mark.parametrize(
    "how", ["-k 3", "-k 3 --method hierarchical", "--height 50 --method hierarchical"]
)
def test_far_constant_and_repeated_data_just_works(cli, how):
    points, truth = groups()
    np.savez("x.npz", x=points.repeat(2, axis=0))
    assert cli(f"cluster x.npz {how} --keep-units --out run").status == 0
    assert_array_equal(labels(), truth.repeat(2))
    assert_array_equal(load_model("run").predict(points), truth)
    assert json.loads(Path("run/metrics.json").read_text())["sizes"] == [60, 40, 20]
    assert Path("run/dendrogram.png").exists() == ("hierarchical" in how)


def test_memberships_fall_with_the_squared_distance(cli):
    np.savez("x.npz", x=[0, 0, 3])
    cli(f"cluster x.npz -k 2 {QUIET}")
    shares = load_model("run").memberships(np.array([0, 1, 1.5]))
    assert_allclose(shares, [[1, 0], [0.8, 0.2], [0.5, 0.5]], atol=1e-6)


def test_merges_that_tie_are_still_cut_into_k(cli):
    np.savez("x.npz", x=np.arange(8))
    cli("cluster x.npz -k 5 --method hierarchical --linkage single --keep-units --out run")
    assert len(set(labels())) == 5


def test_images_are_clustered_by_their_pixels(cli, swatches):
    cli("cluster -k 3 --out run", swatches)
    assert (labels().reshape(3, 20).std(axis=1) == 0).all() and len(set(labels())) == 3
    assert Path("run/centroids.png").exists()


@pytest.mark.parametrize(
    ("x", "how", "words"),
    [
        ([1, np.nan, 3], "-k 2", "NaN or infinity in row 1"),
        ([1, 2, np.inf], "-k 2", "NaN or infinity in row 2"),
        (np.empty((0, 3)), "-k 2", "shape (0, 3)"),
        ([1, 1, 2, 2], "-k 3", "3 clusters of 2 distinct rows"),
        ([1, 1, 2, 2], "-k 3 --method hierarchical", "3 clusters of 2 distinct rows"),
        ([1], "--height 1 --method hierarchical", "two rows or more"),
        ([1, 2], "--height 1", "--height is for --method hierarchical"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, x, how, words):
    np.savez("x.npz", x=x)
    assert cli(f"cluster x.npz {how} {QUIET}").refused(words)
    assert not Path("run").exists()


def test_missing_cells_are_named_and_formulas_stay_text(cli):
    Path("t.csv").write_text("=a,b\n1,1\n1,\n9,3\n9,5\n")
    done = cli(f"cluster t.csv -k 2 {QUIET}")
    assert "row 3, column 'b': '' is missing" in done.err
    assert '"\'=a"' in Path("run/summary.csv").read_text()


def test_an_earlier_run_is_replaced_only_on_request_and_only_by_a_result(cli):
    np.savez("x.npz", x=[0, 0, 3])
    cli(f"cluster x.npz -k 2 {QUIET}")
    assert cli(f"cluster x.npz -k 1 {QUIET}").refused("--overwrite")
    assert cli(f"cluster x.npz -k 3 {QUIET} --overwrite").refused("distinct")
    assert cli(f"cluster run/clusters.csv -k 2 {QUIET} --overwrite").refused("would replace")
    assert_array_equal(labels(), [0, 0, 1])
    cli(f"cluster x.npz -k 1 {QUIET} --overwrite")
    assert_array_equal(labels(), [0, 0, 0])
