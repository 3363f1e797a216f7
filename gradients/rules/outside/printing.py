"""Rules for the ops that print."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.outside import printing as ops

not_differentiable(ops.PRINT_V2, ops.STRING_FORMAT)


@gradient_of(ops.PRINT, transparent=True, linear=True)
def PrintGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, *[None] * (len(op.inputs) - 1)
