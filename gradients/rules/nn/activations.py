"""Rules for activations."""

from __future__ import annotations

from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.masks import selection
from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.elementwise import square
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.math.transcendental import exp, sigmoid
from autodiff.ops.nn import activations as ops


@gradient_of(ops.RELU, slope=Slope.CONSTANT, leaves_out=(0,))
def ReluGrad(op: Operation, grad: Tensor) -> Grads:
    # As at a tie of `maximum`, an element at the kink is in play.
    is_flat = op.inputs[0] < 0
    return Cotangent(where_v2(op.outputs[0] > 0, grad, 0), selection(~is_flat))


@gradient_of(ops.RELU6, slope=Slope.CONSTANT, leaves_out=(0,))
def Relu6Grad(op: Operation, grad: Tensor) -> Grads:
    (x,), (y,) = op.inputs, op.outputs
    is_flat = (x < 0) | (x > 6)
    return Cotangent(where_v2((y > 0) & (y < 6), grad, 0), selection(~is_flat))


def _if_flat(op: Operation) -> tuple[int, ...]:
    return () if op.get_attr("alpha") else (0,)


@gradient_of(ops.LEAKY_RELU, slope=Slope.CONSTANT, leaves_out=_if_flat)
def LeakyReluGrad(op: Operation, grad: Tensor) -> Grads:
    if _if_flat(op):
        return ReluGrad(op, grad)
    return where_v2(op.inputs[0] > 0, grad, op.get_attr("alpha") * grad)


@gradient_of(ops.ELU, slope=Slope.SMOOTH)
@in_float32
def EluGrad(op: Operation, grad: Tensor) -> Grads:
    # The slope is also the output plus 1, but that has no digits left far below 0.
    x = op.inputs[0]
    return grad * where_v2(x >= 0, 1, exp(x))


@gradient_of(ops.SELU, slope=Slope.SMOOTH)
@in_float32
def SeluGrad(op: Operation, grad: Tensor) -> Grads:
    x = op.inputs[0]
    return grad * (ops.SELU_SCALE * where_v2(x >= 0, 1, ops.SELU_ALPHA * exp(x)))


@gradient_of(ops.SOFTPLUS, slope=Slope.SMOOTH)
@in_float32
def SoftplusGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * sigmoid(op.inputs[0])


@gradient_of(ops.SOFTSIGN, slope=Slope.SMOOTH)
@in_float32
def SoftsignGrad(op: Operation, grad: Tensor) -> Grads:
    # At 0, |x| has no slope and would make every higher derivative 0. The third is 6 on both
    # sides, which the mean of the two sides' formulas keeps.
    x = op.inputs[0]
    mean_of_sides = (1 + square(x)) / square(1 - square(x))
    return where_v2(equal(x, 0), grad * mean_of_sides, grad / (1 + abs(x)) / (1 + abs(x)))
