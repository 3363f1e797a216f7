"""The part of a graph that some fetches need, and its values in a run that changes nothing.

A value gets out of a body as it does for a gradient: on a loop's stack, or as a branch's export.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from autodiff.base import nest
from autodiff.base.internals import internals
from autodiff.base.overloading import for_functions
from autodiff.checking.point import uncaptured
from autodiff.display.reading import Reading, is_map
from autodiff.graph import analysis
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import choice_of, functions_of, keep, loop_variable
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Function, Graph, Operation, Tensor, out_of_reach
from autodiff.runtime.compiling import compile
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


def _networkx_of_function(f: Callable[..., Any], args: Sequence[Any]) -> nx.MultiDiGraph[str]:
    """`to_networkx(f, args)` gives the ops of a NumPy function. Each node has its `line` too.

    >>> list(tf.to_networkx(lambda x: np.sin(x), (1.0,)).edges())
    [('x', 'f')]
    """
    from autodiff.tracing.inspecting import TracedCall, inspected, is_token

    def converted(traced: TracedCall) -> nx.MultiDiGraph[str]:
        result = to_networkx(list(traced.without_checks().outputs.values()))
        for op in list(map(traced.graph.get_operation_by_name, result)):
            result.nodes[op.name]["line"] = str(op.line)
            if is_token(op):
                _bypass(result, op.name)
        return result

    return inspected(f, args, converted)


def _bypass(graph: nx.MultiDiGraph[str], node: str) -> None:
    """Join the node's one input to its users."""
    for source, _, given in list(graph.in_edges(node, data=True)):
        for _, user, facts in list(graph.out_edges(node, data=True)):
            graph.add_edge(source, user, **facts | {"tensor": given["tensor"]})
    graph.remove_node(node)


@for_functions(_networkx_of_function)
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
        kind = "value" if is_map(body) else "kept"  # A map's results leave it as histories.
        found += [(x, kind) for output, x in body.kept.items() if output in live]
        if body.is_loop:
            found += [(body.predicate, "test")]
            found += [(v.following, "value") for v in body.variables if v.current.op in live]
        else:
            found += [
                (x, "value") for y, x in zip(op.outputs, body.results, strict=False) if y in live
            ]
    return found


def nesting(body: Function) -> list[Function]:
    """The loops and branches around a body, from the outside in, and then the body itself."""
    return list(body.outward())[-2::-1]


def _deciding(body: Function) -> list[Tensor]:
    """What says how often a function runs: a trip count, a predicate, or nothing if it is once."""
    return [body.trip_count] if body.is_loop else [body.guard.predicate] if body.guard else []


def _lifted(tensor: Tensor) -> Tensor:
    while tensor.op.body.owner is not None:
        tensor = keep(tensor)
    return tensor


class Probe:
    """Runs a request, and keeps the values of `tensors`. Make it inside `without_trace`."""

    def __init__(
        self,
        request: Request,
        session: Session | None,
        tensors: Iterable[Tensor],
        bodies: Iterable[Function] = (),
    ) -> None:
        """`bodies` are further ones, of which to know how often they ran."""
        graph, fetches, feeds = request
        wanted = dict.fromkeys(map(uncaptured, tensors))
        inner = dict.fromkeys([*bodies, *(x.op.body for x in wanted)])
        around = (outer for body in inner for outer in nesting(body))
        wanted |= dict.fromkeys(uncaptured(x) for body in around for x in _deciding(body))
        outputs = [list(map(_lifted, wanted)), list(fetches)]
        with graph.as_default():
            function = compile(list(feeds), outputs, "numpy", session)
        # A copy of a compiled function has variables and random counters of its own.
        self._values = dict(zip(wanted, copy.copy(function)(*feeds.values())[0], strict=True))

    def __contains__(self, tensor: Tensor) -> bool:
        return uncaptured(tensor) in self._values

    def at(self, tensor: Tensor, iterations: Mapping[Function, int]) -> Any:
        """The value in these iterations of the loops around it, or None in a branch not taken."""
        tensor = uncaptured(tensor)
        value = self._values[tensor]
        for body in nesting(tensor.op.body):
            if body.is_loop:
                value = value[iterations[body]]
            elif not self.runs(body, iterations):
                return None
        return value

    def runs(self, body: Function, iterations: Mapping[Function, int]) -> int:
        """How often the body ran, in these iterations of the loops around it."""
        if body.is_loop:
            return int(self.at(body.trip_count, iterations))
        guard = body.guard
        return 0 if guard and bool(self.at(guard.predicate, iterations)) != guard.holds else 1

    def every(self, tensor: Tensor) -> list[Any]:
        """All the values that the tensor had, in the order of the run."""
        return [self.at(tensor, visit) for visit in self.visits(uncaptured(tensor).op.body)]

    def visits(self, inner: Function) -> list[dict[Function, int]]:
        """The iterations of the loops around a function, for each time that it ran."""
        found: list[dict[Function, int]] = [{}]
        for body in nesting(inner):
            found = [{**outer, body: k} for outer in found for k in range(self.runs(body, outer))]
        return found
