"""Rules for sums, products and extremes."""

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
from autodiff.ops.math.cumulative import CUMPROD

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


@gradient_of(ops.MAX, ops.MIN, footprint=SumGrad, reduces=True, slope=Slope.SMOOTH, leaves_out=(0,))
def MinOrMaxGrad(op: Operation, grad: Tensor) -> Grads:
    x, axes = op.inputs
    best = with_kept_axes(op, op.outputs[0])
    is_best = equal(x, best)
    ties = ops.reduce_sum(ops.widened(cast(is_best, x.dtype)), axes, keepdims=True)
    return to_winners(ops.widened(with_kept_axes(op, grad)) / ties, is_best, best), None


def to_winners(share: Tensor, is_best: Tensor, best: Tensor) -> Cotangent:
    """The share, for each element that is the best. Against NaN none wins, and none has lost."""
    is_open = not_equal(best, best)  # Unlike `is_nan`, this has a formula for any input.
    otherwise = where_v2(is_open, math.nan, as_tensor(0, best.dtype))
    value = where_v2(is_best, cast(share, best.dtype), otherwise)
    return Cotangent(value, selection(is_best | is_open))
