"""Rules for arithmetic. Each reads as its formula: the builder undoes broadcasting."""

from __future__ import annotations

from autodiff.base.specs import Array
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.flat_paths import zero_slope
from autodiff.gradients.masks import selection
from autodiff.gradients.registry import Grads, Slope, also_named, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import elementwise as ops
from autodiff.ops.base.logic import where_v2
from autodiff.ops.math.guarded import SCALED_QUOTIENT, log_power_term, power_term


@gradient_of(ops.ADD, slope=Slope.CONSTANT)
def AddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, grad


also_named(ops.ADD, "Add")


@gradient_of(ops.ADD_N, linear=True)
def AddNGrad(op: Operation, grad: Tensor) -> Grads:
    return [grad] * len(op.inputs)


@gradient_of(ops.SUB, slope=Slope.CONSTANT)
def SubGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, -grad


def _slope_of_product(x: Array | None, y: Array | None) -> Slope:
    return Slope.SMOOTH if x is None and y is None else Slope.CONSTANT


@gradient_of(ops.MUL, slope=_slope_of_product)
def MulGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return grad * y, grad * x


def _slope_of_quotient(x: Array | None, y: Array | None) -> Slope:
    return Slope.CONSTANT if y is not None and y.all() else Slope.SINGULAR


@gradient_of(ops.REAL_DIV, slope=_slope_of_quotient)
@in_float32
def RealDivGrad(op: Operation, grad: Tensor) -> Grads:
    y = op.inputs[1]
    return grad / y, -SCALED_QUOTIENT(grad, op.outputs[0], y)


@gradient_of(ops.NEG, slope=Slope.CONSTANT)
def NegGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad


@gradient_of(ops.SQUARE, slope=Slope.SMOOTH)
def SquareGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (2 * op.inputs[0])


@gradient_of(ops.RECIPROCAL)
@in_float32
def ReciprocalGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad * op.outputs[0] * op.outputs[0]


@gradient_of(ops.ABS, slope=Slope.SMOOTH)
def AbsGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.sign(op.inputs[0])


@gradient_of(ops.SIGN, slope=Slope.CONSTANT)
def SignGrad(op: Operation, grad: Tensor) -> Grads:
    return zero_slope(op.inputs[0], op.inputs[0])


def _slope_of_power(base: Array | None, exponent: Array | None) -> Slope:
    is_polynomial = exponent is not None and ((exponent >= 0) & (exponent % 1 == 0)).all()
    return Slope.SMOOTH if is_polynomial else Slope.SINGULAR


@gradient_of(ops.POW, slope=_slope_of_power)
@in_float32
def PowGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return power_term(grad, y, x, y - 1), log_power_term(grad, 1, x, y, 1)


def _to_winner(grad: Tensor, x_leads: Tensor, y_leads: Tensor) -> Grads:
    """A tie goes to x. Only a side that clearly lost is masked: at a tie both are in play."""
    return (
        Cotangent(where_v2(y_leads, 0, grad), selection(~y_leads)),
        Cotangent(where_v2(y_leads, grad, 0), selection(~x_leads)),
    )


@gradient_of(ops.MAXIMUM, slope=Slope.CONSTANT, leaves_out=(0, 1))
def MaximumGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return _to_winner(grad, x > y, y > x)


@gradient_of(ops.MINIMUM, slope=Slope.CONSTANT, leaves_out=(0, 1))
def MinimumGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return _to_winner(grad, x < y, y < x)


@gradient_of(ops.CAST, slope=Slope.CONSTANT)
def CastGrad(op: Operation, grad: Tensor) -> Grads:
    return ops.cast(grad, op.inputs[0].dtype)
