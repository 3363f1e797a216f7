"""Which tensors of a sweep need a mask: those whose cotangent goes on to meet a risky slope.

Masks are followed through elementwise and linear ops, reductions, lists, loops and branches. Any
other op, such as a matrix product, mixes the elements and ends them. An op's `Traits` say what it
does to masks. They come from its rule, or for a composite from the ops that it is made of.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.locks import cached_property
from autodiff.gradients.cotangents import Mask
from autodiff.gradients.registry import (
    RULES,
    Rule,
    Slope,
    has_float_output,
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
    return passes_gradient(op) and has_float_output(op)


def slope_of(rule: Rule, op: Operation, varies: Callable[[Tensor], bool]) -> Slope:
    if rule.linear or rule.takes_sweep:
        return Slope.CONSTANT
    if isinstance(rule.slope, Slope):
        has_poles = rule.slope is Slope.SMOOTH and rule.is_conjugated(op)  # As tanh has.
        return Slope.SINGULAR if has_poles else rule.slope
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


class Exposure:
    """The slopes around each tensor on the paths, as far as masks reach, for reverse mode."""

    def __init__(self, nodes: Collection[Node], stands_for: Mapping[Node, Node]) -> None:
        self._nodes = nodes
        self._flow = analysis.Flow(nodes, stands_for)
        self._traits = {op: self._traits_of(op) for op in map(analysis.op_of, nodes)}
        self._composites: dict[Node, Node] = {}
        self._seeds: dict[Node, Mask] = {}

    def _traits_of(self, op: Operation) -> Traits:
        is_start = not op.definition.owns_functions and not self._flow.before(op)
        return Traits() if is_start else traits_of(op, self.varies)

    def note_seed(self, tensor: Tensor, mask: Mask | None) -> None:
        if mask is not None and mask.elements is not None:
            self._seeds[node_of(tensor)] = mask

    def note_expansion(self, op: Operation, inner: Iterable[Node]) -> None:
        """What holds of a composite is taken to hold of each op that it is written out as."""
        self._composites.update(dict.fromkeys(inner, self._composites.get(op, op)))

    def _node(self, tensor: Tensor) -> Node:
        node = node_of(tensor)
        return self._composites.get(node, node)

    def _carries(self, node: Node) -> bool:
        return self._traits[analysis.op_of(node)].carries_masks

    def _sources(self, node: Node) -> Iterable[Node]:
        return self._flow.before(node) if self._carries(node) else ()

    def _users(self, node: Node) -> Iterable[Node]:
        return filter(self._carries, self._flow.after(node))

    def _worst(self, spread: Callable[[list[Operation]], set[Node]]) -> dict[Node, Slope]:
        found: dict[Node, Slope] = {}
        for slope in (Slope.SMOOTH, Slope.SINGULAR):
            ops = [op for op, traits in self._traits.items() if traits.slope >= slope]
            found.update(dict.fromkeys(spread(ops), slope))
        return found

    @cached_property
    def _behind(self) -> dict[Node, Slope]:
        def spread(ops: list[Operation]) -> set[Node]:
            # A composite that ends the masks may have a risky slope after that, at its outputs.
            outputs = [node for op in ops for y in op.outputs if (node := node_of(y)) in self._flow]
            return self._flow.reached([*ops, *outputs], self._users)

        return self._worst(spread)

    @cached_property
    def _ahead(self) -> dict[Node, Slope]:
        def spread(ops: list[Operation]) -> set[Node]:
            inputs = [node for op in ops for node in self._flow.before(op)]
            return self._flow.reached(inputs, self._sources)

        return self._worst(spread)

    def behind(self, tensor: Tensor) -> Slope:
        """The worst slope among the ops that lead to the tensor."""
        return self._behind.get(self._node(tensor), Slope.CONSTANT)

    def ahead(self, tensor: Tensor) -> Slope:
        """The worst slope among the ops that the tensor leads to."""
        ahead = self._ahead.get(self._node(tensor), Slope.CONSTANT)
        return max(ahead, self.behind(tensor)) if node_of(tensor) in self._composites else ahead

    def varies(self, tensor: Tensor) -> bool:
        return node_of(tensor) in self._nodes

    def wants_mask(self, tensor: Tensor) -> bool:
        return self.behind(tensor) > Slope.CONSTANT

    def zero_factors(self, op: Operation, position: int) -> list[Tensor]:
        """The tensors that do not vary, and whose zeros leave this input of the op out."""
        if not (found := steady_factors(op, op.inputs[position], self.varies)):
            return []
        risk = self.risk_around(op, position)
        is_of_rule = internals(op).forward_op is not None and op not in self._composites
        return [x for x in found if is_worth_masking(x, risk, is_cotangent=is_of_rule)]

    def risk_around(self, op: Operation, position: int) -> Slope:
        return risk_of(self.behind(op.inputs[position]), self.ahead(op.outputs[0]))

    @cached_property
    def _left_out(self) -> dict[Node, bool]:
        """The nodes of which some op may use only a part, and whether by a zero factor."""
        found = {node: mask.is_soft for node, mask in self._seeds.items()}
        for op, traits in self._traits.items():
            inputs = {k: node_of(x) for k, x in enumerate(op.inputs) if node_of(x) in self._flow}
            for k, node in inputs.items():
                is_soft = traits.is_soft or bool(self.zero_factors(op, k))
                if is_soft or k in traits.leaves_out:
                    found[node] = is_soft or found.get(node, False)
        return found

    @cached_property
    def _partly_used(self) -> set[Node]:
        def neighbours(node: Node) -> Iterable[Node]:
            # The versions of a list agree, since one with no counts could not be given any.
            later = filter(_is_list, self._flow.after(node)) if _is_list(node) else ()
            return [*self._sources(node), *later]

        return self._flow.reached(self._left_out, neighbours)

    def uses_all_of_inputs(self, node: Node) -> bool:
        """Whether all of each input is in use wherever all of the output is."""
        op = analysis.op_of(node)
        if op not in self._traits or op.definition.owns_functions or has_users_rule(op):
            return False
        traits, positions = self._traits[op], range(len(op.inputs))
        is_partial = traits.leaves_out or traits.is_soft or len(op.outputs) > 1 or _is_list(node)
        return not (is_partial or any(self.zero_factors(op, k) for k in positions))

    def may_be_partly_used(self, tensor: Tensor) -> bool:
        return self._node(tensor) in self._partly_used

    @cached_property
    def may_be_soft(self) -> bool:
        """Whether any mask may be, which a loop must know before it has built its body."""
        return any(self._left_out.values())

    @cached_property
    def _counts_lists(self) -> bool:
        """A user's rule cannot tell which elements of a list it used."""
        ops = filter(has_users_rule, self._traits)
        return not any(x.spec.depth for op in ops for x in (*op.inputs, *op.outputs))

    def is_counted(self, tensor: Tensor) -> bool:
        """Whether a loop, a branch or a list keeps count of the uses of the tensor's elements."""
        is_at_risk = self.wants_mask(tensor) and self.may_be_partly_used(tensor)
        return is_at_risk and self.can_count(tensor)

    def can_count(self, tensor: Tensor) -> bool:
        """For a scalar a flag does as well, unless a zero factor clears it."""
        return (
            self._counts_lists if tensor.spec.depth else tensor.spec.rank != 0 or self.may_be_soft
        )


def risk_of(behind: Slope, ahead: Slope) -> Slope:
    """A zero factor cancels the slopes before it, and a singular one that the zero leads to."""
    return ahead if ahead is Slope.SINGULAR else behind


def _is_list(node: Node) -> bool:
    tensors = analysis.tensors_of(node)
    return len(tensors) == 1 and bool(tensors[0].spec.depth)
