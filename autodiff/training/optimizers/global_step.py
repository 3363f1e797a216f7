"""The global step: the one variable of a graph that counts its training steps."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys
from autodiff.graph.tensor import Graph, Tensor
from autodiff.ops.state.variables import Variable
from autodiff.training.variables.initializers import Zeros
from autodiff.training.variables.sharing import get_variable, no_regularizer

__all__ = [
    "assert_global_step",
    "create_global_step",
    "get_global_step",
    "get_or_create_global_step",
    "global_step",
]


def get_global_step(graph: Graph | None = None) -> Any:
    """Return what the collection `GLOBAL_STEP` holds, else what is called "global_step", or None.

    >>> step = tf.Variable(0, name="global_step", trainable=False)
    >>> tf.train.get_global_step() is step
    True
    """
    graph = graph or get_default_graph()
    found = list(dict.fromkeys(graph.get_collection(GraphKeys.GLOBAL_STEP)))
    if len(found) > 1:
        raise ValueError(f"The collection GLOBAL_STEP must hold one variable, but has {found}.")
    if not found and (op := internals(graph).ops.get(GraphKeys.GLOBAL_STEP)) and op.outputs:
        found = [v for v in graph.get_collection(GraphKeys.GLOBAL_VARIABLES) if v.op is op]
        found += op.outputs
    if not found:
        return None
    assert_global_step(found[0])
    return found[0]


def create_global_step(graph: Graph | None = None) -> Any:
    """Return a new int64 variable that starts at 0, as the graph's global step.

    >>> tf.train.create_global_step()
    <tf.Variable 'global_step:0' shape=() dtype=int64>
    """
    graph = graph or get_default_graph()
    if (existing := get_global_step(graph)) is not None:
        raise ValueError(f'"global_step" already exists. It was made at {existing.op.line}')
    with graph.as_default():
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            [],
            dtypes.int64,
            Zeros(),
            no_regularizer,
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    """Return the graph's global step, which is made if there is none.

    >>> tf.train.get_or_create_global_step() is tf.train.get_or_create_global_step()
    True
    """
    existing = get_global_step(graph)
    return create_global_step(graph) if existing is None else existing


def global_step(sess: Any, global_step_tensor: Any) -> Any:
    """Return the step's value in a session, as a Python number.

    >>> tf.train.global_step(tf.get_default_session(), tf.constant(7))
    7
    """
    return sess.run(global_step_tensor).item()


def assert_global_step(global_step_tensor: Any) -> None:
    """Raise `TypeError` unless this is a variable or tensor that can be an integer scalar."""
    step = global_step_tensor
    if not (isinstance(step, Variable | Tensor) and step.dtype.is_integer and not step.shape.ndims):
        raise TypeError(f'"global_step" must be an integer scalar, not {step!r}.')
