"""The rules for the Cholesky and LU decompositions."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.rules.triangles import depths, hermitian_of_lower, onto_lower
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.logic import where_v2
from autodiff.ops.linalg import decompositions as ops
from autodiff.ops.linalg.diagonals import matrix_band_part
from autodiff.ops.linalg.lu import LU, permutation_matrix, unpacked
from autodiff.ops.linalg.matrices import adjoint, matrix_transpose
from autodiff.ops.linalg.products import matmul
from autodiff.ops.linalg.solving import MATRIX_TRIANGULAR_SOLVE, matrix_triangular_solve


@gradient_of(ops.CHOLESKY, adjoint=True)
@in_float32
def CholeskyGrad(op: Operation, grad: Tensor) -> Grads:
    factor = op.outputs[0]
    grad = matrix_band_part(grad, -1, 0)
    middle = hermitian_of_lower(matmul(factor, grad, adjoint_a=True)) / 2
    halfway = matrix_triangular_solve(factor, middle, adjoint=True)
    return onto_lower(matrix_triangular_solve(factor, adjoint(halfway), adjoint=True))


@gradient_of(LU)
@in_float32
def LuGrad(op: Operation, grad: Tensor, _: Tensor | None) -> Grads:
    """Pᵀ L⁻ᵀ M U⁻ᵀ, where M is Lᵀ grad below the diagonal, and grad Uᵀ elsewhere."""
    packed, order = op.outputs
    (lower, upper), is_lower = unpacked(packed), depths(packed) > 0
    from_lower = matmul(lower, where_v2(is_lower, grad, 0), transpose_a=True)
    from_upper = matmul(where_v2(is_lower, 0, grad), upper, transpose_b=True)
    middle = where_v2(is_lower, from_lower, from_upper)
    halfway = MATRIX_TRIANGULAR_SOLVE(lower, middle, lower=True, adjoint=True)
    flipped = matrix_triangular_solve(upper, matrix_transpose(halfway), lower=False)
    return matmul(permutation_matrix(order, grad.dtype), flipped, True, True)
