"""What the ops on batches of matrices share: shape rules, the transpose, and guards for LAPACK."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.batches import Batch
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj_if
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import rank, reshape, shape, size, transpose

__all__ = ["matrix_transpose"]

Size = int | None


def matrix_sizes(x: Spec, among: tuple[DType, ...] = dtypes.INEXACT) -> tuple[Shape, Size, Size]:
    """The shape of the batch, and the rows and columns of each matrix."""
    specs.same_dtype(x, among=among)
    if x.shape is None:
        return None, None, None
    if len(x.shape) < 2:
        raise ValueError(f"a matrix, or a batch of them, must have rank 2 or more, not {x}")
    return x.shape[:-2], x.shape[-2], x.shape[-1]


def square_size(x: Spec) -> tuple[Shape, Size]:
    """The shape of the batch, and the size of each square matrix."""
    batch, rows, columns = matrix_sizes(x)
    return batch, agreed(rows, columns, "the rows and columns of a square matrix")


def agreed(first: Size, second: Size, what: str) -> Size:
    if not specs.compatible((first,), (second,)):
        raise ValueError(f"{what} must be as many, not {first} and {second}")
    return second if first is None else first


def batched(x: Spec, batch: Shape, *sizes: Size) -> Spec:
    return x.like(None if batch is None else (*batch, *sizes))


def infer_square(x: Spec, *_: Spec, **__: Any) -> Spec:
    batch, rows = square_size(x)
    return batched(x, batch, rows, rows)


def infer_alike(*given: Spec) -> Spec:
    """For square matrices of one shape."""
    specs.same_dtype(*given)
    return infer_square(given[0].like(reduce(specs.merge_shapes, (x.shape for x in given))))


def element_count(sizes: Tensor) -> Tensor:
    """The product of a vector of sizes."""
    # A broadcast scalar takes no memory, and its size is known as soon as the sizes are.
    return size(broadcast_to(False, sizes))


def with_elements_as_columns(
    batch: Batch, block: Tensor, linear_map: Callable[[Tensor], Tensor]
) -> Tensor:
    """One call of a function that takes each column by itself, for a block of matrices."""
    apart = batch.moved(block, 0, -2)
    columns = shape(block)[-1]
    found = linear_map(reshape(apart, concat([shape(apart)[:-2], [batch.count * columns]], 0)))
    return batch.moved(
        reshape(found, concat([shape(found)[:-1], [batch.count, columns]], 0)), -2, 0
    )


def in_float64(function: Callable[..., Any], *arrays: Array) -> Any:
    """The function's result, or its results, in the first array's precision. They are computed in
    float64 or complex128, since LAPACK has no float16."""
    real = arrays[0].real.dtype

    def narrowed(result: Array) -> Array:
        dtype = np.result_type(real, np.complex64) if result.dtype.kind == "c" else real
        return result.astype(dtype, copy=False)

    results = function(*(np.asarray(x, np.result_type(x, np.float64)) for x in arrays))
    return tuple(map(narrowed, results)) if isinstance(results, tuple) else narrowed(results)


def nan_unless_finite(function: Callable[..., Any], x: Array, *others: Array) -> Any:
    """Like `in_float64`, with NaN for each matrix of `x` that is not finite.

    Given such a matrix, LAPACK may fail the whole batch, or never return.
    """
    finite: Any = np.isfinite(x).all((-2, -1), keepdims=True)
    if finite.all():
        return in_float64(function, x, *others)
    harmless = np.where(finite, x, np.eye(*x.shape[-2:], dtype=x.dtype))
    results = in_float64(function, harmless, *others)
    for result in results if isinstance(results, tuple) else [results]:
        is_vector = result.ndim < x.ndim
        np.copyto(result, np.nan, where=~(finite[..., 0] if is_vector else finite))
    return results


def _expand_transpose(x: Tensor) -> Tensor:
    count = rank(x)
    return transpose(x, concat([sources.range(count - 2), [count - 1, count - 2]], 0))


def _infer_transpose(x: Spec) -> Spec:
    batch, rows, columns = matrix_sizes(x, dtypes.ALL)
    return batched(x, batch, columns, rows)


MATRIX_TRANSPOSE = Composite("MatrixTranspose", _expand_transpose, infer=_infer_transpose)
"""For a tensor whose rank is not known."""


@public
def matrix_transpose(
    a: Any, name: str | None = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    """Return the tensor with its last two axes swapped, and conjugated if `conjugate` says so.

    >>> tf.matrix_transpose(tf.zeros([5, 2, 3])).shape.as_list()
    [5, 3, 2]
    """
    x = conj_if(conjugate, as_tensor(a))
    count = x.spec.rank
    if count is None or count < 2:
        return MATRIX_TRANSPOSE(x, name=name)
    return transpose(x, [*range(count - 2), count - 1, count - 2], name)


@public
def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """Return the conjugate transpose of each matrix, which for real numbers is the transpose.

    >>> tf.linalg.adjoint([[1, 2]]).eval().tolist()
    [[1], [2]]
    """
    return matrix_transpose(matrix, name or "adjoint", conjugate=True)
