"""Rules for biases."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import rank
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.nn import nn as ops


@gradient_of(ops.BIAS_ADD, linear=True)
def BiasAddGrad(op: Operation, grad: Tensor) -> Grads:
    """The bias went to every place of its channel, so sum over all the other axes."""
    if op.get_attr("data_format") == b"NCHW":
        other_axes = concat([[0], sources.range(2, rank(grad))], 0)
    else:
        other_axes = sources.range(rank(grad) - 1)
    return grad, reduce_sum(grad, other_axes)


@gradient_of(ops.BIAS_ADD_V1, linear=True)
def BiasAddGradV1(op: Operation, grad: Tensor) -> Grads:
    return grad, reduce_sum(grad, sources.range(rank(grad) - 1))
