"""How the number of threads is chosen."""

import os

import numpy as np
import pytest

import hawk
from hawk.system import threads


@pytest.fixture(autouse=True)
def defaults(monkeypatch):
    monkeypatch.delenv("HAWK_NUM_THREADS", raising=False)


@pytest.mark.parametrize(("cpus", "quota", "expected"), [(6, 100, 6), (6, 2, 2), (1, 2, 1)])
def test_the_default_is_the_lesser_of_affinity_and_quota(monkeypatch, cpus, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(cpus)), raising=False)
    monkeypatch.setattr(threads, "cgroup_quota", lambda: quota)
    assert hawk.get_num_threads() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the system has no affinity")
def test_a_change_of_affinity_is_followed():
    hawk.get_num_threads()
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert hawk.get_num_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_setter_beats_the_variable_which_beats_the_default(monkeypatch):
    default = hawk.get_num_threads()
    monkeypatch.setenv("HAWK_NUM_THREADS", " 77 ")
    assert hawk.get_num_threads() == 77
    hawk.set_num_threads(np.int32(5))
    assert hawk.get_num_threads() == 5
    hawk.set_num_threads(None)
    assert hawk.get_num_threads() == 77
    monkeypatch.setenv("HAWK_NUM_THREADS", "")
    assert hawk.get_num_threads() == default


@pytest.mark.parametrize("count", [0, -1, 2.0, "2", True, np.True_, 2**70, np.array([1, 2])])
def test_a_bad_count_is_refused_and_changes_nothing(count):
    hawk.set_num_threads(3)
    with pytest.raises(hawk.HawkError, match=r"set_num_threads is .*; make it a whole number"):
        hawk.set_num_threads(count)
    assert hawk.get_num_threads() == 3


@pytest.mark.parametrize("text", ["0", "-1", "2.5", "many", "4,2", "9" * 5000], ids=lambda t: t[:4])
def test_a_bad_variable_is_named(monkeypatch, text):
    monkeypatch.setenv("HAWK_NUM_THREADS", text)
    with pytest.raises(hawk.HawkError, match=r"HAWK_NUM_THREADS is .*; make it a whole number"):
        hawk.get_num_threads()


V1 = {"cpu/job/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "1000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/", {"cpu.max": "5 0\n"}, None),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("0::/outside/the/container", {"cpu.max": "400000 100000"}, 4),
        ("0::/a", {"other/cpu.max": "100000 100000"}, None),
        ("4:cpu,cpuacct:/job", {**V1, "cpu/job/cpu.cfs_quota_us": "150000\n"}, 2),
        ("4:cpu,cpuacct:/job", {**V1, "cpu/job/cpu.cfs_quota_us": "-1\n"}, None),
        ("4:cpuset:/job", {**V1, "cpu/job/cpu.cfs_quota_us": "150000\n"}, None),
        ("nonsense", {}, None),
    ],
)
def test_the_quota_is_the_tightest_of_the_cgroups(tmp_path, membership, files, expected):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**texts, "proc/self/cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    unlimited = threads.cgroup_quota(str(tmp_path / "no cgroups"))
    assert unlimited >= 1024
    assert threads.cgroup_quota(str(tmp_path)) == (expected or unlimited)
