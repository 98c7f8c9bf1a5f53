import os

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton_kernels import host

VERSION_1 = {"cpu,cpuacct/job/cpu.cfs_period_us": "100000"}


@pytest.fixture
def join(monkeypatch, tmp_path):
    """Puts the process into made-up control groups, on a machine with 64 cores."""

    def join(membership, files):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        host.usable_memory.cache_clear()

    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    monkeypatch.setattr(host, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    yield join
    host.usable_memory.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, 3),
        ("0::/seen/only/by/the/host", {"cpu.max": "400000 100000"}, 4),
        ("4:cpu,cpuacct:/job", VERSION_1 | {"cpu,cpuacct/job/cpu.cfs_quota_us": "250000"}, 3),
        ("4:cpu,cpuacct:/job", VERSION_1 | {"cpu,cpuacct/job/cpu.cfs_quota_us": "-1"}, 64),
        ("9:memory:/job\n1:name=systemd:/a:b", {}, 64),
    ],
)
def test_quotas_of_the_group_and_of_those_above_it(membership, files, cores, join):
    join(membership, files)
    assert host.usable_cores() == cores


def test_a_system_without_control_groups(join):
    assert host.usable_cores() == 64


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/a/b", "a/memory.max"), ("9:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_call_beyond_the_memory_of_its_container_is_refused(membership, file, join, monkeypatch):
    """Also when the same call has been compiled before, outside."""
    monkeypatch.setenv("CROTON_THREADS", "1")
    x, row = T.fvector("x"), np.ones(1024, "float32")
    assert croton.function([x], T.outer(x, x), mode="FAST_RUN")(row).nbytes == 2**22
    join(membership, {file: str(2**21)})
    with pytest.raises(MemoryError, match=r"float32\[1024, 1024\]"):
        croton.function([x], T.outer(x, x), mode="FAST_RUN")(row)
