"""The product of a sparse matrix and a dense one."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid, uniform
from autodiff.loops.writer import Writer
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.transposing import transpose
from autodiff.ops.sparse.sparse_tensor import (
    SparseTensor,
    SparseTensorValue,
    operands_of,
    sparse_sizes,
)

__all__ = ["sparse_tensor_dense_matmul"]


def _infer(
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


def _native(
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


def _form(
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


SPARSE_MATMUL = Primitive(
    "SparseTensorDenseMatMul",
    _infer,
    numpy=sparse_product,
    native=_native,
    constant_inputs=(2,),
    fresh=True,
    can_fail=True,
    sympy=_form,
)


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
        return transpose(swapped, name=name)
    indices, values, dense_shape = operands_of(sp_a)
    adjoints = {"adjoint_a": bool(adjoint_a), "adjoint_b": bool(adjoint_b)}
    dense = as_tensor(b, values.dtype)
    return SPARSE_MATMUL(indices, values, dense_shape, dense, name=name, **adjoints)
