"""Rules for the parts of the cross entropies that have kinks. The rest go through expansions."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.math.transcendental import sigmoid
from autodiff.ops.nn import cross_entropies as ops


@gradient_of(ops.WEIGHTED_COST)
def WeightedCostGrad(op: Operation, grad: Tensor) -> Grads:
    weight, cost = op.inputs
    return ops.WEIGHTED_COST(grad, cost), grad * weight


@gradient_of(ops.LOGISTIC_LOSS, slope=Slope.SMOOTH)
@in_float32
def LogisticLossGrad(op: Operation, grad: Tensor) -> Grads:
    # This is sigmoid(x) - labels, in a form that keeps its digits where the two nearly agree.
    x, labels = op.inputs
    return grad * ((1 - labels) * sigmoid(x) - labels * sigmoid(-x)), ops.WEIGHTED_COST(grad, -x)
