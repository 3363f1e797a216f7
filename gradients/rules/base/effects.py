"""Rules for the ops that check or order, and pass a value on."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import effects as ops

not_differentiable(ops.NO_OP)


@gradient_of(ops.REQUIRE, linear=True)
def RequireGrad(op: Operation, grad: Tensor) -> Grads:
    return None, grad
