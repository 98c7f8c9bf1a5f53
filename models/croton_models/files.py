"""Files that are either whole or absent, whenever the process is killed."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from croton_models.errors import InputError

Arrays = dict[str, np.ndarray]


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2).encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def write_archive(path: Path, kind: str, version: int, header: dict, arrays: Arrays) -> None:
    """Write a safetensors file that says what it is, and in which version of the format."""
    # One metadata entry, because safetensors writes several in an order that changes between runs.
    metadata = {"croton": json.dumps({"format": kind, "format_version": version, **header})}
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, metadata))


def read_archive(path: Path, kind: str, version: int) -> tuple[dict, Arrays]:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("croton", "{}"))
        if header.get("format") != kind:
            raise InputError(f"{path} is not a croton {kind}")
        if header["format_version"] != version:
            raise InputError(
                f"{path} has format version {header['format_version']}, "
                f"and this croton reads version {version}"
            )
        return header, safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged, or is not a croton {kind}: {error}") from None
