"""Rules for the ops that are there to raise."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, Slope, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.outside import checks as ops

not_differentiable(ops.ASSERT)


@gradient_of(ops.CHECK_NUMERICS, slope=Slope.CONSTANT)
def CheckNumericsGrad(op: Operation, grad: Tensor) -> Grads:
    return ops.check_numerics(grad, f"in the gradient of {op.attributes['message']}")
