"""What the index of a TensorFlow checkpoint says about each tensor, and about its slices."""

from __future__ import annotations

from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.checkpoints.formats.wire import Malformed, Message, checked_shape

# TensorFlow numbers its dtypes from 1, in this order.
_DTYPES = (
    "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 "
    "bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64"
)
DTYPE_NAMES = dict(enumerate(_DTYPES.split(), start=1))
_OURS = {dtype.name: dtype for dtype in dtypes.ALL}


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
