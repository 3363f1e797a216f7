"""Rules for lists. Reading an element and adding to one are each other's gradient.

So are splitting a tensor into a list and joining it again.
"""

from __future__ import annotations

from autodiff.gradients.cotangents import Update, zero_cotangent
from autodiff.gradients.counting import first_value, is_counting, is_own_counter
from autodiff.gradients.registry import Grads, gradient_of, is_transparent, not_differentiable
from autodiff.graph.building import CAPTURE
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.shaping import shape, size
from autodiff.ops.lists import cotangent_lists
from autodiff.ops.lists import lists as ops
from autodiff.ops.lists import ragged_lists as ragged
from autodiff.ops.lists.cotangent_lists import LIST_ADD_AT, LIST_CLEAR

not_differentiable(ops.LIST_NEW, ops.LIST_SIZE)
not_differentiable(ops.LIST_APPEND)  # In a graph a history is an output of its loop, not an op.


def element_cotangent(cotangents: Tensor, indices: Tensor, element: Tensor) -> Tensor:
    """The cotangent of `element`, which went into a list at `indices`."""
    if element.spec.depth:
        return cotangent_lists.LIST_READ_OR_EMPTY(cotangents, indices)
    return cotangent_lists.LIST_READ_OR_ZEROS(cotangents, indices, shape(element))


def _unless_history(op: Operation) -> tuple[int, ...]:
    """A loop's derivative reads every element of a history, or of its cotangent, in turn."""
    is_history = op.definition is ops.HISTORY_READ or is_own_counter(op.inputs[1])
    return () if is_history else (0,)


@gradient_of(
    ops.LIST_READ,
    ops.HISTORY_READ,
    cotangent_lists.LIST_READ_OR_ZEROS,
    cotangent_lists.LIST_READ_OR_EMPTY,
    linear=True,
    leaves_out=_unless_history,
)
def ListReadGrad(op: Operation, grad: Tensor) -> Grads:
    update = Update(grad, lambda total, part: LIST_ADD_AT(total, part, op.inputs[1]))
    return update, *[None] * (len(op.inputs) - 1)


@gradient_of(ops.LIST_STACK, linear=True)
def ListStackGrad(op: Operation, grad: Tensor) -> Grads:
    return Update(grad, lambda total, rows: LIST_ADD_AT(total, rows, sources.range(shape(rows)[0])))


def _if_overwriting(op: Operation) -> tuple[int, ...]:
    """The first write to a list overwrites nothing, nor do a loop's at a counting index."""
    items, _, index = op.inputs
    first = first_value(items) if is_counting(index) else items
    return () if _is_new(first) else (0,)


def _is_new(items: Tensor) -> bool:
    while is_transparent(items.op) and items.op.definition is not CAPTURE:
        items = items.op.inputs[0]
    return items.op.definition is ops.LIST_NEW


@gradient_of(ops.LIST_WRITE, linear=True, leaves_out=_if_overwriting)
def ListWriteGrad(op: Operation, grad: Tensor) -> Grads:
    _, rows, indices = op.inputs
    to_rows = element_cotangent(grad, indices, rows)
    return LIST_CLEAR(grad, indices), to_rows, None


@gradient_of(LIST_ADD_AT, linear=True)
def ListAddAtGrad(op: Operation, grad: Tensor) -> Grads:
    _, rows, indices = op.inputs
    return grad, element_cotangent(grad, indices, rows), None


@gradient_of(LIST_CLEAR, linear=True)
def ListClearGrad(op: Operation, grad: Tensor) -> Grads:
    return LIST_CLEAR(grad, op.inputs[1]), None


@gradient_of(cotangent_lists.LIST_CAST, linear=True)
def ListCastGrad(op: Operation, grad: Tensor) -> Grads:
    return cotangent_lists.LIST_CAST(grad, dtype=op.inputs[0].dtype)


@gradient_of(cotangent_lists.LIST_ADD, linear=True)
def ListAddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, grad


not_differentiable(ragged.LIST_LENGTHS)


@gradient_of(ragged.LIST_CONCAT, linear=True)
def ListConcatGrad(op: Operation, grad: Tensor) -> Grads:
    (items,) = op.inputs
    return ragged.LIST_SPLIT(zero_cotangent(items), grad, ragged.LIST_LENGTHS(items), grows=True)


@gradient_of(ragged.LIST_CONCAT_OR_ZEROS, linear=True)
def ListConcatOrZerosGrad(op: Operation, grad: Tensor) -> Grads:
    items, lengths, _ = op.inputs
    return ragged.LIST_SPLIT(zero_cotangent(items), grad, lengths, grows=True), None, None


@gradient_of(ragged.LIST_SPLIT, linear=True, leaves_out=(0,))
def ListSplitGrad(op: Operation, grad: Tensor) -> Grads:
    _, rows, lengths = op.inputs
    to_rows = ragged.LIST_CONCAT_OR_ZEROS(grad, lengths, shape(rows))
    return LIST_CLEAR(grad, sources.range(size(lengths))), to_rows, None
