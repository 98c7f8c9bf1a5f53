import numpy as np
import pytest

from croton_models import InputError
from croton_models.data import read

X, Y = np.arange(12.0).reshape(6, 2), np.array([0, 1, 2, 0, 1, 2])


@pytest.fixture
def saved(tmp_path):
    def save_and_read(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return read(tmp_path / "data.npz")

    return save_and_read


@pytest.mark.parametrize(
    "arrays",
    [
        dict(X=X, y=Y),
        dict(x_train=X, Y_train=Y[:, None]),
        dict(train_images=X, train_labels=np.eye(3)[Y], notes=np.array("unused")),
    ],
)
def test_usual_names_and_shapes_of_targets(saved, arrays):
    train = saved(**arrays)["train"]
    np.testing.assert_array_equal(train.inputs, X)
    np.testing.assert_array_equal(train.targets, Y)


def test_channels_come_first_however_they_were_stored(saved):
    images = np.arange(6 * 3 * 8 * 5).astype(np.uint8).reshape(6, 3, 8, 5)
    for stored in (images, images.transpose(0, 2, 3, 1)):
        np.testing.assert_array_equal(saved(x=stored)["train"].inputs, images, strict=True)
    assert saved(x=images[:, 0])["train"].inputs.shape == (6, 1, 8, 5)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (dict(x=X, y=Y.astype(object)), "would run a pickle"),
        (dict(x=X, y=Y[:5]), r"y has shape \(5,\), but there are 6 rows"),
        (dict(x=np.where(X == 7, np.nan, X), y=Y), "x holds NaN or infinity in row 3"),
        (dict(a=X, b=Y), "name them x and y"),
        (dict(x=X, y=Y, y_test=Y), "y_test has no array of inputs"),
        (dict(x=X, x_test=X.T), "differ in shape"),
        (dict(x=X[:0]), r"has shape \(0, 2\)"),
    ],
)
def test_faults_are_named(saved, arrays, cause):
    with pytest.raises(InputError, match=rf"data\.npz.*{cause}"):
        saved(**arrays)


def test_a_truncated_archive_is_named(saved, tmp_path):
    saved(x=X)
    path = tmp_path / "data.npz"
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"data\.npz is truncated"):
        read(path)
