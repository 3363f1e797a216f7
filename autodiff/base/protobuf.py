"""The wire format of protocol buffers. These functions are kernels too, so they use no globals."""

from __future__ import annotations

from typing import Any

import numpy as np


def varint_bytes(number: int) -> bytes:
    """A number in groups of seven bits, lowest first. A negative one takes 64 bits."""
    number %= 1 << 64
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def varint_at(data: bytes, position: int) -> tuple[int, int]:
    """The number that starts there, and the position after it."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            # No writer pads a number, so padding is damage.
            if (index and not byte) or value >> 64:
                break
            return value, position + index + 1
    raise ValueError("a number is cut short or badly written")


def wire_field(number: int, value: Any) -> bytes:
    """One field, whose value is bytes, an int, a float32 or a double."""
    if isinstance(value, bytes):
        return varint_bytes(8 * number + 2) + varint_bytes(len(value)) + value
    if isinstance(value, int):
        return varint_bytes(8 * number) + varint_bytes(value)
    wire_type, form = (5, "<f4") if isinstance(value, np.float32) else (1, "<f8")
    return varint_bytes(8 * number + wire_type) + np.array(value, form).tobytes()


def wire_fields(data: bytes) -> list[tuple[int, Any]]:
    """The number and value of each field. Four or eight fixed bytes come as a NumPy float."""
    fields, position = [], 0
    while position < len(data):
        key, position = varint_at(data, position)
        value, position = wire_value_at(data, position, key % 8)
        fields.append((key // 8, value))
    return fields


def wire_value_at(data: bytes, position: int, wire_type: int) -> tuple[Any, int]:
    if wire_type == 0:
        return varint_at(data, position)
    if wire_type == 2:
        size, position = varint_at(data, position)
    elif wire_type in (1, 5):
        size = 8 if wire_type == 1 else 4
    else:
        raise ValueError("a record has a field of an unknown type")
    value = data[position : position + size]
    if len(value) < size:
        raise ValueError("a record ends too soon")
    return value if wire_type == 2 else np.frombuffer(value, f"<f{size}")[0], position + size
