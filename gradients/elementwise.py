"""Rules for arithmetic. Each reads as its formula: the builder undoes broadcasting."""

from __future__ import annotations

from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.registry import Grads, also_named, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import elementwise as ops
from autodiff.ops.guarded import SCALED_QUOTIENT, log_power_term, power_term
from autodiff.ops.logic import where_v2
from autodiff.ops.sources import zeros_like


@gradient_of(ops.ADD)
def AddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, grad


also_named(ops.ADD, "Add")


@gradient_of(ops.ADD_N, linear=True)
def AddNGrad(op: Operation, grad: Tensor) -> Grads:
    return [grad] * len(op.inputs)


@gradient_of(ops.SUB)
def SubGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, -grad


@gradient_of(ops.MUL)
def MulGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return grad * y, grad * x


@gradient_of(ops.REAL_DIV)
@in_float32
def RealDivGrad(op: Operation, grad: Tensor) -> Grads:
    y = op.inputs[1]
    return grad / y, -SCALED_QUOTIENT(grad, op.outputs[0], y)


@gradient_of(ops.NEG)
def NegGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad


@gradient_of(ops.SQUARE)
def SquareGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (2 * op.inputs[0])


@gradient_of(ops.RECIPROCAL)
@in_float32
def ReciprocalGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad * op.outputs[0] * op.outputs[0]


@gradient_of(ops.ABS)
def AbsGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.sign(op.inputs[0])


@gradient_of(ops.SIGN)
def SignGrad(op: Operation, grad: Tensor) -> Grads:
    return zeros_like(grad)


@gradient_of(ops.POW)
@in_float32
def PowGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return power_term(grad, y, x, y - 1), log_power_term(grad, 1, x, y, 1)


def _to_winner(grad: Tensor, x_leads: Tensor, y_leads: Tensor) -> Grads:
    """A tie goes to x. Only a side that clearly lost is masked: at a tie both are in play."""
    return (
        Cotangent(where_v2(y_leads, 0, grad), ~y_leads),
        Cotangent(where_v2(y_leads, grad, 0), ~x_leads),
    )


@gradient_of(ops.MAXIMUM)
def MaximumGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return _to_winner(grad, x > y, y > x)


@gradient_of(ops.MINIMUM)
def MinimumGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return _to_winner(grad, x < y, y < x)


@gradient_of(ops.CAST)
def CastGrad(op: Operation, grad: Tensor) -> Grads:
    return ops.cast(grad, op.inputs[0].dtype)
