"""Reads LevelDB's table format, in which TensorFlow writes a checkpoint's `.index` file.

A table is some blocks of sorted keys and values, an empty block, a block that lists the places of
the first ones, and a footer with the places of those last two. After each block come a byte that
names its compression, and a checksum.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from autodiff.checkpoints.formats.wire import Cursor, Malformed, masked_crc32c

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
FOOTER_SIZE, TRAILER_SIZE = 48, 5
UNCOMPRESSED, SNAPPY = 0, 1

# A key borrows its start from the one before, so a small block could spell out huge keys. Writers
# give every 16th key in full, which keeps the keys of a sound block far below this ratio.
KEY_BYTES_PER_BLOCK_BYTE = 64


class Place(NamedTuple):
    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size + TRAILER_SIZE


def read_table(file: BinaryIO) -> dict[bytes, bytes]:
    """Return a table's values by key, having checked every byte of the file."""
    spare, index = _footer(file)
    _block(file, spare)
    table: dict[bytes, bytes] = {}
    position, previous = 0, None
    for _, pointer in _pairs(_block(file, index)):
        place = _place(Cursor(pointer))
        if place.offset != position or place.end > spare.offset:
            raise Malformed("its blocks do not follow one another")
        position = place.end
        for key, value in _pairs(_block(file, place)):
            if previous is not None and key <= previous:
                raise Malformed("its keys are out of order")
            table[key], previous = value, key
    if position != spare.offset:
        raise Malformed("one of its blocks is not listed")
    return table


def _place(cursor: Cursor) -> Place:
    return Place(cursor.varint(), cursor.varint())


def _footer(file: BinaryIO) -> tuple[Place, Place]:
    """The places of the last two blocks. No checksum covers them, so they must fit exactly."""
    start = max(file.seek(0, os.SEEK_END) - FOOTER_SIZE, 0)
    file.seek(start)
    footer = file.read(FOOTER_SIZE)
    if not footer.endswith(MAGIC):
        raise Malformed("it is cut short, or is not the index of a TensorFlow checkpoint")
    cursor = Cursor(footer.removesuffix(MAGIC))
    spare, index = _place(cursor), _place(cursor)
    if any(cursor.take(cursor.remaining)) or spare.end != index.offset or index.end != start:
        raise Malformed("its footer does not match its size")
    return spare, index


def _block(file: BinaryIO, place: Place) -> bytes:
    file.seek(place.offset)
    cursor = Cursor(file.read(place.size + TRAILER_SIZE))
    contents, compression = cursor.take(place.size), cursor.take(1)
    if cursor.fixed(4) != masked_crc32c(contents, compression):
        raise Malformed(f"the block at byte {place.offset} does not match its checksum")
    if compression[0] not in (UNCOMPRESSED, SNAPPY):
        raise Malformed(f"the block at byte {place.offset} has an unknown compression")
    return _from_snappy(contents) if compression[0] == SNAPPY else contents


def _pairs(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    # A block ends with the offsets of its whole keys and their count, which only a search needs.
    tail = 4 + 4 * int.from_bytes(block[-4:], "little")
    if tail > len(block):
        raise Malformed("a block is too short")
    cursor = Cursor(block[:-tail])
    key, allowance = b"", KEY_BYTES_PER_BLOCK_BYTE * len(block)
    while cursor.remaining:
        borrowed, added, value_size = cursor.varint(), cursor.varint(), cursor.varint()
        allowance -= borrowed + added
        if borrowed > len(key) or allowance < 0:
            raise Malformed("a key has an impossible length")
        key = key[:borrowed] + cursor.take(added)
        yield key, cursor.take(value_size)


def _from_snappy(data: bytes) -> bytes:
    """Expand a series of literals and of copies from earlier output, at most 64 bytes each."""
    cursor = Cursor(data)
    size, output = cursor.varint(), bytearray()
    while cursor.remaining and len(output) < size:
        count, kind = divmod(cursor.fixed(1), 4)
        if kind == 0:
            output += cursor.take(1 + (count if count < 60 else cursor.fixed(count - 59)))
            continue
        if kind == 1:
            length, distance = 4 + count % 8, count // 8 * 256 + cursor.fixed(1)
        else:
            length, distance = 1 + count, cursor.fixed(2 if kind == 2 else 4)
        if not 0 < distance <= len(output):
            raise Malformed("a compressed block refers to bytes before its start")
        start = len(output) - distance
        # A copy that is longer than its distance repeats itself.
        output += (output[start : start + length] * (length // distance + 1))[:length]
    if cursor.remaining or len(output) != size:
        raise Malformed("a compressed block has the wrong length")
    return bytes(output)
