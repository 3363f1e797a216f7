"""How many threads the library may use, and a way to share NumPy's work among them."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from autodiff.base.locks import at_fork

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

MOST_THREADS = 64


def thread_count(most: int = MOST_THREADS) -> int:
    """AUTODIFF_THREADS, else the processors that this process may use, up to OMP_NUM_THREADS."""
    chosen = os.environ.get("AUTODIFF_THREADS", "").strip()
    if chosen and not _count_in(chosen):
        raise ValueError(f"AUTODIFF_THREADS must be a positive whole number, not {chosen!r}.")
    if chosen:
        return min(int(chosen), MOST_THREADS)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP's list has a count for each level of nesting. Its mistakes are not ours to report.
    for_openmp = _count_in(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0])
    return min(usable or 1, for_openmp or most, quota() or most, most, MOST_THREADS)


def _count_in(text: str) -> int:
    return int(text) if text.strip().isdecimal() else 0


@functools.cache
def quota(root: Path = Path("/")) -> int | None:
    """The processors' worth of time that Linux's control groups allow, as in a container."""
    shares = []
    for group in _control_groups(root):
        words = _words(group / "cpu.max")  # Version 2. Version 1 has a file for each number.
        words = words or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and all(map(_count_in, words)):
            shares.append(math.ceil(int(words[0]) / int(words[1])))
    return min(shares, default=None)


def _control_groups(root: Path) -> Iterator[Path]:
    """This process's groups and those around them. A container may see its own as the root."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            mounts = {controllers, "cpu"} if controllers else {""}
            own = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / m / p for m in mounts for p in (own, *own.parents))


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return path.read_text("ascii", "replace")
    except OSError:
        return ""


@functools.cache
def _workers() -> ThreadPoolExecutor:
    """It starts a thread only when no idle one is left, and an idle one sleeps."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MOST_THREADS - 1, "autodiff")


at_fork(after_in_child=_workers.cache_clear)


def share_out(tasks: Iterable[Callable[[], object]], threads: int) -> None:
    """Run the tasks. The caller works too, and waits for no thread that has not begun."""
    waiting = deque(tasks)

    def work() -> None:
        while True:
            try:
                task = waiting.popleft()
            except IndexError:
                return
            task()

    helpers = []
    try:
        with contextlib.suppress(RuntimeError):  # No thread can start, as when Python exits.
            for _ in range(min(threads, len(waiting)) - 1):
                helpers.append(_workers().submit(work))
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
