"""Putting the elements of a sparse tensor in order, and writing it out as a dense one."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, by_expansion
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.reordering import invert_permutation
from autodiff.ops.arrays.scattering import numbered_tuples, tensor_scatter_nd_update
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, operands
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.math.cumulative import cumprod
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.sparse.sparse_tensor import SparseTensor, operands_of, sparse_sizes

__all__ = ["sparse_reorder", "sparse_tensor_to_dense", "sparse_to_dense", "sparse_transpose"]

OUTSIDE = "an index of the sparse tensor is outside its dense shape"


def inside(indices: Tensor, dense_shape: Tensor) -> Tensor:
    """The indices, in a run where each of them lies within the shape."""
    return require((indices >= 0) & (indices < dense_shape), indices, OUTSIDE)


def flat_positions(indices: Tensor, dense_shape: Tensor) -> Tensor:
    """Where each index falls among the elements of the dense tensor, in row-major order."""
    return reduce_sum(indices * cumprod(dense_shape, exclusive=True, reverse=True), 1)


def row_order(indices: Array) -> Any:
    order = np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))
    return order.astype(np.int64)


def _batched_order(batch: Batch, indices: Tensor) -> Blocks:
    rows = numbered_tuples(batch, indices)
    order = batch.unfolded(batch.again(batch.folded(rows))[0], rows)
    return order - batch.numbers(1) * shape(rows, out_type=dtypes.int64)[1]


ROW_ORDER = Primitive(
    "RowOrder",
    lambda indices: Spec(dtypes.int64, specs.with_rank(indices, 2, "indices")[:1]),
    numpy=row_order,
    fresh=True,
    batching=_batched_order,
)
"""The stable order that sorts the rows of a matrix. Flat positions could overflow int64."""


def _infer_reorder(indices: Spec, values: Spec, dense_shape: Spec) -> list[Spec]:
    stored, rank = sparse_sizes(indices, values, dense_shape)
    return [indices.like((stored, rank)), values.like((stored,))]


def _expand_reorder(indices: Tensor, values: Tensor, dense_shape: Tensor) -> list[Tensor]:
    order = ROW_ORDER(indices)
    return [gather(indices, order), gather(values, order)]


SPARSE_REORDER = Composite(
    "SparseReorder", _expand_reorder, infer=_infer_reorder, batching=by_expansion
)


@public
def sparse_reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """Return the same sparse tensor with its elements in row-major order.

    >>> shuffled = tf.SparseTensor([[2, 0], [0, 1], [1, 1]], [10, 20, 30], [3, 2])
    >>> tf.sparse_reorder(shuffled).values.eval().tolist()
    [20, 30, 10]
    """
    indices, values, dense_shape = operands_of(sp_input)
    indices, values = SPARSE_REORDER.build(indices, values, dense_shape, name=name).outputs
    return SparseTensor(indices, values, dense_shape)


def _checked_permutation(perm: Tensor, dense_shape: Tensor) -> Tensor:
    (count,), rank = specs.with_rank(perm.spec, 1, "perm"), dense_shape.spec.size
    known = perm.spec.integers
    if not specs.compatible((count,), (rank,)) or (known and set(known) != set(range(len(known)))):
        raise ValueError(f"perm must name each axis once, counting from 0, but is {known or perm}.")
    has_all = equal(size(perm), size(dense_shape))
    perm = require(has_all, perm, "perm must have one element for each axis")
    # Inverting it is what finds a repeated axis in a run.
    return perm if perm.spec.is_known else invert_permutation(invert_permutation(perm))


@public
def sparse_transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """Return the sparse tensor with its axes in the order `perm`, or reversed, and reordered.

    >>> x = tf.SparseTensor([[0, 2], [1, 0]], [10, 20], [2, 3])
    >>> tf.sparse_transpose(x).indices.eval().tolist()
    [[0, 1], [2, 0]]
    """
    with name_scope(name, "SparseTranspose"):
        indices, values, dense_shape = operands_of(sp_input)
        if perm is None:
            order = sources.range(size(dense_shape) - 1, -1, -1)
        else:
            order = _checked_permutation(as_indices(perm), dense_shape)
        moved = SparseTensor(gather(indices, order, axis=1), values, gather(dense_shape, order))
        return sparse_reorder(moved)


def _infer_to_dense(
    indices: Spec, output_shape: Spec, values: Spec, default: Spec, *, validate_indices: bool
) -> Spec:
    specs.same_dtype(indices, output_shape, among=dtypes.INDICES)
    specs.with_rank(default, 0, "the default value")
    specs.with_rank(output_shape, 1, "the output shape")
    if (indices.rank or 0) > 2 or (values.rank or 0) > 1:
        raise ValueError("the indices may have rank 2 at most, and the values rank 1")
    matrix = None if indices.shape is None else (*indices.shape, 1, 1)[:2]
    vector = None if values.rank == 0 else values.shape
    as_int64 = Spec(dtypes.int64, output_shape.shape)
    rank = sparse_sizes(as_int64.like(matrix), values.like(vector), as_int64).rank
    sizes = specs.sizes_from(output_shape)
    if sizes is None and rank is not None:
        sizes = (None,) * rank
    return Spec(specs.same_dtype(values, default), sizes)


def _expand_to_dense(
    indices: Tensor,
    output_shape: Tensor,
    values: Tensor,
    default: Tensor,
    *,
    validate_indices: bool,
) -> Tensor:
    sizes = cast(output_shape, dtypes.int64)
    stored = concat([shape(indices), [1]], 0)[0]
    indices = reshape(cast(indices, dtypes.int64), [stored, size(sizes)])
    positions = flat_positions(inside(indices, sizes), sizes)
    if validate_indices:
        steps = positions[1:] - positions[:-1]
        is_sorted = "the indices are out of order; sort them with tf.sparse_reorder"
        positions = require(steps >= 0, positions, is_sorted)
        positions = require(steps > 0, positions, "an index is repeated")
    background = reshape(sources.fill(output_shape, default), [-1])
    flat = tensor_scatter_nd_update(background, positions[:, None], broadcast_to(values, [stored]))
    return reshape(flat, output_shape)


SPARSE_TO_DENSE = Composite("SparseToDense", _expand_to_dense, infer=_infer_to_dense)


@public
def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return a tensor that has the values at the indices, and `default_value` elsewhere.

    The indices must be in order and distinct. Without `validate_indices` they need not be, and the
    last value for an index wins. One scalar may stand for all the values.

    >>> tf.sparse_to_dense([0, 2], [4], 7, -1).eval().tolist()
    [7, -1, 7, -1]
    """
    has_tensor = any(isinstance(x, Tensor) for x in (sparse_indices, output_shape))
    indices, sizes = operands(
        sparse_indices, output_shape, hint=None if has_tensor else dtypes.int64
    )
    values, default = operands(sparse_values, default_value)
    return SPARSE_TO_DENSE(
        indices, sizes, values, default, validate_indices=bool(validate_indices), name=name
    )


@public
def sparse_tensor_to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """Return the dense tensor, with `default_value`, or else zero, where nothing is stored.

    >>> tf.sparse_tensor_to_dense(tf.SparseTensor([[0, 1]], [5], [2, 2])).eval().tolist()
    [[0, 5], [0, 0]]
    """
    indices, values, dense_shape = operands_of(sp_input)
    default = sources.zeros([], values.dtype) if default_value is None else default_value
    return sparse_to_dense(
        indices, dense_shape, values, as_tensor(default, values.dtype), validate_indices, name
    )
