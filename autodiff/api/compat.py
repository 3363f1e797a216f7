"""`tf.compat`: `v1`, which is this library itself, and conversions between bytes and text."""

from __future__ import annotations

import sys
from typing import Any

import autodiff as v1
from autodiff.api.namespaces import Alias, namespace_at
from autodiff.base.shapes import dimension_at_index, dimension_value

__all__ = [
    "as_bytes",
    "as_str",
    "as_str_any",
    "as_text",
    "dimension_at_index",
    "dimension_value",
    "v1",
]

sys.meta_path.insert(0, Alias("autodiff.compat.v1", namespace_at))


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    """Return text encoded, and bytes as they are.

    >>> tf.compat.as_bytes("a")
    b'a'
    """
    if isinstance(bytes_or_text, bytes | bytearray):
        return bytes(bytes_or_text)
    return as_text(bytes_or_text).encode(encoding)


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    """Return bytes decoded, and text as it is.

    >>> tf.compat.as_text(tf.constant("a").eval())
    'a'
    """
    if not isinstance(bytes_or_text, str | bytes):
        raise TypeError(f"Expected bytes or text, not {bytes_or_text!r}.")
    return bytes_or_text if isinstance(bytes_or_text, str) else bytes_or_text.decode(encoding)


as_str = as_text


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Return bytes decoded, and anything else as `str` gives it.

    >>> tf.compat.as_str_any(b"a"), tf.compat.as_str_any(1)
    ('a', '1')
    """
    return value.decode(encoding) if isinstance(value, bytes) else str(value)
