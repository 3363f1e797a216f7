"""Rules for determinants. Only that of the logarithm needs an inverse."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.widening import in_float64
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.linalg import determinants as ops
from autodiff.ops.linalg.solving import matrix_inverse


@gradient_of(ops.MATRIX_DETERMINANT)
@in_float64
def MatrixDeterminantGrad(op: Operation, grad: Tensor) -> Grads:
    return grad[..., None, None] * ops.COFACTORS(op.inputs[0])


@gradient_of(ops.COFACTORS)
def CofactorsGrad(op: Operation, grad: Tensor) -> Grads:
    return ops.COFACTOR_SLOPES(op.inputs[0], grad)


@gradient_of(ops.COFACTOR_SLOPES)
def CofactorSlopesGrad(op: Operation, grad: Tensor) -> Grads:
    # A higher derivative is linear in each direction, and their order does not matter.
    x, *directions = op.inputs
    others = [directions[:k] + directions[k + 1 :] for k in range(len(directions))]
    return [ops.COFACTOR_SLOPES(x, *rest, grad) for rest in [directions, *others]]


@gradient_of(ops.LOG_MATRIX_DETERMINANT)
@in_float64
def LogMatrixDeterminantGrad(op: Operation, sign_grad: Tensor, grad: Tensor) -> Grads:
    return grad[..., None, None] * matrix_inverse(op.inputs[0], adjoint=True)
