"""A whole quotient is a staircase, so only the remainders have slopes."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.math import division as ops

not_differentiable(ops.FLOOR_DIV, ops.TRUNCATE_DIV)


@gradient_of(ops.FLOOR_MOD, ops.TRUNCATE_MOD)
@in_float32
def ModGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    # x / y can round up to a whole number that the remainder did not reach, so count from that.
    return grad, -grad * (((x - op.outputs[0]) / y + 0.5) // 1)
