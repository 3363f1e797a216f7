"""What generated C borrows from the process: functions of Python and NumPy, and threads."""

from __future__ import annotations

import ctypes
import functools
import threading
from typing import Any

import numpy as np

from autodiff.base.locks import at_fork
from autodiff.base.threads import MOST_THREADS, thread_count
from autodiff.loops.kernels.lapack import ROUTINES, SIGNATURES

_POOL_BYTES = 128 * (1 + MOST_THREADS)
"""Of the `struct pool` of threads.c. All zeros after its first two fields is an idle pool."""
_lock = threading.Lock()
at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
_lenders: list[ctypes.CDLL] = []
"""The library whose code the workers run. They outlive a call, so it stays loaded."""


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


def host_of(library: ctypes.CDLL) -> ctypes.Array[ctypes.c_void_p]:
    """The `struct host` of calls.h, with a pool that is ready for this library's tasks."""
    with _lock:
        if not _lenders and hasattr(library, "pool_worker"):
            work = ctypes.cast(library.pool_worker, ctypes.c_void_p)
            ctypes.c_void_p.from_address(_pool() + 8).value = work.value
            _lenders.append(library)
        return _host()


@functools.cache
def _host() -> ctypes.Array[ctypes.c_void_p]:
    names = ["PyTuple_GetItem", "PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"]
    names += ["PyObject_CallFunction", "Py_DecRef"]
    functions = [ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p) for name in names]
    fields: tuple[Any, ...] = *functions, object.__basicsize__, id(np.ndarray), _pool()
    fields += tuple(_inner_loop(name, dtype.numpy.char) for name, dtype in ROUTINES)
    return (ctypes.c_void_p * len(fields))(*fields)


class _Ufunc(ctypes.Structure):
    """What follows the header of a ufunc, in NumPy's C interface."""

    _fields_ = (("counts", ctypes.c_int * 4), ("loops", ctypes.POINTER(ctypes.c_void_p)))


def _inner_loop(name: str, code: str) -> int | None:
    """The address of a function of `numpy.linalg` for one dtype, if it is as we know it."""
    ufunc = getattr(getattr(np.linalg, "_umath_linalg", None), name, None)
    if not isinstance(ufunc, np.ufunc) or np.dtype(np.intp) != np.int64:
        return None
    types = next((one for one in ufunc.types if one.startswith(f"{code * ufunc.nin}->")), "")
    own = _Ufunc.from_address(id(ufunc) + object.__basicsize__)
    is_known = (ufunc.signature or "").replace(" ", "") == SIGNATURES[name] and types in ufunc.types
    is_laid_out = own.counts[:3] == [ufunc.nin, ufunc.nout, ufunc.nargs] and own.loops
    return own.loops[ufunc.types.index(types)] if is_known and is_laid_out else None
