"""Tensors whose elements follow from their positions: identities, masks, grids and even steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.composites import Composite
from autodiff.graph.scopes import graph_of, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_with_axis, broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, operands, required_integer
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import cast_counts, expand_dims, known_count, reshape, shape, size
from autodiff.ops.math.reductions import reduce_max, widened

__all__ = ["eye", "linspace", "meshgrid", "one_hot", "sequence_mask"]


def _positions(count: Tensor, what: str) -> Tensor:
    """0, 1, ... up to a count that the user gave as `what`."""
    specs.with_rank(count.spec, 0, what)
    if count.spec.value is not None and count.spec.value < 0:
        raise ValueError(f"{what} must not be negative, but is {count.spec.value}.")
    count = with_shape(count, ())
    return sources.range(require(count >= 0, count, f"{what} must not be negative"))


def _as_count(value: Any, what: str) -> Tensor:
    count = as_indices(value)
    if not count.dtype.is_integer:
        raise TypeError(f"{what} must be an integer, not {count.dtype.name}.")
    return cast_counts(count, dtypes.int32, what)


@public
def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Return the identity matrix, or a batch of them.

    >>> tf.eye(2, 3, dtype=tf.int32).eval().tolist()
    [[1, 0, 0], [0, 1, 0]]
    """
    with name_scope(name, "eye") as scope:
        rows = columns = _positions(_as_count(num_rows, "num_rows"), "num_rows")
        if num_columns is not None:
            columns = _positions(_as_count(num_columns, "num_columns"), "num_columns")
        matrix = cast(equal(expand_dims(rows, 1), columns), dtype)
        if batch_shape is None:
            return identity(matrix, scope)
        sizes = concat([_as_count(batch_shape, "batch_shape"), shape(matrix)], 0)
        return broadcast_to(matrix, sizes, scope)


def _infer_one_hot(indices: Spec, depth: Spec, on: Spec, off: Spec, *, axis: int) -> Spec:
    specs.same_dtype(indices, among=dtypes.INTEGERS)
    count = known_count(depth, "depth")
    specs.with_rank(on, 0, "on_value")
    specs.with_rank(off, 0, "off_value")
    if indices.shape is None:
        return Spec(specs.same_dtype(on, off), None)
    axis = specs.normal_axis(axis, len(indices.shape) + 1)
    return Spec(specs.same_dtype(on, off), (*indices.shape[:axis], count, *indices.shape[axis:]))


def _expand_one_hot(
    indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int
) -> Tensor:
    dtype = dtypes.int64 if indices.dtype is dtypes.int64 else dtypes.int32
    indices = expand_dims(cast(indices, dtype), axis)
    positions = align_with_axis(cast(_positions(depth, "depth"), dtype), indices, axis)
    return where_v2(equal(indices, positions), on, off)


ONE_HOT = Composite("OneHot", _expand_one_hot, infer=_infer_one_hot)


@public
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Return `on_value` at each index along a new axis, and `off_value` elsewhere.

    An index outside [0, depth) gives `off_value` throughout.

    >>> tf.one_hot([2, -1], 3, dtype=tf.int32).eval().tolist()
    [[0, 0, 1], [0, 0, 0]]
    """
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    given = operands(*(value for value in (on_value, off_value) if value is not None), hint=wanted)
    found = given[0].dtype if given else wanted or dtypes.float32
    if wanted is not None and found is not wanted:
        raise TypeError(f"one_hot got dtype {wanted.name}, but values of {found.name}.")
    on = sources.ones([], found) if on_value is None else given[0]
    off = sources.zeros([], found) if off_value is None else given[-1]
    axis = -1 if axis is None else required_integer(axis, "The axis of one_hot")
    inputs = as_indices(indices), as_indices(depth), on, off
    return ONE_HOT(*inputs, axis=axis, name=name or "one_hot")


@public
def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None
) -> Tensor:
    """Return, along a new last axis, whether each position is below the length.

    >>> tf.sequence_mask([1, 2], 3, tf.int32).eval().tolist()
    [[1, 0, 0], [1, 1, 0]]
    """
    with name_scope(name, "SequenceMask") as scope:
        lengths = as_indices(lengths)
        longest = maximum(reduce_max(lengths), 0) if maxlen is None else as_indices(maxlen)
        positions = _positions(longest, "maxlen")
        if lengths.dtype is dtypes.int64:  # It must not wrap round in a narrower dtype.
            positions = cast(positions, dtypes.int64)
        mask = positions < cast(expand_dims(lengths, -1), positions.dtype)
        return identity(cast(mask, dtype or dtypes.bool), scope)


def _float_ends(start: Any, stop: Any) -> list[Tensor]:
    is_float_only_stop = not graph_of([start, stop]) and (
        not np.can_cast(np.asarray(stop).dtype, np.asarray(start).dtype, "same_kind")
    )
    ends = operands(stop, start)[::-1] if is_float_only_stop else operands(start, stop)
    dtype = specs.same_dtype(*(end.spec for end in ends), among=dtypes.NUMBERS)
    return ends if dtype.is_inexact else [cast(end, dtypes.float64) for end in ends]


@public
def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: int = 0) -> Tensor:
    """Return `num` evenly spaced numbers along a new axis. Both ends are exact.

    >>> tf.linspace(0.0, 1.0, 3).eval().tolist()
    [0.0, 0.5, 1.0]
    """
    with name_scope(name, "linspace") as scope:
        start, stop = _float_ends(start, stop)
        axis = required_integer(axis, "The axis of linspace")
        count = _as_count(num, "num")
        positions = _positions(count, "num")
        span = widened(stop) - widened(start)
        start, stop = (expand_dims(broadcast_to(end, shape(span)), axis) for end in (start, stop))
        positions = align_with_axis(positions, start, axis)
        last = maximum(with_shape(count, ()) - 1, 1)
        step = expand_dims(span, axis) / cast(last, span.dtype)
        inner = cast(widened(start) + cast(positions, span.dtype) * step, start.dtype)
        ends = where_v2(equal(positions, 0), start, stop)
        return where_v2((positions > 0) & (positions < last), inner, ends, name=scope)


@public
def meshgrid(*args: Any, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    """Return the coordinates of every point of a grid, one tensor for each vector.

    With "xy" the first vector runs along axis 1, and with "ij" along axis 0.

    >>> [grid.eval().tolist() for grid in tf.meshgrid([1, 2], [3, 4])]
    [[[1, 2], [1, 2]], [[3, 3], [4, 4]]]
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}.")
    axes = list(range(len(args)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    with name_scope(name, "meshgrid"):
        vectors = [reshape(as_tensor(x), [-1]) for x in args]
        sizes = stack([size(vectors[axis]) for axis in axes])
        return [
            broadcast_to(reshape(vector, [-1] + [1] * (len(axes) - 1 - axis)), sizes)
            for vector, axis in zip(vectors, axes, strict=True)
        ]
