"""The kernels that turn an array into the PNG of an image summary."""

from __future__ import annotations

import numpy as np

from autodiff.base.protobuf import wire_field
from autodiff.base.specs import Array


def image_message(image: Array) -> bytes:
    pixels = image if image.dtype == np.uint8 else scaled_pixels(image)
    values = [*pixels.shape, png_file(pixels)]
    return b"".join(wire_field(number, value) for number, value in enumerate(values, 1))


def scaled_pixels(image: Array) -> Array:
    """Fill the range of a byte. A pixel with NaN or infinity in any channel is red, or white."""
    values = image.astype(np.float64)
    is_finite = np.isfinite(values).all(axis=-1, keepdims=True)
    values = np.where(is_finite, values, 0)
    zero, span = (128, 127) if values.min() < 0 else (0, 255)
    largest = np.abs(values).max()
    scaled = zero + (values / largest * span if largest >= 1e-6 else np.zeros_like(values))
    return np.where(is_finite, scaled, [255, 0, 0, 255][: image.shape[-1]]).astype(np.uint8)


def png_file(pixels: Array) -> bytes:
    import struct
    import zlib

    height, width, channels = pixels.shape
    colour_type = {1: 0, 3: 2, 4: 6}[channels]
    # Each row starts with the number of its filter, and 0 is none.
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (1, 0)])
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0),
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
