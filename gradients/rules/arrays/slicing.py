"""Rules for blocks. The cotangent of a block is added to that of the whole in place."""

from __future__ import annotations

from autodiff.gradients.cotangents import Update
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import slicing as ops
from autodiff.ops.base.shaping import shape


@gradient_of(ops.SLICE, linear=True, leaves_out=(0,))
def SliceGrad(op: Operation, grad: Tensor) -> Grads:
    return Update(grad, lambda total, part: ops.SLICE_ADD(total, part, op.inputs[1])), None, None


@gradient_of(ops.SLICE_ADD, linear=True)
def SliceAddGrad(op: Operation, grad: Tensor) -> Grads:
    _, part, begin = op.inputs
    return grad, ops.slice(grad, begin, shape(part)), None
