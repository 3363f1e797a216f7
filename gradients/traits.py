"""What an op does to masks, from its rule, or for a composite from the ops that it is made of."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.gradients.registry import (
    RULES,
    Rule,
    Slope,
    has_users_rule,
    passes_gradient,
    rule_name,
)
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.base.conversion import peek
from autodiff.ops.base.elementwise import NEG
from autodiff.ops.base.identities import IDENTITY
from autodiff.ops.math.guarded import MASKED_PRODUCT

_MOST_FACTORS = 16
"""How far a chain of products is searched for a zero, so that a long one stays linear to build."""


class Traits(NamedTuple):
    slope: Slope = Slope.CONSTANT
    carries_masks: bool = True
    leaves_out: tuple[int, ...] = ()
    """The inputs of which it may use only a part."""
    is_soft: bool = False
    """It may do so by a zero factor."""


def traits_of(op: Operation, varies: Callable[[Tensor], bool]) -> Traits:
    rule = RULES.get(rule_name(op))
    if has_users_rule(op):
        return Traits(Slope.SINGULAR)
    if rule is not None:
        if not (op.definition.elementwise or rule.linear or rule.footprint or rule.takes_sweep):
            return Traits(carries_masks=False)
        is_soft = op.definition is MASKED_PRODUCT
        return Traits(slope_of(rule, op, varies), True, left_out_by(rule, op), is_soft)
    if not isinstance(op.definition, Composite) or op.definition.effect is not Effect.NONE:
        return Traits()
    varying = tuple(k for k, x in enumerate(op.inputs) if varies(x))
    inner = _summary(op.definition.expansion([x.spec for x in op.inputs], op.attributes), varying)
    return inner._replace(leaves_out=varying if inner.leaves_out else ())


@functools.lru_cache(maxsize=1024)
def _summary(expansion: Function, varying: tuple[int, ...]) -> Traits:
    nodes = analysis.between([expansion.parameters[k] for k in varying], expansion.results, _passes)
    ops = [op for op in analysis.ops_as_built(nodes) if op.inputs]

    def varies(tensor: Tensor) -> bool:
        return node_of(tensor) in nodes

    inner = [traits_of(op, varies) for op in ops]
    factors = [x for op in ops for x in steady_factors(op, None, varies)]
    return Traits(
        max((traits.slope for traits in inner), default=Slope.CONSTANT),
        all(traits.carries_masks for traits in inner),
        tuple(k for traits in inner for k in traits.leaves_out),
        any(traits.is_soft for traits in inner)
        or any(is_worth_masking(x, Slope.SINGULAR, is_cotangent=False) for x in factors),
    )


def _passes(node: Node) -> bool:
    op = analysis.op_of(node)
    return passes_gradient(op) and any(is_differentiable(y.dtype) for y in op.outputs)


def slope_of(rule: Rule, op: Operation, varies: Callable[[Tensor], bool]) -> Slope:
    if rule.linear or rule.takes_sweep:
        return Slope.CONSTANT
    if isinstance(rule.slope, Slope):
        return rule.slope
    constants = (None if varies(x) else peek(x) for x in op.inputs)
    return rule.slope(*(x if x is not None and np.isfinite(x).all() else None for x in constants))


def left_out_by(rule: Rule, op: Operation) -> tuple[int, ...]:
    return rule.leaves_out(op) if callable(rule.leaves_out) else rule.leaves_out


def _factors_of(op: Operation) -> list[Tensor]:
    """The inputs whose zeros make the op zero, unless a user's rule gives it another slope."""
    positions = (0,) if op.definition in (NEG, IDENTITY, CAPTURE) else op.definition.factors
    return [] if internals(op).gradient_name else [op.inputs[k] for k in positions]


def steady_factors(
    op: Operation, besides: Tensor | None, varies: Callable[[Tensor], bool]
) -> list[Tensor]:
    """The op's factors, and their own factors in turn, that do not vary."""
    pending = [x for x in _factors_of(op) if x is not besides]
    for tensor in pending:
        is_derived = varies(tensor) and any(map(varies, tensor.op.inputs))
        if is_derived and len(pending) < _MOST_FACTORS:
            pending += _factors_of(tensor.op)
    return [x for x in dict.fromkeys(pending) if not varies(x)]


def is_worth_masking(factor: Tensor, risk: Slope, *, is_cotangent: bool) -> bool:
    """A cotangent that does not vary is seldom meant as a mask, so it takes a singular slope."""
    if (value := peek(factor)) is not None:
        return risk >= Slope.SMOOTH and not np.all(value)
    return risk >= (Slope.SINGULAR if is_cotangent else Slope.SMOOTH)
