"""From Python and NumPy values to arrays, with the dtypes that TensorFlow gives them."""

from __future__ import annotations

import sys
from collections import UserList, deque
from numbers import Complex
from types import ModuleType
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.shapes import Dimension, TensorShape
from autodiff.base.specs import HIGHEST_RANK, Array
from autodiff.graph.tensor import TensorLike

_ROWS = (list, tuple, deque, UserList)
DROPS_A_PART = (
    "That would drop the imaginary part. Take the real part, or make the rest complex with tf.cast"
)


def to_array(value: Any, dtype: DType | None = None) -> Array:
    """A new array. Python's floats become float32 and its integers int32, unless told otherwise."""
    is_typed = hasattr(value, "__array__") and not isinstance(value, TensorLike)
    if isinstance(value, TensorShape):
        return to_array(value.as_list(), dtype or (None if value.rank else dtypes.int32))
    array = _plain(regular(value), value, dtype)
    if array.dtype.kind in "OSU":
        if dtype in (None, dtypes.string):
            return encoded(value)
        if array.size:
            raise TypeError(f"Expected {dtype.name}, but got the text {brief(value)}.")
    if dtype is None:
        dtype = dtypes.as_dtype(array.dtype) if is_typed else _python_dtype(array)
    elif array.size:
        _check_fits(array, dtype, is_typed, value)
    with np.errstate(all="ignore"):
        return np.array(array if array.size else array.real, dtype.numpy, order="C")


def regular(value: Any) -> Array:
    """The value as an array, if it has a value at every place of one."""
    refuse_masked(value)
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        raise ValueError("the value is ragged: its rows differ in length") from None
    if array is not value:
        refuse_masked(array)  # What an object's `__array__` gave.
    return np.asarray(array)


def refuse_masked(value: Any) -> None:
    """Raise for a masked element at any depth. NumPy would take the number under the mask."""
    masked = sys.modules.get("numpy.ma")
    if masked is not None and _has_masked(value, masked, HIGHEST_RANK):
        raise ValueError("some elements are masked. Say what they stand for, with .filled()")


def _has_masked(value: Any, masked: ModuleType, depth: int) -> bool:
    if isinstance(value, np.ndarray):
        if isinstance(value, masked.MaskedArray) and masked.is_masked(value):
            return True
        value = value.ravel().tolist() if value.dtype.kind == "O" else ()
    if not depth or not isinstance(value, _ROWS):
        return False
    # Looking only at the types keeps a long list of numbers out of Python's own loop.
    may_hold = any(issubclass(kind, (np.ndarray, *_ROWS)) for kind in set(map(type, value)))
    return may_hold and any(_has_masked(item, masked, depth - 1) for item in value)


def _plain(array: Array, value: Any, dtype: DType | None) -> Array:
    """The array with numbers in place of objects such as `Dimension`s. Text stays."""
    array = array.astype(object) if array.dtype.kind == "T" else array
    if array.dtype.kind not in "OSU":
        return array
    items = np.asarray(value, object).ravel().tolist() if array.dtype.kind != "O" else array.flat
    leaves = [item.value if isinstance(item, Dimension) else item for item in items]
    if any(leaf is None for leaf in leaves):
        raise ValueError(
            f"None values not supported: {brief(value)} cannot be a tensor. "
            "For a size known only at run time, use tf.shape(x)."
        )
    if all(isinstance(leaf, str | bytes) for leaf in leaves):
        return array
    numbers = np.array(leaves)
    if numbers.dtype.kind == "O" and all(isinstance(leaf, Complex) for leaf in leaves):
        if dtype is None or not dtype.is_inexact:
            raise TypeError(f"No integer dtype can hold {brief(value)}. Give a float dtype.")
        numbers = numbers.astype(dtypes.in_double(dtype).numpy)
    if numbers.dtype.kind not in "biufc":
        raise TypeError(f"{brief(value)} cannot be a tensor: it is not all numbers or all text.")
    return numbers.reshape(array.shape)


def encoded(value: Any) -> Array:
    """An array of bytes objects, from text."""
    array = np.array(value, object)
    array.flat[:] = [x.encode() if isinstance(x, str) else bytes(x) for x in array.flat]
    return array


def _python_dtype(array: Array) -> DType:
    if array.dtype == np.float64:
        return dtypes.float32
    if array.dtype == np.int64 and np.array_equal(array, array.astype(np.int32)):
        return dtypes.int32
    return dtypes.as_dtype(array.dtype)


def _check_fits(array: Array, dtype: DType, is_typed: bool, value: Any) -> None:
    kind = array.dtype.kind
    if kind == "c" and dtype is not dtypes.string and not dtype.is_complex:
        raise TypeError(f"Expected {dtype.name}, but got {brief(value)}. {DROPS_A_PART}.")
    if dtype.is_inexact:
        fits = kind in "biufc"
    elif dtype is dtypes.string or not (is_typed or kind in ("b" if dtype.is_bool else "biu")):
        fits = False
    else:
        with np.errstate(all="ignore"):
            fits = np.array_equal(array, array.astype(dtype.numpy))
    if not fits:
        raise TypeError(f"Expected {dtype.name}, but got {brief(value)}, which it cannot hold.")


def brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) < 80 else text[:76] + " ..."
