"""Writes and reads the tensors of a checkpoint file, each under its own checksum."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Container, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.errors import FailedPreconditionError
from autodiff.base.files import system_errors
from autodiff.base.locks import lock_for
from autodiff.base.specs import Array
from autodiff.checkpoints.formats.header import (
    LENGTH_BYTES,
    SEAL_BYTES,
    Counter,
    Entry,
    Header,
    Piece,
    encode_header,
    read_header,
)
from autodiff.checkpoints.formats.slices import Region, Shape, Slice
from autodiff.checkpoints.formats.wire import Malformed, crc32c, damage_in

SUFFIX = ".safetensors"

BLOCK_BYTES = 1 << 20
"""Small enough that the bytes just read are still in the cache for their checksum."""


class Stored(NamedTuple):
    """An array to write: a whole tensor, or the slice at `place`."""

    name: str
    array: Array
    place: Slice | None = None


class Block(NamedTuple):
    region: Region
    array: Array


def write_tensors(file: BinaryIO, tensors: Sequence[Stored], counters: dict[str, Counter]) -> None:
    entries: dict[str, Entry] = {}
    parts, offset = [], 0
    # With the widest elements first, every tensor is aligned.
    for name, array, place in sorted(tensors, key=lambda t: (-_width(t.array), t.name)):
        whole, region = place or Slice(array.shape, Region.all_of(array.shape))
        data = _encoded(array)
        entry = entries.setdefault(name, Entry(dtypes.as_dtype(array.dtype), whole, []))
        entry.pieces.append(Piece(region, offset, data.size, crc32c(data)))
        parts.append(data)
        offset += data.size
    file.write(encode_header(Header(entries, counters)))
    for data in parts:
        file.write(data.data)


def _width(array: Array) -> int:
    return 1 if array.dtype == object else array.itemsize


def _encoded(array: Array) -> Array:
    if array.dtype == object:
        lengths = np.array([len(text) for text in array.flat], "<u8")
        return np.frombuffer(b"".join([lengths.tobytes(), *array.flat]), np.uint8)
    return _bytes_of(np.ascontiguousarray(array, array.dtype.newbyteorder("<")))


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _decoded_strings(data: bytes, shape: Shape) -> Array:
    count = math.prod(shape)
    lengths = np.frombuffer(data, "<u8", count).tolist()
    ends = list(itertools.accumulate(lengths, initial=count * LENGTH_BYTES))
    if ends[-1] != len(data):
        raise Malformed("its strings do not have the lengths that it states")
    return np.array([data[a:b] for a, b in itertools.pairwise(ends)], object).reshape(shape)


class CheckpointFile:
    """A file with a sound header. It stays open until `close`, in case it is replaced meanwhile."""

    def __init__(self, prefix: str) -> None:
        self.path = prefix + SUFFIX
        self._absolute_path = os.path.realpath(self.path)
        self._lock = lock_for(self, "_lock")
        self._process = os.getpid()
        self._file: BinaryIO | None = None
        self._seal: bytes | None = None
        try:
            with system_errors(f"read {self.path}"), damage_in(f"The checkpoint {self.path}"):
                file = self._opened()
                file.seek(0)
                self.entries, self.counters = read_header(file, os.fstat(file.fileno()).st_size)
                self._data_start = file.tell()
        except BaseException:
            self.close()
            raise

    def _forget_inherited(self) -> None:
        """The child of a fork shares an open file's position with its parent."""
        if self._process != os.getpid():
            self._process, self._file = os.getpid(), None

    def _opened(self) -> BinaryIO:
        self._forget_inherited()
        if self._file is None:
            self._file = open(self._absolute_path, "rb")  # noqa: SIM115
            seal = self._file.read(SEAL_BYTES)
            self._seal = self._seal or seal
            if seal != self._seal:
                self.close()
                message = f"{self.path} has been saved again since it was opened. Open it anew."
                raise FailedPreconditionError(None, None, message)
        return self._file

    def close(self) -> None:
        with self._lock:
            self._forget_inherited()
            if self._file is not None:
                self._file.close()
            self._file = None

    def regions(self, name: str) -> list[Region]:
        """The parts of a tensor that were saved. They need not cover it."""
        return [piece.region for piece in self.entries[name].pieces]

    def blocks(self, name: str, uncut: Container[Region]) -> Iterator[Block]:
        """The elements of a tensor, which are sound only once the iteration has ended.

        A piece in `uncut` comes as one new array, and any other a few rows at a time.
        """
        entry = self.entries[name]
        with system_errors(f"read {self.path}"), damage_in(f"'{name}' in {self.path}"):
            for piece in entry.pieces:
                yield from self._blocks_of(piece, entry.dtype, piece.region in uncut)

    def _blocks_of(self, piece: Piece, dtype: DType, is_uncut: bool) -> Iterator[Block]:
        offset, checksum = piece.offset, 0
        if dtype is dtypes.string:
            data = np.empty(piece.size, np.uint8)
            _check(piece, self._fill(data, offset, checksum))
            yield Block(piece.region, _decoded_strings(data.tobytes(), piece.region.shape))
            return
        for region in [piece.region] if is_uncut else _cut(piece.region, BLOCK_BYTES // dtype.size):
            array = np.empty(region.shape, dtype.numpy)
            checksum = self._fill(_bytes_of(array), offset, checksum)
            offset += array.nbytes
            yield Block(region, array if np.little_endian else array.byteswap(inplace=True))
        _check(piece, checksum)

    def _fill(self, data: Array, offset: int, checksum: int) -> int:
        with self._lock:
            file = self._opened()
            file.seek(self._data_start + offset)
            for start in range(0, data.size, BLOCK_BYTES):
                part = data[start : start + BLOCK_BYTES]
                if file.readinto(part.data) != part.size:  # type: ignore[attr-defined]
                    raise Malformed("the file is cut short")
                checksum = crc32c(part, checksum)
        return checksum


def _check(piece: Piece, checksum: int) -> None:
    if checksum != piece.checksum:
        raise Malformed("its bytes do not match their checksum")


def _cut(region: Region, most: int) -> Iterator[Region]:
    """The region as boxes of at most `most` elements, in the order of their bytes."""
    if region.size <= most:
        yield region
        return
    start, shape = region
    axis = next(axis for axis, size in enumerate(shape) if size > 1)
    step = max(most // (region.size // shape[axis]), 1)
    for first in range(0, shape[axis], step):
        part = Region(
            (*start[:axis], start[axis] + first, *start[axis + 1 :]),
            (*shape[:axis], min(step, shape[axis] - first), *shape[axis + 1 :]),
        )
        yield from _cut(part, most)
