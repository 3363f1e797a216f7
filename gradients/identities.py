"""Rules for the ops that give their input as it is."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.bodies import CAPTURE
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import identities as ops

not_differentiable(ops.STOP_GRADIENT)


@gradient_of(ops.IDENTITY, CAPTURE, transparent=True, linear=True)
def IdentityGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(ops.ENSURE_SHAPE, transparent=True, linear=True)
def EnsureShapeGrad(op: Operation, grad: Tensor) -> Grads:
    return grad
