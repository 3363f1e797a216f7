"""The pieces that checkpoint files are made of: varints, protocol buffers and checksums."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import google_crc32c
import numpy as np

from autodiff.base.errors import DataLossError
from autodiff.base.protobuf import varint_at, wire_fields

_MOST_AXES = 64
_TOO_MANY_ELEMENTS = 2**59


class Malformed(Exception):
    """Bytes that break their format. `damage_in` says which file they came from."""


@contextlib.contextmanager
def damage_in(source: str) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise DataLossError(None, None, f"{source} is damaged: {error}.") from None


def checked_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) > _MOST_AXES or math.prod(filter(None, shape)) >= _TOO_MANY_ELEMENTS:
        raise Malformed("a tensor has an impossible shape")
    return shape


def crc32c(data: Any, before: int = 0) -> int:
    checksum: int = google_crc32c.extend(before, data)
    return checksum


def masked_crc32c(*parts: Any) -> int:
    """The checksum of some bytes or byte arrays, scrambled as TensorFlow stores it."""
    crc = 0
    for part in parts:
        crc = crc32c(part, crc)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class Cursor:
    """Reads bytes from front to back, and never past their end."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    @property
    def remaining(self) -> int:
        return len(self.data) - self.position

    def take(self, count: int) -> bytes:
        start, end = self.position, self.position + count
        if end > len(self.data):
            raise Malformed("a record ends too soon")
        self.position = end
        return self.data[start:end]

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        try:
            value, self.position = varint_at(self.data, self.position)
        except ValueError as error:
            raise Malformed(error) from None
        return value


class Message:
    """A protocol buffer, whose fields are asked for by number. An absent field has its default."""

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[Any]] = {}
        try:
            for number, value in wire_fields(data):
                self._fields.setdefault(number, []).append(value)
        except ValueError as error:
            raise Malformed(error) from None

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def _all(self, number: int, kind: type) -> list[Any]:
        values = self._fields.get(number, [])
        if not all(isinstance(value, kind) for value in values):
            raise Malformed(f"field {number} of a record has the wrong type")
        return values

    def natural(self, number: int) -> int:
        """An integer field that cannot be negative."""
        value: int = [0, *self._all(number, int)][-1]
        if value >> 63:
            raise Malformed(f"field {number} of a record is negative")
        return value

    def fixed32(self, number: int) -> int:
        return int([np.float32(), *self._all(number, np.float32)][-1].view(np.uint32))

    def text(self, number: int) -> str:
        return decoded([b"", *self._all(number, bytes)][-1])

    def message(self, number: int) -> Message:
        return Message(b"".join(self._all(number, bytes)))

    def messages(self, number: int) -> Iterator[Message]:
        return map(Message, self._all(number, bytes))


def decoded(name: bytes) -> str:
    try:
        return name.decode()
    except UnicodeDecodeError:
        raise Malformed(f"the name {name[:80]!r} is not UTF-8") from None
