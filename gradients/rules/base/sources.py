"""Rules for the ops that make a tensor from a few numbers."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import sources as ops
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.shaping import size
from autodiff.ops.math.reductions import reduce_sum


@gradient_of(ops.PLACEHOLDER_WITH_DEFAULT, linear=True)
def PlaceholderWithDefaultGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(ops.FILL, linear=True)
def FillGrad(op: Operation, grad: Tensor) -> Grads:
    return None, reduce_sum(grad)


@gradient_of(ops.RANGE)
def RangeGrad(op: Operation, grad: Tensor) -> Grads:
    steps = cast(ops.range(size(grad)), grad.dtype)
    return reduce_sum(grad), ops.zeros([], grad.dtype), reduce_sum(grad * steps)
