"""The rule of a transpose: the cotangent goes through the inverse permutation."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import add_rows
from autodiff.ops.base import sources
from autodiff.ops.base import transposing as ops
from autodiff.ops.base.shaping import size

not_differentiable(ops.REVERSED_AXES)


@gradient_of(ops.TRANSPOSE, linear=True)
def TransposeGrad(op: Operation, grad: Tensor) -> Grads:
    order = op.inputs[1]
    count = size(order, out_type=order.dtype)
    places = sources.range(count)
    # The inverse permutation has k at place order[k].
    inverse = add_rows(sources.zeros_like(places), places, order % count)
    return ops.transpose(grad, inverse), None
