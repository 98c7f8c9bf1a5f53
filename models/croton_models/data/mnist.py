"""MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges: the sample, and the full set."""

import zlib
from pathlib import Path

import numpy as np

from croton_models.data.examples import Examples
from croton_models.errors import InputError

SAMPLE = Path(__file__).with_name("mnist-sample")
MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}
LABELS_CRC = 0xBA07E8EF
TRAINING_ROWS = 50_000  # The published results validate on the 10,000 after these.


def download() -> Path:
    """The folder of the full set, fetched on first use."""
    import pooch

    folder = Path(pooch.os_cache("croton")) / "mnist"
    for name, checksum in CHECKSUMS.items():
        try:
            pooch.retrieve(MIRROR + name, checksum, name, folder, progressbar=True)
        except (OSError, ValueError) as error:
            cause = "wrong checksum" if type(error) is ValueError else type(error).__name__
            raise InputError(
                f"cannot download {MIRROR}{name} ({cause}); "
                "put MNIST's four IDX files in a folder, and pass it as --data FOLDER"
            ) from None
    return folder


def is_mnist(train: Examples) -> bool:
    """Whether these are MNIST's own training digits, and not a look-alike of the same size."""
    return (
        train.inputs.shape == (60_000, 1, 28, 28)
        and train.inputs.dtype == np.uint8
        and train.targets is not None
        and train.targets.dtype.kind in "iu"
        and zlib.crc32(train.targets.astype(np.uint8).tobytes()) == LABELS_CRC
    )
