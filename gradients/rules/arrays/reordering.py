"""Rules for reorderings: the cotangent goes through the opposite one."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.building import build_like
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import reordering as ops
from autodiff.ops.arrays.sorting import argsort


@gradient_of(ops.REVERSE, ops.REVERSE_SEQUENCE, linear=True)
def ReverseGrad(op: Operation, grad: Tensor) -> Grads:
    return build_like(op, [grad, op.inputs[1]]).outputs[0], None


@gradient_of(ops.ROLL, linear=True)
def RollGrad(op: Operation, grad: Tensor) -> Grads:
    _, shifts, axes = op.inputs
    return ops.roll(grad, -shifts, axes), None, None


@gradient_of(ops.PERMUTE, linear=True)
def PermuteGrad(op: Operation, grad: Tensor) -> Grads:
    axis = op.get_attr("axis")
    return ops.PERMUTE(grad, argsort(op.inputs[1], axis), axis=axis), None
