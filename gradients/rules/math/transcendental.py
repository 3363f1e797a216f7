"""Rules for roots, exponentials, logarithms and trigonometry."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, Slope, gradient_of, not_differentiable
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import operands
from autodiff.ops.math import transcendental as ops
from autodiff.ops.math.guarded import SCALED_QUOTIENT

not_differentiable(ops.RADIUS_UNIT)


@gradient_of(ops.SQRT)
@in_float32
def SqrtGrad(op: Operation, grad: Tensor) -> Grads:
    return 0.5 * grad / op.outputs[0]


@gradient_of(ops.EXP)
@in_float32
def ExpGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * op.outputs[0]


@gradient_of(ops.LOG)
@in_float32
def LogGrad(op: Operation, grad: Tensor) -> Grads:
    return grad / op.inputs[0]


@gradient_of(ops.SIN, slope=Slope.SMOOTH)
@in_float32
def SinGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.cos(op.inputs[0])


@gradient_of(ops.COS, slope=Slope.SMOOTH)
@in_float32
def CosGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad * ops.sin(op.inputs[0])


@gradient_of(ops.TANH, slope=Slope.SMOOTH)
@in_float32
def TanhGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.SECH_SQUARED(op.inputs[0])


@gradient_of(ops.SIGMOID, slope=Slope.SMOOTH)
@in_float32
def SigmoidGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (0.25 * ops.SECH_SQUARED(0.5 * op.inputs[0]))


@gradient_of(ops.SECH_SQUARED, slope=Slope.SMOOTH)
def SechSquaredGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (-2 * ops.tanh(op.inputs[0]) * op.outputs[0])


@gradient_of(ops.LOG_SIGMOID, slope=Slope.SMOOTH)
@in_float32
def LogSigmoidGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.sigmoid(-op.inputs[0])


@gradient_of(ops.RSQRT)
@in_float32
def RsqrtGrad(op: Operation, grad: Tensor) -> Grads:
    return -0.5 * grad * op.outputs[0] / op.inputs[0]


@gradient_of(ops.EXPM1)
@in_float32
def Expm1Grad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.exp(op.inputs[0])


@gradient_of(ops.LOG1P)
@in_float32
def Log1pGrad(op: Operation, grad: Tensor) -> Grads:
    return grad / (1 + op.inputs[0])


@gradient_of(ops.TAN)
@in_float32
def TanGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (1 + op.outputs[0] * op.outputs[0])


@gradient_of(ops.SINH)
@in_float32
def SinhGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.cosh(op.inputs[0])


@gradient_of(ops.COSH)
@in_float32
def CoshGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.sinh(op.inputs[0])


@gradient_of(ops.ASIN)
@in_float32
def AsinGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.rsqrt(ops.ONE_MINUS_SQUARE(op.inputs[0]))


@gradient_of(ops.ACOS)
@in_float32
def AcosGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad * ops.rsqrt(ops.ONE_MINUS_SQUARE(op.inputs[0]))


@gradient_of(ops.ATAN, slope=Slope.SMOOTH)
@in_float32
def AtanGrad(op: Operation, grad: Tensor) -> Grads:
    radius = ops.HYPOT(*operands(op.inputs[0], 1))
    return grad / radius / radius


@gradient_of(ops.ATAN2)
@in_float32
def Atan2Grad(op: Operation, grad: Tensor) -> Grads:
    unit = ops.RADIUS_UNIT(*op.inputs)
    y, x = (side / unit for side in op.inputs)
    square = x * x + y * y
    return SCALED_QUOTIENT(grad, x / square, unit), -SCALED_QUOTIENT(grad, y / square, unit)


@gradient_of(ops.ASINH, slope=Slope.SMOOTH)
@in_float32
def AsinhGrad(op: Operation, grad: Tensor) -> Grads:
    return grad / ops.HYPOT(*operands(op.inputs[0], 1))


@gradient_of(ops.ACOSH)
@in_float32
def AcoshGrad(op: Operation, grad: Tensor) -> Grads:
    (x,) = op.inputs
    return grad * (ops.rsqrt(x - 1) * ops.rsqrt(x + 1))


@gradient_of(ops.ATANH)
@in_float32
def AtanhGrad(op: Operation, grad: Tensor) -> Grads:
    return grad / ops.ONE_MINUS_SQUARE(op.inputs[0])


@gradient_of(ops.HYPOT)
def HypotGrad(op: Operation, grad: Tensor) -> Grads:
    return [grad * (side / op.outputs[0]) for side in op.inputs]


@gradient_of(ops.ONE_MINUS_SQUARE, slope=Slope.SMOOTH)
def OneMinusSquareGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (-2 * op.inputs[0])
