"""Rules for splitting a tensor into a list and joining it again, which undo each other."""

from __future__ import annotations

from autodiff.gradients.cotangents import zero_cotangent
from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.shaping import shape, size
from autodiff.ops.lists import ragged_lists as ops
from autodiff.ops.lists.cotangent_lists import LIST_CLEAR

not_differentiable(ops.LIST_LENGTHS)


@gradient_of(ops.LIST_CONCAT, linear=True)
def ListConcatGrad(op: Operation, grad: Tensor) -> Grads:
    (items,) = op.inputs
    return ops.LIST_SPLIT(zero_cotangent(items), grad, ops.LIST_LENGTHS(items), grows=True)


@gradient_of(ops.LIST_CONCAT_OR_ZEROS, linear=True)
def ListConcatOrZerosGrad(op: Operation, grad: Tensor) -> Grads:
    items, lengths, _ = op.inputs
    return ops.LIST_SPLIT(zero_cotangent(items), grad, lengths, grows=True), None, None


@gradient_of(ops.LIST_SPLIT, linear=True, leaves_out=(0,))
def ListSplitGrad(op: Operation, grad: Tensor) -> Grads:
    _, rows, lengths = op.inputs
    to_rows = ops.LIST_CONCAT_OR_ZEROS(grad, lengths, shape(rows))
    return LIST_CLEAR(grad, sources.range(size(lengths))), to_rows, None
