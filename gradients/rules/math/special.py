"""Rules for the error function and the gamma family."""

from __future__ import annotations

import math

from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import operands
from autodiff.ops.math import special as ops
from autodiff.ops.math.transcendental import exp


def _slope_of_erf(x: Tensor) -> Tensor:
    return 2 / math.sqrt(math.pi) * exp(-x * x)


@gradient_of(ops.ERF, slope=Slope.SMOOTH)
@in_float32
def ErfGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * _slope_of_erf(op.inputs[0])


@gradient_of(ops.ERFC, slope=Slope.SMOOTH)
@in_float32
def ErfcGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad * _slope_of_erf(op.inputs[0])


@gradient_of(ops.LGAMMA)
@in_float32
def LgammaGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.digamma(op.inputs[0])


@gradient_of(ops.DIGAMMA)
@in_float32
def DigammaGrad(op: Operation, grad: Tensor) -> Grads:
    return ops.POLYGAMMA_TERM(*operands(grad, 1, op.inputs[0]))


@gradient_of(ops.POLYGAMMA)
@in_float32
def PolygammaGrad(op: Operation, grad: Tensor) -> Grads:
    """The order is a whole number, so like an integer it has no gradient."""
    order, x = op.inputs
    return None, ops.POLYGAMMA_TERM(grad, order + 1, x)


@gradient_of(ops.POLYGAMMA_TERM)
def PolygammaTermGrad(op: Operation, grad: Tensor) -> Grads:
    scale, order, x = op.inputs
    return ops.POLYGAMMA_TERM(grad, order, x), None, ops.POLYGAMMA_TERM(grad * scale, order + 1, x)
