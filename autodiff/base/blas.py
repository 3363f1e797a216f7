"""BLAS on our threads, not on its own.

BLAS cuts its work by its number of threads, so its roundings change with the machine. Its threads
also spin while they wait for one another, which on a busy machine can take a time slice for each
call. So it is held to one thread while a program computes, and a large product is cut into tiles by
its shape alone.
"""

from __future__ import annotations

import functools
import itertools
import math
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ContextDecorator, contextmanager
from typing import Any

import numpy as np

from autodiff.base.locks import at_fork, lock_for
from autodiff.base.specs import Array, Spec
from autodiff.base.threads import share_out, thread_count

SCIPY_MODULE = "scipy.linalg"
"""SciPy's wheels have a BLAS of their own, which can be held only once this is imported."""

_FEWEST_ELEMENTS_FOR_THREADS = 1024
"""BLAS and LAPACK leave smaller matrices to one thread anyway."""
_LEAST_WORK_IN_A_TILE = 1 << 25
"""In multiplications. For less, a thread on a busy machine costs more waiting than it saves."""
_WORK_TO_READ_AN_ELEMENT = 8
_ENOUGH_TILES = 8
_SHORTEST_SIDE, _LONGEST_SIDE = 64, 768


@functools.cache
def _libraries(with_scipys: bool) -> list[Any]:
    import threadpoolctl

    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)


class _OneThread(ContextDecorator):
    """The setting belongs to the process, so the last thread to leave puts it back."""

    def __init__(self) -> None:
        self._lock = lock_for(self, "_lock")
        self._depths: dict[int, int] = {}
        """How many blocks each thread is in."""
        self._before: dict[str, tuple[Any, int]] = {}

    def __enter__(self) -> None:
        self._set_depth(self._depth + 1)

    def __exit__(self, *exception: object) -> None:
        self._set_depth(self._depth - 1)

    @property
    def _depth(self) -> int:
        return self._depths.get(threading.get_ident(), 0)

    def _set_depth(self, depth: int) -> None:
        with self._lock:
            if depth > 0:
                self._depths[threading.get_ident()] = depth
                self._hold()
            else:
                self._depths.pop(threading.get_ident(), None)
            while self._before and not self._depths:
                library, count = self._before.popitem()[1]
                if count > 1:
                    library.set_num_threads(count)

    def _hold(self) -> None:
        for library in _libraries(SCIPY_MODULE in sys.modules):
            count = library.get_num_threads() or 1
            self._before.setdefault(library.filepath, (library, count))
            if count > 1:  # Under OpenMP, each thread has its own setting.
                library.set_num_threads(1)

    @property
    def allowed(self) -> int | None:
        """Inside a block, the threads that BLAS had, or None if it is one that cannot be held."""
        with self._lock:
            return min((count for _, count in self._before.values()), default=None)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Let a user's function that a program calls have BLAS as the user set it."""
        if depth := self._depth:
            self._set_depth(0)
        try:
            yield
        finally:
            if depth:
                self._set_depth(depth)

    def forget_other_threads(self) -> None:
        depth, self._depths = self._depth, {}
        self._set_depth(depth)


ONE_THREAD = _OneThread()
at_fork(after_in_child=ONE_THREAD.forget_other_threads)


def may_start_threads(specs: Iterable[Spec]) -> bool:
    """Whether one of these may be a matrix for which BLAS would."""
    return any(
        spec.rank not in (0, 1)
        and spec.dtype.is_inexact
        and (spec.size is None or spec.size >= _FEWEST_ELEMENTS_FOR_THREADS)
        for spec in specs
    )


def may_be_tiled(a: Spec, b: Spec) -> bool:
    """False where it is plain that `matmul` would be one call of BLAS."""
    if a.dtype.numpy not in (np.float32, np.float64, np.complex64, np.complex128):
        return False
    if not (a.is_static and b.is_static):
        return True
    return _work(a.static_shape, b.static_shape) >= 2 * _LEAST_WORK_IN_A_TILE


def _work(a: tuple[int, ...], b: tuple[int, ...]) -> int:
    (rows, depth), columns = a[-2:], b[-1]
    count = math.prod(np.broadcast_shapes(a[:-2], b[:-2])) if len(a) + len(b) > 4 else 1
    return count * depth * (rows * columns + _WORK_TO_READ_AN_ELEMENT * (rows + columns))


def matmul(a: Array, b: Array) -> Any:
    """`a @ b`, with the same bits on any number of threads."""
    if (work := _work(a.shape, b.shape)) < 2 * _LEAST_WORK_IN_A_TILE:
        return a @ b
    with ONE_THREAD:
        if (allowed := ONE_THREAD.allowed) is None:
            return a @ b
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)) if batch else (a, b)
        result = np.empty((*batch, a.shape[-2], b.shape[-1]), a.dtype)

        def multiply(tile: tuple[slice, ...]) -> None:
            with ONE_THREAD, np.errstate(all="ignore"):
                np.matmul(a[tile[:-1]], b[(*tile[:-2], slice(None), tile[-1])], result[tile])

        tasks = [functools.partial(multiply, tile) for tile in _tiles(result.shape, work)]
        share_out(tasks, thread_count(allowed))
        return result


@functools.lru_cache(maxsize=256)
def _tiles(shape: tuple[int, ...], work: int) -> list[tuple[slice, ...]]:
    """Halve the batch, and then the longer side, for as long as that is worth it."""
    sizes, count = list(shape), 1
    while work >= 2 * count * _LEAST_WORK_IN_A_TILE:
        is_batched = max(sizes[:-2], default=1) > 1
        axis = max(range(len(shape) - 2) if is_batched else (-2, -1), key=sizes.__getitem__)
        longest = _LONGEST_SIDE if count >= _ENOUGH_TILES else 2 * _SHORTEST_SIDE - 1
        if not is_batched and sizes[axis] <= longest:
            break
        sizes[axis], count = -(-sizes[axis] // 2), 2 * count
    cuts = [
        [slice(start, start + step) for start in range(0, size, step)]
        for size, step in zip(shape, sizes, strict=True)
    ]
    return list(itertools.product(*cuts))
