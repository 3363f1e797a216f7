"""Ops that are built for one job, such as a save, and leave the graph when it is done."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable
from typing import TypeVar

from autodiff.graph.graph import Graph
from autodiff.graph.operation import Operation

T = TypeVar("T")


def with_scratch_ops(graph: Graph, function: Callable[[], T]) -> T:
    """Call `function` at the top level, then forget the ops it built that nothing refers to.

    It may build even in a finalized graph. Other threads wait to build until it returns.
    """
    with graph._lock:
        version, counts, was_finalized = graph.version, dict(graph._name_counts), graph.finalized
        graph.finalized = False
        try:
            with graph._building_in(graph._top, scope="", is_scratch=True):
                return function()
        finally:
            graph.finalized = was_finalized
            if graph.version > version and not _keep_referenced(graph, version):
                graph.version, graph._name_counts = version, counts


def _keep_referenced(graph: Graph, version: int) -> bool:
    """Drop the scratch ops that the collector frees. True if one after `version` stays."""
    earlier, new = graph._kept_scratch, set(range(version + 1, graph.version + 1))
    references = _detach(graph, earlier | new)
    for generation in (1, 2):  # They are usually young, and a full collection is slow.
        if any(reference() for reference in references):
            gc.collect(generation)
    kept = [op for reference in references if (op := reference())]
    graph._kept_scratch = {op._number for op in kept}
    if kept:
        ops = sorted([*graph._ops.values(), *kept], key=lambda op: op._number)
        graph._ops = {op.name: op for op in ops}
        graph._top.ops[:] = [op for op in ops if op.body is graph._top]
        graph._forget_dependencies()
    return not new.isdisjoint(graph._kept_scratch)


def _detach(graph: Graph, numbers: set[int]) -> list[weakref.ref[Operation]]:
    detached = [op for op in graph._ops.values() if op._number in numbers]
    for op in detached:
        del graph._ops[op.name]
        if graph._dependencies is not None:
            graph._dependencies.remove_nodes_from([op, *op.outputs])
    for ops in (graph._top.ops, graph._unlinked):
        ops[:] = [op for op in ops if op._number not in numbers]
    return [weakref.ref(op) for op in detached]
