"""Sums of sparse tensors, and their products with dense ones. Repeated indices add up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import NUMBERS
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid, uniform
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.indexing import add_rows, gather
from autodiff.ops.base import formulas, sources
from autodiff.ops.base.calling import either, public
from autodiff.ops.base.complex_numbers import conj_if
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, not_equal, where, where_v2
from autodiff.ops.base.shaping import EXPAND_DIMS, reshape, shape, size, transpose
from autodiff.ops.linalg.matrices import with_elements_as_columns
from autodiff.ops.math.cumulative import cumsum
from autodiff.ops.math.reductions import KEPT_AXES, reduce_any, reduced_spec
from autodiff.ops.sparse.sparse import ROW_ORDER, flat_positions, inside
from autodiff.ops.sparse.sparse_tensor import (
    SparseTensor,
    SparseTensorValue,
    operands_of,
    sparse_sizes,
)

__all__ = [
    "sparse_add",
    "sparse_reduce_sum",
    "sparse_reduce_sum_sparse",
    "sparse_tensor_dense_matmul",
]


def _coalesced(indices: Tensor, *vectors: Tensor) -> list[Tensor]:
    """The distinct indices in order, and for each vector of values its sum at each of them."""
    order = ROW_ORDER(indices)
    rows = gather(indices, order)
    differs = reduce_any(not_equal(rows[1:], rows[:-1]), 1)
    is_first = concat([[True], differs], 0)[: size(order)]
    firsts = where(is_first)[:, 0]
    groups = add_rows(sources.zeros_like(order), cumsum(cast(is_first, dtypes.int64)) - 1, order)
    sums = [add_rows(sources.zeros_like(firsts, v.dtype), v, groups) for v in vectors]
    return [gather(rows, firsts), *sums]


def _dense_spec(indices: Spec, values: Spec, dense_shape: Spec) -> Spec:
    rank = sparse_sizes(indices, values, dense_shape).rank
    sizes = specs.merge_shapes(
        specs.sizes_from(dense_shape), None if rank is None else (None,) * rank
    )
    return Spec(specs.same_dtype(values, among=NUMBERS), sizes)


def _sparse_specs(dense: Spec) -> list[Spec]:
    """The components of a sparse result, of which the number of elements is not known."""
    is_partly_known = dense.shape is not None and dense.shape.count(None) < len(dense.shape)
    return [
        Spec(dtypes.int64, (None, dense.rank)),
        dense.like((None,)),
        Spec(dtypes.int64, (dense.rank,), dense.shape if is_partly_known else None),
    ]


def _same_dense_spec(a: Spec, b: Spec) -> Spec:
    return Spec(specs.same_dtype(a, b), specs.merge_shapes(a.shape, b.shape))


def _infer_add(*inputs: Spec) -> list[Spec]:
    *parts, threshold = inputs
    dense = _same_dense_spec(_dense_spec(*parts[:3]), _dense_spec(*parts[3:]))
    specs.same_dtype(Spec(dense.dtype.real_dtype, ()), threshold)
    specs.with_rank(threshold, 0, "the threshold")
    return _sparse_specs(dense)


_SHAPES_DIFFER = "the two tensors must have the same dense shape"


def _expand_add(*inputs: Tensor) -> list[Tensor]:
    a_indices, a_values, a_shape, b_indices, b_values, b_shape, threshold = inputs
    fits = equal(a_shape, b_shape)
    indices = require(fits, concat([a_indices, b_indices], 0), _SHAPES_DIFFER)
    values = concat([a_values, b_values], 0)
    indices, sums, terms = _coalesced(indices, values, sources.ones_like(values, dtypes.int32))
    kept = where(~((terms > 1) & (abs(sums) < threshold)))[:, 0]
    return [gather(indices, kept), gather(sums, kept), require(fits, a_shape, _SHAPES_DIFFER)]


SPARSE_ADD = Composite("SparseAdd", _expand_add, infer=_infer_add)


def _expand_dense_add(indices: Tensor, values: Tensor, dense_shape: Tensor, b: Tensor) -> Tensor:
    sizes = shape(b, out_type=dtypes.int64)
    indices = inside(require(equal(dense_shape, sizes), indices, _SHAPES_DIFFER), sizes)
    return reshape(add_rows(reshape(b, [-1]), values, flat_positions(indices, sizes)), sizes)


SPARSE_DENSE_ADD = Composite(
    "SparseTensorDenseAdd",
    _expand_dense_add,
    infer=lambda *inputs: _same_dense_spec(_dense_spec(*inputs[:3]), inputs[3]),
)


@public
def sparse_add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Any:
    """Return a + b: sparse if both are, and dense if one of them is.

    Where stored values add up to less than `threshold` in size, a sparse sum stores nothing.

    >>> a = tf.SparseTensor([[0], [2]], [1, 2], [3])
    >>> tf.sparse_add(a, a).values.eval().tolist(), tf.sparse_add(a, [9, 9, 9]).eval().tolist()
    ([2, 4], [10, 9, 11])
    """
    threshold = either("threshold", threshold, "thresh", thresh)
    a_is_sparse, b_is_sparse = (isinstance(x, SparseTensor | SparseTensorValue) for x in (a, b))
    if a_is_sparse and b_is_sparse:
        parts = [*operands_of(a), *operands_of(b)]
        least = as_tensor(0 if threshold is None else threshold, parts[1].dtype.real_dtype)
        return SparseTensor(*SPARSE_ADD.build(*parts, least).outputs)
    if not (a_is_sparse or b_is_sparse):
        raise TypeError("sparse_add needs a SparseTensor. For two dense tensors, use tf.add.")
    if threshold is not None and (graph_of([threshold]) or threshold != 0):
        raise ValueError("sparse_add takes a threshold only when both tensors are sparse.")
    indices, values, dense_shape = operands_of(a if a_is_sparse else b)
    dense = as_tensor(b if a_is_sparse else a, values.dtype)
    return SPARSE_DENSE_ADD(indices, values, dense_shape, dense)


def _infer_sum(indices: Spec, values: Spec, sizes: Spec, axes: Spec, *, keep_dims: bool) -> Spec:
    return reduced_spec(_dense_spec(indices, values, sizes), axes, keep_dims, NUMBERS)


def _expand_sum(
    indices: Tensor, values: Tensor, dense_shape: Tensor, axes: Tensor, *, keep_dims: bool
) -> Tensor:
    kept = KEPT_AXES(size(dense_shape), axes)
    sizes = gather(dense_shape, kept)
    positions = flat_positions(gather(inside(indices, dense_shape), kept, axis=1), sizes)
    flat = add_rows(reshape(sources.zeros(sizes, values.dtype), [-1]), values, positions)
    return EXPAND_DIMS(reshape(flat, sizes), axes) if keep_dims else reshape(flat, sizes)


def _expand_sparse_sum(
    indices: Tensor, values: Tensor, dense_shape: Tensor, axes: Tensor, *, keep_dims: bool
) -> list[Tensor]:
    kept, indices = KEPT_AXES(size(dense_shape), axes), inside(indices, dense_shape)
    if not keep_dims:
        return [*_coalesced(gather(indices, kept, axis=1), values), gather(dense_shape, kept)]
    is_kept = reduce_any(equal(sources.range(size(dense_shape))[:, None], kept), 1)
    return [*_coalesced(where_v2(is_kept, indices, 0), values), where_v2(is_kept, dense_shape, 1)]


SPARSE_SUM = Composite("SparseReduceSum", _expand_sum, infer=_infer_sum)
SPARSE_SUM_SPARSE = Composite(
    "SparseReduceSumSparse",
    _expand_sparse_sum,
    infer=lambda *inputs, keep_dims: _sparse_specs(_infer_sum(*inputs, keep_dims=keep_dims)),
)


def _summed(
    composite: Composite, sp_input: Any, axis: Any, reduction_axes: Any, keepdims: bool | None
) -> tuple[Tensor, ...]:
    indices, values, dense_shape = operands_of(sp_input)
    axis = either("axis", axis, "reduction_axes", reduction_axes)
    if axis is None:
        axis = sources.range(size(dense_shape))
    elif not graph_of([axis]):
        axis = list(dict.fromkeys(np.ravel(axis).tolist()))
    op = composite.build(indices, values, dense_shape, as_indices(axis), keep_dims=bool(keepdims))
    return tuple(op.outputs)


@public
def sparse_reduce_sum(
    sp_input: Any, axis: Any = None, keepdims: bool | None = None, reduction_axes: Any = None
) -> Tensor:
    """Return the sum over the given axes, or over all, as a dense tensor.

    >>> x = tf.SparseTensor([[0, 1], [2, 0], [2, 1]], [1, 2, 3], [3, 2])
    >>> tf.sparse_reduce_sum(x, 1).eval().tolist()
    [1, 0, 5]
    """
    return _summed(SPARSE_SUM, sp_input, axis, reduction_axes, keepdims)[0]


@public
def sparse_reduce_sum_sparse(
    sp_input: Any, axis: Any = None, keepdims: bool | None = None, reduction_axes: Any = None
) -> SparseTensor:
    """Return the sum over the given axes, or over all, as a sparse tensor.

    >>> x = tf.SparseTensor([[0, 1], [2, 0], [2, 1]], [1, 2, 3], [3, 2])
    >>> sums = tf.sparse_reduce_sum_sparse(x, 1).eval()
    >>> sums.indices.tolist(), sums.values.tolist()
    ([[0], [2]], [1, 5])
    """
    return SparseTensor(*_summed(SPARSE_SUM_SPARSE, sp_input, axis, reduction_axes, keepdims))


@public
def with_dense(operation: Callable[..., Tensor], sparse: SparseTensor, other: Any) -> SparseTensor:
    """Combine each stored value with the element that `other` broadcasts to its place."""
    indices, values, dense_shape = operands_of(sparse)
    values, dense = with_shape(values, (None,)), as_tensor(other, values.dtype)
    if dense.spec.rank == 0:
        return sparse.with_values(operation(values, dense))
    sizes = shape(dense, out_type=dtypes.int64)
    message = "the dense tensor must broadcast to the shape of the sparse one"
    if not specs.compatible(
        specs.broadcast_shapes(sparse.shape.sizes, dense.spec.shape), sparse.shape.sizes
    ):
        raise ValueError(f"In {sparse.shape} and {dense.shape}, {message}.")
    extra = size(dense_shape) - size(sizes)
    sizes = concat([sources.ones([require(extra >= 0, extra, message)], dtypes.int64), sizes], 0)
    indices = require(equal(sizes, 1) | equal(sizes, dense_shape), indices, message)
    positions = flat_positions(where_v2(equal(sizes, 1), 0, inside(indices, dense_shape)), sizes)
    picked = gather(reshape(dense, [-1]), with_shape(positions, values.spec.shape))
    return sparse.with_values(operation(values, picked))


def _infer_product(
    indices: Spec, values: Spec, dense_shape: Spec, b: Spec, *, adjoint_a: bool, adjoint_b: bool
) -> Spec:
    if (rank := sparse_sizes(indices, values, dense_shape).rank) not in (None, 2):
        raise ValueError(f"the sparse tensor must have rank 2, not {rank}")
    rows, inner = (specs.sizes_from(dense_shape) or (None, None))[:: -1 if adjoint_a else 1]
    b_inner, columns = specs.with_rank(b, 2, "the dense tensor")[:: -1 if adjoint_b else 1]
    if not specs.compatible((inner,), (b_inner,)):
        raise ValueError(f"the inner sizes {inner} and {b_inner} differ")
    return Spec(specs.same_dtype(values, b, among=dtypes.NUMBERS), (rows, columns))


def sparse_product(
    indices: Array, values: Array, dense_shape: Array, b: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Any:
    import scipy.sparse

    if adjoint_a:
        indices, dense_shape = indices[:, ::-1], dense_shape[::-1]
    right, sizes = b.T if adjoint_b else b, tuple(dense_shape.tolist())
    if sizes[1] != len(right):
        raise ValueError(f"the inner sizes {sizes[1]} and {len(right)} differ")
    for entry, axis in np.argwhere((indices < 0) | (indices >= dense_shape))[:1]:
        raise IndexError(f"index {indices[entry, axis]} is not in [0, {sizes[axis]})")
    wide = np.float32 if b.dtype == np.float16 else b.dtype
    left = scipy.sparse.coo_array((values.astype(wide), tuple(indices.T)), sizes)
    product = left @ right.astype(wide, copy=False)
    return np.asarray(product, b.dtype).reshape(sizes[0], right.shape[1])


def _native_product(
    writer: Writer,
    result: Spec,
    indices: Grid,
    values: Grid,
    dense_shape: Grid,
    b: Grid,
    *,
    adjoint_a: bool,
    adjoint_b: bool,
) -> Grid:
    rows, columns = result.static_shape
    right, inner_size = writer.reusable(b), b.shape[1 if adjoint_b else 0]
    output = writer.fill(writer.allocate(result), uniform(result, 0))
    with writer.loop(values.size) as entry:
        row = writer.checked_index(indices[entry, 1 if adjoint_a else 0], rows)
        inner = writer.checked_index(indices[entry, 0 if adjoint_a else 1], inner_size)
        value = writer.compute(values[[entry]], result.dtype)
        with writer.loop(columns, independent=True) as column:
            target = output[row, column]
            element = right[(column, inner) if adjoint_b else (inner, column)]
            writer.assign(target, target + value * element)
    return output


def _product_form(
    sympy: Any,
    indices: Array,
    values: Array,
    dense_shape: Array,
    b: Array,
    *,
    adjoint_a: bool,
    adjoint_b: bool,
) -> Array:
    dense = np.zeros(dense_shape, object)
    np.add.at(dense.reshape(-1), np.ravel_multi_index(tuple(indices.T), dense.shape), values)
    return formulas.product(sympy, dense, b, adjoint_a, adjoint_b)


def _batched_product(batch: Batch, *inputs: Tensor, adjoint_a: bool, adjoint_b: bool) -> Blocks:
    """The elements' own sparse matrices are stacked, along a diagonal if each has its own `b`."""
    indices, values, dense_shape, b = inputs
    sizes, right = batch.shared(dense_shape), batch.aligned(b, 2)
    right = batch.moved(right, -1, -2) if adjoint_b else right

    def product(*operands: Tensor) -> Tensor:
        return batch.again(*operands, adjoint_b=False)[0]

    if not (batch.varies(indices) or batch.varies(values)):
        sparse = batch.shared(indices), batch.shared(values), sizes
        return with_elements_as_columns(batch, right, lambda columns: product(*sparse, columns))
    outer = 1 if adjoint_a else 0
    steps = sizes * as_tensor([int(k == outer or batch.varies(b)) for k in (0, 1)], dtypes.int64)
    apart = inside(batch.block(indices), sizes) + batch.numbers(2) * steps
    rows = product(
        batch.folded(apart),
        batch.folded(batch.block(values)),
        sizes + steps * (cast(batch.count, dtypes.int64) - 1),
        batch.folded(right) if batch.varies(b) else right,
    )
    return reshape(rows, [batch.count, cast(sizes[outer], dtypes.int32), shape(rows)[1]])


SPARSE_MATMUL = Primitive(
    "SparseTensorDenseMatMul",
    _infer_product,
    numpy=sparse_product,
    native=_native_product,
    constant_inputs=(2,),
    any_size=True,
    size_inputs=(2,),
    fresh=True,
    can_fail=True,
    sympy=_product_form,
    batching=_batched_product,
)
"""Its flags only transpose. The public function conjugates."""


@public
def sparse_tensor_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """Return the dense product of two matrices, of which either one is sparse.

    >>> a = tf.SparseTensor([[0, 1], [1, 0]], [2, 3], [2, 2])
    >>> tf.sparse_tensor_dense_matmul(a, [[1], [10]]).eval().tolist()
    [[20], [3]]
    """
    if isinstance(b, SparseTensor | SparseTensorValue):
        if isinstance(sp_a, SparseTensor | SparseTensorValue):
            raise TypeError("Only one matrix may be sparse. Use tf.sparse_tensor_to_dense on one.")
        swapped = sparse_tensor_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a)
        return transpose(swapped, name=name, conjugate=True)
    indices, values, dense_shape = operands_of(sp_a)
    adjoints = {"adjoint_a": bool(adjoint_a), "adjoint_b": bool(adjoint_b)}
    values, dense = conj_if(adjoint_a, values), conj_if(adjoint_b, as_tensor(b, values.dtype))
    return SPARSE_MATMUL(indices, values, dense_shape, dense, name=name, **adjoints)
