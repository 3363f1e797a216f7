"""Which tensors of a sweep need a mask: those whose cotangent goes on to meet a risky slope.

Masks are followed through elementwise and linear ops, reductions, lists, loops and branches. Any
other op, such as a matrix product, mixes the elements and ends them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping

from autodiff.base.internals import internals
from autodiff.base.locks import cached_property
from autodiff.gradients.cotangents import Mask
from autodiff.gradients.registry import Slope, has_users_rule
from autodiff.gradients.traits import Traits, is_worth_masking, steady_factors, traits_of
from autodiff.graph import analysis
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Operation, Tensor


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
        return self._worst(lambda ops: self._flow.reached(ops, self._users))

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
