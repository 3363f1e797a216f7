"""The rule for a difference of polygammas, which is such a difference again."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.math.gamma_differences import POLYGAMMA_RISE
from autodiff.ops.math.special import polygamma


@gradient_of(POLYGAMMA_RISE)
def PolygammaRiseGrad(op: Operation, grad: Tensor) -> Grads:
    order, x, step = op.inputs
    return None, grad * POLYGAMMA_RISE(order + 1, x, step), grad * polygamma(order + 1, x + step)
