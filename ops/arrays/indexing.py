"""Gathering by index, and its transpose."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks
from autodiff.graph.bundles import Bundle
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Operation, Tensor, TensorLike
from autodiff.loops.grids import Grid, Lazy, Stored
from autodiff.loops.memory import Place
from autodiff.loops.statements import Step
from autodiff.loops.writer import Writer
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, operands, required_integer
from autodiff.ops.base.elementwise import cast, multiply
from autodiff.ops.base.identities import with_shape
from autodiff.ops.math.reductions import accumulating_dtype

__all__ = ["IndexedSlices", "IndexedSlicesValue", "batch_gather", "gather", "scalar_mul"]


def _infer_gather(x: Spec, indices: Spec, axis_spec: Spec, *, batch_dims: int) -> Spec:
    specs.same_dtype(indices, among=dtypes.INTEGERS)
    axis = specs.known_axis(axis_spec, x.rank)
    if x.shape is None or indices.shape is None:
        return x.like(None)
    if batch_dims > min(len(indices.shape), len(x.shape) - 1 if axis is None else axis):
        raise ValueError(f"batch_dims is {batch_dims}, above the axis or the rank of the indices")
    if axis is None:
        return x.like((None,) * (len(x.shape) + len(indices.shape) - batch_dims - 1))
    batch = specs.merge_shapes(x.shape[:batch_dims], indices.shape[:batch_dims]) or ()
    return x.like(
        batch + x.shape[batch_dims:axis] + indices.shape[batch_dims:] + x.shape[axis + 1 :]
    )


def gather_key(shape: Any, indices: Array, axis: Any, batch_dims: int) -> Any:
    """The NumPy subscript that gathers, once the indices are checked."""
    axis = np.lib.array_utils.normalize_axis_index(axis.item(), len(shape))
    outside = (indices < 0) | (indices >= np.int64(shape[axis]))
    if outside.any():
        raise IndexError(f"index {np.extract(outside, indices)[0]} is not in [0, {shape[axis]})")
    if not batch_dims:
        return (np.s_[:],) * axis + (indices,)
    own = indices.shape[batch_dims:]
    leading = np.indices(shape[:axis] + (1,) * len(own), sparse=True)[:axis]
    return (*leading, indices.reshape(shape[:batch_dims] + (1,) * (axis - batch_dims) + own))


def gather_array(x: Array, indices: Array, axis: Array, *, batch_dims: int) -> Any:
    return x[gather_key(x.shape, indices, axis, batch_dims)]


def _lookup(
    writer: Writer, x: Grid, indices: Grid, axis_grid: Grid, batch_dims: int
) -> tuple[Grid, Callable[[Place], Place]]:
    """The checked indices, and the map from a place in the gathered result to one in `x`."""
    axis = specs.known_axis(axis_grid.spec, len(x.shape))
    assert axis is not None
    indices = writer.reusable(indices)
    writer.check_indices(indices, x.shape[axis])
    end = axis + len(indices.shape) - batch_dims

    def source(place: Place) -> Place:
        index = writer.index(indices[[*place[:batch_dims], *place[axis:end]]])
        return [*place[:axis], index, *place[end:]]

    return indices, source


def gathering(lookup: Callable[..., tuple[Grid, Callable[[Place], Place]]]) -> Callable[..., Grid]:
    """The native form of a gather, from the function that checks its indices and maps places."""

    def native(writer: Writer, result: Spec, x: Grid, *others: Grid, batch_dims: int) -> Grid:
        table = writer.reusable(x)
        checked, source = lookup(writer, table, *others, batch_dims)
        return Lazy(result, lambda place: table[source(place)], table, checked)

    return native


def _whole_axes(x: Spec, indices: Spec, axis: Spec, *, batch_dims: int) -> int:
    known = specs.known_axis(axis, x.rank)
    return 0 if known is None else len(x.shape or ()) - 1 - known


def _batched_gather(
    batch: Batch, x: Tensor, indices: Tensor, axis: Tensor, *, batch_dims: int
) -> Blocks:
    known = specs.known_axis(axis.spec, x.spec.rank)
    if batch.varies(x) or batch_dims or known is None:
        return _along_indices(batch, x, indices, axis, batch_dims=batch_dims)
    (rows,) = batch.again(batch.shared(x), batch.block(indices), batch.shared(axis))
    return batch.moved(rows, known, 0)


def _along_indices(batch: Batch, *inputs: Tensor, batch_dims: int) -> Blocks:
    *tensors, indices, axis = inputs
    if batch_dims or batch.varies(indices):
        blocks = map(batch.block, (*tensors, indices))
        return batch.again(*blocks, batch.axes(axis), batch_dims=batch_dims + 1)
    return batch.again(*map(batch.block, tensors), batch.shared(indices), batch.axes(axis))


GATHER = Primitive(
    "GatherV2",
    _infer_gather,
    batching=_batched_gather,
    numpy=gather_array,
    native=gathering(_lookup),
    selects=_whole_axes,
    constant_inputs=(2,),
    moves=(0,),
    can_fail=True,
    any_size=True,
)


def _infer_gather_add(
    total: Spec, part: Spec, indices: Spec, axis: Spec, *, batch_dims: int
) -> Spec:
    specs.merge_shapes(_infer_gather(total, indices, axis, batch_dims=batch_dims).shape, part.shape)
    return Spec(specs.same_dtype(total, part, among=dtypes.NUMBERS), total.shape)


def gather_add(total: Array, part: Array, indices: Array, axis: Array, *, batch_dims: int) -> Array:
    key = gather_key(total.shape, indices, axis, batch_dims)
    if indices.size > 16 and total.ndim > 1 and not axis and total.flags.c_contiguous:
        # `at` is several times faster on one axis than on two.
        width = total.size // len(total)
        places = indices.reshape(-1, 1).astype(np.int64) * width + np.arange(width)
        np.add.at(total.reshape(-1), places.ravel(), part.ravel())
    elif indices.ndim:
        np.add.at(total, key, part)
    else:
        total[key] += part
    return total


def combine_rows(
    writer: Writer, total: Stored, part: Grid, source: Callable[..., Place], count: int, step: Step
) -> Grid:
    """Join `part` into `total`. `source` maps a place in its first `count` axes to a row there."""
    # Two indices may be equal, so only the axes after theirs are independent.
    with writer.loops(part.shape[:count]) as outer:
        start = source(outer)
        with writer.each(part.shape[count:]) as inner:
            target = total[[*start, *inner]]
            writer.assign(target, step(target, part[[*outer, *inner]]))
    return total


def _native_gather_add(
    writer: Writer, _: Spec, total: Stored, part: Grid, indices: Grid, axis: Grid, batch_dims: int
) -> Grid:
    source = _lookup(writer, total, indices, axis, batch_dims)[1]
    after = len(total.shape) - 1 - (specs.known_axis(axis.spec, len(total.shape)) or 0)
    return combine_rows(writer, total, part, source, len(part.shape) - after, operator.add)


GATHER_ADD = Primitive(
    "GatherAdd",
    _infer_gather_add,
    numpy=gather_add,
    batching=_along_indices,
    native=_native_gather_add,
    constant_inputs=(3,),
    updates=True,
    can_fail=True,
    symbolic_inputs=(0, 1),
    any_size=True,
)
"""Adds each element of `part` to the element of `total` that a gather would take for its place."""


@public
def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int | None = 0,
) -> Tensor:
    """Return the slices of `params` at `indices` along an axis. Indices are always checked.

    The axis is `batch_dims` unless it is given, so a negative one counts from the end of `params`.

    >>> tf.gather([10, 20, 30], [2, 0]).eval().tolist()
    [30, 10]
    """
    indices = as_indices(indices)
    batch_dims = 0 if batch_dims is None else required_integer(batch_dims, "batch_dims")
    axis = as_indices(batch_dims if axis is None else axis)
    if batch_dims < 0:
        if indices.spec.rank is None or indices.spec.rank < -batch_dims:
            raise ValueError(f"batch_dims {batch_dims} does not fit indices {indices!r}.")
        batch_dims += indices.spec.rank
    return GATHER(as_tensor(params), indices, axis, batch_dims=batch_dims, name=name)


@public
def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """Return `gather` along the last axis of `indices`, whose other axes are the batch.

    >>> tf.batch_gather([[1, 2], [3, 4]], [[1], [0]]).eval().tolist()
    [[2], [3]]
    """
    indices = as_indices(indices)
    if not indices.spec.rank:
        raise ValueError(f"batch_gather needs indices of a known rank above 0, not {indices!r}.")
    return gather(params, indices, name=name or "BatchGather", batch_dims=indices.spec.rank - 1)


def add_rows(total: Tensor, rows: Tensor, indices: Tensor) -> Tensor:
    """`total`, with each of the rows added at its index."""
    return GATHER_ADD(total, rows, indices, as_indices(0), batch_dims=0)


def most_repeats(indices: Tensor) -> float:
    """A bound on how often the indices name one place."""
    return math.inf if indices.spec.size is None else indices.spec.size


class IndexedSlicesValue(NamedTuple):
    values: Array
    indices: Array
    dense_shape: Array | None = None


class IndexedSlicesInternals:
    dense: Tensor | None = None
    """The same as a tensor, where a gradient has it already. Its shapes are better known."""


class IndexedSlices(TensorLike, Bundle):
    """Rows of a larger tensor that is zero elsewhere. Rows with the same index add up.

    It is the gradient of `gather`, and any op takes it as the dense tensor.

    >>> rows = tf.IndexedSlices([1.0, 2.0], [2, 2], [3])
    >>> tf.convert_to_tensor(rows).eval().tolist()
    [0.0, 0.0, 3.0]
    """

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values = as_tensor(values)
        self.indices = as_indices(indices)
        self.dense_shape = None if dense_shape is None else as_indices(dense_shape)
        self._internals = IndexedSlicesInternals()

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def device(self) -> str:
        return self.values.device

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(None if self.dense_shape is None else self.dense_shape.spec.as_sizes)

    def consumers(self) -> list[Operation]:
        parts = self._components()
        return list(dict.fromkeys(op for part in parts for op in part.consumers()))

    def _as_tensor(self) -> Tensor:
        if self._internals.dense is not None:
            return self._internals.dense
        if self.dense_shape is None:
            raise ValueError(f"{self!r} has no dense_shape, so it cannot become a tensor.")
        with self.graph.as_default():
            wide = accumulating_dtype(self.dtype, most_repeats(self.indices))
            zeros = sources.zeros(self.dense_shape, wide)
            return cast(add_rows(zeros, cast(self.values, wide), self.indices), self.dtype)

    def _components(self) -> list[Tensor]:
        return [x for x in (self.values, self.indices, self.dense_shape) if x is not None]

    def _with_components(self, components: Sequence[Tensor], *others: Any) -> IndexedSlices:
        return IndexedSlices(*components)

    @classmethod
    def _fetched(cls, arrays: Sequence[Any]) -> IndexedSlicesValue:
        return IndexedSlicesValue(*arrays)

    def _fed(self, value: Any) -> Sequence[Any]:
        return tuple(value)[: len(self._components())]

    def _component_shapes(self, shape: TensorShape) -> list[TensorShape]:
        return [shape, shape[:1], TensorShape([shape.rank])][: len(self._components())]

    def __neg__(self) -> IndexedSlices:  # type: ignore[override]
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __repr__(self) -> str:
        return f"IndexedSlices(values={self.values}, indices={self.indices})"


@public
def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Tensor | IndexedSlices:
    """Return scalar * x, as `IndexedSlices` if x is.

    >>> tf.scalar_mul(2, [1.0, 2.5]).eval().tolist()
    [2.0, 5.0]
    """
    is_sparse = isinstance(x, IndexedSlices)
    values, factor = operands(x.values if is_sparse else x, scalar)
    if factor.spec.rank not in (0, None):
        raise ValueError(f"scalar_mul takes a scalar first, not {factor.spec}. Use tf.multiply.")
    product = multiply(with_shape(factor, ()), values, name=name)
    return IndexedSlices(product, x.indices, x.dense_shape) if is_sparse else product
