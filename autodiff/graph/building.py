"""Adding ops to a graph, in the function that is open, which captures what it uses from outside."""

from __future__ import annotations

import bisect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.base.specs import Spec
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.graph_basics import check_not_finalized
from autodiff.graph.op_types import OpType
from autodiff.graph.returning import Call
from autodiff.graph.tensor import (
    Function,
    Graph,
    GraphInternals,
    Operation,
    Tensor,
    number_of,
    out_of_reach,
)

CAPTURE = OpType("Capture", lambda outer: outer)
"""Stands inside a function for its input, a tensor of the enclosing function."""


def add_op(
    graph: Graph,
    definition: OpType,
    inputs: Sequence[Tensor],
    attributes: dict[str, Any],
    name: str | None,
) -> Operation:
    """Build an op in the open function. Outer inputs are captured first."""
    check_not_finalized(graph)
    state = internals(graph)
    building = state.building
    body = building.body
    if definition.reads_only_shape and _is_mirrored(home := inputs[0].op.body, body):
        # Built beside the forward tensor, the shape is stacked in place of the whole value.
        with building_in(home):
            return add_op(graph, definition, inputs, attributes, name)
    if definition is not CAPTURE:
        inputs = list(map(building.substitute, inputs)) if building.substitute else inputs
        inputs = [x if x.op.body is body else capture(body, x) for x in inputs]
    specs = definition.checked_outputs([x.spec for x in inputs], attributes, name)
    with state.lock:
        if state.has_had_scratch:
            rejoin(graph, [*(x.op for x in inputs), *building.controls])
        name = _op_name(state, definition, name)
        op = state.ops[name] = Operation(body, definition, name, tuple(inputs), attributes)
        _place(op, state)
        state.unlinked.append(op)
        for spec in specs:
            is_blank_tensor = spec.blank and not spec.depth
            add_output(op, spec._replace(blank=False) if is_blank_tensor else spec)
    return op


def build_like(op: Operation, inputs: Iterable[Tensor]) -> Operation:
    """An op of the same type and attributes, on other inputs."""
    given = list(inputs)
    graph = given[0].op.graph if given else get_default_graph()
    return add_op(graph, op.definition, given, op.attributes, None)


def _is_mirrored(forward: Function, current: Function) -> bool:
    return any(body.mirror is forward for body in current.outward())


def _op_name(state: GraphInternals, definition: OpType, name: str | None) -> str:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"The name of an op must be a string, not {name!r}.")
    if name and name.endswith("/"):
        exact = state.names.take(name[:-1])
        return state.names.unused(exact) if exact in state.ops else exact
    scope, name = state.building.scope, name or definition.name
    return state.names.unused(f"{scope}/{name}" if scope else name)


def _place(op: Operation, state: GraphInternals) -> None:
    record, building = internals(op), state.building
    controls = building.controls
    op.control_inputs = [c for c in controls if op.body.is_within(c.body)] if controls else []
    forward = record.forward_op = building.forward_op
    source = building.original or forward
    op.line = user_line() if source is None else source.line
    if building.original is not None:
        record.origin = internals(building.original).origin
    if op.definition.takes_overrides:
        record.gradient_name = building.overrides.get(op.definition.name)
    record.number = state.last_number = state.last_number + 1
    op.graph.version += 1
    op.body.ops.append(op)


def rejoin(graph: Graph, used: Iterable[Operation]) -> None:
    """Bring back those of the ops that have left as scratch, with all that they need."""
    state, pending, returning = internals(graph), list(used), []
    while pending:
        if internals(op := pending.pop()).has_left:
            internals(op).has_left = False
            returning.append(op)
            pending += [*(x.op for x in op.inputs), *op.control_inputs]
            for function in op.attributes["functions"] if op.definition.owns_functions else ():
                pending += function.ops
    for op in sorted(returning, key=number_of):
        op.name = _op_name(state, op.definition, op.name + "/")
        state.ops[op.name] = op
        state.unlinked.append(op)
        graph.version += 1
        if op.body is state.top:
            bisect.insort(state.top.ops, op, key=number_of)


def add_output(op: Operation, spec: Spec) -> Tensor:
    tensor = Tensor(op, len(op.outputs), spec)
    op.outputs.append(tensor)
    return tensor


def capture(body: Function, tensor: Tensor) -> Tensor:
    """The tensor of `body` that has the value of `tensor`."""
    if tensor.op.body is body:
        return tensor
    if tensor.op.body is body.mirror:
        return body.recall(tensor)
    if body.parent is None:
        raise ValueError(out_of_reach(tensor.op, body.graph))
    outer = capture(body.parent, tensor)
    if outer not in body.captures:
        with building_in(body, forward_op=internals(outer.op).forward_op):
            body.captures[outer] = add_op(body.graph, CAPTURE, (outer,), {}, "capture").outputs[0]
    return body.captures[outer]


def open_function(graph: Graph) -> Function:
    """The function that this thread's next op joins."""
    return internals(graph).building.body


@contextmanager
def building_in(body: Function, **changes: Any) -> Iterator[None]:
    """Build in `body`, free of the control dependencies that hold around it."""
    building = internals(body.graph).building
    with body.graph.as_default(), building.changed(**{"body": body, "controls": (), **changes}):
        yield


def at_top(graph: Graph, **changes: Any) -> AbstractContextManager[None]:
    return building_in(internals(graph).top, **changes)


def differentiating(op: Operation, scope: str) -> AbstractContextManager[None]:
    """Build the ops of `op`'s gradient."""
    return internals(op.graph).building.changed(forward_op=op, scope=scope)


class Returned(NamedTuple):
    """What a function gave, and the control dependencies that held at its `return`."""

    value: Any
    controls: tuple[Operation, ...]


def call_traced(graph: Graph, function: Callable[..., Any], *arguments: Any) -> Returned:
    """Call a user's function whose result is still to be made into tensors."""
    call = Call[Operation](sys._getframe())
    with internals(graph).building.changed(call=call):
        return Returned(function(*arguments), call.controls or ())


@contextmanager
def calling_body(graph: Graph, made_before: list[Any]) -> Iterator[list[Any]]:
    """Collect the variables that a loop's body makes, and offer it those of its last call."""
    building, made = internals(graph).building, list[Any]()
    building.spare_variables += made_before
    try:
        with building.changed(variables_made=(*building.variables_made, made)):
            yield made
    finally:
        offered = set(made_before)
        building.spare_variables[:] = [v for v in building.spare_variables if v not in offered]


def discard(body: Function) -> None:
    """Forget the ops of a function that will never be completed, and free their names."""
    graph, state = body.graph, internals(body.graph)

    def is_inside(item: Any) -> bool:
        op = item.op if isinstance(item, Tensor) else item
        return isinstance(op, Operation) and op.body.is_within(body)

    with state.lock:
        for op in list(filter(is_inside, state.ops.values())):
            del state.ops[op.name]
            state.names.free(op.name)
        for items in map(graph.get_collection_ref, graph.collections):
            items[:] = [item for item in items if not is_inside(item)]


def is_in_graph(op: Operation) -> bool:
    """False once it has been discarded, or has left as scratch."""
    return internals(op.graph).ops.get(op.name) is op
