"""The LU decomposition with partial pivoting, and what can be had from its factors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import solving as native_solving
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, operands
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.diagonals import matrix_band_part
from autodiff.ops.linalg.matrices import batched, square_size
from autodiff.ops.linalg.products import matmul
from autodiff.ops.linalg.solving import matrix_triangular_solve
from autodiff.ops.math.reductions import reduce_any


def _infer(x: Spec, *, output_idx_type: DType) -> list[Spec]:
    if output_idx_type not in dtypes.INDICES:
        raise TypeError(f"output_idx_type must be int32 or int64, not {output_idx_type.name}")
    batch, size = square_size(x)
    return [batched(x, batch, size, size), batched(x, batch, size)._replace(dtype=output_idx_type)]


def packed_factors(x: Array, *, output_idx_type: Any) -> Any:
    from scipy import linalg

    if not x.size:
        return x.copy(), np.zeros(x.shape[:-1], output_idx_type)
    if np.isnan(x).any():
        raise ValueError("the matrix is not invertible: it holds NaN")
    wide = x.astype(np.result_type(x, np.float64))
    places, lower, upper = linalg.lu(wide, check_finite=False, p_indices=True)
    if not np.diagonal(upper, 0, -2, -1).all():
        raise ValueError("the matrix is not invertible: it is singular")
    return (np.tril(lower, -1) + upper).astype(x.dtype), places.argsort(-1).astype(output_idx_type)


LU = Primitive(
    "Lu",
    _infer,
    numpy=packed_factors,
    native=native_solving.lu,
    any_size=True,
    calls=60,
    fresh=True,
    can_fail=True,
    batching=on_last_axes,
)


class Lu(NamedTuple):
    lu: Tensor
    p: Tensor


@public
def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Lu:
    """Return the triangular factors of each matrix, packed into one, and the order `p` of its rows.

    `L @ U` is `input[p]`. U is the upper triangle, and L is the rest with ones on its diagonal.
    A singular matrix raises.

    >>> [part.eval().tolist() for part in tf.linalg.lu([[1.0, 4.0], [2.0, 2.0]])]
    [[[2.0, 2.0], [0.5, 3.0]], [1, 0]]
    """
    index_dtype = dtypes.as_dtype(output_idx_type)
    return Lu(*LU.build(as_tensor(input), output_idx_type=index_dtype, name=name).outputs)


def unpacked(lower_upper: Tensor) -> tuple[Tensor, Tensor]:
    square_size(lower_upper.spec)
    places = sources.range(shape(lower_upper)[-1])
    lower = where_v2(equal(places[:, None], places), 1, matrix_band_part(lower_upper, -1, 0))
    return lower, matrix_band_part(lower_upper, 0, -1)


def permutation_matrix(perm: Any, dtype: DType) -> Tensor:
    """The P for which `P @ x` is `x[perm]`."""
    order = as_indices(perm)
    is_taken = equal(order[..., None], cast(sources.range(shape(order)[-1]), order.dtype))
    message = "perm must hold the number of each row once"
    return cast(require(reduce_any(is_taken, -2), is_taken, message), dtype)


def _substituted(lower_upper: Tensor, rhs: Tensor, name: str) -> Tensor:
    halfway = matrix_triangular_solve(unpacked(lower_upper)[0], rhs)
    return matrix_triangular_solve(lower_upper, halfway, lower=False, name=name)


@public
def lu_solve(
    lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Return the x for which `matrix @ x` is `rhs`, given `lower_upper, perm = lu(matrix)`.

    `validate_args` is only a hint: the arguments are always checked.

    >>> tf.linalg.lu_solve(*tf.linalg.lu([[1.0, 4.0], [2.0, 2.0]]), [[5.0], [4.0]]).eval().tolist()
    [[1.0], [1.0]]
    """
    with name_scope(name, "lu_solve") as scope:
        lower_upper, rhs = operands(lower_upper, rhs)
        return _substituted(lower_upper, matmul(permutation_matrix(perm, rhs.dtype), rhs), scope)


@public
def lu_matrix_inverse(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Return the inverse of each matrix, given `lower_upper, perm = lu(matrix)`.

    >>> tf.linalg.lu_matrix_inverse(*tf.linalg.lu([[1.0, 1.0], [2.0, 1.0]])).eval().tolist()
    [[-1.0, 1.0], [2.0, -1.0]]
    """
    with name_scope(name, "lu_matrix_inverse") as scope:
        lower_upper = as_tensor(lower_upper)
        return _substituted(lower_upper, permutation_matrix(perm, lower_upper.dtype), scope)


@public
def lu_reconstruct(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Return each matrix, given `lower_upper, perm = lu(matrix)`.

    >>> tf.linalg.lu_reconstruct([[2.0, 2.0], [0.5, 3.0]], [1, 0]).eval().tolist()
    [[1.0, 4.0], [2.0, 2.0]]
    """
    with name_scope(name, "lu_reconstruct") as scope:
        product = matmul(*unpacked(as_tensor(lower_upper)))
        return matmul(permutation_matrix(perm, product.dtype), product, True, name=scope)
