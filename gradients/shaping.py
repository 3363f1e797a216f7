"""Rules for the ops that change only a shape."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.bodies import CAPTURE
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import shaping as ops
from autodiff.ops import sources
from autodiff.ops.conversion import as_indices
from autodiff.ops.indexing import GATHER_ADD
from autodiff.ops.reductions import SUM_TO

not_differentiable(ops.SHAPE, ops.SIZE, ops.RANK, ops.REVERSED_AXES, ops.STOP_GRADIENT)


@gradient_of(ops.IDENTITY, CAPTURE, transparent=True, linear=True)
def IdentityGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(ops.ENSURE_SHAPE, transparent=True, linear=True)
def EnsureShapeGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(ops.RESHAPE, ops.EXPAND_DIMS, ops.SQUEEZE, ops.ALIGN_LEADING, linear=True)
def ReshapeGrad(op: Operation, grad: Tensor) -> Grads:
    return ops.reshape(grad, ops.shape(op.inputs[0])), *[None] * (len(op.inputs) - 1)


@gradient_of(ops.TRANSPOSE, linear=True)
def TransposeGrad(op: Operation, grad: Tensor) -> Grads:
    order = op.inputs[1]
    count = ops.size(order, out_type=order.dtype)
    places = sources.range(count)
    # The inverse permutation has k at place order[k].
    inverse = GATHER_ADD(
        sources.zeros_like(places), places, order % count, as_indices(0), batch_dims=0
    )
    return ops.transpose(grad, inverse), None


@gradient_of(ops.BROADCAST_TO, linear=True)
def BroadcastToGrad(op: Operation, grad: Tensor) -> Grads:
    return SUM_TO(grad, ops.shape(op.inputs[0])), None
