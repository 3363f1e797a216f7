"""Dealing rows out into parts, and stitching parts back into one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor, refine_shape
from autodiff.loops.grids import Grid, uniform
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import (
    CONST,
    as_indices,
    as_tensor,
    get_static_value,
    operands,
    required_integer,
)

__all__ = ["dynamic_partition", "dynamic_stitch"]


def row_shape(data: Spec, indices: Spec) -> Shape:
    """What is left of the data's shape after the axes of the indices, which it must start with."""
    specs.same_dtype(indices, among=dtypes.INDICES)
    if data.shape is None or indices.shape is None:
        return None
    if not specs.compatible(data.shape[: len(indices.shape)], indices.shape):
        raise ValueError(f"the shape of the data, {data}, must start with that of {indices}")
    return data.shape[len(indices.shape) :]


def _infer_partition(data: Spec, partitions: Spec, *, num_partitions: int) -> list[Spec]:
    if num_partitions < 1:
        raise ValueError(f"num_partitions must be at least 1, not {num_partitions}")
    row = row_shape(data, partitions)
    return [data.like(None if row is None else (None, *row))] * num_partitions


def partition(data: Array, partitions: Array, *, num_partitions: int) -> Any:
    outside = np.extract((partitions < 0) | (partitions >= num_partitions), partitions)
    if outside.size:
        raise IndexError(f"partition {outside[0]} is not in [0, {num_partitions})")
    parts = [np.asarray(data)[partitions == k] for k in range(num_partitions)]
    return parts if num_partitions > 1 else parts[0]


DYNAMIC_PARTITION = Primitive(
    "DynamicPartition",
    _infer_partition,
    numpy=partition,
    fresh=True,
    can_fail=True,
    symbolic_inputs=(0,),
)


@public
def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """Return `num_partitions` tensors: the k-th holds the rows whose partition is k, in order.

    >>> [part.eval().tolist() for part in tf.dynamic_partition([5, 6, 7], [1, 0, 1], 2)]
    [[6], [5, 7]]
    """
    count = required_integer(num_partitions, "num_partitions")
    inputs = as_tensor(data), as_indices(partitions)
    return list(DYNAMIC_PARTITION.build(*inputs, num_partitions=count, name=name).outputs)


def _infer_stitch(*inputs: Spec, N: int) -> Spec:
    row: Shape = None
    for indices, data in zip(inputs[:N], inputs[N:], strict=True):
        row = specs.merge_shapes(row, row_shape(data, indices))
    length = None
    if all(indices.is_known for indices in inputs[:N]):
        length = max([-1, *(i for indices in inputs[:N] for i in indices.integers or ())]) + 1
    return Spec(specs.same_dtype(*inputs[N:]), None if row is None else (length, *row))


def stitch(*inputs: Array, N: int) -> Array:
    row = inputs[N].shape[inputs[0].ndim :]
    indices = np.concatenate([np.ravel(part) for part in inputs[:N]])
    pairs = zip(inputs[:N], inputs[N:], strict=True)
    rows = np.concatenate([np.reshape(data, (part.size, *row)) for part, data in pairs])
    if indices.min(initial=0) < 0:
        raise IndexError(f"index {indices.min()} is negative")
    empty = b"" if rows.dtype == object else 0
    result = np.full((indices.max(initial=-1) + 1, *row), empty, rows.dtype)
    # NumPy does not promise which of two writes to one row lands, so find the last of each.
    places, from_end = np.unique(indices[::-1], return_index=True)
    result[places] = rows[len(indices) - 1 - from_end]
    return result


def _native_stitch(writer: Writer, result: Spec, *inputs: Grid, N: int) -> Grid:
    output = writer.fill(writer.allocate(result), uniform(result, 0))
    for indices, data in zip(inputs[:N], inputs[N:], strict=True):
        with writer.loops(indices.shape) as outer:
            row = writer.index(indices[outer])
            writer.require(row >= 0, "index {} is negative", row)
            if data.size and output.size:
                with writer.loops(output.shape[1:], independent=True) as inner:
                    writer.assign(output[[row, *inner]], data[[*outer, *inner]])
    return output


DYNAMIC_STITCH = Primitive(
    "DynamicStitch",
    _infer_stitch,
    numpy=stitch,
    native=_native_stitch,
    fresh=True,
    can_fail=True,
    sympy=lambda sympy, *inputs, N: stitch(
        *inputs[:N], *(x.astype(object) for x in inputs[N:]), N=N
    ),
)


@public
def dynamic_stitch(indices: Sequence[Any], data: Sequence[Any], name: str | None = None) -> Tensor:
    """Return the tensor whose row `indices[k][i]` is `data[k][i]`. The last of equal indices wins.

    >>> tf.dynamic_stitch([[1], [0, 2]], [[6], [5, 7]]).eval().tolist()
    [5, 6, 7]
    """
    indices, data = list(indices), list(data)
    if len(indices) != len(data) or not data:
        raise ValueError(
            f"dynamic_stitch needs as many indices as data, and at least one of each, "
            f"but got {len(indices)} and {len(data)}."
        )
    indices = list(map(as_indices, indices))
    result = DYNAMIC_STITCH(*indices, *operands(*data), N=len(data), name=name)
    sizes = result.spec.shape
    if sizes and sizes[0] is None and all(part.op.definition is CONST for part in indices):
        # A spec holds the elements of small constants only.
        last = max(int(get_static_value(part).max(initial=-1)) for part in indices)
        refine_shape(result, (last + 1, *sizes[1:]))
    return result
