"""Ops that are built for one job, such as a save, and leave the graph when it is done."""

from __future__ import annotations

import copy
import gc
import weakref
from collections.abc import Callable
from typing import TypeVar

from autodiff.base.internals import internals
from autodiff.graph.building import at_top
from autodiff.graph.tensor import Graph, Operation, number_of

T = TypeVar("T")


def with_scratch_ops(graph: Graph, function: Callable[[], T]) -> T:
    """Call `function` at the top level, then forget the ops it built that nothing refers to.

    It may build even in a finalized graph. Other threads wait to build until it returns.
    """
    with internals(graph).lock:
        version, counts, was_finalized = (
            graph.version,
            copy.deepcopy(internals(graph).names),
            graph.finalized,
        )
        graph.finalized = False
        try:
            with at_top(graph, scope="", is_scratch=True):
                return function()
        finally:
            graph.finalized = was_finalized
            if graph.version > version and not _keep_referenced(graph, version):
                graph.version, internals(graph).names = version, counts


def _keep_referenced(graph: Graph, version: int) -> bool:
    """Drop the scratch ops that the collector frees. True if one after `version` stays."""
    earlier, new = internals(graph).kept_scratch, set(range(version + 1, graph.version + 1))
    references = _detach(graph, earlier | new)
    for generation in (1, 2):  # They are usually young, and a full collection is slow.
        if any(reference() for reference in references):
            gc.collect(generation)
    kept = [op for reference in references if (op := reference())]
    internals(graph).kept_scratch = {number_of(op) for op in kept}
    if kept:
        ops = sorted([*internals(graph).ops.values(), *kept], key=number_of)
        internals(graph).ops = {op.name: op for op in ops}
        internals(graph).top.ops[:] = [op for op in ops if op.body is internals(graph).top]
        internals(graph).forget_dependencies()
    return not new.isdisjoint(internals(graph).kept_scratch)


def _detach(graph: Graph, numbers: set[int]) -> list[weakref.ref[Operation]]:
    detached = [op for op in internals(graph).ops.values() if number_of(op) in numbers]
    for op in detached:
        del internals(graph).ops[op.name]
        if internals(graph).dependencies is not None:
            internals(graph).dependencies.remove_nodes_from([op, *op.outputs])
    for ops in (internals(graph).top.ops, internals(graph).unlinked):
        ops[:] = [op for op in ops if number_of(op) not in numbers]
    return [weakref.ref(op) for op in detached]
