"""Folders of IDX files, the format of MNIST and its look-alikes."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from croton_models.data.examples import Examples, Splits
from croton_models.errors import InputError
from croton_models.memory import require_memory

FILE_NAME = re.compile(
    r"(?:\w.*[-_])?(train|t10k|test)[-_](images|labels)[-_.]idx\d[-_]ubyte(?:\.gz)?", re.IGNORECASE
)
RANKS = {"images": 3, "labels": 1}
UNSIGNED_BYTES = 8


def files_in(folder: Path) -> dict[tuple[str, str], Path]:
    """The folder's IDX files by split and role, such as ("train", "images")."""
    found: dict[tuple[str, str], Path] = {}
    for path in sorted(folder.iterdir()):
        if path.is_file() and (match := FILE_NAME.fullmatch(path.name)):
            split, role = match[1].lower().replace("test", "t10k"), match[2].lower()
            first = found.setdefault((split, role), path)
            if first.name not in (path.name, path.stem):  # A file beside its own .gz is no rival.
                raise InputError(f"{first} and {path.name} both hold {split} {role}; keep one")
    return found


def read(folder: Path) -> Splits:
    files = files_in(folder)
    train, test = (_read_pair(folder, files, split) for split in ("train", "t10k"))
    if train.inputs.shape[1:] != test.inputs.shape[1:]:
        raise InputError(
            f"{files['t10k', 'images']} holds images of size {test.inputs.shape[2:]}, "
            f"but the training images are {train.inputs.shape[2:]}"
        )
    return {"train": train, "test": test}


def _read_pair(folder: Path, files: dict[tuple[str, str], Path], split: str) -> Examples:
    for role, rank in RANKS.items():
        if (split, role) not in files:
            raise InputError(f"{folder / split}-{role}-idx{rank}-ubyte (or .gz) is missing")
    images, labels = (_read_array(files[split, role], role) for role in RANKS)
    if len(images) != len(labels):
        raise InputError(
            f"{files[split, 'labels']} has {len(labels):,} labels, "
            f"but {files[split, 'images'].name} has {len(images):,} images"
        )
    return Examples(images[:, None], labels)


def _read_array(path: Path, role: str) -> np.ndarray:
    rank = RANKS[role]
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if file.read(4) != bytes([0, 0, UNSIGNED_BYTES, rank]):
                raise InputError(f"{path} is not an IDX file of {role}: its first bytes are wrong")
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            size = math.prod(shape)
            require_memory(size, str(path), "use fewer images")
            content = file.read(size + 1)
    except (EOFError, struct.error):
        raise InputError(f"{path} is truncated") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if len(content) != size:
        fault = "is truncated" if len(content) < size else "is too long"
        raise InputError(f"{path} {fault}: its header promises {shape[0]:,} {role}")
    if size == 0:
        raise InputError(f"{path} holds no {role}")
    return np.frombuffer(content, np.uint8).reshape(shape)
