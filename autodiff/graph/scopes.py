"""Scopes and collections of the default graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from autodiff.graph.building import at_top
from autodiff.graph.bundles import Bundle
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.tensor import Graph, Operation, TensorLike

__all__ = [
    "GraphKeys",
    "add_to_collection",
    "add_to_collections",
    "colocate_with",
    "control_dependencies",
    "device",
    "get_collection",
    "get_collection_ref",
    "init_scope",
    "name_scope",
]


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    REGULARIZATION_LOSSES = "regularization_losses"
    TABLE_INITIALIZERS = "table_initializer"
    SAVEABLE_OBJECTS = "saveable_objects"
    GLOBAL_STEP = "global_step"
    ACTIVATIONS = "activations"
    UPDATE_OPS = "update_ops"
    SUMMARIES = "summaries"
    SAVERS = "savers"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    SUMMARY_OP = "summary_op"
    TRAIN_OP = "train_op"
    WEIGHTS = "weights"
    BIASES = "biases"
    LOSSES = "losses"


def graph_of(values: Iterable[Any]) -> Graph | None:
    """The graph of the first tensor or op among the values, looking into lists and tuples."""
    for value in values:
        if isinstance(value, TensorLike | Operation):
            return value.graph
        if isinstance(value, list | tuple):
            # Long lists of numbers are data, and not worth a search.
            is_data = len(value) > 64 and not isinstance(value[0], TensorLike)
            if not is_data and (graph := graph_of(value)):
                return graph
        elif not isinstance(value, int | float | str | None) and isinstance(value, Bundle):
            return value.graph
    return None


@contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> Iterator[str]:
    """Prefix the names of new ops, and give the prefix, which can name an op exactly.

    >>> with tf.name_scope("layer") as scope:
    ...     tf.constant(1, name="one").name, tf.constant(2, name=scope).name
    ('layer/one:0', 'layer:0')
    """
    if not isinstance(name, str | None) or not isinstance(default_name, str | None):
        raise TypeError(
            f"The name and default_name of a scope must be strings, not {name!r} and "
            f"{default_name!r}. Pass tensors as values=."
        )
    if name is None and default_name is None and values is not None:
        raise ValueError("name_scope needs a name or a default_name.")
    graph = graph_of(values or ()) or get_default_graph()
    with graph.as_default(), graph.name_scope(default_name if name is None else name) as scope:
        yield scope


def get_name_scope() -> str:
    """Return the prefix of the names of new ops, without its last slash.

    >>> with tf.name_scope("outer"), tf.name_scope("inner"):
    ...     tf.contrib.framework.get_name_scope()
    'outer/inner'
    """
    return get_default_graph().get_name_scope()


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Make the ops built in the block run after `control_inputs`.

    >>> v = tf.Variable(1)
    >>> with tf.control_dependencies([v.initializer]):
    ...     print(v.read_value().eval())
    1
    """
    return get_default_graph().control_dependencies(control_inputs)


def init_scope() -> AbstractContextManager[None]:
    """Build at the top level of the graph: outside any loop, branch or control dependency.

    >>> def body(i):
    ...     with tf.init_scope():
    ...         print(tf.inside_loop())
    ...     return i + 1
    >>> _ = tf.while_loop(lambda i: i < 2, body, [0])
    False
    """
    graph = get_default_graph()
    return at_top(graph)


def device(device_name_or_function: Any) -> AbstractContextManager[None]:
    """A hint, which changes nothing: every op runs on the CPU."""
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """A hint, which changes nothing: every op runs on the CPU."""
    return get_default_graph().colocate_with(op, ignore_existing)


def add_to_collection(name: Any, value: Any) -> None:
    """Append `value` to a collection of the default graph.

    >>> tf.add_to_collection("sizes", 3)
    >>> tf.get_collection("sizes")
    [3]
    """
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    """Append `value` to several collections of the default graph."""
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    """Return a collection's items, or those whose names start with the regex `scope`."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    """Return the collection's own list, rather than a copy."""
    return get_default_graph().get_collection_ref(key)
