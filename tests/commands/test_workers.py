"""How many browsers a command starts."""

import pytest

from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.setup import open_runner
from twintrace.system import pool
from twintrace.system.cgroups import cpu_quotas


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": str(quota), f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("memberships", "files", "least"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/job", {"pod/cpu.max": "200000 100000", "pod/job/cpu.max": "400000 100000"}, 2),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/", version_1("cpu,cpuacct", 50000), 0.5),
        ("1:cpu:/job", version_1("cpu", -1) | version_1("cpu/job", 300000), 3),
        ("1:cpu:/", version_1("cpu", -1) | version_1("cpu/other", 100000), None),
    ],
)
def test_the_quota_is_read_from_either_version_of_cgroups(twintrace, memberships, files, least):
    twintrace.write("proc/self/cgroup", memberships + "\n")
    for name, content in files.items():
        twintrace.write(f"sys/fs/cgroup/{name}", content + "\n")
    assert min(cpu_quotas(twintrace.folder), default=None) == least


@pytest.mark.parametrize(("mode", "workers", "width"), [("wall", 2, 1), ("controlled", 3, 3), ("controlled", None, 1)])
def test_real_time_gets_one_browser_and_the_default_keeps_to_the_quota(twintrace, monkeypatch, mode, workers, width):
    monkeypatch.setattr(pool, "cpu_quotas", lambda: [0.5, 8])
    access = Access(workers=workers)
    builds = resolve_builds(None, str(twintrace.folder / twintrace.page("app", "")), access)
    with open_runner(builds, mode, [], access) as runner:
        assert runner.pool.width == width
