import pytest

from croton_kernels.cpu.target import cgroup_quotas

VERSION_1 = {"cpu,cpuacct/job/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/", {"cpu.max": "5000 100000"}, [1]),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, [8, 3]),
        ("0::/seen/only/by/the/host", {"cpu.max": "400000 100000"}, [4]),
        ("4:cpu,cpuacct:/job", VERSION_1 | {"cpu,cpuacct/job/cpu.cfs_quota_us": "250000"}, [3]),
        ("4:cpu,cpuacct:/job", VERSION_1 | {"cpu,cpuacct/job/cpu.cfs_quota_us": "-1"}, []),
        ("9:memory:/job\n1:name=systemd:/a:b", {}, []),
    ],
)
def test_quotas_of_the_group_and_of_those_above_it(membership, files, cores, tmp_path):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cgroup_quotas(tmp_path, tmp_path / "membership") == cores


def test_a_system_without_control_groups(tmp_path):
    assert cgroup_quotas(tmp_path, tmp_path / "absent") == []
