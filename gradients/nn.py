"""Rules for activations and biases. The softmax family goes through its expansions."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import nn as ops
from autodiff.ops import sources
from autodiff.ops.joining import concat
from autodiff.ops.logic import where_v2
from autodiff.ops.reductions import reduce_sum
from autodiff.ops.shaping import rank


@gradient_of(ops.RELU)
def ReluGrad(op: Operation, grad: Tensor) -> Grads:
    return where_v2(op.outputs[0] > 0, grad, 0)


@gradient_of(ops.BIAS_ADD, linear=True)
def BiasAddGrad(op: Operation, grad: Tensor) -> Grads:
    """The bias went to every place of its channel, so sum over all the other axes."""
    if op.get_attr("data_format") == b"NCHW":
        other_axes = concat([[0], sources.range(2, rank(grad))], 0)
    else:
        other_axes = sources.range(rank(grad) - 1)
    return grad, reduce_sum(grad, other_axes)
