"""Partitioners: functions from a variable's shape and dtype to a count of shards for each axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.base.shapes import TensorShape

__all__ = [
    "fixed_size_partitioner",
    "min_max_variable_partitioner",
    "variable_axis_size_partitioner",
]

Partitioner = Callable[..., list[int]]


def _along(axis: int, count: Callable[[int, int], int], string_bytes: int = 0) -> Partitioner:
    """`count` is given the length of the axis, and the bytes that one step along it takes."""

    def partitioner(shape: Any, dtype: Any = dtypes.float32) -> list[int]:
        sizes, dtype = TensorShape(shape).as_list(), dtypes.as_dtype(dtype)
        if None in sizes or not -len(sizes) <= axis < len(sizes):
            raise ValueError(f"Cannot partition the shape {sizes} along axis {axis}.")
        others = list(map(int, TensorShape(shape)))
        length = others.pop(axis)
        element_bytes = string_bytes if dtype is dtypes.string else dtype.size
        partitions = [1] * len(sizes)
        partitions[axis] = max(1, min(length, count(length, math.prod(others) * element_bytes)))
        return partitions

    return partitioner


def _check_positive(**numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < 1:
            raise ValueError(f"{name} must be positive, not {number}.")


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """Return a partitioner into `num_shards` shards, or fewer if the axis is shorter than that.

    >>> tf.fixed_size_partitioner(4)([10, 3], tf.float32)
    [4, 1]
    """
    _check_positive(num_shards=num_shards)
    return _along(axis, lambda length, row_bytes: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int,
    axis: int = 0,
    bytes_per_string_element: int = 16,
    max_shards: int | None = None,
) -> Partitioner:
    """Return a partitioner into shards of at most `max_shard_bytes`, as far as that can be done.

    >>> tf.variable_axis_size_partitioner(48)([10, 3], tf.float32)
    [3, 1]
    """
    _check_positive(max_shard_bytes=max_shard_bytes, max_shards=max_shards)

    def count(length: int, row_bytes: int) -> int:
        rows = max(1, max_shard_bytes // max(row_bytes, 1))
        return min(math.ceil(length / rows), max_shards or length)

    return _along(axis, count, bytes_per_string_element)


def min_max_variable_partitioner(
    max_partitions: int = 1,
    axis: int = 0,
    min_slice_size: int = 256 << 10,
    bytes_per_string_element: int = 16,
) -> Partitioner:
    """Return a partitioner into a shard for each `min_slice_size` bytes, up to `max_partitions`.

    >>> tf.min_max_variable_partitioner(8, min_slice_size=60)([10, 3], tf.float32)
    [2, 1]
    """
    _check_positive(max_partitions=max_partitions, min_slice_size=min_slice_size)

    def count(length: int, row_bytes: int) -> int:
        return min(math.ceil(length * row_bytes / min_slice_size), max_partitions)

    return _along(axis, count, bytes_per_string_element)
