"""The rule for `max_pool`. Its expansion would share a tie out, where TensorFlow picks one."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import pooling as ops
from autodiff.ops.indexing import IndexedSlices
from autodiff.ops.shaping import reshape, shape, size


@gradient_of(ops.MAX_POOL, linear=True)
def MaxPoolGrad(op: Operation, grad: Tensor) -> Grads:
    x = op.inputs[0]
    winners = reshape(ops.max_pool_winners(x, **op.attributes), [-1])
    return reshape(IndexedSlices(reshape(grad, [-1]), winners, [size(x)]), shape(x))
