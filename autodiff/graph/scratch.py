"""Ops that are built for one job, such as a save or a picture, and leave the graph afterwards.

A copy of the graph would not do: users' hooks and rules are closures over the original's tensors.
If one of them holds on to a tensor, its ops come back when it is used (`building.rejoin`).
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from autodiff.base.internals import internals
from autodiff.graph.building import at_top, rejoin
from autodiff.graph.functions import functions_of
from autodiff.graph.tensor import Graph, Operation


@contextmanager
def scratch(graph: Graph) -> Iterator[None]:
    """Build at the top of `graph`, even if it is finalized. Other threads wait to build."""
    state = internals(graph)
    with state.lock:
        count, names = len(state.ops), copy.copy(state.names)
        version, was_finalized, graph.finalized = graph.version, graph.finalized, False
        try:
            with at_top(graph, scope="", is_scratch=True):
                yield
        finally:
            graph.version, graph.finalized, state.names = version, was_finalized, names
            if len(state.ops) > count:
                _take_out(graph, list(state.ops.values())[count:])


def _take_out(graph: Graph, ops: list[Operation]) -> None:
    state, leaving = internals(graph), set(ops)
    state.has_had_scratch = True
    for op in ops:
        internals(op).has_left = True
        del state.ops[op.name]
        if state.dependencies is not None:
            state.dependencies.remove_nodes_from([op, *op.outputs])
    for listed in (state.top.ops, state.unlinked):
        listed[:] = [op for op in listed if op not in leaving]
    # A session finds a variable by its name, and an older loop may now keep a tensor of these.
    in_older = [op for op in ops if op.body.owner is not None and op.body.owner not in leaving]
    rejoin(graph, [*(op for op in ops if op.definition.holds_state), *in_older])


@contextmanager
def without_trace(graph: Graph) -> Iterator[None]:
    """`scratch`, which also takes back all that is done to older ops, as a gradient does.

    It takes time in proportion to the whole graph.
    """
    state = internals(graph)
    with state.lock:
        ops = graph.get_operations()
        specs = {y: y.spec for op in ops for y in op.outputs}
        functions = [state.top, *(function for op in ops for function in functions_of(op))]
        parts: list[object] = [graph, state, state.names, *ops, *functions]
        parts += [function.recall for function in functions]
        parts += [internals(op) for op in ops] + [internals(y) for y in specs]
        undo = [_saved(vars(part)) for part in parts]
        undo += [_saved_items(graph.get_collection_ref(name)) for name in graph.collections]
        try:
            with scratch(graph), at_top(graph, overrides={}, forward_op=None, is_scratch=False):
                yield
        finally:
            last_number = state.last_number
            for restore in undo:
                restore()
            state.last_number, state.has_had_scratch = last_number, True
            for tensor, spec in specs.items():
                tensor.spec = spec
            state.forget_dependencies()


def _saved(fields: dict[str, Any]) -> Callable[[], None]:
    containers = [value for value in fields.values() if type(value) in (list, dict, set)]
    undo = [_saved_items(container) for container in (fields, *containers)]

    def restore() -> None:
        for step in undo:
            step()

    return restore


def _saved_items(container: Any) -> Callable[[], None]:
    items = container.copy()

    def restore() -> None:
        if isinstance(container, list):
            container[:] = items
            return
        # Other threads may be running the graph, so what stays is never missing for a moment.
        container.update(items)
        if isinstance(container, set):
            container.intersection_update(items)
            return
        for key in container.keys() - items.keys():
            del container[key]

    return restore
