"""Rules for the ops that give their input as it is."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.building import CAPTURE
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import identities as ops
from autodiff.ops.lists.lists import HISTORY_READ

not_differentiable(ops.STOP_GRADIENT)


def _if_history(op: Operation) -> tuple[int, ...]:
    """A branch or an inner loop may use a stacked value in only some iterations."""
    return (0,) if op.definition is CAPTURE and op.inputs[0].op.definition is HISTORY_READ else ()


@gradient_of(ops.IDENTITY, CAPTURE, transparent=True, linear=True, leaves_out=_if_history)
def IdentityGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(ops.ENSURE_SHAPE, transparent=True, linear=True)
def EnsureShapeGrad(op: Operation, grad: Tensor) -> Grads:
    return grad
