"""Ops whose values decide which slices come out: masks, repeats, distinct ones and partitions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Shape, Spec, describe_shape
from autodiff.graph.batches import Batch, Blocks, behind_indices
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor, refine_shape
from autodiff.loops.grids import Grid, size_of, uniform
from autodiff.loops.memory import most
from autodiff.loops.names import LARGEST
from autodiff.loops.sizing import larger
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import (
    CONST,
    as_indices,
    as_tensor,
    get_static_value,
    operands,
    required_integer,
)
from autodiff.ops.base.effects import require
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where
from autodiff.ops.base.shaping import cast_counts, expand_dims, rank, reshape, shape, size
from autodiff.ops.lists.elements import row_at

__all__ = [
    "boolean_mask",
    "dynamic_partition",
    "dynamic_stitch",
    "repeat",
    "unique",
    "unique_with_counts",
]


def _infer_boolean_mask(x: Spec, mask: Spec, *, axis: int) -> Spec:
    specs.same_dtype(mask, among=(dtypes.bool, *dtypes.REALS))
    if mask.rank == 0:
        raise ValueError("the mask cannot be a scalar")
    if x.shape is None or mask.shape is None:
        return x.like(None)
    axis = specs.normal_axis(axis, len(x.shape))
    end = axis + len(mask.shape)
    if not specs.compatible(x.shape[axis:end], mask.shape):
        covered = describe_shape(x.shape[axis:end])
        raise ValueError(f"the mask must have the shape of the axes that it covers, {covered}")
    return x.like((*x.shape[:axis], None, *x.shape[end:]))


def _expand_boolean_mask(x: Tensor, mask: Tensor, *, axis: int) -> Tensor:
    first = as_indices(axis) if axis >= 0 else rank(x) + axis
    if mask.spec.rank == 1:  # With no reshape, the gradient costs only the slices that are kept.
        return gather(x, where(mask)[:, 0], axis=first)
    sizes = shape(x)
    flat = reshape(x, concat([sizes[:first], [size(mask)], sizes[first + rank(mask) :]], 0))
    return gather(flat, where(reshape(mask, [-1]))[:, 0], axis=first)


BOOLEAN_MASK = Composite("BooleanMask", _expand_boolean_mask, infer=_infer_boolean_mask)


@public
def boolean_mask(
    tensor: Any, mask: Any, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    """Return the slices where the mask holds. It covers the axes from `axis` on, which become one.

    >>> tf.boolean_mask([[1, 2], [3, 4], [5, 6]], [True, False, True]).eval().tolist()
    [[1, 2], [5, 6]]
    """
    axis = 0 if axis is None else required_integer(axis, "The axis of boolean_mask")
    return BOOLEAN_MASK(as_tensor(tensor), as_tensor(mask), axis=axis, name=name)


_NEGATIVE_REPEATS = "repeats must not be negative"


def _infer_repeated_positions(counts: Spec) -> Spec:
    return Spec(dtypes.int64, (None if counts.integers is None else sum(counts.integers),))


def _native_repeated_positions(writer: Writer, result: Spec, counts: Grid) -> Grid:
    counts, end = writer.reusable(counts), writer.variable(0)
    with writer.loop(counts.size) as position:
        writer.assign(end, end + writer.checked_size(writer.index(counts[[position]])))
    output = writer.allocate(result.like((writer.checked_size(end),)))  # type: ignore[arg-type]
    writer.assign(end, 0)
    with writer.loop(counts.size) as position, writer.loop(writer.index(counts[[position]])):
        writer.assign(output[[end]], position)
        writer.assign(end, end + 1)
    return output


REPEATED_POSITIONS = Primitive(
    "RepeatedPositions",
    _infer_repeated_positions,
    numpy="np.repeat(np.arange(len({0}), dtype=np.int64), {0})",
    native=_native_repeated_positions,
    any_size=True,
    most_size=lambda counts: LARGEST,
    fresh=True,
    can_fail=True,
)


def _repeat_evenly(x: Tensor, count: Tensor, axis: int, name: str) -> Tensor:
    """A broadcast and a reshape, which run natively."""
    sizes, new_axis = shape(x), axis + 1 if axis >= 0 else axis
    before, length = sizes[:axis], sizes[axis]
    after = sizes[:0] if axis == -1 else sizes[axis + 1 :]
    copies = broadcast_to(expand_dims(x, new_axis), concat([before, [length, count], after], 0))
    return reshape(copies, concat([before, [length * count], after], 0), name)


@public
def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Return each slice along an axis a number of times. With no axis, the tensor is flattened.

    >>> tf.repeat([1, 2, 3], [2, 0, 1]).eval().tolist()
    [1, 1, 3]
    """
    with name_scope(name, "Repeat") as scope:
        x, counts = as_tensor(input), as_indices(repeats)
        specs.same_dtype(counts.spec, among=dtypes.INTEGERS)
        if axis is None or x.spec.rank == 0:
            x = reshape(x, [-1])
        axis = 0 if axis is None else required_integer(axis, "The axis of repeat")
        _check_repeats(x.spec, counts.spec, axis)
        counts = require(counts >= 0, counts, _NEGATIVE_REPEATS)
        counts = cast_counts(counts, dtypes.int32, "repeats")
        if counts.spec.size == 1:
            return _repeat_evenly(x, reshape(counts, []), axis, scope)
        positions = REPEATED_POSITIONS(broadcast_to(counts, [shape(x)[axis]]))
        return gather(x, positions, axis=axis, name=scope)


def _check_repeats(x: Spec, counts: Spec, axis: int) -> None:
    length = None if x.shape is None else x.shape[specs.normal_axis(axis, len(x.shape))]
    fits = length is None or counts.size in (None, 1, length)
    if (counts.rank or 0) > 1 or not fits:
        raise ValueError(f"repeats must be one number, or one for each slice of {x}, not {counts}.")
    if min(counts.integers or (0,)) < 0:
        raise ValueError(f"{_NEGATIVE_REPEATS}, but are {counts.value}.")


def _infer_distinct(x: Spec, *, out_idx: DType) -> list[Spec]:
    numbers = Spec(out_idx, specs.with_rank(x, 1, "the input"))
    specs.same_dtype(numbers, among=dtypes.INDICES)
    return [numbers.like((None,)), numbers, numbers.like((None,))]


def find_distinct(x: Array, *, out_idx: Any) -> Any:
    _, firsts, numbers, counts = np.unique(x, True, True, True, equal_nan=False)
    order = np.argsort(firsts)
    return [
        part.astype(out_idx) for part in (firsts[order], order.argsort()[numbers], counts[order])
    ]


DISTINCT = Primitive("FindDistinct", _infer_distinct, numpy=find_distinct, fresh=True)
"""Where each distinct value first occurs, each element's number among them, and their counts."""


def _expand_unique(x: Tensor, *, out_idx: DType) -> list[Tensor]:
    firsts, numbers, counts = DISTINCT.build(x, out_idx=out_idx).outputs
    return [gather(with_shape(x, (None,)), firsts), numbers, counts]


UNIQUE_WITH_COUNTS = Composite("UniqueWithCounts", _expand_unique)
UNIQUE = Composite("Unique", lambda x, *, out_idx: _expand_unique(x, out_idx=out_idx)[:2])


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


@public
def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """Return a vector's distinct values `y`, as they first occur, and `idx` with `y[idx] == x`.

    >>> [part.eval().tolist() for part in tf.unique([7, 3, 7])]
    [[7, 3], [0, 1, 0]]
    """
    op = UNIQUE.build(as_tensor(x), out_idx=dtypes.as_dtype(out_idx), name=name)
    return Unique(*op.outputs)


@public
def unique_with_counts(
    x: Any, out_idx: Any = dtypes.int32, name: str | None = None
) -> UniqueWithCounts:
    """Return what `unique` does, and how often each value occurs.

    >>> tf.unique_with_counts([7, 3, 7]).count.eval().tolist()
    [2, 1]
    """
    op = UNIQUE_WITH_COUNTS.build(as_tensor(x), out_idx=dtypes.as_dtype(out_idx), name=name)
    return UniqueWithCounts(*op.outputs)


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


def _native_partition(
    writer: Writer, result: Spec | list[Spec], data: Grid, partitions: Grid, *, num_partitions: int
) -> Grid | list[Grid]:
    """A counting sort of the rows, of which each part is a view."""
    partitions, row = writer.reusable(partitions), data.shape[len(partitions.shape) :]
    rows = writer.allocate(data.spec.like((partitions.size, *row)), addressable=True)
    ends = writer.allocate(Spec(dtypes.int64, (num_partitions,)))
    writer.fill(ends, uniform(ends.spec, 0))
    with writer.loops(partitions.shape) as place:
        end = ends[[writer.checked_index(partitions[place], num_partitions, "partition")]]
        writer.assign(end, end + 1)
    parts, start = list[Grid](), writer.variable(0)
    for k in range(num_partitions):
        count: Any = writer.bounded(ends[[k]], most(partitions.size))
        parts.append(rows.viewed(data.spec.like((count, *row)), start * size_of(row)))
        writer.assign(ends[[k]], start)
        start = writer.variable(start + count)
    with writer.loops(partitions.shape) as place:
        end = ends[[writer.index(partitions[place])]]
        writer.fill(row_at(rows, [writer.index(end)]), row_at(data, place))
        writer.assign(end, end + 1)
    return parts if num_partitions > 1 else parts[0]


def _batched_partition(batch: Batch, data: Tensor, partitions: Tensor, **_: int) -> Blocks:
    parts = batch.again(behind_indices(batch, data, partitions), batch.shared(partitions))
    return [batch.moved(part, 1, 0) for part in parts]


DYNAMIC_PARTITION = Primitive(
    "DynamicPartition",
    _infer_partition,
    numpy=partition,
    native=_native_partition,
    any_size=True,
    most_size=lambda data, partitions: partitions.size,
    fresh=True,
    can_fail=True,
    symbolic_inputs=(0,),
    batching=_batched_partition,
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
    places, (length, *others) = inputs[:N], result.shape or ()
    if length is None:
        places, last = tuple(map(writer.reusable, places)), writer.variable(-1)
        for indices in places:
            with writer.loops(indices.shape) as outer:
                writer.assign(last, larger(last, indices[outer]))
        result = result.like((writer.checked_size(last + 1), *others))  # type: ignore[arg-type]
    output = writer.fill(writer.allocate(result), uniform(result, 0))
    for indices, data in zip(places, inputs[N:], strict=True):
        with writer.loops(indices.shape) as outer:
            row = writer.index(indices[outer])
            writer.require(row >= 0, "index {} is negative", row)
            if data.size and output.size:
                with writer.loops(output.shape[1:], independent=True) as inner:
                    writer.assign(output[[row, *inner]], data[[*outer, *inner]])
    return output


def _batched_stitch(batch: Batch, *inputs: Tensor, N: int) -> Blocks:
    indices = list(map(batch.shared, inputs[:N]))
    data = (behind_indices(batch, *pair) for pair in zip(inputs[N:], inputs[:N], strict=True))
    return batch.moved(batch.again(*indices, *data)[0], 1, 0)


DYNAMIC_STITCH = Primitive(
    "DynamicStitch",
    _infer_stitch,
    numpy=stitch,
    native=_native_stitch,
    any_size=True,
    most_size=lambda *inputs: LARGEST,
    fresh=True,
    can_fail=True,
    sympy=lambda sympy, *inputs, N: stitch(
        *inputs[:N], *(x.astype(object) for x in inputs[N:]), N=N
    ),
    batching=_batched_stitch,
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
