"""The rule for `max_pool`. Its expansion would share a tie out, where TensorFlow picks one."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import add_rows
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import zeros
from autodiff.ops.nn import pooling as ops


@gradient_of(ops.MAX_POOL, linear=True, leaves_out=(0,))
def MaxPoolGrad(op: Operation, grad: Tensor) -> Grads:
    x = op.inputs[0]
    winners = reshape(ops.max_pool_winners(x, **op.attributes), [-1])
    won = reshape(grad, [-1])
    # An element wins in few windows, so the sum needs no wider dtype.
    total = add_rows(zeros([size(x)], x.dtype), won, winners)
    return reshape(total, shape(x))
