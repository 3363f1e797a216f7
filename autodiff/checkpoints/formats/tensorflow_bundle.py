"""Reads TensorFlow's own checkpoints, with neither TensorFlow nor protobuf.

`PREFIX.index` is a sorted table from each tensor's name to its dtype, shape, checksum and place in
one of the files `PREFIX.data-*`. No size that a file states is trusted: memory is taken only for
bytes that are really on the disk.
"""

from __future__ import annotations

import contextlib
import functools
import io
import math
import os
from collections.abc import Container, Iterator
from typing import BinaryIO, Literal, NamedTuple

import numpy as np

from autodiff.base import dtypes, errors
from autodiff.base.files import system_errors
from autodiff.base.specs import Array
from autodiff.checkpoints.formats.header import REMEMBERED_HEADERS, Counter
from autodiff.checkpoints.formats.slices import Region, overlapping
from autodiff.checkpoints.formats.sorted_table import read_table
from autodiff.checkpoints.formats.storage import Block
from autodiff.checkpoints.formats.wire import (
    Cursor,
    Malformed,
    Message,
    checked_shape,
    damage_in,
    decoded,
    masked_crc32c,
)

# TensorFlow numbers its dtypes from 1, in this order.
_DTYPES = (
    "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 "
    "bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64"
)
DTYPE_NAMES = dict(enumerate(_DTYPES.split(), start=1))
_OURS = {dtype.name: dtype for dtype in dtypes.ALL}

READER_VERSION = 1
ByteOrder = Literal["little", "big"]


class Extent(NamedTuple):
    """A slice's part of one axis. A length of -1 means all of it."""

    start: int
    length: int

    def within(self, size: int) -> slice:
        stop = size if self.length < 0 else self.start + self.length
        if not self.start <= stop <= size:
            raise Malformed("a slice lies outside its tensor")
        return slice(self.start, stop)


class BundleEntry(NamedTuple):
    """A stored tensor. One with `slices` has no bytes itself: each slice has an entry."""

    dtype_name: str
    shape: tuple[int, ...]
    shard: int
    offset: int
    size: int
    checksum: int
    slices: tuple[tuple[Extent, ...], ...]

    @property
    def dtype(self) -> dtypes.DType | None:
        """None for a dtype that this library lacks."""
        return _OURS.get(self.dtype_name)


def parse_entry(data: bytes) -> BundleEntry:
    entry = Message(data)
    shape = checked_shape(tuple(axis.natural(1) for axis in entry.message(2).messages(2)))
    slices = tuple(tuple(map(_extent, part.messages(1))) for part in entry.messages(7))
    if any(len(extents) != len(shape) for extents in slices):
        raise Malformed("a slice and its tensor differ in rank")
    code = entry.natural(1)
    return BundleEntry(
        dtype_name=DTYPE_NAMES.get(code, f"number {code}"),
        shape=shape,
        shard=entry.natural(3),
        offset=entry.natural(4),
        size=entry.natural(5),
        checksum=entry.fixed32(6),
        slices=slices,
    )


def _extent(extent: Message) -> Extent:
    return Extent(extent.natural(1), extent.natural(2) if 2 in extent else -1)


def slice_key(name: str, extents: tuple[Extent, ...]) -> bytes:
    """The key of a slice's entry: a zero, the name, the rank and the extents, coded to sort."""
    escaped = name.encode().replace(b"\0", b"\0\xff")
    rank = bytes([1, len(extents)]) if extents else b"\0"
    numbers = b"".join(_sortable(number) for extent in extents for number in extent)
    return b"\0" + escaped + b"\0\1" + rank + numbers


def _sortable(number: int) -> bytes:
    """Big-endian two's complement in n bytes, with the first n bits inverted to tell n."""
    size = number.bit_length() // 7 + 1
    marker = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ marker).to_bytes(size, "big")


class _Piece(NamedTuple):
    region: Region
    entry: BundleEntry


class _Index(NamedTuple):
    shard_count: int
    byte_order: ByteOrder
    slices: dict[bytes, BundleEntry]
    entries: dict[str, BundleEntry]


@functools.lru_cache(REMEMBERED_HEADERS)
def _index(data: bytes) -> _Index:
    table = read_table(io.BytesIO(data))
    if b"" not in table:
        raise Malformed("it has no header")
    header = Message(table.pop(b""))
    shard_count = header.natural(1)
    if (needed := header.message(3).natural(2)) > READER_VERSION:
        raise Malformed(f"it asks for version {needed} of the format, and only 1 is known")
    stored = {key: parse_entry(value) for key, value in table.items()}
    if any(entry.shard >= shard_count for entry in stored.values()):
        raise Malformed("a tensor lies in a data file that the header does not count")
    return _Index(
        shard_count,
        "big" if header.natural(2) else "little",
        {key: entry for key, entry in stored.items() if key[0] == 0},
        {decoded(key): entry for key, entry in stored.items() if key[0] != 0},
    )


class TensorFlowBundle:
    """An open checkpoint. `entries` describes its tensors by name, and `blocks` has their values.

    A damaged file raises `DataLossError`, and a missing one raises `NotFoundError`.
    """

    def __init__(self, prefix: str | os.PathLike[str]) -> None:
        self.prefix = os.fsdecode(prefix)
        self.counters: dict[str, Counter] = {}
        path = f"{self.prefix}.index"
        with _opened(path) as file, damage_in(f"The checkpoint's index {path}"):
            self._shard_count, self._byte_order, self._slices, self.entries = _index(file.read())

    def regions(self, name: str) -> list[Region]:
        """The parts of a tensor that were saved. They need not cover it."""
        with self._damage_in(name):
            return [piece.region for piece in self._pieces(name)]

    def blocks(self, name: str, uncut: Container[Region]) -> Iterator[Block]:
        """Each saved part of a tensor as one new array, once it has matched its checksum."""
        entry = self.entries[name]
        if entry.dtype is None:
            raise errors.UnimplementedError(
                None,
                None,
                f"{name!r} in the checkpoint {self.prefix} has the dtype {entry.dtype_name}, which "
                f"is left out. These can be read: {dtypes.names(dtypes.ALL)}.",
            )
        with self._damage_in(name):
            pieces = self._pieces(name)
            self._check_on_disk([piece.entry for piece in pieces], entry.dtype)
            for piece in pieces:
                yield Block(piece.region, self._stored(piece.entry, entry.dtype))

    def check_complete(self) -> None:
        """Raise if a data file is missing, or ends before a tensor does."""
        ends: dict[int, int] = {}
        for entry in [*self.entries.values(), *self._slices.values()]:
            if not entry.slices:
                ends[entry.shard] = max(ends.get(entry.shard, 0), entry.offset + entry.size)
        for shard, end in ends.items():
            path = self._shard_path(shard)
            with _opened(path) as file, damage_in(f"The checkpoint {self.prefix}"):
                if end > file.seek(0, os.SEEK_END):
                    raise Malformed(f"{path} is cut short")

    def close(self) -> None:
        """No file stays open between reads."""

    def _damage_in(self, name: str) -> contextlib.AbstractContextManager[None]:
        return damage_in(f"{name!r} in the checkpoint {self.prefix}")

    def _shard_path(self, shard: int) -> str:
        return f"{self.prefix}.data-{shard:05d}-of-{self._shard_count:05d}"

    def _stored(self, entry: BundleEntry, dtype: dtypes.DType) -> Array:
        path = self._shard_path(entry.shard)
        with _opened(path) as file:
            if entry.offset + entry.size > file.seek(0, os.SEEK_END):
                raise Malformed(f"{path} is cut short")
            file.seek(entry.offset)
            if dtype is dtypes.string:
                return _strings(file.read(entry.size), entry, self._byte_order)
            return _numbers(np.fromfile(file, np.uint8, entry.size), entry, dtype, self._byte_order)

    def _pieces(self, name: str) -> list[_Piece]:
        whole, pieces = self.entries[name], []
        for extents in whole.slices:
            spans = [e.within(size) for e, size in zip(extents, whole.shape, strict=True)]
            region = Region(tuple(s.start for s in spans), tuple(s.stop - s.start for s in spans))
            entry = self._slices.get(slice_key(name, extents))
            if entry is None or (entry.dtype, entry.shape) != (whole.dtype, region.shape):
                raise Malformed("the entry of a slice is missing, or does not fit the whole")
            pieces.append(_Piece(region, entry))
        if overlapping([piece.region for piece in pieces]):
            raise Malformed("its slices overlap")
        return pieces or [_Piece(Region.all_of(whole.shape), whole)]

    def _check_on_disk(self, entries: list[BundleEntry], dtype: dtypes.DType) -> None:
        """The caller takes memory for the whole as soon as it has the first part."""
        for entry in entries:
            _check_size(entry, dtype)
        on_disk = 0
        for shard in {entry.shard for entry in entries}:
            with _opened(self._shard_path(shard)) as file:
                on_disk += file.seek(0, os.SEEK_END)
        if sum(entry.size for entry in entries) > on_disk:
            raise Malformed("its data files are cut short")


@contextlib.contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    if not os.path.isfile(path):
        raise errors.NotFoundError(None, None, f"The checkpoint has no file {path}.")
    with system_errors(f"read {path}"), open(path, "rb") as file:
        yield file


def _check_size(entry: BundleEntry, dtype: dtypes.DType) -> None:
    count = math.prod(entry.shape)
    if entry.size < count if dtype is dtypes.string else entry.size != count * dtype.size:
        raise Malformed(f"{entry.size} bytes cannot be {dtype.name} of shape {list(entry.shape)}")


def _numbers(data: Array, entry: BundleEntry, dtype: dtypes.DType, byte_order: ByteOrder) -> Array:
    if data.size != entry.size or masked_crc32c(data) != entry.checksum:
        raise Malformed("its bytes do not match their checksum")
    if dtype.is_bool:
        return data.astype(bool).reshape(entry.shape)
    stored = data.view(dtype.numpy.newbyteorder(byte_order))
    return stored.astype(dtype.numpy, copy=False).reshape(entry.shape)


def _strings(data: bytes, entry: BundleEntry, byte_order: ByteOrder) -> Array:
    """Strings are stored as their lengths, a checksum of the lengths, and then their bytes."""
    cursor = Cursor(data)
    lengths = [cursor.varint() for _ in range(math.prod(entry.shape))]
    # The checksums cover the lengths as they lay in the writer's memory, not as varints.
    packed = b"".join(_in_memory(length, byte_order) for length in lengths)
    stated = cursor.take(4)
    strings = [cursor.take(length) for length in lengths]
    if (
        cursor.remaining
        or stated != _in_memory(masked_crc32c(packed), byte_order)
        or entry.checksum != masked_crc32c(packed, stated, *strings)
    ):
        raise Malformed("its bytes do not match their checksum")
    return np.array(strings, object).reshape(entry.shape)


def _in_memory(number: int, byte_order: ByteOrder) -> bytes:
    return number.to_bytes(8 if number >> 32 else 4, byte_order)
