"""What the builder does to every rule's results, so that no rule has to.

It checks them, conjugates complex ones, undoes broadcasting, and carries the masks back through the
op (`masking.py`).
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from autodiff.base.specs import compatible
from autodiff.gradients.cotangents import Cotangent, Shares, Update, plain_sum
from autodiff.gradients.masking import Arrival, Masking, is_broadcast
from autodiff.gradients.registry import Rule
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base.complex_numbers import conj
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.shaping import shape
from autodiff.ops.math.reductions import SUM_TO


def apply_rule(
    rule: Rule,
    op: Operation,
    grads: list[Tensor | None],
    arrival: Arrival | None,
    wanted: list[bool],
    rows: IndexedSlices | None = None,
) -> Shares:
    """The cotangent of each wanted input. `arrival` has the masks of `grads`, if those count.

    `rows` is the output's cotangent as rows, if it has that form too.
    """

    def send(function: Callable[..., Any], *cotangents: Tensor | None) -> Shares:
        if not rule.is_conjugated(op):
            return _as_cotangents(function(op, *cotangents), rule, op, wanted)
        results = function(op, *(None if x is None else conj(x) for x in cotangents))
        pairs = zip(_as_cotangents(results, rule, op, wanted), op.inputs, strict=True)
        return [part and part._replace(value=conj(plain_sum(x, [part.value]))) for part, x in pairs]

    def each(adjust: Callable[[Cotangent, Tensor, Rule, Operation], Cotangent]) -> Shares:
        pairs = zip(op.inputs, parts, strict=True)
        return [part and adjust(part, x, rule, op) for x, part in pairs]

    own = functools.partial(rule.function, wanted=wanted) if rule.takes_wanted else rule.function
    parts = send(own, *grads)
    if not op.definition.elementwise:
        parts = each(_checked)
    if arrival is not None:
        parts = Masking(rule, op, arrival, send)(parts)
    if op.definition.elementwise:
        parts = each(_unbroadcast)
    if rows is not None and rule.of_rows is not None:
        pairs = zip(parts, rule.of_rows(op, rows), strict=True)
        parts = [part and part._replace(rows=own) for part, own in pairs]
    return parts


def _as_cotangents(results: Any, rule: Rule, op: Operation, wanted: list[bool]) -> Shares:
    is_several = isinstance(results, list | tuple) and not isinstance(results, Cotangent | Update)
    results = list(results) if is_several else [results]
    if len(results) != len(op.inputs):
        raise ValueError(
            f"{_label(rule)} returned {len(results)} gradients for the {len(op.inputs)} inputs of "
            f"the {origin_of(op)}"
        )
    return [
        _as_cotangent(result, x, op) if is_wanted and result is not None else None
        for result, x, is_wanted in zip(results, op.inputs, wanted, strict=True)
    ]


def _as_cotangent(result: Any, x: Tensor, op: Operation) -> Cotangent:
    if isinstance(result, Cotangent):
        return result
    is_sparse = isinstance(result, Update | IndexedSlices) and not op.definition.elementwise
    return Cotangent(result if is_sparse else as_tensor(result, x.dtype))


def _unbroadcast(part: Cotangent, x: Tensor, rule: Rule, op: Operation) -> Cotangent:
    if is_broadcast(x, op):
        part = part._replace(value=SUM_TO(as_tensor(part.value), shape(x)))
    return _checked(part, x, rule, op)


def _checked(part: Cotangent, x: Tensor, rule: Rule, op: Operation) -> Cotangent:
    value = part.value
    if isinstance(value, Update) or (isinstance(value, Tensor) and value.spec == x.spec):
        return part
    fits = x.spec.depth or compatible(value.shape.sizes, x.spec.shape)
    if value.dtype is not x.dtype or not fits:
        raise ValueError(
            f"{_label(rule)} returned a gradient of {value.dtype.name} {value.shape} for an input "
            f"of {x.spec} of the {origin_of(op)}"
        )
    return (
        part._replace(value=with_shape(value, x.spec.shape)) if isinstance(value, Tensor) else part
    )


def _label(rule: Rule) -> str:
    return f"The rule {getattr(rule.function, '__name__', rule.function)}"
