"""The rule for the exponential of a matrix."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.linalg.matrices import matrix_transpose
from autodiff.ops.linalg.matrix_exponential import MATRIX_EXPONENTIAL, expm
from autodiff.ops.math.reductions import reduce_max


@gradient_of(MATRIX_EXPONENTIAL)
def MatrixExponentialGrad(op: Operation, grad: Tensor) -> Grads:
    """The exponential of [[a, e], [0, a]] holds, at top right, the derivative at a along e."""
    a = matrix_transpose(op.inputs[0])
    # The result is linear in e, but a large e would have `a` scaled down until it lost its digits.
    largest = stop_gradient(reduce_max(abs(grad), [-2, -1], keepdims=True))
    scale = where_v2(largest > 0, largest, 1)
    blocks = concat([concat([a, grad / scale], -1), concat([zeros_like(a), a], -1)], -2)
    size = shape(a)[-1]
    return expm(blocks)[..., :size, size:] * scale
