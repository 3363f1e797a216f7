"""Forward mode: the chain rule, one op at a time, from the inputs on to the results.

The tangent of a tensor is its derivative along the given direction. An ordinary op's forward rule
comes from its reverse rule (`transposing.py`). Done to a loop, that would stack every iteration, so
`While` and `Cond` have rules of their own:

- The tangent of a loop is a second loop, which carries each variable with its tangent. It computes
  the body's values again, so it keeps nothing. What must not happen twice, such as a call to
  Python, it reads from the first loop.
- The tangent of a `Cond` is a `Cond` on the same predicate, which reads the taken branch's values.

Neither changes the first op, so the direction may itself depend on that op's results.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from autodiff.controlflow.crossings import after_writes
from autodiff.controlflow.recall import Recall
from autodiff.controlflow.replay import Replay, has_recorded_values
from autodiff.controlflow.subgraphs import (
    COND,
    WHILE,
    BranchBody,
    LoopBody,
    carried_spec,
    complete_cond,
)
from autodiff.derivatives.transposing import transposed_rule
from autodiff.gradients.cotangents import Cotangent, dense_sum, zero_cotangent
from autodiff.gradients.registry import is_differentiable, is_transparent
from autodiff.gradients.sweep import Paths
from autodiff.graph import analysis
from autodiff.graph.bodies import CAPTURE
from autodiff.graph.composites import PARAMETER
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops.identities import with_shape
from autodiff.ops.lists import HISTORY_READ


def forward_paths(xs: Collection[Tensor], ys: Collection[Tensor]) -> Paths:
    """The paths, without the insides of `custom_gradient` functions, which may have no rules."""
    paths = Paths(xs, ys, ())
    if any(op._gradient_function for ops in paths.ops.values() for op in ops):
        behind_rules = [*ys, *(x for x in paths.originals.values() if x in paths)]
        paths.nodes = analysis.reaching(behind_rules, paths.nodes, _passed_on)
        kept = {analysis.op_of(node) for node in paths.nodes}
        for ops in paths.ops.values():
            ops[:] = [op for op in ops if op in kept]
    return paths


def _passed_on(node: Node) -> set[Node]:
    if not isinstance(node, Operation) or node._gradient_function is None:
        return set()
    count = node.attributes["results"]
    return set(map(node_of, node.inputs[:count])) - set(map(node_of, node.inputs[count:]))


def open_ops(paths: Paths) -> list[Operation]:
    """The ops on the paths that are not inside a loop or branch of theirs."""
    return [op for body in paths.open_bodies for op in paths.ops[body]]


class Tangents:
    """One forward pass, and the tangents that it has built so far. A missing one is zero."""

    def __init__(self, paths: Paths, scope: str) -> None:
        self._paths = paths
        self._scope = scope
        self._found: dict[Tensor, Tensor] = {}

    def add(self, tensor: Tensor, tangent: Tensor | None) -> None:
        if tangent is None or tensor not in self._paths:
            return
        if tensor in self._found:
            tangent = dense_sum(tensor, [Cotangent(self._found[tensor]), Cotangent(tangent)])
        self._found[tensor] = with_shape(tangent, tensor.spec.shape)

    def get(self, tensor: Tensor) -> Tensor | None:
        while tensor not in self._found and tensor in self._paths.originals:
            tensor = self._paths.originals[tensor]
        return self._found.get(tensor)

    def or_zeros(self, tensor: Tensor) -> Tensor:
        tangent = self.get(tensor)
        return with_shape(zero_cotangent(tensor), tensor.spec.shape) if tangent is None else tangent

    def run(self, ops: Iterable[Operation]) -> None:
        for op in sorted(ops, key=lambda op: op._number):
            is_recalled = any(y in self._paths.originals for y in op.outputs)
            if op.definition is not PARAMETER and is_differentiable(op) and not is_recalled:
                with op.graph._differentiating(op, f"{self._scope}{op.name}_tangent"):
                    self._step(op)

    def _step(self, op: Operation) -> None:
        if op.definition is WHILE:
            self._loop(op, op.attributes["body"])
        elif op.definition is COND:
            self._branches(op, op.attributes["branches"])
        elif op.definition is CAPTURE or is_transparent(op):
            self.add(op.outputs[0], self.get(op.inputs[0]))
        elif given := {x: t for x in op.inputs if (t := self.get(x)) is not None}:
            outputs = [y for y in op.outputs if y in self._paths and y.dtype.is_floating]
            for y, tangent in transposed_rule(op, given, outputs, self._scope).items():
                self.add(y, tangent)

    def _loop(self, op: Operation, first: LoopBody) -> None:
        if not any(x in self._paths for x in (*first.state, *first.captures.values())):
            return  # An output of the loop is itself an x.
        variables = first.variables[1:]
        moving = [variable for variable in variables if variable.current in self._paths]
        stacked = {x: stack for x, stack in first.histories.items() if stack in self._paths}
        initial = [variable.initial for variable in variables]
        initial += [self.or_zeros(variable.initial) for variable in moving]

        specs = [*(x.spec for x in first.state), *(carried_spec(v.current) for v in moving)]
        second = LoopBody(op.graph, specs)
        _mirror(first, second)
        with op.graph._building_in(second):
            for variable, tangent in zip(moving, second.state[len(variables) :], strict=True):
                self.add(variable.current, tangent)
            self.run(self._paths.ops[first])
            following = [second.capture(variable.following) for variable in variables]
            following += [
                with_shape(self.or_zeros(variable.following), variable.current.spec.shape)
                for variable in moving
            ]
            kept = {x: second.capture(t) for x in stacked if (t := self.get(x)) is not None}
            # The last test leaves nothing on a stack, so count where effects may decide it.
            is_counted = has_recorded_values(first)
            predicate = second.counter < first.trip_count if is_counted else first.predicate
        with after_writes(op, self._paths):
            loop = second.complete(initial, predicate, following, "While")

        for variable, tangent in zip(moving, loop.outputs[1 + len(variables) :], strict=True):
            self.add(variable.final, tangent)
        for x, tangent in kept.items():
            self.add(stacked[x], second.history(tangent))

    def _branches(self, op: Operation, firsts: tuple[BranchBody, BranchBody]) -> None:
        wanted = [y.value_index for y in op.outputs if y in self._paths]
        shared = [k for k in wanted if all(k in first.results for first in firsts)]
        seconds = [BranchBody(op.graph) for _ in firsts]
        exported: dict[int, tuple[BranchBody, Tensor]] = {}
        for first, second in zip(firsts, seconds, strict=True):
            _recall(first, second)
            with op.graph._building_in(second):
                self.run(self._paths.ops[first])
                second.give([self.or_zeros(first.results[k]) for k in shared])
                for k in wanted:
                    is_own = k in first.results and k not in shared
                    if is_own and (tangent := self.get(first.results[k])) is not None:
                        exported[k] = second, second.capture(tangent)
        with after_writes(op, self._paths):
            cond = complete_cond(op.inputs[0], seconds, "Cond")
        for k, tangent in zip(shared, list(cond.outputs), strict=True):
            self.add(op.outputs[k], tangent)
        for k, (second, tangent) in exported.items():
            self.add(op.outputs[k], second.export(tangent))


def _mirror(first: LoopBody, second: LoopBody) -> None:
    """Let the second body use the first one's tensors, by computing them again from its state."""
    twins = dict(zip([first.counter, *first.state], [second.counter, *second.state], strict=False))
    replay = Replay(first, second, twins, lambda x: HISTORY_READ(first.history(x), second.counter))

    def recall(tensor: Tensor) -> Tensor:
        twin = replay(tensor)
        if twin.op.definition is not CAPTURE:
            second.originals.setdefault(twin, tensor)
        return twin

    second.mirror, second.recall = first, recall
    second.checkpoints, second.iteration = first.checkpoints, twins[first.iteration]
    second.countdown = None if first.countdown is None else twins[first.countdown]


def _recall(first: BranchBody, second: BranchBody) -> None:
    """Let the second branch use the first one's tensors."""
    recalled = Recall(first, second, lambda x: second.capture(first.export(x)), {})

    def recall(tensor: Tensor) -> Tensor:
        # Any value may turn out to be under a `where`, whose mask an export would not carry.
        with second.masking(True):
            return recalled(tensor)

    second.recall = recall
