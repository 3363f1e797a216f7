"""Checkpoints that real TensorFlow wrote, and the values that it was given. See `making.py`."""

import math
from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).parent / "samples"
NUMBERS = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8"]


def counting(dtype, *shape):
    return (np.arange(math.prod(shape)).reshape(shape) * 37 % 101).astype(dtype)


def extremes(dtype):
    if np.dtype(dtype).kind == "f":
        return np.array([[np.finfo(dtype).max, -np.inf, np.nan], [-0.0, 0.1, 1e-7]], dtype)
    return np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max, 0], [1, 2, 3]], dtype)


PLAIN = {
    **{name: extremes(name) for name in NUMBERS},
    "bool": np.array([True, False, True]),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), np.float32),
    "text/scalar": np.array(b"ends with a zero\0", object),
    "text/matrix": np.array([[b"", b"\xff\0"], [b"long" * 50, "é".encode()]], object),
    "text/empty": np.empty((2, 0), object),
    "naïve name": counting("int32", 2),
}
PLAIN["complex64"] = counting("complex64", 2)
LACKING = {"uint16": counting("uint16", 2)}
COMPLEX = {
    "single": extremes("float32").reshape(3, 2).view("complex64"),
    "double": extremes("float64").reshape(3, 2).view("complex128"),
    "scalar": np.array(1.5 - 2j),
}

# Each whole, with the (start, length) on each axis of each slice. None means the whole axis.
SLICED = {
    "rows": (counting("float32", 7, 2), [[(0, 3), None], [(3, 2), None], [(5, 2), None]]),
    "columns": (counting("int64", 2, 5), [[(0, 2), (0, 1)], [(0, 2), (1, 4)]]),
    "tiles": (
        counting("float64", 3, 3),
        [[(0, 1), (0, 3)], [(1, 2), (0, 2)], [(1, 2), (2, 1)]],
    ),
    "long": (counting("uint8", 8300), [[(0, 63)], [(63, 1)], [(64, 8128)], [(8192, 108)]]),
    "words": (np.array([b"a", b"", b"ccc"], object), [[(0, 2)], [(2, 1)]]),
}

# The names share no prefix, so that the index passes two of TensorFlow's blocks of 256 KiB.
MANY = {f"{k:03d}{'x' * 3000}": np.array(k, np.int32) for k in range(200)}

OBJECTS = {
    "layer/kernel/.ATTRIBUTES/VARIABLE_VALUE": counting("float32", 2, 3),
    "layer/kernel/.OPTIMIZER_SLOT/optimizer/momentum/.ATTRIBUTES/VARIABLE_VALUE": np.zeros(
        (2, 3), np.float32
    ),
    "steps/0/.ATTRIBUTES/VARIABLE_VALUE": np.array(7),
}


def same(found, expected):
    """Equal bit for bit, so that NaN and the sign of zero count."""
    contents = np.ndarray.tolist if expected.dtype == object else np.ndarray.tobytes
    alike = (found.dtype, found.shape) == (expected.dtype, expected.shape)
    return alike and contents(found) == contents(expected)
