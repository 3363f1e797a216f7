"""The rule of a broadcast: the cotangents of the copies add up."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import broadcasting as ops
from autodiff.ops.base.shaping import shape
from autodiff.ops.math.reductions import SUM_TO


@gradient_of(ops.BROADCAST_TO, linear=True)
def BroadcastToGrad(op: Operation, grad: Tensor) -> Grads:
    return SUM_TO(grad, shape(op.inputs[0])), None
