"""Which xs a gradient depends on only through a choice of side, so that its slope is zero.

The gradient of `relu(x)` is a `where` on `x > 0`. No cotangent passes the comparison, yet x is
connected: the second derivative exists, and is zero.
"""

from __future__ import annotations

from collections.abc import Collection

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.gradients.registry import has_float_output, not_differentiable
from autodiff.gradients.sweep import Paths
from autodiff.graph import analysis
from autodiff.graph.batches import (
    on_last_axes,
)
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Operation, Tensor, number_of
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import STOP_GRADIENT
from autodiff.ops.base.sources import zeros_like

ZERO_SLOPE = Composite("ZeroSlope", lambda like, *xs: zeros_like(like), batching=on_last_axes)
"""Zeros in the shape of its first input, as a derivative that is still connected to the rest."""

not_differentiable(ZERO_SLOPE)


def zero_slope(like: Tensor, *xs: Tensor) -> Tensor:
    return ZERO_SLOPE(*map(as_tensor, (like, *xs)))


def flatly_connected(ys: Collection[Tensor], paths: Paths) -> list[Tensor]:
    """The xs behind the choices, made by gradient rules, on which the ys depend."""
    ys = [y for y in ys if is_differentiable(y.dtype)]
    ops = map(analysis.op_of, analysis.upstream(ys, paths.passes, paths.stands_for) if ys else ())
    choices = [x for op in ops for x in _choices_of(op)]
    if not choices:
        return []

    def passes(node: Node) -> bool:
        op = analysis.op_of(node)
        is_choice = not any(is_differentiable(y.dtype) for y in analysis.tensors_of(node))
        is_rules_own = internals(op).forward_op is not None and op.definition is not STOP_GRADIENT
        is_open = is_choice or is_rules_own or op.definition is ZERO_SLOPE or paths.passes(node)
        return is_open and not op.definition.reads_only_shape

    reached = analysis.upstream(choices, passes, paths.stands_for)
    found = [x for x in paths.xs if is_differentiable(x.dtype) and node_of(x) in reached]
    return sorted(found, key=lambda x: (number_of(x.op), x.value_index))


def _choices_of(op: Operation) -> list[Tensor]:
    if op.definition is ZERO_SLOPE:
        return list(op.inputs[1:])
    # A rule's sparse result is added in place later, at the places that the rule chose.
    makers = [op, *(x.op for x in op.inputs if op.definition.updates)]
    is_of_rule = any(internals(maker).forward_op is not None for maker in makers)
    if not (is_of_rule and has_float_output(op)):
        return []
    return list(op.inputs)
