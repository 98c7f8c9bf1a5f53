import numpy as np
import pytest
from PIL import ExifTags, Image

from croton_models import InputError, memory
from croton_models.data import read

PICTURE = np.arange(4 * 6 * 3, dtype=np.uint8).reshape(4, 6, 3)


@pytest.fixture
def put(tmp_path):
    def save(name, pixels=PICTURE, **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name, **options)

    return save


def test_a_messy_folder_reads_like_a_clean_one(tmp_path, put, caplog):
    rotated = Image.Exif()
    rotated[ExifTags.Base.Orientation] = 6
    put("cat/0.PNG")
    put("cat/1.png", np.rot90(PICTURE), exif=rotated)
    put("cat/2.png", np.zeros((4, 6, 4), np.uint8))
    put("dog/3.png", np.full((4, 6), 0x8000, np.uint16))
    put("dog/more/4.JPG", np.full((40, 9), 128, np.uint8))
    for stray in ("cat/Thumbs.db", "cat/._0.png", "README.txt"):
        (tmp_path / stray).write_text("not an image")

    train = read(tmp_path)["train"]
    assert train.targets.tolist() == ["cat", "cat", "cat", "dog", "dog"]
    assert train.inputs.dtype == np.uint8
    np.testing.assert_array_equal(train.inputs[:2], [PICTURE.transpose(2, 0, 1)] * 2)
    assert (train.inputs[2] == 255).all()
    assert (train.inputs[3:] == 128).all()
    assert "ignoring 2 file(s)" in caplog.text


def test_split_folders_under_their_usual_names(tmp_path, put):
    for name in ("Train/a/0.png", "Train/b/0.png", "val/a/0.png", "TEST/0.png"):
        put(name)
    targets = {split: rows.targets.tolist() for split, rows in read(tmp_path).items()}
    assert targets == {"train": ["a", "b"], "valid": ["a"], "test": [None]}


def test_sizes_and_channels(tmp_path, put):
    put("a/0.png", np.zeros((100, 200), np.uint8))
    assert read(tmp_path)["train"].inputs.shape == (1, 1, 32, 64)
    assert read(tmp_path / "a/0.png", image_shape=(3, 5, 7))["train"].inputs.shape == (1, 3, 5, 7)


def test_one_thin_image_does_not_set_the_size_of_all(tmp_path, put):
    for n, size in enumerate([(30, 40), (40, 5), (50, 44)]):
        put(f"a/{n}.png", np.zeros(size, np.uint8))
    assert read(tmp_path)["train"].inputs.shape == (3, 1, 40, 40)


@pytest.mark.parametrize("kept_bytes", [0, 60])
def test_a_damaged_image_is_named(tmp_path, put, kept_bytes):
    put("a/bad.png", np.random.default_rng(0).integers(0, 255, (9, 9), np.uint8))
    path = tmp_path / "a/bad.png"
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"bad\.png"):
        read(tmp_path)


def test_too_much_is_refused_with_the_limit(swatches, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2 * 10**9)
    with pytest.raises(InputError, match=r"60 images of 9000x9000 .* limit of 2\.0 GB.*--size"):
        read(swatches, image_shape=(9000, 9000))


def test_a_phone_photo_is_not_skipped_as_a_stray_file(tmp_path, put):
    put("a/0.png")
    (tmp_path / "a/1.HEIC").write_bytes(b"")
    with pytest.raises(InputError, match=r"1\.HEIC; convert \.HEIC files"):
        read(tmp_path)


@pytest.mark.parametrize(
    "pixels", [PICTURE.astype(np.uint16), PICTURE.astype(np.int32) << 12, -PICTURE.astype(np.int32)]
)
def test_deep_pixels_that_would_turn_black_or_wrap_are_refused(tmp_path, put, pixels):
    put("a/0.tif", pixels[..., 0])
    with pytest.raises(InputError, match=r"0\.tif: its pixels from .* do not scale"):
        read(tmp_path)
