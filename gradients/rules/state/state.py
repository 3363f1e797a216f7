"""A variable's gradient is the sum over its reads. As in TensorFlow, none passes a write."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.state import state as ops

not_differentiable(ops.ASSIGN, ops.ASSIGN_ADD, ops.ASSIGN_SUB, ops.IS_INITIALIZED)


@gradient_of(ops.READ, transparent=True, linear=True)
def ReadVariableGrad(op: Operation, grad: Tensor) -> Grads:
    return grad
