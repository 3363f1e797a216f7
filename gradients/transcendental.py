"""Rules for roots, exponentials, logarithms and trigonometry."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import transcendental as ops


@gradient_of(ops.SQRT)
def SqrtGrad(op: Operation, grad: Tensor) -> Grads:
    return 0.5 * grad / op.outputs[0]


@gradient_of(ops.EXP)
def ExpGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * op.outputs[0]


@gradient_of(ops.LOG)
def LogGrad(op: Operation, grad: Tensor) -> Grads:
    return grad / op.inputs[0]


@gradient_of(ops.SIN)
def SinGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.cos(op.inputs[0])


@gradient_of(ops.COS)
def CosGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad * ops.sin(op.inputs[0])


@gradient_of(ops.TANH)
def TanhGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.SECH_SQUARED(op.inputs[0])


@gradient_of(ops.SIGMOID)
def SigmoidGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (0.25 * ops.SECH_SQUARED(0.5 * op.inputs[0]))


@gradient_of(ops.SECH_SQUARED)
def SechSquaredGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (-2 * ops.tanh(op.inputs[0]) * op.outputs[0])
