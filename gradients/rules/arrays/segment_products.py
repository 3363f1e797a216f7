"""The rule that takes a product over segments to every order."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import segment_products as ops


@gradient_of(ops.PROD_OF_OTHERS)
def SegmentProdOfOthersGrad(op: Operation, grad: Tensor) -> Grads:
    """Derivatives are symmetric, so the cotangent is one more direction, or takes one's place."""
    ids, data, *directions = op.inputs
    replaced = [[*directions[:k], grad, *directions[k + 1 :]] for k in range(len(directions) + 1)]
    *for_directions, for_data = (ops.PROD_OF_OTHERS(ids, data, *group) for group in replaced)
    return None, for_data, *for_directions
