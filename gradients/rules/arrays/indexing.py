"""Rules for gathers. The gradient of a few rows costs those rows."""

from __future__ import annotations

from autodiff.base import dtypes
from autodiff.gradients.cotangents import Update
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.building import build_like
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import indexing as ops
from autodiff.ops.base import sources
from autodiff.ops.base.conversion import get_static_value
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape, shape, size


@gradient_of(ops.GATHER, linear=True, leaves_out=(0,))
def GatherV2Grad(op: Operation, grad: Tensor) -> Grads:
    x, indices, axis = op.inputs
    if axis.spec.integers not in [(0,), (-(x.spec.rank or 0),)]:

        def add(total: Tensor, part: Tensor) -> Tensor:
            return ops.GATHER_ADD(total, part, indices, axis, **op.attributes)

        return Update(grad, add, ops.most_repeats(indices)), None, None
    get_static_value(axis)  # The rows below are right for this axis only, so it cannot be fed.
    if indices.spec.rank != 1:
        grad = reshape(grad, concat([[size(indices)], shape(x)[1:]], 0))
        indices = reshape(indices, [-1])
    return ops.IndexedSlices(grad, indices, shape(x)), None, None


@gradient_of(ops.GATHER_ADD, linear=True)
def GatherAddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, ops.GATHER(grad, *op.inputs[2:], **op.attributes), None, None


def returned_to_sources(op: Operation, grad: Tensor) -> Tensor:
    """For an op that only copies elements of its first input, the cotangent of that input.

    The same op on the elements' numbers tells where each element of the result came from.
    """
    x, *others = op.inputs
    count = size(x, out_type=dtypes.int64)
    numbers = reshape(sources.range(count), shape(x))
    origins = build_like(op, [numbers, *others]).outputs[0]
    return reshape(ops.IndexedSlices(grad, origins, reshape(count, [1])), shape(x))
