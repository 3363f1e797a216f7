"""The graph that new ops join when none of their inputs decides."""

from __future__ import annotations

from typing import NoReturn

from autodiff.graph.graph_basics import NO_GRAPH_DEF, OPENED
from autodiff.graph.tensor import Graph

_global_graph = Graph()


def get_default_graph() -> Graph:
    """Return the graph that new ops join in this thread.

    >>> tf.constant(1).graph is tf.get_default_graph()
    True
    """
    stack: list[Graph] = OPENED.stack
    return stack[-1] if stack else _global_graph


def reset_default_graph() -> None:
    """Replace the global default graph by an empty one. Not for use inside `as_default`."""
    global _global_graph
    if OPENED.stack:
        raise AssertionError(
            "reset_default_graph cannot clear a graph that `as_default` or a session has opened. "
            "Leave that block first, or make a new tf.Graph()."
        )
    _global_graph = Graph()


class GraphToDraw:
    """What old scripts pass to a `FileWriter` as a `GraphDef`. It has none of one's contents."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(NO_GRAPH_DEF)
