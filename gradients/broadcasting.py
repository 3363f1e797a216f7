"""The rule of a broadcast: the cotangents of the copies add up."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import broadcasting as ops
from autodiff.ops.reductions import SUM_TO
from autodiff.ops.shaping import shape


@gradient_of(ops.BROADCAST_TO, linear=True)
def BroadcastToGrad(op: Operation, grad: Tensor) -> Grads:
    return SUM_TO(grad, shape(op.inputs[0])), None
