"""The pattern of an op with a user's gradient rule, which is the transpose of the rule's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from autodiff.base.internals import internals
from autodiff.gradients.registry import has_users_rule
from autodiff.graph import analysis
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.problems import WITH_RULE
from autodiff.transforms.closures import Closed, closed_rule, differentiated_inputs
from autodiff.transforms.constants import Constants
from autodiff.transforms.forward import forward_paths
from autodiff.transforms.patterns import Pattern, has_elements

Link = tuple[Tensor, Tensor, Pattern]
"""An input, an output, and the pattern of that output by that input."""


class _Rule(NamedTuple):
    closed: Closed
    inputs: Sequence[Tensor]
    """Those of the op for which it has results."""
    captures: Sequence[Tensor]


def has_other_rule(op: Operation) -> bool:
    """Whether the op's derivative may not be that of its value."""
    own = internals(op)
    return bool(own.gradient_name or own.gradient_function) or op.definition is WITH_RULE


def links_of(
    op: Operation, constants: Constants, find: Callable[[Tensor, Tensor, Constants], Pattern]
) -> list[Link] | None:
    """None if the rule does not tell. `find` gives the pattern of one tensor by another."""
    if not all(has_elements(y.spec) for y in op.outputs) or (rule := _rule_of(op)) is None:
        return None
    function, links = rule.closed.function, []
    seeds = function.parameters[: len(op.outputs)]
    given = function.parameters[2 * len(op.outputs) :]

    def known() -> Constants:
        inside = constants.inside(function)
        for own, x in zip(given, rule.captures, strict=True):
            inside.assume(own, None if x.spec.depth else constants.peek(x), [x])
        return inside

    for x, share in zip(rule.inputs, function.results, strict=True):
        if not (has_elements(x.spec) and share.spec.shape == x.spec.shape):
            return None
        if not _is_followed(share, seeds, known()):
            return None
        pairs = (pair for pair in zip(op.outputs, seeds, strict=True) if pair[0].dtype.is_inexact)
        links += [(x, y, find(share, seed, known()).T.tocsr()) for y, seed in pairs]
    return links


def _rule_of(op: Operation) -> _Rule | None:
    if op.definition is WITH_RULE:
        rule, inputs = op.attributes["problem"].rule, op.inputs[len(op.outputs) :]
        if not isinstance(rule, Closed):
            return None
        return _Rule(rule, inputs[: len(rule.outputs)], inputs[len(rule.outputs) :])
    try:
        closed, captures = closed_rule(op)
    except Exception:  # The sweeps raise it again, if they need the rule.
        return None
    return _Rule(closed, differentiated_inputs(op), captures)


def _is_followed(share: Tensor, seeds: Sequence[Tensor], constants: Constants) -> bool:
    """Whether the cotangents reach a share only by ways that a pattern follows.

    A derivative does not pass through `sign`, a comparison or `stop_gradient`, but a value does.
    """

    def passes(node: Node) -> bool:
        return not analysis.op_of(node).definition.reads_only_shape

    reached = analysis.downstream(seeds, passes, by_order_too=True)
    between = reached & analysis.prune([node_of(share)])
    if not between:
        value = constants.peek(share)
        return value is not None and not constants.get(share).any()
    followed = forward_paths(seeds, [share]).nodes
    return all(node in followed and _is_plain(analysis.op_of(node)) for node in between)


def _is_plain(op: Operation) -> bool:
    is_pure = op.definition.effect is Effect.NONE
    return is_pure and not (has_other_rule(op) or has_users_rule(op))
