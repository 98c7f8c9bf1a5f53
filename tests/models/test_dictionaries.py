import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import croton
import croton.tensor as T
from croton_models.dictionaries import codes
from croton_models.dictionaries.atoms import unit
from croton_models.dictionaries.layers import PatchCodes
from croton_models.dictionaries.learning import learn_dictionary, sample_patches
from croton_models.dictionaries.patches import quadrant_pixels
from croton_models.dictionaries.settings import FeatureSettings
from croton_models.layers import Rng


@pytest.fixture
def rng():
    return Rng(0)


def encoder(code, rng):
    layer = PatchCodes(atoms=23, size=3, stride=1, code=code, alpha=0.25, gain=1)
    layer.build((2, 10, 12), rng)
    for variable in layer.variables.values():
        variable.set_value(np.float32(rng.normal(0, 0.3, variable.get_value().shape)))
    return layer


@pytest.mark.parametrize("code", ["triangle", "threshold"])
def test_encoding_follows_the_recipe_and_stores_no_codes(code, rng):
    layer, images = encoder(code, rng), rng.randint(256, size=(2, 2, 10, 12), dtype=np.uint8)
    mean, whitening, atoms = (variable.get_value() for variable in layer.variables.values())
    windows = sliding_window_view(images, (3, 3), axis=(2, 3))
    patches = np.moveaxis(windows, 1, 3).reshape(2, 8, 10, 18).astype(float)
    patches -= patches.mean(axis=3, keepdims=True)
    white = (patches / np.sqrt(patches.var(axis=3, keepdims=True) + 10) - mean) @ whitening
    distances = np.linalg.norm(white[..., None, :] - atoms, axis=4)
    triangle = distances.mean(axis=3, keepdims=True) - distances
    every = np.maximum(0, triangle if code == "triangle" else white @ atoms.T - 0.25)
    quadrants = every.reshape(2, 2, 4, 2, 5, 23).sum(axis=(2, 4)).reshape(2, 4, 23)

    x = T.TensorType("uint8", (False,) * 4)()
    encode = croton.function([x], layer(x), profile=True)
    assert_allclose(encode(images), quadrants[:, [0, 1, 3, 2]].reshape(2, -1), 1e-4, 1e-4)
    encode.profile.summary(io.StringIO())
    kernels = [described.kernel for described in encode.profile.routines[0].describe()]
    stored = [store.buffer.size for kernel in kernels for store in kernel.stores]
    assert stored.count(every.size) == (code == "triangle")  # its distances, for their mean


def test_an_odd_grid_of_patches_loses_only_its_centre():
    corners = quadrant_pixels((1, 6, 6), size=2, stride=1)[..., 0]
    assert_array_equal(corners[0], [0, 1, 2, 6, 7, 8])
    assert set(np.arange(36).reshape(6, 6)[:5, :5].flat) - set(corners.flat) == {14}


def test_whitening_evens_out_the_variances(digits, rng):
    images = digits["train"].inputs[:200]
    plain, white = (
        sample_patches(images, 1, FeatureSettings(patches=3000, no_whitening=off), rng).rows
        for off in (True, False)
    )
    before, after = (np.linalg.eigvalsh(np.cov(rows.T))[-10:] for rows in (plain, white))
    assert before[-1] > 5 * before[0]
    assert_allclose(after, before / (before + 0.1), rtol=0.05)


@pytest.mark.parametrize(("method", "used"), [("spherical", 1), ("sparse", 2)])
def test_an_overcomplete_dictionary_is_recovered(method, used, rng):
    truth = unit(rng.normal(size=(20, 16)))
    rows = sum(rng.normal(0, 5, (5000, 1)) * truth[rng.randint(20, size=5000)] for _ in range(used))
    atoms = learn_dictionary(np.float32(rows), 32, FeatureSettings(method), rng)
    assert_allclose(np.linalg.norm(atoms, axis=1), 1, rtol=1e-5)
    assert np.sum(abs(truth @ atoms.T).max(axis=1) > 0.98) >= 17


def test_atoms_that_nothing_uses_are_seeded_again(rng):
    rows = np.float32(100 * np.eye(16)[:4].repeat(50, axis=0))
    atoms = learn_dictionary(rows, 32, FeatureSettings("spherical"), rng)
    assert abs(atoms[:, :4]).max(axis=1).min() > 0.99


def test_pca_gives_the_principal_axes_in_order(rng):
    rows = np.float32(rng.normal(size=(3000, 4)) * [1, 8, 2, 4] + 100)
    axes = learn_dictionary(rows, 3, FeatureSettings("pca"), rng)
    assert_allclose(abs(axes), np.eye(4)[[1, 3, 2]], atol=0.05)


def test_the_lasso_code_is_optimal(rng):
    rows, atoms = rng.normal(size=(7, 8)), unit(rng.normal(size=(12, 8)))
    found = codes.lasso(T.constant(rows), T.constant(atoms), 0.5, 500).eval()
    slopes = (rows - found @ atoms) @ atoms.T
    assert 0 < np.mean(found != 0) < 0.6
    assert_allclose(slopes[found != 0], 0.5 * np.sign(found[found != 0]), atol=1e-4)
    assert abs(slopes).max() < 0.5 + 1e-4


@pytest.fixture
def few_digits(digits, tmp_path):
    train, test = digits["train"].take(np.s_[:500]), digits["test"].take(np.s_[:200])
    arrays = dict(x=train.inputs, y=train.targets, x_test=test.inputs, y_test=test.targets)
    np.savez(tmp_path / "digits.npz", **arrays)
    return test


TRAIN = "train kmeans-features --data digits.npz --out run --patches 3000 --stride 2"


@pytest.mark.parametrize("how", ["", "--method sparse --iterations 5 --code lasso --no-pictures"])
def test_the_saved_model_scores_what_the_run_reports(cli, few_digits, how):
    assert cli(f"{TRAIN} --centroids 48 {how}").status == 0
    metrics = json.loads(Path("run/metrics.json").read_text())
    predicted = pd.read_csv(io.StringIO(cli("predict run digits.npz --split test").out))["label"]
    assert np.mean(predicted != few_digits.targets) == metrics["test_error"] < 0.25
    assert Path("run/dictionary.png").exists() == (not how)
    assert "kmeans-features" in cli("compare run").out


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("--patch 28", "too small"),
        ("--centroids 4000", "3,000 patches are too few"),
        ("--method pca --centroids 37", "36 principal components"),
        ("--units 5", "not for kmeans-features"),
        ("--code triangle --alpha 1", "--alpha is for"),
        ("--penalty 2", "--penalty is for"),
    ],
)
def test_settings_that_cannot_work_get_one_line(cli, few_digits, how, words):
    assert cli(f"{TRAIN} {how}").refused(words)


def test_other_data_and_other_models_are_told_apart(cli, plants):
    assert cli("train kmeans-features --target kind --data", plants).refused("needs images")
    assert cli("train mlp --centroids 5").refused("--centroids is for kmeans-features")
