"""Which ops a run needs, and in what order: the step from a graph and its fetches to a schedule."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from autodiff.base.errors import InvalidArgumentError
from autodiff.base.internals import internals
from autodiff.compiler.promises import witnesses
from autodiff.graph import analysis
from autodiff.graph.analysis import Schedule
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Graph, Operation, Tensor, origin_of, out_of_reach
from autodiff.ops.base.sources import PLACEHOLDER
from autodiff.ops.state import state


def schedule(
    graph: Graph, fetches: Sequence[Tensor | Operation], feeds: Collection[Tensor]
) -> Schedule:
    for element in [*fetches, *feeds]:
        op = analysis.op_of(element)
        if op.body is not internals(graph).top:
            raise ValueError(out_of_reach(op, graph))
    for feed in feeds:
        _check_feedable(feed)
    fed = [node_of(feed) for feed in feeds]
    live = analysis.prune([node_of(x) if isinstance(x, Tensor) else x for x in fetches], fed)
    extra = witnesses(graph, live, set(fed))
    found = Schedule(graph, live | extra, lambda ops: _initial_reads(ops, fed), extra)
    _check_all_fed(found.as_built)
    return found


def _check_all_fed(ops: list[Operation]) -> None:
    if op := next((op for op in ops if op.definition is PLACEHOLDER), None):
        raise InvalidArgumentError(
            None,
            op,
            f"You must feed a value for placeholder tensor '{op.name}', of {op.outputs[0].spec}."
            f"\n  in {origin_of(op)}",
        )


def _check_feedable(feed: Tensor) -> None:
    """Refuse a tensor whose known value went into a static shape, or was read by Python."""
    if feed.spec.depth:
        raise TypeError(f"{feed!r} holds a TensorArray, which cannot be fed.")
    affected, seen = [feed], {feed}
    for tensor in affected:
        if internals(tensor).value_was_used:
            raise _unfeedable(feed, tensor.op)
        for op in analysis.value_users(tensor) if tensor.spec.entries is not None else ():
            if not any(x is tensor for x in op.inputs) or op.definition.owns_functions:
                continue
            known = op.definition.outputs([x.spec for x in op.inputs], op.attributes)
            blind = [x.spec.without_entries() if x is tensor else x.spec for x in op.inputs]
            for output, a, b in zip(
                op.outputs, known, op.definition.outputs(blind, op.attributes), strict=True
            ):
                if a.shape != b.shape:
                    raise _unfeedable(feed, op)
                if a.entries != b.entries and output not in seen:
                    seen.add(output)
                    affected.append(output)


def _unfeedable(feed: Tensor, user: Operation) -> ValueError:
    return ValueError(
        f"{feed!r} may not be fed: its value was used to build the graph, around the "
        f"{origin_of(user)}"
        "\nUse tf.placeholder_with_default for a value that runs may replace."
    )


def _initial_reads(ops: list[Operation], fed: list[Node]) -> Iterator[tuple[Operation, Operation]]:
    """In an initial value, a read of another variable follows that one's initializer."""
    writes = [op for op in ops if op.definition.effect is Effect.WRITE]
    initializers = {op for op in writes if _initializer(op) is op}
    if len(initializers) > 1:
        for node in analysis.prune(initializers, fed):
            is_read = isinstance(node, Operation) and node.definition is state.READ
            if is_read and (first := _initializer(analysis.op_of(node))) and first in initializers:
                yield first, analysis.op_of(node)


def _initializer(access: Operation) -> Operation | None:
    return state.handle_of(access.inputs[0]).op.attributes.get("initializer")
