"""Choosing the reader for whatever `--data` names."""

from pathlib import Path

from croton_models.data import idx, mnist, npz
from croton_models.data.examples import Splits
from croton_models.data.spelling import with_unified_labels
from croton_models.errors import InputError

NAMED_SETS = {"mnist-sample": lambda: mnist.SAMPLE, "mnist": mnist.download}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data"}
CONVERSIONS = {
    **dict.fromkeys([".xls", ".xlsx", ".ods", ".numbers"], "save its sheet as CSV UTF-8"),
    **dict.fromkeys([".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz"], "unpack it first"),
    ".npy": "save the array with numpy.savez",
}


def read(
    source: str | Path,
    *,
    target: str | None = None,
    header: int | None = None,
    image_shape: tuple[int, ...] | None = None,
    longest_side: int = 64,
) -> Splits:
    """Read a named set, a folder of IDX files or of images, an .npz, or a table.

    `target` names a table's column to predict, and `header` the row of its names: from 1, or 0 for
    none. Image files are brought to `image_shape`, which is (height, width) or (channels, height,
    width); without it they take their median size, shrunk to `longest_side`.
    """
    path = locate(source)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and (advice := CONVERSIONS.get(path.suffix.lower())):
        raise InputError(f"cannot read {path}; {advice}")
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        from croton_models.data import csv_file  # pandas is slow to import

        splits = {"train": csv_file.read(path, target, header)}
    elif target is None and header is None:
        splits = _read_arrays(path, image_shape, longest_side)
    else:
        raise InputError(f"--target and --header are for a CSV file, and {source} is not one")
    return with_unified_labels(splits)


def _read_arrays(path: Path, image_shape: tuple[int, ...] | None, longest_side: int) -> Splits:
    suffix = path.suffix.lower()
    if path.is_file() and suffix == ".npz":
        return npz.read(path)
    if path.is_dir() and idx.files_in(path):
        return idx.read(path)

    from croton_models.data import images

    if path.is_dir() or suffix in images.SUFFIXES:
        return images.read(path, image_shape, longest_side)
    raise InputError(
        f"cannot read {path}: give a CSV, an .npz, or a folder of images or of IDX files"
    )


def locate(source: str | Path) -> Path:
    """The path of a source. A folder that the user already has wins over a download."""
    if isinstance(source, str) and source in NAMED_SETS and not Path(source).is_dir():
        return NAMED_SETS[source]()
    return Path(source).expanduser()
