"""The rule of a masked product: the product rule, under the same masks."""

from __future__ import annotations

from autodiff.gradients.cotangents import Cotangent, Mask
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.math.masked import MASKED_PRODUCT


def _times(grad: Tensor, factor: Tensor, is_used: Tensor) -> Tensor | Cotangent:
    if is_used.spec.entries == (True,):
        return grad * factor
    product = MASKED_PRODUCT(grad * factor, grad, as_tensor(True), factor, is_used)
    return Cotangent(product, Mask(None, is_used, is_soft=True))


@gradient_of(MASKED_PRODUCT, leaves_out=(1, 3))
def MaskedProductGrad(op: Operation, grad: Tensor) -> Grads:
    _, left, left_used, right, right_used = op.inputs
    return None, _times(grad, right, right_used), None, _times(grad, left, left_used), None
