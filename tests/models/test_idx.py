import gzip
import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pooch
import pytest

from croton_models import InputError
from croton_models.data import mnist, read

IMAGES, LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(mnist.SAMPLE, tmp_path / "digits")


def repacked(change):
    return lambda content: gzip.compress(change(gzip.decompress(content)), 1)


def test_the_sample_holds_every_digit_as_bytes(digits):
    assert digits["train"].inputs.shape == (4000, 1, 28, 28)
    assert digits["test"].inputs.dtype == np.uint8
    assert digits["train"].targets[:5].tolist() == [5, 0, 4, 1, 9]
    assert set(digits["test"].targets) == set(range(10))


def test_unpacked_files_under_their_other_names_read_the_same(folder, digits):
    for path in folder.glob("*.gz"):
        plain = folder / path.stem.replace("-idx", ".idx").upper()
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    np.testing.assert_array_equal(read(folder)["test"].inputs, digits["test"].inputs)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:5000], "is truncated"),
        (lambda content: b"<html>", "is damaged"),
        (repacked(lambda content: content[:-1]), "is truncated"),
        (repacked(lambda content: content[:6]), "is truncated"),
        (repacked(lambda content: content + b"\0"), "is too long"),
        (repacked(lambda content: content[:4] + b"\xff" * 12), "would take"),
        (lambda content: (mnist.SAMPLE / LABELS).read_bytes(), "is not an IDX file of images"),
    ],
)
def test_a_damaged_file_is_named(folder, damage, cause):
    (folder / IMAGES).write_bytes(damage((folder / IMAGES).read_bytes()))
    with pytest.raises(InputError, match=f"{IMAGES} {cause}"):
        read(folder)


def test_missing_and_mismatched_labels_are_named(folder):
    shutil.copy(folder / "t10k-labels-idx1-ubyte.gz", folder / LABELS)
    with pytest.raises(InputError, match=f"{LABELS} has 1,000 labels, but {IMAGES} has 4,000"):
        read(folder)
    (folder / LABELS).unlink()
    with pytest.raises(InputError, match=r"train-labels-idx1-ubyte .* is missing"):
        read(folder)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The sample on a loopback server, in place of the real mirror."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=mnist.SAMPLE))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(mnist, "MIRROR", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path)
    yield server
    stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


def test_mnist_is_downloaded_once(mirror, monkeypatch):
    checksums = {
        p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in mnist.SAMPLE.glob("*.gz")
    }
    monkeypatch.setattr(mnist, "CHECKSUMS", checksums)
    first = read("mnist")
    stop(mirror)
    np.testing.assert_array_equal(read("mnist")["train"].inputs, first["train"].inputs)


def test_a_failed_download_says_how_to_pass_a_folder(mirror):
    with pytest.raises(InputError, match=r"wrong checksum.*--data FOLDER"):
        read("mnist")
    stop(mirror)
    with pytest.raises(InputError, match=r"ConnectionError.*--data FOLDER"):
        read("mnist")
