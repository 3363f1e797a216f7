"""The `While` and `Cond` ops, and the bodies that they own."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.specs import Spec
from autodiff.graph.building import CAPTURE, add_output, building_in, capture, open_function
from autodiff.graph.composites import PARAMETER
from autodiff.graph.definitions import Definition, Link, node_of
from autodiff.graph.tensor import Function, Graph, Operation, Tensor
from autodiff.ops.base.conversion import CONST, peek
from autodiff.ops.base.elementwise import ADD, SUB
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY
from autodiff.ops.base.sources import constant


def _new_output(body: Function, tensor: Tensor, spec: Spec) -> Tensor:
    assert body.owner is not None
    internals(body.graph).unlinked.append(body.owner)
    output = add_output(body.owner, spec)
    body.kept[output] = tensor
    return output


class LoopVariable(NamedTuple):
    initial: Tensor
    current: Tensor
    """Its stand-in inside the body."""
    following: Tensor
    """What the body makes of it for the next iteration."""
    final: Tensor


class LoopBody(Function):
    """Holds the ops of both the condition and the step. Its first variable counts iterations."""

    is_loop = True
    predicate: Tensor
    checkpoints = 0
    """The most copies of the state that its gradient may hold, or 0 to stack every iteration."""
    names: Sequence[str] = ()
    """What the user's function calls each tensor of the state, where that is known."""

    def __init__(self, graph: Graph, state: Sequence[Spec]) -> None:
        super().__init__(graph, open_function(graph))
        with building_in(self):
            self.counter = PARAMETER(spec=Spec(dtypes.int64, ()), name="counter")
            self.state = [PARAMETER(spec=spec, name="state") for spec in state]
        self.variables: list[LoopVariable] = []
        self.histories: dict[Tensor, Tensor] = {}
        """From a tensor of the body to the output that is the stack of its values."""
        self.countdown: Tensor | None = None
        """In the loop of a gradient, the variable that counts the other way, down to 0."""
        self.iteration = self.counter
        """Whichever of the two is the iteration of the user's own loop."""

    def complete(
        self, initial: Sequence[Tensor], predicate: Tensor, following: Sequence[Tensor], name: str
    ) -> Operation:
        """Build the `While` that owns this body."""
        with building_in(self):
            self.predicate = capture(self, predicate)
            following = [self.counter + 1, *map(functools.partial(capture, self), following)]
        current = [self.counter, *self.state]
        with internals(self.graph).lock:
            op = WHILE.build(
                constant(0, dtypes.int64), *initial, *self.captures, body=self, name=name
            )
            self.variables = list(map(LoopVariable, op.inputs, current, following, op.outputs))
            self.owner = op
        for check in self.final_checks:
            check()
        return op

    @property
    def trip_count(self) -> Tensor:
        return self.variables[0].final

    @property
    def own_counters(self) -> set[Tensor]:
        return {x for x in (self.counter, self.countdown) if x is not None}

    def _variable(self, tensor: Tensor) -> LoopVariable | None:
        return next((v for v in self.variables if v.current is _unaliased(tensor)), None)

    def first_value(self, tensor: Tensor) -> Tensor:
        variable = self._variable(tensor)
        return tensor if variable is None else variable.initial

    def step_of(self, tensor: Tensor) -> int:
        """The constant that each iteration adds to an integer loop variable, or else 0."""
        variable = self._variable(tensor)
        if variable is None or not tensor.dtype.is_integer or tensor.spec.rank != 0:
            return 0
        op = _unaliased(variable.following).op
        if op.definition not in (ADD, SUB) or _unaliased(op.inputs[0]) is not variable.current:
            return 0
        step = peek(op.inputs[1])
        return 0 if step is None else int(step) if op.definition is ADD else -int(step)

    def is_counting(self, tensor: Tensor) -> bool:
        op = _unaliased(tensor).op
        if op.definition not in (ADD, SUB):
            return self.step_of(tensor) != 0
        moving = [x for x in op.inputs if not _is_invariant(x)]
        return len(moving) == 1 and self.step_of(moving[0]) != 0

    def history(self, tensor: Tensor) -> Tensor:
        """The stack of the tensor's values, one for each iteration, as a new output of the loop."""
        with internals(self.graph).lock:
            if tensor not in self.histories:
                spec = tensor.spec._replace(depth=tensor.spec.depth + 1, length=None, entries=None)
                self.histories[tensor] = _new_output(self, tensor, spec)
            return self.histories[tensor]


def _unaliased(tensor: Tensor) -> Tensor:
    while tensor.op.definition in (IDENTITY, ENSURE_SHAPE):
        tensor = tensor.op.inputs[0]
    return tensor


def _is_invariant(tensor: Tensor) -> bool:
    """Whether it is a capture, a constant, or their sum or difference."""
    parts = tensor.op.inputs if tensor.op.definition in (ADD, SUB) else [tensor]
    return all(part.op.definition in (CAPTURE, CONST) for part in parts)


class _While(Definition):
    def links(self, op: Operation) -> Iterator[Link]:
        body: LoopBody = op.attributes["body"]
        for needed in (body.predicate, body.counter, body.iteration):
            yield Link(node_of(needed), op, carries_value=False)
        for variable in body.variables:
            yield Link(node_of(variable.initial), variable.current.op)
            yield Link(node_of(variable.following), variable.current.op)
            yield Link(variable.current.op, variable.final)
        for tensor, stack in body.histories.items():
            yield Link(node_of(tensor), stack)
        for output in op.outputs:
            yield Link(op, output, carries_value=False)


WHILE = _While(
    "While", lambda *_, body: [x.spec for x in (body.counter, *body.state)], owns_bodies=True
)


class BranchBody(Function):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, open_function(graph))
        self.results: dict[int, Tensor] = {}
        """What it gives for each output of the `Cond`. The other branch's exports are missing."""
        self._exports: dict[Tensor, Tensor] = {}

    def give(self, results: Sequence[Tensor]) -> None:
        self.results = dict(enumerate(map(functools.partial(capture, self), results)))

    def export(self, tensor: Tensor) -> Tensor:
        """A new output of the `Cond` that has the tensor's value whenever this branch is taken."""
        with internals(self.graph).lock:
            if tensor not in self._exports:
                output = self._exports[tensor] = _new_output(
                    self, tensor, tensor.spec.without_entries()
                )
                self.results[output.value_index] = tensor
            return self._exports[tensor]


class _Cond(Definition):
    def links(self, op: Operation) -> Iterator[Link]:
        yield Link(node_of(op.inputs[0]), op, carries_value=False)
        for branch in op.attributes["branches"]:
            for position, result in branch.results.items():
                yield Link(node_of(result), op.outputs[position])
        for output in op.outputs:
            yield Link(op, output, carries_value=False)


def _infer_cond(*_: Spec, branches: tuple[BranchBody, BranchBody]) -> list[Spec]:
    pairs = zip(*(branch.results.values() for branch in branches), strict=True)
    return [specs.join(a.spec, b.spec).without_entries() for a, b in pairs]


COND = _Cond("Cond", _infer_cond, owns_bodies=True)


def complete_cond(predicate: Tensor, branches: Sequence[BranchBody], name: str) -> Operation:
    """Build the `Cond` that owns a true and a false branch."""
    captured = dict.fromkeys(outer for branch in branches for outer in branch.captures)
    with internals(predicate.graph).lock:
        op = COND.build(predicate, *captured, branches=tuple(branches), name=name)
        for branch in branches:
            branch.owner = op
    return op


def bodies_of(op: Operation) -> Sequence[Function]:
    return op.attributes["branches"] if op.definition is COND else [op.attributes["body"]]


def carried_spec(tensor: Tensor, like: Tensor | None = None) -> Spec:
    """What stays true of a loop variable that starts as this tensor, if it keeps its shape.

    A float may instead follow the shape of `like`.
    """
    spec = tensor.spec if like is None or not is_differentiable(tensor.dtype) else like.spec
    return Spec(tensor.dtype, None if spec.depth else spec.shape, depth=spec.depth)
