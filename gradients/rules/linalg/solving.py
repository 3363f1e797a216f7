"""Rules for inverses and linear systems. Each solves the transposed system."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg import solving as ops
from autodiff.ops.linalg.diagonals import matrix_band_part
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.reductions import SUM_TO, reduce_sum


def _unbroadcast(op: Operation, *grads: Tensor) -> list[Tensor]:
    return [SUM_TO(grad, shape(x)) for grad, x in zip(grads, op.inputs, strict=True)]


def _to_matrix(op: Operation, to_rhs: Tensor) -> Tensor:
    """The cotangent of a system's matrix, from that of its right-hand side."""
    x = op.outputs[0]
    left, right = (x, to_rhs) if op.get_attr("adjoint") else (to_rhs, x)
    return -matmul(left, right, transpose_b=True)


@gradient_of(ops.MATRIX_INVERSE)
@in_float32
def MatrixInverseGrad(op: Operation, grad: Tensor) -> Grads:
    return _to_matrix(op, matmul(op.outputs[0], grad, transpose_a=True))


@gradient_of(ops.MATRIX_SOLVE)
@in_float32
def MatrixSolveGrad(op: Operation, grad: Tensor) -> Grads:
    to_rhs = ops.matrix_solve(op.inputs[0], grad, adjoint=not op.get_attr("adjoint"))
    return _unbroadcast(op, _to_matrix(op, to_rhs), to_rhs)


@gradient_of(ops.MATRIX_TRIANGULAR_SOLVE)
@in_float32
def MatrixTriangularSolveGrad(op: Operation, grad: Tensor) -> Grads:
    lower = op.get_attr("lower")
    to_rhs = ops.matrix_triangular_solve(op.inputs[0], grad, lower, not op.get_attr("adjoint"))
    triangle = (-1, 0) if lower else (0, -1)
    return _unbroadcast(op, matrix_band_part(_to_matrix(op, to_rhs), *triangle), to_rhs)


@gradient_of(ops.RIDGE_SOLVE)
def RidgeSolveGrad(op: Operation, x_grad: Tensor, y_grad: Tensor) -> Grads:
    (a, _, _, penalty), (x, y) = op.inputs, op.outputs
    to_c, to_b = ops.RIDGE_SOLVE.build(a, y_grad, x_grad, penalty, **op.attributes).outputs
    to_a = -(matmul(to_b, x, transpose_b=True) + matmul(y, to_c, transpose_b=True))
    is_wide = shape(a)[-2] < shape(a)[-1]
    to_penalty = where_v2(is_wide, -reduce_sum(to_b * y), reduce_sum(to_c * x))
    return _unbroadcast(op, to_a, to_b, to_c, to_penalty)
