"""Lists on their way between a native region and NumPy."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from autodiff.base.specs import Array, Spec


class _List(ctypes.Structure):
    """The `list` of lists.h."""

    _fields_ = (
        *(
            (name, ctypes.c_int64)
            for name in ("references", "size", "capacity", "item_bytes", "nested")
        ),
        ("items", ctypes.c_void_p),
        ("written", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in ("ragged", "store_size", "store_capacity")),
        ("store", ctypes.c_void_p),
    )


class Lists:
    def __init__(self, library: ctypes.CDLL) -> None:
        pointer, number = ctypes.c_void_p, ctypes.c_int64
        self.release = ctypes.PYFUNCTYPE(None, pointer)(("list_release", library))
        self._grow = ctypes.PYFUNCTYPE(ctypes.c_int, pointer, number, number)(
            ("list_grow", library)
        )
        self._set_item = ctypes.PYFUNCTYPE(ctypes.c_int, pointer, number, pointer)(
            ("list_set_item", library)
        )
        self._ragged_room = ctypes.PYFUNCTYPE(
            pointer, pointer, number, number, number, ctypes.c_int
        )(("list_ragged_room", library))

    def release_all(self, addresses: Iterable[Any]) -> None:
        for address in filter(None, addresses):
            self.release(int(address))

    def to_native(self, items: list[Any], spec: Spec) -> int:
        """The address of a new list, which the caller releases."""
        slot = ctypes.c_void_p()
        written = [k for k, item in enumerate(items) if item is not None]
        item_bytes = spec.least_bytes if written and spec.depth == 1 and spec.is_static else -1
        done = not items or self._grow(ctypes.byref(slot), len(items), item_bytes)
        for k in written if spec.depth > 1 else ():
            inner = self.to_native(items[k], spec._replace(depth=spec.depth - 1))
            done = done and self._set_item(ctypes.byref(slot), k, inner)
            self.release(inner)
        for k in written if spec.depth == 1 and not spec.is_static else ():
            done = done and self._put_ragged(slot, k, np.asarray(items[k], spec.dtype.numpy))
        if not done:
            self.release(slot)
            raise MemoryError
        if item_bytes >= 0:
            header = _List.from_address(slot.value or 0)
            _view(header.written, np.dtype(np.uint8), (len(items),))[written] = 1
            rows = _view(header.items, spec.dtype.numpy, (len(items), *spec.static_shape))
            rows[written] = [items[k] for k in written]
        return slot.value or 0

    def _put_ragged(self, slot: ctypes.c_void_p, index: int, item: Array) -> bool:
        room = self._ragged_room(ctypes.byref(slot), index, item.ndim, item.nbytes, False)
        if room:
            _view(room, item.dtype, item.shape)[...] = item
            _headers(_List.from_address(slot.value or 0))[index, 2:] = item.shape
        return bool(room)

    def from_native(self, address: int, spec: Spec) -> list[Any]:
        if not address:
            return []
        header = _List.from_address(address)
        written = _view(header.written, np.dtype(np.uint8), (header.size,)).tolist()
        if not any(written):
            return [None] * len(written)
        if spec.depth > 1:
            inner = spec._replace(depth=spec.depth - 1)
            addresses = _view(header.items, np.dtype(np.uintp), (header.size,)).tolist()
            return [
                self.from_native(a, inner) if w else None
                for a, w in zip(addresses, written, strict=True)
            ]
        if header.ragged:
            return [
                _view(header.store + offset, spec.dtype.numpy, tuple(shape)).copy() if w else None
                for (offset, _, *shape), w in zip(_headers(header).tolist(), written, strict=True)
            ]
        rows = _view(header.items, spec.dtype.numpy, (header.size, *spec.static_shape)).copy()
        return [row if w else None for row, w in zip(rows, written, strict=True)]


def _headers(ragged: _List) -> Any:
    return _view(ragged.items, np.dtype(np.int64), (ragged.size, ragged.item_bytes // 8))


def _view(address: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    size = math.prod(shape) * dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address or 1)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)
