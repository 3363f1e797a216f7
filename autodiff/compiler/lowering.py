"""From a scheduled graph to a program.

Composites are written out, captures vanish, and state becomes data flow: a read takes the value
that the last write in the schedule left, and a loop or branch that writes a variable carries it.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.collecting import collector_paused
from autodiff.base.internals import internals
from autodiff.base.origins import Origin
from autodiff.base.specs import Spec
from autodiff.compiler import intrinsics, pruning
from autodiff.compiler.program import (
    Block,
    Branch,
    Instruction,
    Key,
    Loop,
    Node,
    Order,
    Program,
    Slot,
    Value,
    Values,
    constant,
    instruction,
)
from autodiff.gradients.replay import REPLAYED
from autodiff.graph import analysis
from autodiff.graph.analysis import Schedule
from autodiff.graph.building import CAPTURE
from autodiff.graph.composites import Composite, traced
from autodiff.graph.definitions import node_of
from autodiff.graph.functions import PARAMETER, choice_of, exits, functions_of, loop_of, type_of
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Function, Graph, LoopVariable, Operation, Tensor, origin_of
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.identities import ENSURE_SHAPE
from autodiff.ops.base.problems import Solver
from autodiff.ops.lists import lists
from autodiff.ops.random.random import KEY, RANDOM_KEY
from autodiff.ops.state import state

_TRUE = constant(np.array(True))
_BOOL = Spec(dtypes.bool, ())


Splice = Callable[[Tensor, Value, list[Node]], Value]
"""Gives the value that a tensor's users get in place of its own, and adds the nodes for it."""


@collector_paused()
def lower(
    graph: Graph,
    fetches: Sequence[Tensor | Operation],
    feeds: Sequence[Tensor],
    splice: Splice = lambda tensor, value, nodes: value,
) -> Program:
    """The program whose results are the tensors among the fetches, and then the variable writes."""
    shared = _Shared(splice)
    parameters = tuple(Value(feed.spec.without_entries()) for feed in feeds)
    fed = {x: splice(x, value, shared.nodes) for x, value in zip(feeds, parameters, strict=True)}
    lowering = _Lowering(shared, pruning.schedule(graph, fetches, feeds), fed)
    lowering.pinned.update(fetch for fetch in fetches if isinstance(fetch, Operation))
    lowering.lower_all(lowering.schedule.ops(internals(graph).top))
    results = [lowering.fetched(fetch) for fetch in fetches if isinstance(fetch, Tensor)]
    written = lowering.written[None]
    results += [
        part for parts in zip(*map(lowering.current, written), strict=True) for part in parts
    ]
    names = tuple(handle.op.name for handle in written)
    block = Block(tuple(shared.nodes), tuple(results))
    return Program(parameters, tuple(shared.slots), tuple(shared.keys), block, names, names)


class _Held(NamedTuple):
    """A variable at one point of the program."""

    value: Value
    is_initialized: Value


class _Shared:
    """What the lowering of a graph shares with those of the expansions in it."""

    def __init__(self, splice: Splice) -> None:
        self.splice = splice
        self.nodes: list[Node] = []
        self.slots: list[Slot] = []
        self.keys: list[Key] = []
        self.held: dict[Tensor, _Held] = {}
        """The variables that have been written so far."""

    @contextmanager
    def collecting(self) -> Iterator[list[Node]]:
        outer, self.nodes = self.nodes, []
        try:
            yield self.nodes
        finally:
            self.nodes = outer


def _schedule_of(expansion: Function) -> Schedule:
    targets, given = map(node_of, expansion.results), map(node_of, expansion.parameters)
    return Schedule(expansion.graph, analysis.prune(targets, given))


_kept_schedule_of = functools.lru_cache(maxsize=1024)(_schedule_of)


def inlined(function: Function, inputs: Sequence[Value], origin: Origin) -> Block:
    """The nodes for a function that is the top level of a graph of its own, and uses no state."""
    shared = _Shared(lambda tensor, value, nodes: value)
    results = _expanded(shared, function, _schedule_of(function), inputs, origin)
    return Block(tuple(shared.nodes), results)


def _expanded(
    shared: _Shared, function: Function, schedule: Schedule, inputs: Sequence[Value], origin: Origin
) -> Values:
    inner = _Lowering(shared, schedule, dict(zip(function.parameters, inputs, strict=True)), origin)
    inner.lower_all(schedule.ops(function))
    return tuple(inner.values[y] for y in function.results)


class _Lowering:
    def __init__(
        self,
        shared: _Shared,
        schedule: Schedule,
        given: dict[Tensor, Value],
        origin: Origin | None = None,
    ) -> None:
        self.shared = shared
        self.schedule = schedule
        self.given = given
        self.values = dict(given)
        self.origin = origin
        """Inside an expansion, the composite, which errors name."""
        self.held = shared.held
        self.found: dict[Tensor, _Held] = {}
        self.pinned: set[Operation] = set()
        """The ops that must run although nothing may use their values."""
        self.written: dict[Operation | None, dict[Tensor, None]] = defaultdict(dict)
        """The handles that each loop or branch writes, and under None those that the run does."""
        for op in schedule.as_built:
            self.pinned.update(() if op in schedule.witnesses else op.control_inputs)
            if op.definition.effect is Effect.WRITE:
                for owner in (*analysis.with_owners(op), None):
                    self.written[owner][state.handle_of(op.inputs[0])] = None

    def lower_all(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if op.definition in (PARAMETER, state.VARIABLE):
                continue
            origin = internals(op).origin or self.origin or origin_of(op)
            lowered = self._witnessed if op in self.schedule.witnesses else self._results
            for tensor, value in lowered(op, origin):
                value = self._as_asserted(tensor, value, origin)
                if tensor not in self.given:
                    self.values[tensor] = self.shared.splice(tensor, value, self.shared.nodes)
                if op in self.pinned and op.definition.effect is Effect.NONE:
                    self._emit(intrinsics.KEEP, [value], origin)

    def _witnessed(self, op: Operation, origin: Origin) -> Iterable[tuple[Tensor, Value]]:
        """The results of an op that no fetch needs, with no draw counted and no value checked."""
        if op.definition is RANDOM_KEY:
            return [(op.outputs[0], constant(np.zeros((), KEY.dtype.numpy)))]
        if op.definition.effect is Effect.CHECK and op.definition.elementwise:
            return [(op.outputs[0], self.values[op.inputs[0]])]
        with self.shared.collecting() as nodes:
            results = list(self._results(op, origin))
        self.shared.nodes += (node for node in nodes if not _is_check_of_values(node))
        return results

    def _results(self, op: Operation, origin: Origin) -> Iterable[tuple[Tensor, Value]]:
        definition = op.definition
        if definition.owns_functions:
            return self._loop(op, origin) if loop_of(op) else self._branch(op, origin)
        if definition is CAPTURE:
            # A handle has no value of its own. Reads and writes follow it to the variable.
            return [(op.outputs[0], self.values[x]) for x in op.inputs if x in self.values]
        if definition is REPLAYED:
            results: Values = (self.values[op.inputs[0]],)
        elif definition is CONST:
            results = (constant(op.attributes["value"]),)
        elif definition is RANDOM_KEY:
            results = (self._key(op),)
        elif definition.effect in (Effect.READ, Effect.WRITE):
            results = (self._access(op, origin),)
        else:
            results = self._apply(op, [self.values[x] for x in op.inputs], origin)
        return zip(op.outputs, results, strict=True)

    def _apply(self, op: Operation, inputs: Sequence[Value], origin: Origin) -> Values:
        definition = op.definition
        if isinstance(definition, Primitive):
            settled = self.held if definition.ends_loop else {}
            self._settle(settled, origin, tuple(handle.op.name for handle in settled))
            outputs = tuple([Value(y.spec.without_entries()) for y in op.outputs])
            self.shared.nodes.append(
                Instruction(tuple(inputs), outputs, origin, (), definition, op.attributes)
            )
            self._settle(settled, origin, ())
            return outputs
        # Only a constant's value is sure: any other tensor may be fed, or follow from one that is.
        specs = [
            x.spec if v.constant is not None else x.spec.without_entries()
            for x, v in zip(op.inputs, inputs, strict=True)
        ]
        if isinstance(definition, Solver):
            iteration = traced(op.attributes["problem"].solve, specs)
            return _expanded(self.shared, iteration, _schedule_of(iteration), inputs, origin)
        assert isinstance(definition, Composite), definition
        if definition.has_own_shape_rule and not all(x.spec.is_static for x in op.inputs):
            rule = intrinsics.ShapeRule(definition, op.attributes)
            self.shared.nodes.append(
                Instruction(tuple(inputs), (), origin, (), intrinsics.GUARD, {"rule": rule})
            )
        expansion = definition.expansion(specs, op.attributes)
        return _expanded(self.shared, expansion, _kept_schedule_of(expansion), inputs, origin)

    def _emit(
        self, primitive: Primitive, inputs: Iterable[Value], origin: Origin, **attributes: Any
    ) -> Values:
        self.shared.nodes.append(node := instruction(primitive, inputs, origin, **attributes))
        return node.outputs

    def _settle(self, held: dict[Tensor, _Held], origin: Origin, names: tuple[str, ...]) -> None:
        if held:
            parts = [part for variable in held.values() for part in variable]
            self._emit(intrinsics.SETTLE, parts, origin, variables=names)

    def _key(self, op: Operation) -> Value:
        key = Value(KEY)
        self.shared.keys.append(Key(op.name, op.attributes["seeds"], key))
        return key

    def current(self, handle: Tensor) -> _Held:
        if handle not in self.found:
            if handle in self.given:
                self.found[handle] = _Held(self.given[handle], _TRUE)
            else:
                self.found[handle] = _Held(Value(handle.spec), Value(_BOOL))
                self.shared.slots.append(Slot(handle.op.name, *self.found[handle]))
        return self.held.get(handle) or self.found[handle]

    def fetched(self, tensor: Tensor) -> Value:
        is_handle = tensor.op.definition is state.VARIABLE
        return self._read(tensor, origin_of(tensor.op)) if is_handle else self.values[tensor]

    def _read(self, handle: Tensor, origin: Origin) -> Value:
        held = self.current(handle)
        message = f"the variable '{handle.op.name}' is uninitialized; run its initializer first"
        self._emit(intrinsics.CHECK_INITIALIZED, [held.is_initialized], origin, message=message)
        return self._as_asserted(handle, held.value, origin)

    def _access(self, op: Operation, origin: Origin) -> Value:
        handle = state.handle_of(op.inputs[0])
        if op.definition is state.IS_INITIALIZED:
            return self.current(handle).is_initialized
        if not isinstance(op.definition, state.Write):
            return self._read(handle, origin)
        operands = [self.values[x] for x in op.inputs[1:]]
        if op.definition.reads:
            (value,) = self._apply(op, [self._read(handle, origin), *operands], origin)
        elif handle.spec.shape is None:
            (value,) = operands
        else:
            (value,) = self._emit(ENSURE_SHAPE, operands, origin, shape=handle.spec.shape)
        self.held[handle] = _Held(value, _TRUE)
        return value

    def _variables(self, op: Operation) -> list[Value]:
        return [part for handle in self.written[op] for part in self.current(handle)]

    def _set_variables(self, op: Operation, parts: Sequence[Value]) -> None:
        self.held.update(zip(self.written[op], map(_Held, parts[::2], parts[1::2]), strict=True))

    def _new_variables(self, op: Operation) -> list[Value]:
        return [Value(spec) for handle in self.written[op] for spec in (handle.spec, _BOOL)]

    def _branch(self, op: Operation, origin: Origin) -> Iterable[tuple[Tensor, Value]]:
        outputs = [y for y in op.outputs if y in self.schedule.live]
        if (choice := choice_of(op)) is None:
            (function,) = functions_of(op)
            self.lower_all(self.schedule.ops(function))
            return [(y, self.values[x]) for y, x in exits(function).items() if y in outputs]
        before = self._variables(op)

        def side(body: Function) -> Block:
            self._set_variables(op, before)
            with self.shared.collecting() as nodes:
                self.lower_all(self.schedule.ops(body))
            given = map(exits(body).get, outputs)
            results = [
                intrinsics.blank(y.spec, origin, nodes) if x is None else self.values[x]
                for x, y in zip(given, outputs, strict=True)
            ]
            return Block(tuple(nodes), (*results, *self._variables(op)))

        blocks = tuple(map(side, functions_of(op)))
        values, after = [Value(y.spec) for y in outputs], self._new_variables(op)
        self.shared.nodes.append(Branch((self.values[choice],), (*values, *after), origin, blocks))
        self._set_variables(op, after)
        return zip(outputs, values, strict=True)

    def _loop(self, op: Operation, origin: Origin) -> Iterable[tuple[Tensor, Value]]:
        (body,) = functions_of(op)
        live = self.schedule.live
        variables = [variable for variable in body.variables if variable.current.op in live]
        histories = {tensor: stack for stack, tensor in body.kept.items() if stack in live}
        initial = [self.values[variable.initial] for variable in variables]
        initial += [
            intrinsics.empty_list(y.spec, origin, self.shared.nodes) for y in histories.values()
        ]
        initial += self._variables(op)
        finals = [*(variable.final for variable in variables), *histories.values()]
        carried, held = [Value(y.spec) for y in finals], self._new_variables(op)
        self._set_variables(op, held)
        self.values.update(zip((variable.current for variable in variables), carried, strict=False))

        test = self._test(body, variables, origin)
        tested = self._variables(op)
        step = self._step(
            op, variables, dict(zip(histories, carried[len(variables) :], strict=True)), origin
        )

        outputs, after = [Value(y.spec) for y in finals], self._new_variables(op)
        state, iteration = (*carried, *held), self.values[body.iteration]
        order = Order.INDEPENDENT if type_of(op).is_independent else Order.IN_TURN
        loop = Loop(
            tuple(initial), (*outputs, *after), origin, (test, step), state, iteration, order
        )
        self.shared.nodes.append(
            loop if tested == held else _with_test_in_body(loop, (*carried, *tested))
        )
        self._set_variables(op, after)
        return zip(finals, outputs, strict=True)

    def _test(self, body: Function, variables: list[LoopVariable], origin: Origin) -> Block:
        with self.shared.collecting() as nodes:
            for x in (variable.current for variable in variables):
                self.values[x] = self._as_asserted(x, self.values[x], origin)
            self.lower_all(self.schedule.ops_up_to(body.predicate))
        return Block(tuple(nodes), (self.values[body.predicate],))

    def _step(
        self,
        op: Operation,
        variables: list[LoopVariable],
        stacks: dict[Tensor, Value],
        origin: Origin,
    ) -> Block:
        (body,) = functions_of(op)
        tested = set(self.schedule.ops_up_to(body.predicate))
        with self.shared.collecting() as nodes:
            self.lower_all(inner for inner in self.schedule.ops(body) if inner not in tested)
            following = [self.values[variable.following] for variable in variables]
            for tensor, stack in stacks.items():
                following += self._emit(lists.LIST_APPEND, [stack, self.values[tensor]], origin)
        return Block(tuple(nodes), (*following, *self._variables(op)))

    def _as_asserted(self, tensor: Tensor, value: Value, origin: Origin) -> Value:
        """The value, checked against whatever `set_shape` has promised of it."""
        if not internals(tensor).asserted_shape:
            return value
        # The users may need only the promised shape, and would then leave `EnsureShape` dead.
        rule = intrinsics.ShapeRule(ENSURE_SHAPE, {"shape": tensor.spec.shape})
        self._emit(intrinsics.GUARD, [value], origin, rule=rule)
        return self._emit(ENSURE_SHAPE, [value], origin, shape=tensor.spec.shape)[0]


def _is_check_of_values(node: Node) -> bool:
    return (
        isinstance(node, Instruction)
        and node.primitive.effect is Effect.CHECK
        and node.primitive is not intrinsics.GUARD
        and not node.outputs
    )


def _with_test_in_body(loop: Loop, after_test: Values) -> Loop:
    """For a condition that writes a variable: its last, failing test must reach the outputs too."""
    going = Value(_BOOL)
    joined = tuple(Value(value.spec) for value in loop.state)
    choice = Branch(loop.test.results, joined, loop.origin, (loop.body, Block((), after_test)))
    blocks = Block((), (going,)), Block((*loop.test.nodes, choice), (*joined, *loop.test.results))
    state = (*loop.state, going)
    return Loop(
        (*loop.inputs, _TRUE),
        (*loop.outputs, Value(_BOOL)),
        loop.origin,
        blocks,
        state,
        loop.iteration,
    )
