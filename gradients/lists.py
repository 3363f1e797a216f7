"""Rules for lists. Reading an element and adding to one are each other's gradient."""

from __future__ import annotations

from autodiff.gradients.cotangents import Update
from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import lists as ops
from autodiff.ops import sources
from autodiff.ops.cotangent_lists import (
    LIST_ADD,
    LIST_ADD_AT,
    LIST_CLEAR,
    LIST_READ_OR_EMPTY,
    LIST_READ_OR_ZEROS,
)
from autodiff.ops.shaping import shape

not_differentiable(ops.LIST_NEW, ops.LIST_SIZE)
not_differentiable(ops.LIST_APPEND)  # In a graph a history is an output of its loop, not an op.


def element_cotangent(cotangents: Tensor, indices: Tensor, element: Tensor) -> Tensor:
    """The cotangent of `element`, which went into a list at `indices`."""
    if element.spec.depth:
        return LIST_READ_OR_EMPTY(cotangents, indices)
    return LIST_READ_OR_ZEROS(cotangents, indices, shape(element))


@gradient_of(ops.LIST_READ, ops.HISTORY_READ, LIST_READ_OR_ZEROS, LIST_READ_OR_EMPTY)
def ListReadGrad(op: Operation, grad: Tensor) -> Grads:
    update = Update(lambda total: LIST_ADD_AT(total, grad, op.inputs[1]))
    return update, *[None] * (len(op.inputs) - 1)


@gradient_of(ops.LIST_STACK)
def ListStackGrad(op: Operation, grad: Tensor) -> Grads:
    return Update(lambda total: LIST_ADD_AT(total, grad, sources.range(shape(grad)[0])))


@gradient_of(ops.LIST_WRITE)
def ListWriteGrad(op: Operation, grad: Tensor) -> Grads:
    _, rows, indices = op.inputs
    to_rows = element_cotangent(grad, indices, rows)
    return LIST_CLEAR(grad, indices), to_rows, None


@gradient_of(LIST_ADD_AT)
def ListAddAtGrad(op: Operation, grad: Tensor) -> Grads:
    _, rows, indices = op.inputs
    return grad, element_cotangent(grad, indices, rows), None


@gradient_of(LIST_CLEAR)
def ListClearGrad(op: Operation, grad: Tensor) -> Grads:
    return LIST_CLEAR(grad, op.inputs[1]), None


@gradient_of(LIST_ADD)
def ListAddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, grad
