"""NumPy's .npz archives, with arrays named like x and y, or x_train, y_train, x_test..."""

import logging
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from croton_models.data.arrays import as_inputs, as_targets
from croton_models.data.examples import SPLIT_NAMES, Examples, Splits
from croton_models.errors import InputError
from croton_models.memory import require_memory

log = logging.getLogger(__name__)

ROLES = {
    **dict.fromkeys(["x", "data", "images", "inputs", "features", "arr0"], "x"),
    **dict.fromkeys(["y", "target", "targets", "label", "labels", "arr1"], "y"),
}
MEANINGS = {role: ("train", ROLES[role]) for role in ROLES} | {
    name: (SPLIT_NAMES[split], ROLES[role])
    for split in SPLIT_NAMES
    for role in ROLES
    for name in (split + role, role + split)
}


def read(path: Path) -> Splits:
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is truncated, or is not an .npz archive")
    with np.load(path, allow_pickle=False) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        require_memory(size, str(path), "use fewer rows, or store images as uint8")
        keys = _keys_by_meaning(path, archive.files)
        splits = {}
        for split in ("train", "valid", "test"):
            x, y = keys.get((split, "x")), keys.get((split, "y"))
            if x is not None:
                inputs = as_inputs(_load(path, archive, x), f"{path}: {x}")
                targets = None
                if y is not None:
                    targets = as_targets(_load(path, archive, y), len(inputs), f"{path}: {y}")
                splits[split] = Examples(inputs, targets)
            elif y is not None:
                raise InputError(f"{path}: {y} has no array of inputs to go with it")
    shapes = {keys[split, "x"]: rows.inputs.shape[1:] for split, rows in splits.items()}
    if len(set(shapes.values())) > 1:
        raise InputError(f"{path}: the arrays' rows differ in shape: {shapes}")
    return splits


def _keys_by_meaning(path: Path, keys: list[str]) -> dict[tuple[str, str], str]:
    found: dict[tuple[str, str], str] = {}
    for key in keys:
        meaning = MEANINGS.get(re.sub(r"[-_ ]", "", key.lower()))
        if meaning is not None and found.setdefault(meaning, key) != key:
            raise InputError(f"{path}: {found[meaning]} and {key} play the same part; keep one")
    if not found:
        raise InputError(
            f"{path} holds the arrays {keys}; name them x and y, or x_train, y_train, x_test..."
        )
    if unused := [key for key in keys if key not in found.values()]:
        log.warning("%s: ignoring the arrays %s", path, unused)
    return found


def _load(path: Path, archive: np.lib.npyio.NpzFile, key: str) -> np.ndarray:
    try:
        return archive[key]
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error)
        if "allow_pickle" in cause:
            cause = "it holds Python objects, which would run a pickle; save numbers or strings"
        raise InputError(f"{path}: cannot read {key}: {cause}") from None
