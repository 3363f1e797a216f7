"""Inverses, linear systems and least squares, by LAPACK. Batches of the two sides broadcast.

An op's attribute `adjoint` only transposes, which keeps it holomorphic. Its function conjugates.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, on_broadcast_axes, on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import solving as native_solving
from autodiff.loops.kernels.least_squares import ridge_solve
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj_if
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros
from autodiff.ops.linalg.matrices import (
    agreed,
    batched,
    in_float64,
    infer_square,
    matrix_sizes,
    nan_unless_finite,
    square_size,
    with_elements_as_columns,
)

__all__ = [
    "cholesky_solve",
    "matrix_inverse",
    "matrix_solve",
    "matrix_solve_ls",
    "matrix_triangular_solve",
]


def unless_singular(function: Any, matrix: Array, *others: Array) -> Any:
    if np.isnan(matrix).any():
        raise ValueError("the matrix is not invertible: it holds NaN")
    try:
        return in_float64(function, matrix, *others)
    except np.linalg.LinAlgError:
        raise ValueError("the matrix is not invertible: it is singular") from None


def inverse_matrices(x: Array, *, adjoint: bool) -> Any:
    return unless_singular(np.linalg.inv, x.mT if adjoint else x)


MATRIX_INVERSE = Primitive(
    "MatrixInverse",
    infer_square,
    numpy=inverse_matrices,
    native=native_solving.inverse,
    any_size=True,
    calls=18,
    fresh=True,
    can_fail=True,
    sympy=formulas.solution,
    batching=on_last_axes,
)


@public
def matrix_inverse(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """Return the inverse of each matrix, or with `adjoint` of its conjugate transpose.

    >>> tf.matrix_inverse([[2.0, 1.0], [1.0, 1.0]]).eval().tolist()
    [[1.0, -1.0], [-1.0, 2.0]]
    """
    return MATRIX_INVERSE(conj_if(adjoint, as_tensor(input)), adjoint=bool(adjoint), name=name)


_BOTH_ROWS = "the rows of the matrix and of the right-hand side"


def _infer_solve(matrix: Spec, rhs: Spec, **_: Any) -> Spec:
    specs.same_dtype(matrix, rhs)
    (batch, size), (other, rows, columns) = square_size(matrix), matrix_sizes(rhs)
    size = agreed(size, rows, _BOTH_ROWS)
    return batched(rhs, specs.broadcast_shapes(batch, other), size, columns)


def solve_systems(matrix: Array, rhs: Array, *, adjoint: bool) -> Any:
    return unless_singular(np.linalg.solve, matrix.mT if adjoint else matrix, rhs)


def _batched_solve(batch: Batch, matrix: Tensor, rhs: Tensor, **_: bool) -> Blocks:
    """A matrix that the elements share is factored once."""
    if batch.varies(matrix):
        return on_broadcast_axes(batch, matrix, rhs)
    return with_elements_as_columns(
        batch, batch.block(rhs), lambda columns: batch.again(batch.shared(matrix), columns)[0]
    )


MATRIX_SOLVE = Primitive(
    "MatrixSolve",
    _infer_solve,
    numpy=solve_systems,
    native=native_solving.solve,
    any_size=True,
    calls=22,
    fresh=True,
    can_fail=True,
    sympy=formulas.solution,
    batching=_batched_solve,
)


@public
def matrix_solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """Return the x for which `matrix @ x` is `rhs`. `adjoint` takes its conjugate transpose.

    >>> tf.matrix_solve([[2.0, 1.0], [1.0, 1.0]], [[3.0], [2.0]]).eval().tolist()
    [[1.0], [1.0]]
    """
    matrix, rhs = operands(matrix, rhs)
    return MATRIX_SOLVE(conj_if(adjoint, matrix), rhs, adjoint=bool(adjoint), name=name)


def substituted(matrix: Array, rhs: Array, lower: bool) -> Any:
    """The solution for one triangle of finite matrices in double precision."""
    if matrix.shape[-1] <= 32 or not rhs.size:
        # NumPy takes the batch in one call, and an upper triangle is its own LU decomposition.
        order = np.s_[:: -1 if lower else 1]
        upper = np.triu(matrix[..., order, order])
        return np.linalg.solve(upper, rhs[..., order, :])[..., order, :].copy()
    batch = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
    matrix, result = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, rhs))
    result = result.copy()
    for k in np.ndindex(batch):
        result[k] = substituted_by_blas(matrix[k], result[k], lower)
    return result


def substituted_by_blas(matrix: Array, rhs: Array, lower: bool) -> Any:
    """May overwrite `rhs`. BLAS reads columns, so it gets whichever transposes need no copy."""
    from scipy.linalg.blas import get_blas_funcs

    trsm, trsv = get_blas_funcs(("trsm", "trsv"), (matrix,))
    flips = not matrix.flags.f_contiguous
    stored, lower = matrix.T if flips else matrix, lower != flips
    if rhs.shape[1] == 1:
        return trsv(stored, rhs[:, 0], lower=lower, trans=flips)[:, None]
    return trsm(1.0, stored, rhs.T, side=1, lower=lower, trans_a=not flips, overwrite_b=True).T


def solve_triangles(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Any:
    if not np.diagonal(matrix, 0, -2, -1).all():
        raise ValueError("the triangular matrix is singular: it has a zero on its diagonal")
    if not np.isfinite(matrix).all():
        matrix = np.tril(matrix) if lower else np.triu(matrix)
    return nan_unless_finite(
        lambda a, b: substituted(a, b, lower != adjoint), matrix.mT if adjoint else matrix, rhs
    )


MATRIX_TRIANGULAR_SOLVE = Primitive(
    "MatrixTriangularSolve",
    _infer_solve,
    numpy=solve_triangles,
    native=native_solving.triangular_solve,
    any_size=True,
    calls=40,
    fresh=True,
    can_fail=True,
    sympy=lambda sympy, matrix, rhs, *, lower, adjoint: formulas.solution(
        sympy, (np.tril if lower else np.triu)(matrix), rhs, adjoint=adjoint
    ),
    batching=_batched_solve,
)


@public
def matrix_triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Return what `matrix_solve` does, for the lower or the upper triangle of the matrix alone.

    >>> tf.matrix_triangular_solve([[1.0, 9.0], [1.0, 2.0]], [[1.0], [5.0]]).eval().tolist()
    [[1.0], [2.0]]
    """
    matrix, rhs = operands(matrix, rhs)
    return MATRIX_TRIANGULAR_SOLVE(
        conj_if(adjoint, matrix), rhs, lower=bool(lower), adjoint=bool(adjoint), name=name
    )


@public
def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """Return the x for which `matrix @ x` is `rhs`, given `chol = cholesky(matrix)`.

    >>> tf.cholesky_solve(tf.cholesky([[4.0]]), [[8.0]]).eval().tolist()
    [[2.0]]
    """
    with name_scope(name, "cholesky_solve") as scope:
        chol, rhs = operands(chol, rhs)
        halfway = matrix_triangular_solve(chol, rhs)
        return matrix_triangular_solve(chol, halfway, adjoint=True, name=scope)


def _infer_ridge(a: Spec, b: Spec, c: Spec, penalty: Spec, *, fast: bool) -> list[Spec]:
    specs.same_dtype(a, b, c)
    specs.same_dtype(penalty, among=(a.dtype.real_dtype,))
    specs.with_rank(penalty, 0, "l2_regularizer")
    (first, rows, columns), (second, b_rows, count) = matrix_sizes(a), matrix_sizes(b)
    third, c_rows, c_count = matrix_sizes(c)
    agreed(columns, c_rows, "the columns of the matrix and the rows of the solution")
    agreed(count, c_count, "the columns of the right-hand side and of the solution")
    batch = specs.broadcast_shapes(first, second, third)
    return [batched(a, batch, n, count) for n in (columns, agreed(rows, b_rows, _BOTH_ROWS))]


def ridge_by_cholesky(a: Array, b: Array, c: Array, penalty: Array) -> Any:
    try:
        factor = np.linalg.cholesky(a.mT.conj() @ a + penalty * np.eye(a.shape[-1]))
    except np.linalg.LinAlgError:
        raise ValueError(
            "the normal equations are not positive definite: the matrix is not of full rank. "
            "Pass fast=False, or a positive l2_regularizer"
        ) from None
    x = substituted(factor.mT.conj(), substituted(factor, a.mT.conj() @ b - c, True), False)
    return x, b - a @ x


def ridge_by_svd(rounding: float, a: Array, b: Array, c: Array, penalty: Array) -> Any:
    u, values, vt = np.linalg.svd(a, full_matrices=False)
    s = values[..., None]
    cutoff = rounding * a.shape[-1] + np.finfo(np.float64).eps * a.shape[-2]
    is_lost = (s <= cutoff * s[..., :1, :]) & (penalty == 0)
    inverse = np.where(is_lost, 0, 1 / (s + np.where(penalty == 0, 0, penalty / s)))
    # Without full rank, b has a solution of least norm, but c has none.
    from_c = np.where(is_lost, np.nan if c.any() else 0, (vt @ c) / (s * s + penalty))
    from_b = u.mT.conj() @ b
    return vt.mT.conj() @ (inverse * from_b - from_c), b - u @ (inverse * (s * from_b - vt @ c))


def ridge_solution(a: Array, b: Array, c: Array, penalty: Array, *, fast: bool) -> Any:
    if a.shape[-2] < a.shape[-1]:
        y, x = ridge_solution(a.mT.conj(), -c, b, penalty, fast=fast)
        return x, -y
    if fast:
        return nan_unless_finite(ridge_by_cholesky, a, b, c, penalty)
    rounding = float(np.finfo(a.dtype).eps)
    return nan_unless_finite(lambda *given: ridge_by_svd(rounding, *given), a, b, c, penalty)


def _batched_ridge(batch: Batch, *inputs: Tensor, **_: bool) -> Blocks:
    *matrices, penalty = inputs
    rank = max(x.spec.rank or 0 for x in matrices)
    return batch.again(*(batch.aligned(x, rank) for x in matrices), batch.shared(penalty))


RIDGE_SOLVE = Primitive(
    "RidgeSolve",
    _infer_ridge,
    numpy=ridge_solution,
    native=ridge_solve,
    any_size=True,
    calls=70,
    fresh=True,
    can_fail=True,
    batching=_batched_ridge,
)
"""The x and y for which `p y + a x = b` and `aᴴ y - q x = c`.

(p, q) is (1, penalty) for a tall or square matrix, and (penalty, 1) for a wide one. With c = 0, x
solves the least squares problem. The system is Hermitian, so its gradient is the same op again.
"""


def _infer_least_squares(matrix: Spec, rhs: Spec, penalty: Spec, *, fast: bool) -> Spec:
    specs.same_dtype(penalty, among=dtypes.FLOATS)
    real = Spec(matrix.dtype.real_dtype, penalty.shape)
    return _infer_ridge(matrix, rhs, rhs.like((None, None)), real, fast=fast)[0]


def _expand_least_squares(matrix: Tensor, rhs: Tensor, penalty: Tensor, *, fast: bool) -> Tensor:
    nothing = zeros([shape(matrix)[-1], shape(rhs)[-1]], matrix.dtype)
    return RIDGE_SOLVE(matrix, rhs, nothing, cast(penalty, matrix.dtype.real_dtype), fast=fast)


MATRIX_SOLVE_LS = Composite("MatrixSolveLs", _expand_least_squares, infer=_infer_least_squares)


@public
def matrix_solve_ls(
    matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """Return the x of least norm that minimizes `|matrix @ x - rhs|² + l2_regularizer |x|²`.

    `fast` solves the normal equations, which needs full rank or a positive regularizer. Otherwise
    the SVD takes any rank, but below full rank the gradient with respect to the matrix is NaN.

    >>> tf.matrix_solve_ls([[1.0], [1.0]], [[1.0], [3.0]]).eval().tolist()
    [[2.0]]
    """
    matrix, rhs = operands(matrix, rhs)
    penalty = as_tensor(l2_regularizer, dtypes.float64)
    return MATRIX_SOLVE_LS(matrix, rhs, penalty, fast=bool(fast), name=name)
