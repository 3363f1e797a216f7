"""Rules for running sums and products. None of them divides, so zeros are ordinary points."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.gradients.widening import in_float64
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.math.cumulative import CUMPROD, CUMSUM, LINEAR_RECURRENCE


def _last_if_exclusive(op: Operation) -> tuple[int, ...]:
    return (0,) if op.get_attr("exclusive") else ()


@gradient_of(CUMSUM, linear=True, leaves_out=_last_if_exclusive)
def CumsumGrad(op: Operation, grad: Tensor) -> Grads:
    exclusive, reverse = op.get_attr("exclusive"), op.get_attr("reverse")
    return CUMSUM(grad, op.inputs[1], exclusive=exclusive, reverse=not reverse), None


@gradient_of(CUMPROD, footprint=CumsumGrad, slope=Slope.SMOOTH, leaves_out=_last_if_exclusive)
@in_float64
def CumprodGrad(op: Operation, grad: Tensor) -> Grads:
    """The factors before an element, times each later cotangent with the factors up to it."""
    x, axes = op.inputs
    reverse = op.get_attr("reverse")
    if op.get_attr("exclusive"):
        return op.outputs[0] * LINEAR_RECURRENCE(x, grad, axes, reverse=not reverse), None
    before = CUMPROD(x, axes, exclusive=True, reverse=reverse)
    return before * (grad + LINEAR_RECURRENCE(x, grad * x, axes, reverse=not reverse)), None


def _reaches_back(op: Operation, counts: Tensor) -> Grads:
    """An element of a recurrence depends on the factors and the terms before it."""
    reached = CUMSUM(counts, op.inputs[2], exclusive=True, reverse=not op.get_attr("reverse"))
    return reached, reached, None


@gradient_of(LINEAR_RECURRENCE, footprint=_reaches_back, slope=Slope.SMOOTH, leaves_out=(0, 1))
def LinearRecurrenceGrad(op: Operation, grad: Tensor) -> Grads:
    factors, _, axes = op.inputs
    later = LINEAR_RECURRENCE(factors, grad, axes, reverse=not op.get_attr("reverse"))
    return later * op.outputs[0], later, None
