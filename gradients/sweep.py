"""Reverse mode: the chain rule, one op at a time, from the results back to the inputs.

The cotangent of a tensor is the derivative of the result with respect to it. Go through the ops
from last to first. By the time an op's turn comes, every user of its outputs has added its share
to their cotangents. The op's rule turns those into a share for each of its inputs.

Nothing is computed here: each step builds ops, so a gradient is a graph like any other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.locks import cached_property
from autodiff.gradients import masks
from autodiff.gradients.adjusting import apply_rule
from autodiff.gradients.cotangents import (
    Cotangent,
    Shares,
    dense_sum,
    in_dtype,
    is_dense,
    sparse_sum,
    zero_cotangent,
)
from autodiff.gradients.exposure import Exposure
from autodiff.gradients.masking import Arrival
from autodiff.gradients.registry import RULES, Rule, is_transparent, passes_gradient, rule_name
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE, building_in, differentiating
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import PARAMETER
from autodiff.graph.graph_basics import in_plain_letters
from autodiff.graph.tensor import Function, Operation, Tensor, number_of, origin_of
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.state.state import VARIABLE

Built = TypeVar("Built")

RUNNING_RULES: ContextVar[tuple[Operation, ...]] = ContextVar("running rules", default=())
"""The `custom_gradient` ops whose rules are building now."""


class Paths:
    """The part of the graph between the xs and the ys, in every body. Only it gets cotangents."""

    turns: Mapping[Operation, Operation] = {}
    """For an op that was built late, the op whose place in the order it takes."""

    def __init__(
        self, xs: Collection[Tensor], ys: Collection[Tensor], stops: Collection[Tensor]
    ) -> None:
        self.xs, self._ys, self.stops = set(xs), list(ys), set(stops)
        self.open_bodies = {body for y in ys for body in y.op.body.visible()}
        """The bodies around the ys. Their captures lead outward; their loop variables do not."""
        unfinished = [body for body in self.open_bodies if body.owner is None]
        self.originals = {twin: x for body in unfinished for twin, x in body.originals.items()}
        """Within a rule, the forward tensor that each recalled value stands for. Also what each
        stand-in in the rule of a `custom_gradient` does, unless that rule takes this gradient."""
        for x, stand_in in (internals(self._ys[0].graph).stand_ins.copy() if ys else {}).items():
            if stand_in.function not in RUNNING_RULES.get():
                self.originals[x] = stand_in.original
        self.divert({}, {})

    def divert(self, equals: dict[Tensor, Tensor], turns: Mapping[Operation, Operation]) -> None:
        """Lay the paths so that they go back from each of these tensors to its equal."""
        self.originals, self.turns = self.originals | equals, turns
        self.stands_for = {node_of(twin): node_of(x) for twin, x in self.originals.items()}
        floats = [x for x in self.xs if is_differentiable(x.dtype)]
        self.lay(analysis.between(floats, self._ys, self.passes, self.stands_for))

    def turn(self, op: Operation) -> tuple[int, int]:
        return number_of(self.turns.get(op, op)), number_of(op)

    def lay(self, nodes: set[Node]) -> None:
        """Let the paths be these nodes."""
        self.nodes = nodes
        self.ops: dict[Function, list[Operation]] = defaultdict(list)
        for op in {analysis.op_of(node) for node in nodes}:
            self.ops[op.body].append(op)

    @cached_property
    def needed(self) -> set[Node]:
        """All that a run of the ys takes, differentiated or not."""
        return analysis.prune([node_of(y) for y in self._ys])

    @cached_property
    def exposure(self) -> Exposure:
        return Exposure(self.nodes, self.stands_for)

    def open_ops(self) -> list[Operation]:
        """The ops on the paths that are not inside a loop or branch of theirs."""
        return [op for body in self.open_bodies for op in self.ops[body]]

    def passes(self, node: Node) -> bool:
        """Whether a cotangent goes back through this node."""
        if isinstance(node, Operation):
            is_open_variable = node.definition is PARAMETER and node.body in self.open_bodies
            if is_open_variable or not passes_gradient(node):
                return False
            if len(node.outputs) != 1:
                return True
            node = node.outputs[0]
        return is_differentiable(node.dtype) and node not in self.stops

    def __contains__(self, tensor: Tensor) -> bool:
        return node_of(tensor) in self.nodes


class Observer:
    """Is told what the sweeps do. This one does nothing, unlike a check's or a picture's."""

    allows_narrowing = True
    """Whether the sweeps may go through cheaper ops that stand for the user's."""

    def step(self, sweep: Sweep, op: Operation) -> AbstractContextManager[None]:
        """Surrounds the op's turn."""
        return nullcontext()

    def share(self, sweep: Sweep, holder: Tensor, share: Cotangent) -> None:
        """Follows each addition to a cotangent."""

    def rule(
        self, rule: Rule, op: Operation, grads: list[Any], wanted: list[bool], shares: Shares
    ) -> Shares:
        """Follows a rule that is given cotangents, and gives the shares to go on with."""
        return shares

    def watch(self, build: Callable[[], Built]) -> Built:
        """Call `build`, as the observer of its sweeps."""
        context = copy_context()
        context.run(_OBSERVER.set, self)
        return context.run(build)


_OBSERVER: ContextVar[Observer] = ContextVar("observer")


class Sweep:
    """One backward pass over some ops, and the cotangents that it has collected so far."""

    def __init__(self, paths: Paths, scope: str) -> None:
        self.paths = paths
        self.scope = scope
        self._shares: dict[Tensor, list[Cotangent]] = defaultdict(list)
        self._holders: dict[Tensor, Tensor] = {}
        self.observer = _OBSERVER.get(Observer())

    def run(self, ops: Iterable[Operation]) -> None:
        for op in sorted(ops, key=self.paths.turn, reverse=True):
            if self._has_work(op):
                scope = f"{self.scope}{in_plain_letters(op.name)}_grad"
                with differentiating(op, scope), self.observer.step(self, op):
                    self._step(op)

    def _step(self, op: Operation) -> None:
        rule = _rule_for(op)
        if rule is None:
            self._step_through_expansion(op)
        elif rule.takes_sweep:
            rule.function(op, self)
        else:
            self.apply(rule, op)

    def apply(self, rule: Rule, op: Operation) -> None:
        """Turn the cotangents of the op's outputs into a share for each of its inputs."""
        rows = self._rows(op.outputs[0]) if rule.of_rows else None
        arriving = [self.arriving(output) for output in op.outputs]
        grads = [or_zeros(*pair) for pair in zip(arriving, op.outputs, strict=True)]
        wanted = [x in self.paths for x in op.inputs]
        shares = apply_rule(rule, op, grads, Arrival(arriving, self.paths.exposure), wanted, rows)
        shares = self.observer.rule(rule, op, grads, wanted, shares)
        for x, share in zip(op.inputs, shares, strict=True):
            if share and share.value is grads[0] and (wide := self.total(op.outputs[0])):
                share = share._replace(value=wide.value)  # A long sum goes on without rounding.
            self.add(x, share)

    def _rows(self, tensor: Tensor) -> IndexedSlices | None:
        """Picking rows out leaves shapes unknown, so it is done only for a variable's sake."""
        has_variable = any(x.op.definition is VARIABLE for x in self.paths.xs)
        return sparse_sum(self._shares[tensor], in_any_form=True) if has_variable else None

    def _step_through_expansion(self, op: Operation) -> None:
        """Write the composite out beside itself, and go back through those ops instead."""
        assert isinstance(op.definition, Composite)
        with building_in(op.body, overrides={}):
            outputs = op.definition.expand_here(op.inputs, op.attributes)
        inputs = {node_of(x) for x in op.inputs}
        inner = analysis.between(
            [x for x in op.inputs if x in self.paths],
            outputs,
            lambda node: node not in inputs and self.paths.passes(node),
        )
        self.paths.exposure.note_expansion(op, inner - inputs)
        self.paths.nodes |= inner
        ops = {analysis.op_of(node) for node in inner - inputs}
        for inner_op in ops:
            if inner_op.body is not op.body:
                self.paths.ops[inner_op.body].append(inner_op)
        for output, written_out in zip(op.outputs, outputs, strict=True):
            self.add(written_out, self.arriving(output))
        self.run(inner_op for inner_op in ops if inner_op.body is op.body)

    def _has_work(self, op: Operation) -> bool:
        return (
            any(self._shares.get(y) and y not in self.paths.stops for y in op.outputs)
            and passes_gradient(op)
            and (op.definition is not CAPTURE or op.body in self.paths.open_bodies)
            and any(x in self.paths for x in op.inputs)
        )

    def add(self, tensor: Tensor, share: Cotangent | None) -> None:
        if share is not None and tensor in self.paths:
            holder = self._holder(tensor)
            if (mask := masks.simplified(share.mask, holder)) is not share.mask:
                share = share._replace(mask=mask)
            self._shares[holder].append(share)
            _label(share.value, holder)
            self.observer.share(self, holder, share)

    def shares(self, tensor: Tensor) -> list[Cotangent]:
        """What the tensor's users have added to its cotangent so far."""
        return list(self._shares.get(tensor, ()))

    def total(self, tensor: Tensor) -> Cotangent | None:
        """The sum of the shares so far, as a dense tensor, or None if there are none."""
        shares = self._shares.get(tensor)
        if not shares:
            return None
        if len(shares) > 1 or not is_dense(shares[0]):
            shares[:] = [summed(tensor, shares)]
            _label(shares[0].value, tensor)
        return shares[0]

    def arriving(self, tensor: Tensor) -> Cotangent | None:
        """The cotangent that goes on back through the op that made `tensor`."""
        total = None if tensor in self.paths.stops else self.total(tensor)
        return total and total._replace(value=in_dtype(total.value, tensor.dtype))

    def result(self, tensor: Tensor) -> Tensor | IndexedSlices | None:
        """The gradient with respect to one of the xs: rows, if every share is rows."""
        shares = self._shares.get(tensor)
        if not shares:
            return None
        rows = sparse_sum(shares, in_any_form=tensor.op.definition is VARIABLE)
        if rows is not None and any(share.rows is not None for share in shares):
            internals(rows).dense = dense_sum(tensor, shares)
        result = in_dtype(dense_sum(tensor, shares), tensor.dtype) if rows is None else rows
        _label(result, tensor)
        return result

    def withdraw(self, tensor: Tensor) -> Cotangent | None:
        """Take out the dense shares, for a loop or a branch to add to in place and hand back."""
        holder = self._holder(tensor)
        shares = self._shares[holder]
        dense = [share for share in shares if isinstance(share.value, Tensor)]
        shares[:] = [share for share in shares if not isinstance(share.value, Tensor)]
        if not dense:
            return None
        return summed(holder, dense)._replace(rows=sparse_sum(dense, in_any_form=True))

    def _holder(self, tensor: Tensor) -> Tensor:
        """The tensor that collects this one's shares: the far side of identities and reads.

        Sparse shares so stay sparse, and reach the accumulator of a captured variable.
        """
        chain = []
        while tensor not in self._holders and (source := self._aliased(tensor)) is not None:
            chain.append(tensor)
            tensor = source
        holder = self._holders.get(tensor, tensor)
        self._holders.update(dict.fromkeys(chain, holder))
        return holder

    def _aliased(self, tensor: Tensor) -> Tensor | None:
        op, paths = tensor.op, self.paths
        if tensor in paths.xs or tensor in paths.stops:
            return None
        if tensor in paths.originals:
            return paths.originals[tensor]
        if op.definition is CAPTURE:
            return op.inputs[0] if op.body in paths.open_bodies else None
        return op.inputs[0] if is_transparent(op) else None


def summed(tensor: Tensor, shares: list[Cotangent]) -> Cotangent:
    return Cotangent(dense_sum(tensor, shares), masks.union([x.mask for x in shares], tensor))


def _label(cotangent: object, tensor: Tensor) -> None:
    value = cotangent.values if isinstance(cotangent, IndexedSlices) else cotangent
    if isinstance(value, Tensor):
        owners = internals(value).cotangent_of = internals(value).cotangent_of or []
        owners.append(tensor)


def _rule_for(op: Operation) -> Rule | None:
    """The op's rule, or None for a composite that has none of its own."""
    rule = RULES.get(rule_name(op))
    if rule is None and (internals(op).gradient_name or not isinstance(op.definition, Composite)):
        raise LookupError(
            f"No gradient is registered under '{rule_name(op)}', for the {origin_of(op)}\n"
            "Register one with tf.RegisterGradient, or cut the path with tf.stop_gradient."
        )
    return rule


def or_zeros(cotangent: Cotangent | None, tensor: Tensor) -> Tensor | None:
    if cotangent is None:
        return zero_cotangent(tensor) if is_differentiable(tensor.dtype) else None
    assert isinstance(cotangent.value, Tensor)
    return cotangent.value
