"""Rules for borders."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.rules.arrays.indexing import returned_to_sources
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import padding as ops
from autodiff.ops.arrays.slicing import slice
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import fill
from autodiff.ops.math.reductions import reduce_sum


@gradient_of(ops.PAD, linear=True)
def PadGrad(op: Operation, grad: Tensor) -> Grads:
    x, paddings = op.inputs[:2]
    return slice(grad, paddings[:, 0], shape(x, out_type=paddings.dtype)), None


@gradient_of(ops.PAD_V2, linear=True)
def PadV2Grad(op: Operation, grad: Tensor) -> Grads:
    x, paddings, _ = op.inputs
    is_border = ops.pad(fill(shape(x), False), paddings, constant_values=True)
    return *PadGrad(op, grad), reduce_sum(where_v2(is_border, grad, 0))


@gradient_of(ops.MIRROR_PAD, linear=True)
def MirrorPadGrad(op: Operation, grad: Tensor) -> Grads:
    return returned_to_sources(op, grad), None
