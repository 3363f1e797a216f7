"""`recompute_grad` traces a user's function into a `Recompute`, which runs it once.

It differs from a plain call only in its gradient, which computes the function's values again.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import nest
from autodiff.base.origins import user_line
from autodiff.controlflow import structures
from autodiff.graph.building import building_in, call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.functions import FunctionOp, give
from autodiff.graph.op_types import Runs
from autodiff.graph.scopes import graph_of
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import IDENTITY

__all__ = ["recompute_grad"]

RECOMPUTE = FunctionOp("Recompute", Runs.ONCE)


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function like `f`, whose gradient keeps only its inputs and computes the rest again.

    >>> x = tf.constant(2.0)
    >>> y = tf.recompute_grad(lambda x: tf.square(x * x))(x)
    >>> print(tf.gradients(y, x)[0].eval())
    32.0
    """
    if not callable(f):
        raise TypeError(f"recompute_grad takes a function, not {f!r}.\n  at {user_line()}")

    @functools.wraps(f)
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        graph = graph_of(nest.flatten((args, kwargs))) or get_default_graph()
        with graph.as_default(), graph.name_scope("recompute_grad") as scope:
            arguments = nest.map_structure(_as_argument, args)
            function = RECOMPUTE.open(graph)
            with building_in(function):
                result, controls = call_traced(graph, functools.partial(f, **kwargs), *arguments)
                with graph.control_dependencies(controls):
                    leaves = list(map(structures.as_leaf, nest.flatten(result)))
            give(function, structures.tensors_of(leaves))
            op = RECOMPUTE.complete([function], name=scope + "Recompute/")
            outputs = [IDENTITY(output, name="Exit") for output in op.outputs]
            return structures.rebuilt(result, outputs, leaves)

    return recomputed


def _as_argument(value: Any) -> Any:
    """As in TensorFlow, numbers and arrays that are given by position arrive as tensors."""
    return as_tensor(value) if isinstance(value, int | float | np.ndarray | np.generic) else value
