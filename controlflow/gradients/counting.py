"""A bound on how often a loop runs, where its counter and its limit are constants."""

from __future__ import annotations

import math

from autodiff.controlflow.subgraphs import LoopBody, bodies_of
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.conversion import peek
from autodiff.ops.base.logic import AND, LESS, LESS_EQUAL


def most_iterations(body: Function) -> float:
    """How often any op in the body may run, also in the loops within it. It may be infinite."""
    inner = [part for op in body.ops if op.definition.owns_bodies for part in bodies_of(op)]
    own = _most_trips(body, body.predicate) if isinstance(body, LoopBody) else 1
    return max(own, 1) * max(map(most_iterations, inner), default=1)


def _most_trips(loop: LoopBody, predicate: Tensor) -> float:
    op = predicate.op
    if isinstance(loop.mirror, LoopBody):
        return _most_trips(loop.mirror, loop.mirror.predicate)
    if op.definition is AND:
        return min(_most_trips(loop, part) for part in op.inputs)
    if op.definition not in (LESS, LESS_EQUAL) or predicate.spec.rank != 0:
        return math.inf
    count, limit = op.inputs
    first, last, step = peek(loop.first_value(count)), peek(limit), loop.step_of(count)
    if first is None or last is None or step <= 0:
        return math.inf
    return (int(last) - int(first) + (op.definition is LESS_EQUAL)) / step
