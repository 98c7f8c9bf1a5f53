import errno
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest

from croton_kernels import cache

CODE = bytes(range(256)) * 40


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path))
    return cache.private_folder()


def builds(identity="kernel"):
    """Whether the code had to be built. Either way it must be right."""
    build = Mock(return_value=identity.encode() + CODE)
    assert cache.cached(identity, build) == identity.encode() + CODE
    return build.called


def test_code_is_built_once_for_each_identity_and_compiler(folder, monkeypatch):
    assert [builds("a"), builds("b"), builds("a"), builds("b")] == [True, True, False, False]
    monkeypatch.setattr(cache, "compiler_version", lambda: b"the next")
    assert builds("a")


@pytest.mark.parametrize(
    "damage",
    [lambda entry: b"", lambda entry: entry[:-1], lambda entry: entry[:99] + b"!" + entry[100:]],
    ids=["emptied", "truncated", "one byte changed"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    builds()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [builds(), builds()] == [True, False]


def test_an_entry_under_another_name_is_not_loaded(folder):
    builds("a"), builds("b")
    first, second = folder.iterdir()
    second.write_bytes(first.read_bytes())
    assert builds("a") + builds("b") == 1


def test_the_folder_is_private_and_is_ignored_if_others_can_write(folder):
    builds()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert builds()


def test_a_link_in_place_of_the_folder_is_ignored(folder):
    builds()
    folder.symlink_to(folder.rename(folder.with_name("elsewhere")))
    assert builds()


def test_a_full_disk_costs_only_time(folder, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "full")))
    assert [builds(), builds()] == [True, True]
    assert not list(folder.iterdir())


def test_a_folder_that_cannot_be_made_costs_only_time(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert [builds(), builds()] == [True, True]


def test_writers_need_not_take_turns(folder):
    with ThreadPoolExecutor(8) as pool:
        assert any(list(pool.map(builds, "abcd" * 50)))
    assert len(list(folder.iterdir())) == 4


def test_the_entries_longest_unused_go_when_the_cache_is_over_its_cap(folder, monkeypatch):
    for identity in "abcd":
        builds(identity)
        for path in folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 100))
    monkeypatch.setattr(cache, "CAPACITY", 2 * path.stat().st_blocks * 512)
    builds("a")
    monkeypatch.setattr(cache, "_writes", count())  # as in a new process
    builds("e")
    assert [builds(identity) for identity in "eadcb"] == [False, False, False, True, True]
