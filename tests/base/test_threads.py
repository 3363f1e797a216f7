import os
import threading

import pytest

from autodiff.base import threads


@pytest.mark.parametrize(
    ("ours", "openmp", "quota", "count"),
    [
        ("", "", None, 16),
        ("", "1", None, 1),
        ("", " 4,2", None, 4),
        ("", "99", None, 16),
        ("", "many", None, 16),
        ("", "4", 3, 3),
        ("5", "1", 2, 5),
    ],
)
def test_the_count_obeys_the_environment_and_the_quota(monkeypatch, ours, openmp, quota, count):
    monkeypatch.setenv("AUTODIFF_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(threads, "quota", lambda: quota)
    assert threads.thread_count() == count


@pytest.mark.parametrize("count", ["many", "0", "-1"])
def test_a_bad_thread_count_is_refused_by_name(monkeypatch, count):
    monkeypatch.setenv("AUTODIFF_THREADS", count)
    with pytest.raises(ValueError, match="AUTODIFF_THREADS"):
        threads.thread_count()


@pytest.mark.parametrize(
    ("groups", "files", "count"),
    [
        ("", {}, None),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "20000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        (
            "5:cpuset:/x\n4:cpu,cpuacct:/docker/unseen",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            3,
        ),
    ],
)
def test_the_quota_is_the_least_of_the_control_groups(tmp_path, groups, files, count):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.quota(tmp_path) == count


def test_tasks_run_side_by_side_and_a_helpers_error_reaches_the_caller():
    meeting, caller = threading.Barrier(2, timeout=60), threading.get_ident()

    def task():
        meeting.wait()
        if threading.get_ident() != caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        threads.share_out([task, task], 2)
