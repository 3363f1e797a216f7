"""The rule of `where`."""

from __future__ import annotations

from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.masks import selection
from autodiff.gradients.registry import Grads, Slope, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import logic as ops

not_differentiable(
    ops.LESS, ops.LESS_EQUAL, ops.GREATER, ops.GREATER_EQUAL, ops.EQUAL, ops.NOT_EQUAL
)
not_differentiable(ops.AND, ops.OR, ops.XOR, ops.NOT, ops.WHERE)
not_differentiable(ops.IS_NAN, ops.IS_INF, ops.IS_FINITE)


@gradient_of(ops.SELECT_V2, slope=Slope.CONSTANT, leaves_out=(1, 2))
def SelectGrad(op: Operation, grad: Tensor) -> Grads:
    condition = op.inputs[0]
    return (
        None,
        Cotangent(ops.where_v2(condition, grad, 0), selection(condition)),
        Cotangent(ops.where_v2(condition, 0, grad), selection(~condition)),
    )
