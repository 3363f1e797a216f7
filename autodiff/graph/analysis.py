"""Pruning, ordering and the search between `xs` and `ys`, on a networkx graph of dependencies.

One `DiGraph` spans the top level and every body. A loop variable's stand-in depends on its first
and its next value, so one search finds what is live or differentiated at every depth of nesting,
with no fixpoint for each loop.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from autodiff.base import networkx_core as nx
from autodiff.base.collecting import collector_paused
from autodiff.base.internals import internals
from autodiff.base.locks import cached_property
from autodiff.graph.building import rejoin
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import exits, functions_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Graph, Operation, Tensor, number_of

# The attributes of an edge. A gradient follows a "value", and a run can do without a "spare".
_ORDER: dict[str, bool] = {}
_VALUE = {"value": True}
_SPARE = {"value": True, "spare": True}

Passes = Callable[[Node], bool]


def op_of(node: Node) -> Operation:
    return node.op if isinstance(node, Tensor) else node


def tensors_of(node: Node) -> list[Tensor]:
    return [node] if isinstance(node, Tensor) else node.outputs


def ops_as_built(nodes: Iterable[Node]) -> list[Operation]:
    ops = [node for node in nodes if isinstance(node, Operation)]
    return sorted(ops, key=number_of)


@collector_paused()
def dependencies(graph: Graph, used: Iterable[Node] = ()) -> nx.DiGraph[Any]:
    """The graph's dependencies, with those of the nodes in use. Hold its lock to read them."""
    state = internals(graph)
    if state.has_had_scratch:
        rejoin(graph, map(op_of, used))
    if state.dependencies is None:
        state.dependencies = nx.DiGraph()
    digraph: nx.DiGraph[Any] = state.dependencies
    if ops := dict.fromkeys(state.unlinked):
        digraph.add_nodes_from(ops)
        digraph.add_edges_from(_edges(ops))
        state.unlinked.clear()
    return digraph


def _edges(ops: Iterable[Operation]) -> Iterator[tuple[Node, Node, dict[str, bool]]]:
    for op in ops:
        for control in op.control_inputs:
            yield control, op, _ORDER
        if op.definition.owns_functions:
            yield from (edge for function in functions_of(op) for edge in _crossings(function, op))
            yield from ((op, output, _ORDER) for output in op.outputs)
            continue
        # Two nodes have one edge, so an input that is given twice is not spare.
        spare = op.definition.differentiated_as
        if spare is not None and len(set(map(node_of, op.inputs))) == 1:
            spare = None
        for k, x in enumerate(op.inputs):
            yield node_of(x), op, _VALUE if spare is None else _SPARE if k == spare else _ORDER
        if len(op.outputs) > 1:
            yield from ((op, output, _VALUE) for output in op.outputs)


def _crossings(function: Function, op: Operation) -> Iterator[tuple[Node, Node, dict[str, bool]]]:
    """Values go straight into and out of a function. Its op waits only for what steers it."""
    if function.guard:
        yield node_of(function.guard.predicate), op, _ORDER
    if function.is_loop:
        for steering in (function.predicate, function.counter, function.iteration):
            yield node_of(steering), op, _ORDER
    for variable in function.variables:
        yield node_of(variable.initial), variable.current.op, _VALUE
        yield node_of(variable.following), variable.current.op, _VALUE
    yield from ((node_of(x), output, _VALUE) for output, x in exits(function).items())


def _reached(
    digraph: nx.DiGraph[Any], starts: Collection[Node], step: Callable[[Node], Iterable[Node]]
) -> set[Node]:
    """The starts and all that repeated steps reach from them."""
    root: Any = object()
    digraph.add_node(root)
    try:
        edges = nx.generic_bfs_edges(
            digraph, root, neighbors=lambda node: iter(starts if node is root else step(node))
        )
        return {node for _, node in edges}
    finally:
        digraph.remove_node(root)


def _search(
    starts: Collection[Node], step: Callable[[nx.DiGraph[Any], Node], Iterable[Node]]
) -> set[Node]:
    """`_reached` in the dependencies of the starts' graph."""
    if not starts:
        return set()
    graph = next(iter(starts)).graph
    with internals(graph).lock:
        digraph = dependencies(graph, starts)
        return _reached(digraph, starts, functools.partial(step, digraph))


def _sources(digraph: nx.DiGraph[Any], node: Node) -> list[Node]:
    return [n for n in digraph.predecessors(node) if "value" in digraph.get_edge_data(n, node)]


def _users(digraph: nx.DiGraph[Any], node: Node) -> list[Node]:
    return [n for n in digraph.successors(node) if "value" in digraph.get_edge_data(node, n)]


def prune(targets: Iterable[Node], fed: Iterable[Node] = ()) -> set[Node]:
    """The nodes that must run for the targets, when the `fed` ones are given."""
    given = set(fed)

    def needs(digraph: nx.DiGraph[Any], node: Node) -> list[Node]:
        before = () if node in given else digraph.predecessors(node)
        return [n for n in before if "spare" not in digraph.get_edge_data(n, node)]

    return _search([*targets, *given], needs) - given


def downstream(xs: Iterable[Tensor], passes: Passes, *, by_order_too: bool = False) -> set[Node]:
    """The xs, and the nodes that their values reach through nodes that satisfy `passes`."""

    def users(digraph: nx.DiGraph[Any], node: Node) -> Iterable[Node]:
        return filter(passes, digraph.successors(node) if by_order_too else _users(digraph, node))

    return _search([node_of(x) for x in xs], users)


def reaching(
    ys: Iterable[Tensor], within: Collection[Node], skipped: Callable[[Node], Collection[Node]]
) -> set[Node]:
    """The nodes of `within` whose values reach a y, without each node's `skipped` sources."""

    def sources(digraph: nx.DiGraph[Any], node: Node) -> list[Node]:
        return [n for n in _sources(digraph, node) if n in within and n not in skipped(node)]

    return _search([node_of(y) for y in ys if node_of(y) in within], sources)


def upstream(
    ys: Iterable[Tensor], passes: Passes, stands_for: Mapping[Node, Node] = {}
) -> set[Node]:
    """The nodes whose values reach a y. The search stops at one that does not satisfy `passes`.

    From a node in `stands_for` it goes to the node that that one stands for, and not to its inputs.
    """

    def sources(digraph: nx.DiGraph[Any], node: Node) -> list[Node]:
        if node in stands_for:
            return [stands_for[node]]
        return _sources(digraph, node) if passes(node) else []

    return _search([node_of(y) for y in ys], sources)


def between(
    xs: Iterable[Tensor], ys: Iterable[Tensor], passes: Passes, stands_for: Mapping[Node, Node] = {}
) -> set[Node]:
    """The nodes on a path of values from an x to a y, on which all but the x satisfy `passes`."""
    behind = upstream(ys, passes, stands_for)
    direct, stand_ins = behind - stands_for.keys(), defaultdict[Node, list[Node]](list)
    for node in behind - direct:
        stand_ins[stands_for[node]].append(node)

    def users(digraph: nx.DiGraph[Any], node: Node) -> list[Node]:
        found = [n for n in _users(digraph, node) if n in direct and passes(n)]
        return found + stand_ins.get(node, [])

    return _search([node_of(x) for x in xs if node_of(x) in behind], users)


class Flow:
    """How values pass among some nodes. A node in `stands_for` has its value from that one."""

    def __init__(self, nodes: Collection[Node], stands_for: Mapping[Node, Node] = {}) -> None:
        self._digraph: nx.DiGraph[Any] = nx.DiGraph()
        self._digraph.add_nodes_from({*nodes, *map(op_of, nodes)})
        if not nodes:
            return
        with internals(graph := next(iter(nodes)).graph).lock:
            whole = dependencies(graph)
            self._digraph.add_edges_from(
                (source, node)
                for node in nodes
                for source in ([stands_for[node]] if node in stands_for else _sources(whole, node))
                if source in nodes
            )

    def __contains__(self, node: Node) -> bool:
        return node in self._digraph

    def before(self, node: Node) -> Collection[Node]:
        return self._digraph.pred[node]

    def after(self, node: Node) -> Collection[Node]:
        return self._digraph.succ[node]

    def reached(
        self, starts: Collection[Node], step: Callable[[Node], Iterable[Node]]
    ) -> set[Node]:
        return _reached(self._digraph, starts, step)


def value_users(tensor: Tensor) -> list[Operation]:
    with internals(tensor.graph).lock:
        return list(map(op_of, _users(dependencies(tensor.graph, [tensor]), node_of(tensor))))


class Schedule:
    """The one order in which the live ops of each body run.

    Whatever can run before a variable write does so, and writes run in the order they were built.
    An update in place also waits for what can run before it, so that the old value is dead by then.
    """

    def __init__(
        self,
        graph: Graph,
        live: set[Node],
        extra: Callable[[list[Operation]], Iterable[tuple[Operation, Operation]]] = lambda ops: (),
        witnesses: Collection[Node] = (),
    ) -> None:
        """`extra` gives, from the live ops, more pairs of which the first runs before the other."""
        self.live = live
        self.witnesses = witnesses
        """The live nodes that are there only for their shapes."""
        self._graph, self._extra = graph, extra
        self._orders: dict[Function, list[Operation]] = defaultdict(list)
        self._writers: set[Operation] = set()
        updating: set[Function] = set()
        self.as_built = ops_as_built(live)
        """The live ops of every body, in the order of building."""
        for op in self.as_built:
            self._orders[op.body].append(op)
            if op.definition.effect is Effect.WRITE:
                self._writers.update(with_owners(op))
            elif op.definition.updates:
                updating.add(op.body)
        # Where nothing has to wait, the order of building is the order.
        for body in updating | {op.body for op in self._writers}:
            self._orders[body] = self._sorted(body)

    @cached_property
    def _bodies(self) -> dict[Function, nx.DiGraph[Operation]]:
        bodies: dict[Function, nx.DiGraph[Operation]] = defaultdict(nx.DiGraph)
        with internals(self._graph).lock:
            live, before = self.live, dependencies(self._graph).predecessors
            edges = [(op_of(m), op_of(n)) for n in live for m in before(n) if m in live]
        for body, ops in self._orders.items():
            bodies[body].add_nodes_from(ops)
        for source, target in [*edges, *self._extra(self.as_built)]:
            if source.body is not target.body:
                target = next((op for op in with_owners(target) if op.body is source.body), source)
            # An edge against the order of building is a loop variable's way back.
            if number_of(source) < number_of(target):
                bodies[source.body].add_edge(source, target)
        return bodies

    def _sorted(self, body: Function) -> list[Operation]:
        return list(nx.lexicographical_topological_sort(self._bodies[body], key=self._priority))

    def ops(self, body: Function) -> list[Operation]:
        return self._orders.get(body, [])

    def ops_up_to(self, tensor: Tensor) -> list[Operation]:
        """The ops of the tensor's own body that it takes within one iteration, in order."""
        body = tensor.op.body
        needed = {tensor.op, *nx.ancestors(self._bodies[body], tensor.op)}
        return [op for op in self.ops(body) if op in needed]

    def _priority(self, op: Operation) -> tuple[int, int]:
        return 2 if op in self._writers else 1 if op.definition.updates else 0, number_of(op)


def with_owners(op: Operation) -> Iterator[Operation]:
    """The op, and the loops and branches around it from the inside out."""
    yield op
    for body in op.body.outward():
        if body.owner is not None:
            yield body.owner
