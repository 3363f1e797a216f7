"""Rules for the parts of neural networks that have kinks. The rest go through expansions."""

from __future__ import annotations

from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.masks import selection
from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.gradients.rules.math import unary_rule
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import add_rows
from autodiff.ops.base import sources
from autodiff.ops.base.elementwise import square
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import rank, reshape, shape, size
from autodiff.ops.base.sources import zeros
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.transcendental import exp, sigmoid
from autodiff.ops.nn import activations as ops
from autodiff.ops.nn.cross_entropies import LOGISTIC_LOSS, WEIGHTED_COST
from autodiff.ops.nn.nn import BIAS_ADD, BIAS_ADD_V1
from autodiff.ops.nn.patches import EXTRACT_PATCHES, SUM_PATCHES, patches_of
from autodiff.ops.nn.pooling import MAX_POOL, max_pool_winners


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


# The slope is also the output plus 1, but that has no digits left far below 0.
unary_rule(ops.ELU, lambda grad, x, y: grad * where_v2(x >= 0, 1, exp(x)), Slope.SMOOTH)


@gradient_of(ops.SELU, slope=Slope.SMOOTH)
@in_float32
def SeluGrad(op: Operation, grad: Tensor) -> Grads:
    x = op.inputs[0]
    return grad * (ops.SELU_SCALE * where_v2(x >= 0, 1, ops.SELU_ALPHA * exp(x)))


unary_rule(ops.SOFTPLUS, lambda grad, x, y: grad * sigmoid(x), Slope.SMOOTH)


@gradient_of(ops.SOFTSIGN, slope=Slope.SMOOTH)
@in_float32
def SoftsignGrad(op: Operation, grad: Tensor) -> Grads:
    # At 0, |x| has no slope and would make every higher derivative 0. The third is 6 on both
    # sides, which the mean of the two sides' formulas keeps.
    x = op.inputs[0]
    mean_of_sides = (1 + square(x)) / square(1 - square(x))
    return where_v2(equal(x, 0), grad * mean_of_sides, grad / (1 + abs(x)) / (1 + abs(x)))


@gradient_of(WEIGHTED_COST)
def WeightedCostGrad(op: Operation, grad: Tensor) -> Grads:
    weight, cost = op.inputs
    return WEIGHTED_COST(grad, cost), grad * weight


@gradient_of(LOGISTIC_LOSS, slope=Slope.SMOOTH)
@in_float32
def LogisticLossGrad(op: Operation, grad: Tensor) -> Grads:
    # This is sigmoid(x) - labels, in a form that keeps its digits where the two nearly agree.
    x, labels = op.inputs
    return grad * ((1 - labels) * sigmoid(x) - labels * sigmoid(-x)), WEIGHTED_COST(grad, -x)


@gradient_of(BIAS_ADD, linear=True)
def BiasAddGrad(op: Operation, grad: Tensor) -> Grads:
    """The bias went to every place of its channel, so sum over all the other axes."""
    if op.get_attr("data_format") == b"NCHW":
        other_axes = concat([[0], sources.range(2, rank(grad))], 0)
    else:
        other_axes = sources.range(rank(grad) - 1)
    return grad, reduce_sum(grad, other_axes)


@gradient_of(BIAS_ADD_V1, linear=True)
def BiasAddGradV1(op: Operation, grad: Tensor) -> Grads:
    return grad, reduce_sum(grad, sources.range(rank(grad) - 1))


# Taking patches and adding them up are each other's transposes.
@gradient_of(EXTRACT_PATCHES, linear=True, leaves_out=(0,))
def ExtractPatchesGrad(op: Operation, grad: Tensor) -> Grads:
    sliding = {key: value for key, value in op.attributes.items() if key != "fill"}
    return SUM_PATCHES(grad, shape(op.inputs[0]), **sliding), None


@gradient_of(SUM_PATCHES, linear=True)
def SumPatchesGrad(op: Operation, grad: Tensor) -> Grads:
    count = len(op.attributes["strides"])
    window = shape(op.inputs[0])[count + 1 : 2 * count + 1]
    return patches_of(grad, window, **op.attributes), None


# The expansion would share a tie out, where TensorFlow picks one.
@gradient_of(MAX_POOL, linear=True, leaves_out=(0,))
def MaxPoolGrad(op: Operation, grad: Tensor) -> Grads:
    x = op.inputs[0]
    winners = reshape(max_pool_winners(x, **op.attributes), [-1])
    won = reshape(grad, [-1])
    # An element wins in few windows, so the sum needs no wider dtype.
    total = add_rows(zeros([size(x)], x.dtype), won, winners)
    return reshape(total, shape(x))
