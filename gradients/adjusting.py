"""What the builder does to every rule's results, so that no rule has to.

It checks them, undoes broadcasting, and carries the mask of `where` back through the op: AND at an
elementwise op, and `any` over the elements that a broadcast or another linear op brought together.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from autodiff.gradients.cotangents import Cotangent, Update, dense_sum
from autodiff.gradients.registry import Rule
from autodiff.graph import dtypes
from autodiff.graph.operation import Operation
from autodiff.graph.specs import compatible
from autodiff.graph.tensor import Tensor
from autodiff.ops.broadcasting import broadcast_to
from autodiff.ops.conversion import as_tensor
from autodiff.ops.elementwise import cast
from autodiff.ops.identities import with_shape
from autodiff.ops.indexing import IndexedSlices
from autodiff.ops.logic import where_v2
from autodiff.ops.reductions import SUM_TO
from autodiff.ops.shaping import shape

Shares = list[Cotangent | None]
WITNESS: ContextVar[Callable[..., Shares]] = ContextVar("witness")
"""While set, it gets `(rule, op, grads, wanted, shares)`, and gives the shares to go on with."""


def apply_rule(
    rule: Rule,
    op: Operation,
    grads: list[Tensor | None],
    mask: Tensor | None,
    wanted: list[bool],
    rows: IndexedSlices | None = None,
) -> list[Cotangent | None]:
    """The cotangent of each wanted input. `mask` is the output's, or a scalar for them all.

    `rows` is the output's cotangent as rows, if it has that form too.
    """
    parts = _as_cotangents(rule.function(op, *grads), rule, op, wanted)
    mask = None if rule.is_users else mask  # Such a rule may turn a zero into anything.
    if op.definition.elementwise:
        parts = [
            part and _unbroadcast(_masked(part, mask, grads[0]), x, op)
            for x, part in zip(op.inputs, parts, strict=True)
        ]
    elif mask is not None and mask.spec.rank == 0:
        is_linear = rule.linear or any(x.spec.depth for x in (*op.inputs, *op.outputs))
        parts = [part and _wholly_masked(part, mask, is_linear) for part in parts]
    elif mask is not None and (rule.linear or rule.footprint):
        parts = _with_footprint(parts, rule, op, mask)
    parts = [part and _checked(part, x, rule, op) for x, part in zip(op.inputs, parts, strict=True)]
    if rows is not None and rule.of_rows is not None:
        pairs = zip(parts, rule.of_rows(op, rows), strict=True)
        parts = [part and part._replace(rows=own) for part, own in pairs]
    return witness(rule, op, grads, wanted, parts) if (witness := WITNESS.get(None)) else parts


def _as_cotangents(
    results: Any, rule: Rule, op: Operation, wanted: list[bool]
) -> list[Cotangent | None]:
    is_several = isinstance(results, list | tuple) and not isinstance(results, Cotangent | Update)
    results = list(results) if is_several else [results]
    if len(results) != len(op.inputs):
        raise ValueError(
            f"{_label(rule)} returned {len(results)} gradients for the {len(op.inputs)} inputs of "
            f"the {op._origin}"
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


def _masked(part: Cotangent, mask: Tensor | None, clean: Any) -> Cotangent:
    """The part under a mask. `clean` is a value that is known to be zero outside it already."""
    if mask is None:
        return part
    value = part.value if part.value is clean else where_v2(mask, part.value, 0)
    return Cotangent(value, mask if part.mask is None else mask & part.mask)


def _wholly_masked(part: Cotangent, mask: Tensor, is_linear: bool) -> Cotangent:
    if not is_linear and not isinstance(part.value, Tensor):
        return part
    return _masked(part, mask, part.value if is_linear else None)


def _unbroadcast(part: Cotangent, x: Tensor, op: Operation) -> Cotangent:
    output = op.outputs[0]
    has_output_shape = x.spec.is_static and x.spec.shape == output.spec.shape
    if has_output_shape or all(other is x or other.spec.rank == 0 for other in op.inputs):
        return part
    value = SUM_TO(as_tensor(part.value), shape(x))
    if part.mask is None or part.mask.spec.rank == 0:
        return Cotangent(value, part.mask)
    return Cotangent(value, SUM_TO(_counts(part.mask, output, dtypes.float32), shape(x)) > 0)


def _counts(mask: Tensor, tensor: Tensor, dtype: dtypes.DType) -> Tensor:
    return broadcast_to(cast(mask, dtype), shape(tensor))


def _with_footprint(
    parts: list[Cotangent | None], rule: Rule, op: Operation, mask: Tensor
) -> list[Cotangent | None]:
    """Find each input's mask by sending the output's mask back as numbers."""
    counts = _counts(mask, op.outputs[0], op.outputs[0].dtype)
    wanted = [part is not None for part in parts]
    reached = _as_cotangents((rule.footprint or rule.function)(op, counts), rule, op, wanted)
    results: list[Cotangent | None] = []
    for x, part, count in zip(op.inputs, parts, reached, strict=True):
        if part is None or count is None:
            results.append(part)
            continue
        covered = mask if count.value is counts else dense_sum(x, [count]) > 0
        value = part.value if rule.linear else where_v2(covered, dense_sum(x, [part]), 0)
        results.append(Cotangent(value, covered))
    return results


def _checked(part: Cotangent, x: Tensor, rule: Rule, op: Operation) -> Cotangent:
    value = part.value
    if isinstance(value, Update) or (isinstance(value, Tensor) and value.spec == x.spec):
        return part
    if value.dtype is not x.dtype or not (
        x.spec.depth or compatible(value.shape.sizes, x.spec.shape)
    ):
        raise ValueError(
            f"{_label(rule)} returned a gradient of {value.dtype.name} {value.shape} for an input "
            f"of {x.spec} of the {op._origin}"
        )
    return (
        part._replace(value=with_shape(value, x.spec.shape)) if isinstance(value, Tensor) else part
    )


def _label(rule: Rule) -> str:
    return f"The rule {getattr(rule.function, '__name__', rule.function)}"
