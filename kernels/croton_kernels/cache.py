"""Machine code kept on disk between runs. Whatever goes wrong with it costs only time."""

from __future__ import annotations

import hashlib
import os
import platform
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import llvmlite

CAPACITY = 512 * 2**20
DIGEST = hashlib.sha256().digest_size
SUFFIX = ".code"
WRITES_BETWEEN_TRIMS = 1000

_writes = count()


def cached(identity: str, build: Callable[[], bytes]) -> bytes:
    """The result of `build`, which `identity` and this package's source must determine."""
    key = hashlib.sha256(compiler_version() + identity.encode()).digest()
    folder = private_folder()
    if folder is None:
        return build()
    path = folder / (key.hex() + SUFFIX)
    with suppress(OSError):
        entry = path.read_bytes()
        if entry[:DIGEST] == seal(key, entry[DIGEST:]):
            with suppress(OSError):
                path.touch()  # so that what is still used is the last to go
            return entry[DIGEST:]
    content = build()
    with suppress(OSError):
        if not next(_writes) % WRITES_BETWEEN_TRIMS:
            trim(folder, CAPACITY)
        # It is named like an entry, so that it is trimmed in time if the writer is killed.
        draft = path.with_stem(secrets.token_hex())
        try:
            draft.write_bytes(seal(key, content) + content)
            draft.replace(path)  # atomic, so readers need no lock
        finally:
            draft.unlink(missing_ok=True)
    return content


def seal(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(key + content).digest()


def private_folder() -> Path | None:
    """The user's own folder in the cache. Code that others could have written is never loaded."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("CROTON_CACHE_DIR") or Path(home, "croton")
    folder = Path(root, f"user-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    return folder if status.st_uid == os.getuid() and not status.st_mode & 0o022 else None


@cache
def compiler_version() -> bytes:
    digest = hashlib.sha256(f"{llvmlite.__version__} {platform.libc_ver()}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.digest()


def trim(folder: Path, capacity: int) -> None:
    """Removes the entries that have gone unused for longest, until the rest fit."""
    entries = {path: path.stat() for path in folder.glob(f"*{SUFFIX}")}
    for path in sorted(entries, key=lambda path: -entries[path].st_mtime):
        capacity -= entries[path].st_blocks * 512
        if capacity < 0:
            path.unlink(missing_ok=True)
