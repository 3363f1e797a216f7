"""Reading and writing at tuples of indices. A write changes its tensor in place where it can."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec, describe_shape
from autodiff.graph.batches import Batch, Blocks, by_expansion
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions, functions
from autodiff.loops.expressions import NOTHING, Number, as_number, both, either, not_equal, select
from autodiff.loops.functions import signed
from autodiff.loops.grids import Attempt, Grid, Stored, uniform
from autodiff.loops.memory import Address, Index, Place
from autodiff.loops.procedures import procedure
from autodiff.loops.statements import Step
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.indexing import combine_rows, gathering
from autodiff.ops.base import shaping, sources
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, operands, required_integer
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.joining import concat

__all__ = [
    "gather_nd",
    "scatter_nd",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
]


def _infer_gather_nd(x: Spec, indices: Spec, *, batch_dims: int = 0) -> Spec:
    specs.same_dtype(indices, among=dtypes.INTEGERS)
    if indices.shape is None:
        return x.like(None)
    if len(indices.shape) <= batch_dims:
        raise ValueError(f"the indices must have rank {batch_dims + 1} or more")
    depth = indices.shape[-1]
    if x.shape is None or depth is None:
        return x.like(None)
    if batch_dims + depth > len(x.shape):
        raise ValueError(f"tuples of {batch_dims + depth} indices are too long for {x}")
    batch = specs.merge_shapes(x.shape[:batch_dims], indices.shape[:batch_dims]) or ()
    return x.like(batch + indices.shape[batch_dims:-1] + x.shape[batch_dims + depth :])


def tuples_key(x: Array, indices: Array, batch_dims: int) -> Any:
    """A view of `x` and a NumPy subscript of it, once the indices are checked."""
    outer, depth = indices.shape[:-1], indices.shape[-1]
    sizes = np.array(x.shape[batch_dims : batch_dims + depth], np.int64)
    outside = (indices < 0) | (indices >= sizes)
    if outside.any():
        first = tuple(np.argwhere(outside)[0])
        raise IndexError(f"index {indices[first]} is not in [0, {sizes[first[-1]]})")
    batch = np.indices(outer, sparse=True)[:batch_dims] if batch_dims else ()
    if not depth:
        return np.asarray(x)[None], (np.zeros(outer, int), *batch)
    return x, (*batch, *(indices[..., k] for k in range(depth)))


def gather_tuples(x: Array, indices: Array, *, batch_dims: int) -> Any:
    view, key = tuples_key(x, indices, batch_dims)
    return view[key] if indices.ndim > 1 else np.array(view[key], x.dtype)


def _lookup(
    writer: Writer, x: Grid, indices: Grid, batch_dims: int
) -> tuple[Grid, Callable[[Place], Place]]:
    """The checked indices, and the map from a place in the gathered result to one in `x`."""
    indices = writer.reusable(indices)
    *outer, depth = indices.shape
    if indices.size:
        with writer.loops(outer) as place:
            for k in range(depth):
                writer.checked_index(indices[[*place, k]], x.shape[batch_dims + k])

    def source(place: Place) -> Place:
        named = [writer.index(indices[[*place[: len(outer)], k]]) for k in range(depth)]
        return [*place[:batch_dims], *named, *place[len(outer) :]]

    return indices, source


def _whole_axes(x: Spec, indices: Spec, *, batch_dims: int) -> int:
    depth = indices.shape[-1] if indices.shape else None
    return 0 if depth is None else len(x.shape or ()) - batch_dims - depth


def _batched_gather(batch: Batch, x: Tensor, indices: Tensor, *, batch_dims: int) -> Blocks:
    if batch.varies(x) or batch_dims:
        return batch.again(batch.block(x), batch.block(indices), batch_dims=batch_dims + 1)
    return batch.again(batch.shared(x), batch.block(indices))


GATHER_ND = Primitive(
    "GatherNd",
    _infer_gather_nd,
    numpy=gather_tuples,
    native=gathering(_lookup),
    selects=_whole_axes,
    moves=(0,),
    fresh=True,
    can_fail=True,
    any_size=True,
    batching=_batched_gather,
)


def numbered_tuples(batch: Batch, indices: Tensor) -> Tensor:
    """The block of some tuples, each with the number of its element in front."""
    tuples = cast(batch.block(indices), dtypes.int64)
    column = concat([shaping.shape(tuples)[:-1], [1]], 0)
    return concat([broadcast_to(batch.numbers(indices.spec.rank or 0), column), tuples], -1)


def _batched_combining(batch: Batch, *inputs: Tensor, batch_dims: int) -> Blocks:
    return batch.again(*map(batch.block, inputs), batch_dims=batch_dims + 1)


def _batched_update(batch: Batch, x: Tensor, indices: Tensor, updates: Tensor, **_: int) -> Blocks:
    """It takes no `batch_dims`, since only whole tuples tell which write to a place is the last."""
    return batch.again(batch.block(x), numbered_tuples(batch, indices), batch.block(updates))


def tuples_within(sizes: Sequence[Any]) -> list[Tensor]:
    """For each axis of a tensor with these sizes, the index along it of every element, as int64."""
    lines = [sources.range(cast(as_indices(n), dtypes.int64)) for n in sizes]
    whole = as_indices(list(sizes))
    return [
        broadcast_to(line[(..., *[None] * (len(lines) - 1 - axis))], whole)
        for axis, line in enumerate(lines)
    ]


def _scatter(
    name: str, ufunc: str | None, step: Step, among: tuple[dtypes.DType, ...]
) -> Primitive:
    """Declare a write, in which a ufunc, or natively `step`, joins an old element and an update."""

    def infer(x: Spec, indices: Spec, updates: Spec, *, batch_dims: int) -> Spec:
        wanted = _infer_gather_nd(x, indices, batch_dims=batch_dims).shape
        if not specs.compatible(wanted, updates.shape):
            raise ValueError(f"these indices need updates of shape {describe_shape(wanted)}")
        return Spec(specs.same_dtype(x, updates, among=among), x.shape)

    def native(
        writer: Writer, result: Spec, x: Stored, indices: Grid, updates: Grid, *, batch_dims: int
    ) -> Grid:
        _, source = _lookup(writer, x, indices, batch_dims)
        return combine_rows(writer, x, updates, source, len(indices.shape) - 1, step)

    return Primitive(
        name,
        infer,
        numpy=combine_at_tuples if ufunc else write_at_tuples,
        spell=lambda *_, **__: (
            ufunc and f"{{kernel}}(np.{ufunc}, {{0}}, {{1}}, {{2}}, {{batch_dims}})"
        ),
        native=native,
        any_size=True,
        updates=True,
        can_fail=True,
        symbolic_inputs=(0, 2),
        batching=_batched_combining if ufunc else _batched_update,
    )


def combine_at_tuples(
    ufunc: Any, x: Array, indices: Array, updates: Array, batch_dims: int = 0
) -> Array:
    x = np.asarray(x)
    ufunc.at(*tuples_key(x, indices, batch_dims), updates)
    return x


def last_of_equal_tuples(indices: Array) -> Any:
    is_last = np.ones(indices.shape[:-1], bool)
    if is_last.size > 1:
        rows = indices.reshape(is_last.size, indices.shape[-1])
        order = np.lexsort([np.arange(len(rows)), *rows.T])
        is_last.flat[order[:-1]] = (rows[order[:-1]] != rows[order[1:]]).any(axis=1)
    return is_last


def write_at_tuples(x: Array, indices: Array, updates: Array) -> Array:
    x = np.asarray(x)
    view, key = tuples_key(x, indices, 0)
    # NumPy does not promise which of two writes to one place lands, so keep the last of each.
    is_last = last_of_equal_tuples(indices)
    view[tuple(part[is_last] for part in key)] = np.asarray(updates)[is_last]
    return x


def _added(old: Number, new: Number) -> Number:
    return old | new if old.dtype.is_bool else old + new


SCATTER_ADD = _scatter("TensorScatterAdd", "add", _added, (*dtypes.NUMBERS, dtypes.bool))
SCATTER_UPDATE = _scatter("TensorScatterUpdate", None, lambda old, new: new, dtypes.ALL)
# Only writes to variables use these four, and no gradient passes a write.
SCATTER_MULTIPLY = _scatter("TensorScatterMul", "multiply", expressions.multiply, dtypes.NUMBERS)
SCATTER_DIVIDE = _scatter("TensorScatterDiv", "divide", expressions.divide, dtypes.INEXACT)
SCATTER_MINIMUM = _scatter("TensorScatterMin", "minimum", functions.minimum, dtypes.REALS)
SCATTER_MAXIMUM = _scatter("TensorScatterMax", "maximum", functions.maximum, dtypes.REALS)
SCATTERS = [SCATTER_ADD, SCATTER_UPDATE, SCATTER_MULTIPLY, SCATTER_DIVIDE]
SCATTERS += [SCATTER_MINIMUM, SCATTER_MAXIMUM]


def _combining_form(name: str) -> Any:
    return lambda sympy, x, *given: combine_at_tuples(
        np.frompyfunc(getattr(sympy, name), 2, 1), x.copy(), *given
    )


SCATTER_MINIMUM.sympy, SCATTER_MAXIMUM.sympy = _combining_form("Min"), _combining_form("Max")

_SCRAMBLER = signed(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio."""


@procedure(gives=NOTHING)
def _mark_last(
    writer: Writer,
    rows: Address,
    count: Index,
    seen: Address,
    slots: Index,
    is_last: Address,
    *,
    depth: int,
) -> None:
    """`seen` is a hash table of row numbers, so the cost does not depend on the indexed tensor."""
    with writer.loop(count) as step:
        row, slot = count - 1 - step, writer.variable(0)
        own = [rows[row * depth + k] for k in range(depth)]
        for index in own:
            writer.assign(slot, (slot + index) * _SCRAMBLER)
        writer.assign(slot, (slot >> 33) * slots >> 31)
        other = writer.variable(seen[slot])
        differences = (not_equal(rows[other * depth + k], x) for k, x in enumerate(own))
        with writer.repeat(
            both(other >= 0, functools.reduce(either, differences, as_number(False)))
        ):
            writer.assign(slot, select(slot + 1 < slots, slot + 1, 0))
            writer.assign(other, seen[slot])
        writer.assign(is_last[row], other < 0)
        writer.assign(seen[slot], row)


def _native_is_last(writer: Writer, result: Spec, indices: Grid) -> Grid | Attempt:
    count, depth = result.least_size, indices.shape[-1]
    if count in (0, 1):
        return uniform(result, True)
    if not isinstance(depth, int):
        return Attempt([writer.allocate(result, addressable=True)], as_number(False))
    slots = 3 * count

    def integers(shape: tuple[int, ...]) -> Stored:
        return writer.allocate(Spec(dtypes.int64, shape), addressable=True)

    rows, is_last = writer.fill(integers(indices.shape), indices), integers(result.static_shape)
    seen = integers((slots,))
    writer.fill(seen, uniform(seen.spec, -1))
    writer.call(
        _mark_last(rows.address(), count, seen.address(), slots, is_last.address(), depth=depth)
    )
    return writer.fill(writer.allocate(result), is_last)


IS_LAST = Primitive(
    "IsLastOfEqualTuples",
    lambda indices: Spec(dtypes.bool, None if indices.shape is None else indices.shape[:-1]),
    numpy=last_of_equal_tuples,
    native=_native_is_last,
    any_size=True,
    fresh=True,
    batching=lambda batch, indices: batch.again(numbered_tuples(batch, indices)),
)
"""For each tuple of indices, whether no later one equals it, so that its write lasts."""


def _expand_scatter_nd(indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    specs.with_rank(shape.spec, 1, "the shape")
    return SCATTER_ADD(sources.zeros(shape, updates.dtype), indices, updates, batch_dims=0)


SCATTER_ND = Composite("ScatterNd", _expand_scatter_nd, batching=by_expansion)


@public
def gather_nd(
    params: Any, indices: Any, name: str | None = None, batch_dims: int | None = 0
) -> Tensor:
    """Return the elements or slices of `params` at the tuples along the last axis of `indices`.

    >>> tf.gather_nd([[1, 2], [3, 4]], [[1, 0], [0, 1]]).eval().tolist()
    [3, 2]
    """
    batch_dims = 0 if batch_dims is None else required_integer(batch_dims, "batch_dims")
    if batch_dims < 0:
        raise ValueError(f"gather_nd takes no negative batch_dims, but got {batch_dims}.")
    return GATHER_ND(as_tensor(params), as_indices(indices), batch_dims=batch_dims, name=name)


@public
def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Tensor:
    """Return zeros of `shape`, with each update added at its tuple of indices.

    >>> tf.scatter_nd([[2], [0], [2]], [1, 2, 3], [3]).eval().tolist()
    [2, 0, 4]
    """
    return SCATTER_ND(as_indices(indices), as_tensor(updates), as_indices(shape), name=name)


@public
def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """Return `tensor` with each update added at its tuple of indices.

    >>> tf.tensor_scatter_nd_add([1, 1, 1], [[2], [2]], [5, 6]).eval().tolist()
    [1, 1, 12]
    """
    x, updates = operands(tensor, updates)
    return SCATTER_ADD(x, as_indices(indices), updates, batch_dims=0, name=name)


@public
def tensor_scatter_nd_sub(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """Return `tensor` with each update subtracted at its tuple of indices.

    >>> tf.tensor_scatter_nd_sub([9, 9, 9], [[2], [2]], [1, 2]).eval().tolist()
    [9, 9, 6]
    """
    x, updates = operands(tensor, updates)
    return tensor_scatter_nd_add(x, indices, -updates, name or "TensorScatterSub")


@public
def tensor_scatter_nd_update(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """Return `tensor` with each update written at its tuple. The last of equal tuples wins.

    >>> tf.tensor_scatter_nd_update([1, 1, 1], [[2], [2]], [5, 6]).eval().tolist()
    [1, 1, 6]
    """
    x, updates = operands(tensor, updates)
    return SCATTER_UPDATE(x, as_indices(indices), updates, batch_dims=0, name=name)
