"""What is known of the integers that a loop counts with, and so of how often it runs."""

from __future__ import annotations

import math

from autodiff.graph.building import CAPTURE
from autodiff.graph.functions import functions_of, loop_variable
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.conversion import CONST, peek
from autodiff.ops.base.elementwise import ADD, SUB
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY
from autodiff.ops.base.logic import AND, LESS, LESS_EQUAL


def is_own_counter(tensor: Tensor) -> bool:
    """Whether it numbers a loop's iterations for its histories. The user's function sees none."""
    loop = tensor.op.body
    return loop.is_loop and (tensor is loop.counter or tensor is loop.countdown)


def first_value(tensor: Tensor) -> Tensor:
    """What a loop variable starts as. Any other tensor is returned."""
    variable = loop_variable(_unaliased(tensor).op)
    return tensor if variable is None else variable.initial


def is_counting(tensor: Tensor) -> bool:
    """Whether the tensor is an integer that is known to differ in every iteration."""
    op = _unaliased(tensor).op
    if op.definition not in (ADD, SUB):
        return _step_of(tensor) != 0
    moving = [x for x in op.inputs if not _is_invariant(x)]
    return len(moving) == 1 and _step_of(moving[0]) != 0


def _step_of(tensor: Tensor) -> int:
    """The constant that each iteration adds to an integer loop variable, or else 0."""
    variable = loop_variable(_unaliased(tensor).op)
    if variable is None or not tensor.dtype.is_integer or tensor.spec.rank != 0:
        return 0
    op = _unaliased(variable.following).op
    if op.definition not in (ADD, SUB) or _unaliased(op.inputs[0]) is not variable.current:
        return 0
    step = peek(op.inputs[1])
    return 0 if step is None else int(step) if op.definition is ADD else -int(step)


def _unaliased(tensor: Tensor) -> Tensor:
    while tensor.op.definition in (IDENTITY, ENSURE_SHAPE):
        tensor = tensor.op.inputs[0]
    return tensor


def _is_invariant(tensor: Tensor) -> bool:
    """Whether it is a capture, a constant, or their sum or difference."""
    parts = tensor.op.inputs if tensor.op.definition in (ADD, SUB) else [tensor]
    return all(part.op.definition in (CAPTURE, CONST) for part in parts)


def most_iterations(body: Function) -> float:
    """How often any op in the body may run, also in the loops within it. It may be infinite."""
    inner = [part for op in body.ops for part in functions_of(op)]
    own = _most_trips(body, body.predicate) if body.is_loop else 1
    return max(own, 1) * max(map(most_iterations, inner), default=1)


def _most_trips(loop: Function, predicate: Tensor) -> float:
    op = predicate.op
    if loop.mirror is not None:
        return _most_trips(loop.mirror, loop.mirror.predicate)
    if op.definition is AND:
        return min(_most_trips(loop, part) for part in op.inputs)
    if op.definition not in (LESS, LESS_EQUAL) or predicate.spec.rank != 0:
        return math.inf
    count, limit = op.inputs
    first, last, step = peek(first_value(count)), peek(limit), _step_of(count)
    if first is None or last is None or step <= 0:
        return math.inf
    end = int(last) + 1 if op.definition is LESS_EQUAL else int(last)
    return (end - int(first)) / step
