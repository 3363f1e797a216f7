"""The `set_shape`s that a run relies on although it needs no value of their tensors.

A static shape is built into the graph as a constant, or into the form of a gradient. The tensor is
then scheduled all the same, as a witness. Only its guard uses it, so where the fed shapes prove the
promise, the guard and all that it took are dead code.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from autodiff.base.internals import internals
from autodiff.graph import analysis
from autodiff.graph.building import is_in_graph
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Graph, Operation, Tensor
from autodiff.ops.base.sources import PLACEHOLDER
from autodiff.ops.state import state


def witnesses(graph: Graph, live: set[Node], fed: set[Node]) -> set[Node]:
    """The nodes besides the live ones that it takes to check the promises behind those."""
    if not internals(graph).reshaped:
        return set()
    found: set[Node] = set()
    given = live | fed
    for node in filter(_has_promise, _behind(live, fed) - given):
        needed = analysis.prune([node, *analysis.with_owners(analysis.op_of(node))], given)
        if not any(map(_is_out_of_reach, analysis.ops_as_built(needed))):
            found |= needed
            given |= needed
    return found


def _behind(live: set[Node], fed: set[Node]) -> set[Node]:
    """The nodes whose static shapes may have gone into the live ops."""
    seen, new = live | fed, live

    def is_new(node: Node) -> bool:
        return node not in seen

    while measured := [x for x in _measured(new) if is_new(node_of(x))]:
        new = analysis.upstream(measured, is_new) - seen
        seen |= new
    return seen


def _measured(nodes: Iterable[Node]) -> Iterator[Tensor]:
    ops = analysis.ops_as_built(nodes)
    tensors = [x for op in ops if (x := internals(op).measured) is not None]
    for forward in {source for op in ops if (source := internals(op).forward_op)}:
        tensors += forward.inputs if forward.definition.owns_functions else forward.outputs
    return (x for x in tensors if is_in_graph(x.op))


def _has_promise(node: Node) -> bool:
    if isinstance(node, Tensor):
        return internals(node).is_promised
    if node.definition is state.READ and internals(state.handle_of(node.inputs[0])).is_promised:
        return True
    return any(internals(y).is_promised and node_of(y) is node for y in node.outputs)


def _is_out_of_reach(op: Operation) -> bool:
    """An effect runs only if a fetch needs it, and a check asks for no more feeds."""
    return op.definition is PLACEHOLDER or op.definition.effect in (Effect.WRITE, Effect.OUTSIDE)
