"""Rules for sums, products and extremes. No product's rule divides, so zeros are ordinary."""

from __future__ import annotations

import math

from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.masks import selection
from autodiff.gradients.registry import Grads, Slope, gradient_of, not_differentiable
from autodiff.gradients.widening import in_float64
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import equal, not_equal, where_v2
from autodiff.ops.base.shaping import EXPAND_DIMS, shape
from autodiff.ops.math import reductions as ops
from autodiff.ops.math.cumulative import CUMPROD, CUMSUM, LINEAR_RECURRENCE
from autodiff.ops.math.reductions import LOG_SUM_EXP, reduce_sum, shifted, widened

not_differentiable(ops.ALL, ops.ANY, ops.KEPT_AXES)


def with_kept_axes(op: Operation, reduced: Tensor) -> Tensor:
    """A tensor in the shape of a reduction's result, made to broadcast against its input."""
    if op.attributes["keep_dims"] or reduced.spec.rank == 0:
        return reduced
    return EXPAND_DIMS(reduced, op.inputs[1])


@gradient_of(ops.SUM, linear=True)
def SumGrad(op: Operation, grad: Tensor) -> Grads:
    return broadcast_to(with_kept_axes(op, grad), shape(op.inputs[0])), None


@gradient_of(ops.SUM_TO, linear=True)
def SumToGrad(op: Operation, grad: Tensor) -> Grads:
    return broadcast_to(grad, shape(op.inputs[0])), None


@gradient_of(ops.PROD, footprint=SumGrad, reduces=True, slope=Slope.SMOOTH)
@in_float64
def ProdGrad(op: Operation, grad: Tensor) -> Grads:
    """The product of the other elements: those before, times those after. Nothing is divided."""
    before = CUMPROD(*op.inputs, exclusive=True, reverse=False)
    after = CUMPROD(*op.inputs, exclusive=True, reverse=True)
    return with_kept_axes(op, grad) * (before * after), None


@gradient_of(
    ops.MAX,
    ops.MIN,
    footprint=SumGrad,
    reduces=True,
    slope=Slope.SMOOTH,
    leaves_out=(0,),
)
def MinOrMaxGrad(op: Operation, grad: Tensor) -> Grads:
    x, axes = op.inputs
    best = with_kept_axes(op, op.outputs[0])
    is_best = equal(x, best)
    ties = reduce_sum(widened(cast(is_best, x.dtype)), axes, keepdims=True)
    return to_winners(widened(with_kept_axes(op, grad)) / ties, is_best, best), None


def to_winners(share: Tensor, is_best: Tensor, best: Tensor) -> Cotangent:
    """The share, for each element that is the best. Against NaN none wins, and none has lost."""
    is_open = not_equal(best, best)  # Unlike `is_nan`, this has a formula for any input.
    otherwise = where_v2(is_open, math.nan, as_tensor(0, best.dtype))
    value = where_v2(is_best, cast(share, best.dtype), otherwise)
    return Cotangent(value, selection(is_best | is_open))


# The expansion has a kink at ties that the op lacks.
@gradient_of(LOG_SUM_EXP, footprint=SumGrad, reduces=True)
def ReduceLogSumExpGrad(op: Operation, grad: Tensor) -> Grads:
    """The softmax. Written as exp(x - result) it would lose digits where x is large."""
    x, axes = op.inputs
    _, is_masked, weights = shifted(widened(x), axes)
    total = where_v2(is_masked, 1, reduce_sum(weights, axes, keepdims=True))
    share = where_v2(is_masked, 0, widened(with_kept_axes(op, grad))) / total
    return cast(share * weights, x.dtype), None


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
