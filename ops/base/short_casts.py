"""TensorFlow 1's short names for four casts."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import cast

__all__ = ["to_double", "to_float", "to_int32", "to_int64"]


def to_float(x: Any, name: str | None = "ToFloat") -> Tensor:
    """Return the tensor as float32.

    >>> tf.to_float(1).dtype
    tf.float32
    """
    return cast(x, dtypes.float32, name)


def to_double(x: Any, name: str | None = "ToDouble") -> Tensor:
    """Return the tensor as float64.

    >>> tf.to_double(1).dtype
    tf.float64
    """
    return cast(x, dtypes.float64, name)


def to_int32(x: Any, name: str | None = "ToInt32") -> Tensor:
    """Return the tensor as int32.

    >>> tf.to_int32(1.5).dtype
    tf.int32
    """
    return cast(x, dtypes.int32, name)


def to_int64(x: Any, name: str | None = "ToInt64") -> Tensor:
    """Return the tensor as int64.

    >>> tf.to_int64(1.5).dtype
    tf.int64
    """
    return cast(x, dtypes.int64, name)
