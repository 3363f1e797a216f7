"""Rules for sums, products and extremes."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.gradients.widening import in_float64
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import reductions as ops
from autodiff.ops.broadcasting import broadcast_to
from autodiff.ops.cumulative import CUMPROD
from autodiff.ops.elementwise import cast
from autodiff.ops.logic import equal
from autodiff.ops.shaping import EXPAND_DIMS, shape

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


@gradient_of(ops.PROD, footprint=SumGrad)
@in_float64
def ProdGrad(op: Operation, grad: Tensor) -> Grads:
    """The product of the other elements: those before, times those after. Nothing is divided."""
    before = CUMPROD(*op.inputs, exclusive=True, reverse=False)
    after = CUMPROD(*op.inputs, exclusive=True, reverse=True)
    return with_kept_axes(op, grad) * (before * after), None


@gradient_of(ops.MAX, ops.MIN, footprint=SumGrad)
def MinOrMaxGrad(op: Operation, grad: Tensor) -> Grads:
    x, axes = op.inputs
    chosen = cast(equal(x, with_kept_axes(op, op.outputs[0])), x.dtype)
    return chosen / ops.reduce_sum(chosen, axes, keepdims=True) * with_kept_axes(op, grad), None
