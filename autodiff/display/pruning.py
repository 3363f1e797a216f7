"""The part of a graph that some fetches need, for pictures and for `to_networkx`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from autodiff.base import nest
from autodiff.base.internals import internals
from autodiff.display.reading import Reading
from autodiff.graph import analysis
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import choice_of, functions_of, loop_variable
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Graph, Operation, Tensor, out_of_reach
from autodiff.runtime.fetches import flatten_feeds, flatten_fetches
from autodiff.runtime.session import Session

if TYPE_CHECKING:
    import networkx as nx

__all__ = ["to_networkx"]


class Request(NamedTuple):
    """The arguments of a run, taken apart and checked."""

    graph: Graph
    fetches: tuple[Tensor | Operation, ...]
    feeds: dict[Tensor, Any]

    @staticmethod
    def of(fetches: Any, feed_dict: Any, session: Session | None = None) -> Request:
        if not isinstance(feed_dict, Mapping | None):
            raise TypeError(f"feed_dict must be a dict from tensors to values, not {feed_dict!r}.")
        if not isinstance(session, Session | None):
            raise TypeError(f"session must be a tf.Session, not {session!r}.")
        graph = graph_of(nest.flatten(fetches)) or (
            session.graph if session else get_default_graph()
        )
        elements = flatten_fetches(graph, fetches).elements
        feeds = flatten_feeds(graph, (feed_dict or {}).items())
        for op in map(analysis.op_of, [*elements, *feeds]):
            if op.body is not internals(graph).top:
                raise ValueError(out_of_reach(op, graph))
        return Request(graph, elements, feeds)


def live_nodes(
    graph: Graph, fetches: Sequence[Tensor | Operation], fed: Collection[Tensor]
) -> set[Node]:
    """What a run needs, with the fed tensors that it uses."""
    targets = {node_of(x) if isinstance(x, Tensor) else x for x in fetches}
    given = set(map(node_of, fed))
    with internals(graph).lock:
        live = analysis.prune(targets, given)
        users = analysis.dependencies(graph).succ
        return live | {x for x in given if x in targets or not live.isdisjoint(users[x])}


def to_networkx(fetches: Any, feed_dict: Any = None) -> nx.MultiDiGraph[str]:
    """Return the ops that a run of `fetches` needs, by name, with an edge for each input.

    A node has `type`, `is_gradient`, `forward` (the op that it differentiates) and `inside`
    (the loop or branch around it). An edge has `kind`, and `tensor`, `shape` and `dtype` unless its
    kind is "control". The only cycles are those of loops, through edges of the kind "next".
    Each attribute is a string or a bool, so networkx can write the graph to a file.

    >>> x = tf.placeholder(tf.float32, [], name="x")
    >>> list(tf.to_networkx(tf.sin(x * x)).edges())
    [('x', 'mul'), ('x', 'mul'), ('mul', 'Sin')]
    """
    import networkx as nx

    graph, elements, feeds = Request.of(fetches, feed_dict)
    live = live_nodes(graph, elements, feeds)
    ops = analysis.ops_as_built(set(map(analysis.op_of, live)))
    reading = Reading(graph, (), ())
    result: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    for op in ops:
        forward = reading.differentiated(op)
        result.add_node(
            op.name,
            type=op.type,
            is_gradient=reading.is_gradient(op),
            forward=forward.name if forward else "",
            inside=op.body.owner.name if op.body.owner else "",
        )
    fed = set(map(node_of, feeds))
    for op in ops:
        if op not in live or op in fed:
            continue
        for x, kind in _inputs(op, live):
            if node_of(x) in live:
                facts = {"tensor": x.name, "shape": str(x.spec.shape), "dtype": x.dtype.name}
                result.add_edge(x.op.name, op.name, kind=kind, **facts)
        for control in op.control_inputs:
            if control.name in result:
                result.add_edge(control.name, op.name, kind="control")
    return result


def _inputs(op: Operation, live: set[Node]) -> list[tuple[Tensor, str]]:
    """An op comes after its functions, and takes what it hands on from them."""
    if variable := loop_variable(op):
        return [(variable.initial, "value"), (variable.following, "next")]
    if not op.definition.owns_functions:
        return [(x, "value") for x in op.inputs]
    found = [] if (choice := choice_of(op)) is None else [(choice, "test")]
    for body in functions_of(op):
        found += [(x, "kept") for output, x in body.kept.items() if output in live]
        if body.is_loop:
            found += [(body.predicate, "test")]
            found += [(v.following, "value") for v in body.variables if v.current.op in live]
        else:
            found += [
                (x, "value") for y, x in zip(op.outputs, body.results, strict=False) if y in live
            ]
    return found
