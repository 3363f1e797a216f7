"""The rule for the Cholesky decomposition."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.rules.triangles import hermitian_of_lower, onto_lower
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.linalg import decompositions as ops
from autodiff.ops.linalg.diagonals import matrix_band_part
from autodiff.ops.linalg.matrices import adjoint
from autodiff.ops.linalg.products import matmul
from autodiff.ops.linalg.solving import matrix_triangular_solve


@gradient_of(ops.CHOLESKY, adjoint=True)
@in_float32
def CholeskyGrad(op: Operation, grad: Tensor) -> Grads:
    factor = op.outputs[0]
    grad = matrix_band_part(grad, -1, 0)
    middle = hermitian_of_lower(matmul(factor, grad, adjoint_a=True)) / 2
    halfway = matrix_triangular_solve(factor, middle, adjoint=True)
    return onto_lower(matrix_triangular_solve(factor, adjoint(halfway), adjoint=True))
