"""Building in a user's graph without leaving a trace.

A copy of the graph would not do: users' rules are closures over the tensors of the original.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from autodiff.base.internals import internals
from autodiff.controlflow.gradients.recall import Recall
from autodiff.graph.building import at_top
from autodiff.graph.functions import functions_of
from autodiff.graph.tensor import Graph


@contextmanager
def scratch(graph: Graph) -> Iterator[None]:
    """Build at the top of `graph`, even if it is finalized, and take it all back afterwards."""
    with internals(graph).lock:
        ops = graph.get_operations()
        tensors = [tensor for op in ops for tensor in op.outputs]
        bodies = [body for op in ops for body in functions_of(op)]
        recalls = [body.recall for body in bodies if isinstance(body.recall, Recall)]
        specs = [tensor.spec for tensor in tensors]
        state, records = (
            internals(graph),
            [internals(x) for x in ops] + [internals(x) for x in tensors],
        )
        parts = [graph, state, state.names, state.top, *bodies, *recalls, *ops, *records]
        undo = [_saved(vars(part)) for part in parts]
        undo += [_saved_items(graph.get_collection_ref(name)) for name in graph.collections]
        graph.finalized = False
        try:
            with at_top(graph, scope="", overrides={}, forward_op=None):
                yield
        finally:
            for restore in undo:
                restore()
            for tensor, spec in zip(tensors, specs, strict=True):
                tensor.spec = spec
            internals(graph).dependencies, internals(graph).unlinked = None, ops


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
