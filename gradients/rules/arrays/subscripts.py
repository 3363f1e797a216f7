"""Rules for subscripts. The cotangent of a part is added to that of the whole in place."""

from __future__ import annotations

from autodiff.gradients.cotangents import Update
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import subscripts as ops


def _unless_whole(op: Operation) -> tuple[int, ...]:
    """A subscript such as `[:, None]` only adds axes."""
    return () if all(entry in (None, ..., ops.Cut()) for entry in op.attributes["key"]) else (0,)


@gradient_of(ops.STRIDED_SLICE, linear=True, leaves_out=_unless_whole)
def StridedSliceGrad(op: Operation, grad: Tensor) -> Grads:
    given = op.inputs[1:]
    update = Update(
        grad, lambda total, part: ops.STRIDED_SLICE_ADD(total, part, *given, **op.attributes)
    )
    return update, *[None] * len(given)


@gradient_of(ops.STRIDED_SLICE_ADD, linear=True)
def StridedSliceAddGrad(op: Operation, grad: Tensor) -> Grads:
    given = op.inputs[2:]
    return grad, ops.STRIDED_SLICE(grad, *given, **op.attributes), *[None] * len(given)
