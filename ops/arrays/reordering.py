"""Ops that keep a tensor's shape and change the order of its elements."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, along_attribute, along_axes, by_expansion
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor, tensor_of
from autodiff.loops import expressions
from autodiff.loops.expressions import select
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Index, Place, Size
from autodiff.loops.sizing import larger
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.indexing import IndexedSlices, gather
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_with_axis, broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, required_integer
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import rearrangement, reshape, shape, size

__all__ = ["invert_permutation", "reverse", "reverse_sequence", "roll"]


def _infer_reverse(x: Spec, axes: Spec) -> Spec:
    specs.same_dtype(axes, among=dtypes.INDICES)
    specs.with_rank(axes, 1, "the list of axes")
    if x.rank is not None and axes.integers is not None:
        specs.normal_axes(axes.integers, x.rank)
    return x.like(x.shape)


def _native_reverse(writer: Writer, result: Spec, x: Grid, axes: Grid) -> Grid:
    flipped = specs.normal_axes(axes.spec.integers or (), len(x.shape))

    def element(place: Place) -> Any:
        return x[[x.shape[k] - 1 - i if k in flipped else i for k, i in enumerate(place)]]

    return Lazy(result, element, x)


REVERSE = rearrangement(
    "ReverseV2",
    _infer_reverse,
    numpy="np.flip({0}, tuple({1}))",
    spell=lambda x, axes: f"np.flip({{0}}, {axes.integers})" if axes.is_known else None,
    native=_native_reverse,
    batching=along_axes,
    any_size=True,
)


@public
def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Return the tensor backwards along each axis of a list.

    >>> tf.reverse([[1, 2], [3, 4]], [-1]).eval().tolist()
    [[2, 1], [4, 3]]
    """
    return REVERSE(as_tensor(tensor), as_indices(axis), name=name)


def _infer_roll(x: Spec, shifts: Spec, axes: Spec) -> Spec:
    for numbers in (shifts, axes):
        specs.same_dtype(numbers, among=dtypes.INDICES)
    if (shifts.rank or 0) > 1 or not specs.compatible(shifts.shape, axes.shape):
        raise ValueError("shift and axis must be two scalars, or two vectors of one length")
    if x.rank is not None:
        for axis in axes.integers or ():
            specs.normal_axis(axis, x.rank)
    return x.like(x.shape)


def roll_array(x: Array, shifts: Array, axes: Array) -> Any:
    if not axes.size:
        return np.array(x)
    return np.roll(x, np.ravel(shifts).tolist(), np.ravel(axes).tolist())


def _native_roll(writer: Writer, result: Spec, x: Grid, shifts: Grid, axes: Grid) -> Grid:
    # For each rolled axis, the place in the input of the result's first element.
    starts: dict[int, Any] = {}
    for k, axis in enumerate(axes.spec.integers or ()):
        axis %= len(x.shape)
        n = writer.index(larger(x.shape[axis], 1))
        shift = expressions.cast(shifts.broadcast([k]), dtypes.int64) % n
        starts[axis] = writer.index((starts.get(axis, 0) + n - shift) % n)

    def wrapped(i: Index, n: Size) -> Index:
        return writer.index(select(i < n, i, i - n))

    def element(place: Place) -> Any:
        return x[
            [wrapped(starts[k] + i, x.shape[k]) if k in starts else i for k, i in enumerate(place)]
        ]

    return writer.computed(result, element, x)


def _rolled_by_gathers(axes: tuple[int, ...], x: Tensor, shifts: Tensor) -> Tensor:
    shifts = reshape(cast(shifts, dtypes.int64), [len(axes)])
    for k, axis in enumerate(axes):
        length = shape(x, out_type=dtypes.int64)[axis]
        period = maximum(length, 1)
        x = gather(x, (sources.range(length) - shifts[k] % period) % period, axis=axis)
    return x


def _batched_roll(batch: Batch, x: Tensor, shifts: Tensor, axes: Tensor) -> Blocks:
    if batch.varies(shifts) and axes.spec.integers is not None:
        return batch.through(functools.partial(_rolled_by_gathers, axes.spec.integers), x, shifts)
    return batch.again(batch.block(x), batch.shared(shifts), batch.axes(axes))


ROLL = Primitive(
    "Roll",
    _infer_roll,
    numpy=roll_array,
    native=_native_roll,
    any_size=True,
    constant_inputs=(2,),
    moves=(0,),
    fresh=True,
    can_fail=lambda x, shifts, axes: not axes.is_known,
    batching=_batched_roll,
)


@public
def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Return the elements moved forward along axes, the last ones coming round to the front.

    >>> tf.roll([1, 2, 3], 1, 0).eval().tolist()
    [3, 1, 2]
    """
    return ROLL(as_tensor(input), as_indices(shift), as_indices(axis), name=name)


def _native_permute(writer: Writer, result: Spec, x: Grid, order: Grid, *, axis: int) -> Grid:
    def element(place: Place) -> Any:
        source = list(place)
        source[axis] = writer.index(order[place])
        return x[source]

    return writer.computed(result, element, x, order)


def _infer_permute(x: Spec, order: Spec, *, axis: int) -> Spec:
    return x.like(specs.merge_shapes(x.shape, order.shape))


PERMUTE = Primitive(
    "Permute",
    _infer_permute,
    numpy="np.take_along_axis({0}, {1}, {axis})",
    native=_native_permute,
    any_size=True,
    fresh=True,
    symbolic_inputs=(0,),
    batching=along_attribute,
)
"""Reorders each line along an axis. Its callers see to it that `order` holds permutations."""


def _infer_reverse_sequence(x: Spec, lengths: Spec, *, seq_dim: int, batch_dim: int) -> Spec:
    specs.same_dtype(lengths, among=dtypes.INDICES)
    (count,) = specs.with_rank(lengths, 1, "seq_lengths")
    if x.shape is None:
        return x.like(None)
    _, batch = specs.normal_axes([seq_dim, batch_dim], len(x.shape))
    if not specs.compatible((count,), (x.shape[batch],)):
        raise ValueError(f"there are {count} lengths for a batch of {x.shape[batch]}")
    sizes = [count if k == batch and n is None else n for k, n in enumerate(x.shape)]
    return x.like(tuple(sizes))


def _expand_reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Tensor:
    steps = shape(x, out_type=lengths.dtype)[seq_dim]
    fits = (lengths >= 0) & (lengths <= steps)
    lengths = require(fits, lengths, f"each length must be from 0 to the size of axis {seq_dim}")
    lengths = align_with_axis(lengths, x, batch_dim)
    times = align_with_axis(sources.range(steps), x, seq_dim)
    order = where_v2(times < lengths, lengths - 1 - times, times)
    return PERMUTE(x, broadcast_to(order, shape(x)), axis=seq_dim)


REVERSE_SEQUENCE = Composite(
    "ReverseSequence",
    _expand_reverse_sequence,
    infer=_infer_reverse_sequence,
    batching=by_expansion,
)


@public
def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return each sequence of a batch with its first `seq_lengths[b]` steps backwards.

    >>> tf.reverse_sequence([[1, 2, 3], [4, 5, 6]], [2, 3], seq_axis=1).eval().tolist()
    [[2, 1, 3], [6, 5, 4]]
    """
    if seq_axis is None:
        raise ValueError("reverse_sequence needs a seq_axis.")
    return REVERSE_SEQUENCE(
        as_tensor(input),
        as_indices(seq_lengths),
        seq_dim=required_integer(seq_axis, "seq_axis"),
        batch_dim=0 if batch_axis is None else required_integer(batch_axis, "batch_axis"),
        name=name,
    )


def _expand_invert_permutation(order: Tensor) -> Tensor:
    specs.same_dtype(order.spec, among=dtypes.INDICES)
    order = with_shape(order, specs.with_rank(order.spec, 1, "a permutation"))

    def placed(values: Tensor) -> Tensor:
        return tensor_of(IndexedSlices(values, order, shape(order)))

    inverse = placed(cast(sources.range(size(order)), order.dtype))
    once_each = equal(placed(sources.ones_like(order)), 1)
    return require(once_each, inverse, "a permutation must not hold a number twice")


INVERT_PERMUTATION = Composite("InvertPermutation", _expand_invert_permutation)


@public
def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    """Return the permutation that undoes `x`: it holds k at the place `x[k]`.

    >>> tf.invert_permutation([2, 0, 1]).eval().tolist()
    [1, 2, 0]
    """
    return INVERT_PERMUTATION(as_indices(x), name=name)
