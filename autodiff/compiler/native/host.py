"""What generated C borrows from the process: functions of Python and BLAS, and the thread pool."""

from __future__ import annotations

import ctypes
import functools
import os
import threading

import numpy as np

from autodiff.graph.locks import at_fork

_MOST_THREADS = 64
_POOL_BYTES = 128 * (1 + _MOST_THREADS)
"""Of the `struct pool` of threads.h. All zeros after its first two fields is an idle pool."""
_lock = threading.Lock()
at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
_lenders: list[ctypes.CDLL] = []
"""The library whose code the workers run. They outlive a call, so it stays loaded."""


def thread_count() -> int:
    """AUTODIFF_THREADS, else the number of processors that this process may use."""
    chosen = os.environ.get("AUTODIFF_THREADS", "").strip()
    if chosen and not (chosen.isdecimal() and int(chosen) > 0):
        raise ValueError(f"AUTODIFF_THREADS must be a positive whole number, not {chosen!r}.")
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(int(chosen or usable or 1), _MOST_THREADS)


@functools.cache
def _pool() -> int:
    """The pool's address. It is never freed, since a worker may outlive the interpreter."""
    count = thread_count()
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(
        ("PyMem_RawMalloc", ctypes.pythonapi)
    )
    address = -(-allocate(_POOL_BYTES + 128) // 128) * 128
    ctypes.memset(address, 0, _POOL_BYTES)
    ctypes.c_int64.from_address(address).value = count
    at_fork(after_in_child=lambda: ctypes.memset(address + 16, 0, _POOL_BYTES - 16))
    return int(address)


def host_of(library: ctypes.CDLL, *, uses_blas: bool) -> ctypes.Array[ctypes.c_void_p]:
    """The `struct host` of calls.h, with a pool that is ready for this library's tasks."""
    with _lock:
        if not _lenders and hasattr(library, "pool_worker"):
            work = ctypes.cast(library.pool_worker, ctypes.c_void_p)
            ctypes.c_void_p.from_address(_pool() + 8).value = work.value
            _lenders.append(library)
        return _host(uses_blas)


@functools.cache
def _host(uses_blas: bool) -> ctypes.Array[ctypes.c_void_p]:
    names = ["PyTuple_GetItem", "PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"]
    names += ["PyObject_CallFunction", "Py_DecRef"]
    functions = [ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p) for name in names]
    blas = [_blas_address(name) if uses_blas else None for name in ("sgemm", "dgemm")]
    fields = *functions, object.__basicsize__, id(np.ndarray), _pool(), *blas
    return (ctypes.c_void_p * len(fields))(*fields)


def _blas_address(name: str) -> int:
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[name]
    api = ctypes.pythonapi
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    return int(pointer(capsule, signature(capsule)))
