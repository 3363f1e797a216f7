"""Rules for the ops that change only a shape."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import shaping as ops
from autodiff.ops.base.broadcasting import ALIGN_LEADING

not_differentiable(ops.SHAPE, ops.SIZE, ops.RANK)


@gradient_of(ops.RESHAPE, ops.EXPAND_DIMS, ops.SQUEEZE, ALIGN_LEADING, linear=True)
def ReshapeGrad(op: Operation, grad: Tensor) -> Grads:
    return ops.reshape(grad, ops.shape(op.inputs[0])), *[None] * (len(op.inputs) - 1)
