"""Rules for patches. Taking them and adding them up are each other's transposes."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.shaping import shape
from autodiff.ops.nn import patches as ops


@gradient_of(ops.EXTRACT_PATCHES, linear=True, leaves_out=(0,))
def ExtractPatchesGrad(op: Operation, grad: Tensor) -> Grads:
    sliding = {key: value for key, value in op.attributes.items() if key != "fill"}
    return ops.SUM_PATCHES(grad, shape(op.inputs[0]), **sliding), None


@gradient_of(ops.SUM_PATCHES, linear=True)
def SumPatchesGrad(op: Operation, grad: Tensor) -> Grads:
    count = len(op.attributes["strides"])
    window = shape(op.inputs[0])[count + 1 : 2 * count + 1]
    return ops.patches_of(grad, window, **op.attributes), None
