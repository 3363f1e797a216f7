"""`gradients`: checks its arguments, seeds the ys, and runs a `Sweep` back to the xs."""

from __future__ import annotations

import enum
from typing import Any

from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.sweep import Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.bodies import Body, out_of_reach
from autodiff.graph.collecting import collector_paused
from autodiff.graph.composites import PARAMETER
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.graph import get_default_graph
from autodiff.graph.operation import Operation
from autodiff.graph.origins import user_line
from autodiff.graph.specs import compatible
from autodiff.graph.tensor import Tensor
from autodiff.ops.calling import public
from autodiff.ops.conversion import as_tensor
from autodiff.ops.effects import require
from autodiff.ops.identities import identity, with_shape
from autodiff.ops.indexing import IndexedSlices
from autodiff.ops.logic import equal
from autodiff.ops.shaping import shape
from autodiff.ops.sources import ones_like, zeros_like
from autodiff.ops.state import VARIABLE

__all__ = ["UnconnectedGradients", "gradients"]


class UnconnectedGradients(enum.Enum):
    """What `gradients` gives for an x that no y depends on."""

    NONE = "none"
    ZERO = "zero"


@public
def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """Return, for each x, the derivative of the sum of the ys, each weighted by its `grad_ys`.

    An entry is None if no y depends on that x, and `IndexedSlices` if only gathered rows do.

    >>> x = tf.constant(3.0)
    >>> (slope,) = tf.gradients(x * x * x, x)
    >>> print(slope.eval(), tf.gradients(slope, x)[0].eval())
    27.0 18.0
    """
    zero_if_unconnected = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    graph = get_default_graph()
    with graph.name_scope(name or "gradients") as scope, collector_paused():
        results = [as_tensor(y) for y in listed(ys)]
        sources, stops = (
            sources_of(group) for group in (xs, () if stop_gradients is None else stop_gradients)
        )
        check_in_reach([*results, *sources], graph._building.body)
        if not results:
            return [None] * len(sources)
        paths = Paths(sources, results, stops)
        refuse_paths_through_loop_variables(paths, results)
        graph._gradient_scopes.add(scope)
        sweep = Sweep(paths, scope)
        for y, weight in zip(results, _weights(grad_ys, results), strict=True):
            if y in paths and y.dtype.is_floating:
                sweep.add(y, Cotangent(_seed(y, weight)))
        sweep.run(op for body in paths.open_bodies for op in paths.ops[body])
        found = [sweep.result(x) for x in sources]
        return [
            zeros_like(x) if gradient is None and zero_if_unconnected else gradient
            for x, gradient in zip(sources, found, strict=True)
        ]


def listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def sources_of(xs: Any) -> list[Tensor]:
    sources = [getattr(x, "handle", x) for x in listed(xs)]
    for x in sources:
        if not isinstance(x, Tensor):
            raise TypeError(f"A gradient is taken with respect to tensors or variables, not {x!r}.")
    return sources


def check_in_reach(tensors: list[Tensor], current: Body) -> None:
    visible = current.visible()
    for tensor in tensors:
        if tensor.op.body not in visible:
            raise ValueError(out_of_reach(tensor.op, current.graph))


def _weights(grad_ys: Any, ys: list[Tensor]) -> list[Any]:
    weights = [None] * len(ys) if grad_ys is None else listed(grad_ys)
    if len(weights) != len(ys):
        raise ValueError(f"There are {len(weights)} grad_ys for {len(ys)} ys.")
    return weights


def _seed(y: Tensor, weight: Any) -> Tensor | IndexedSlices:
    if weight is None:
        return ones_like(y)
    seed = as_tensor(weight, y.dtype)
    if seed.dtype is not y.dtype:
        raise TypeError(f"grad_ys has {seed.dtype.name} for {y!r}. The dtypes must be equal.")
    if not compatible(seed.spec.shape, y.spec.shape):
        raise ValueError(f"grad_ys has the shape {seed.shape} for {y!r}. The shapes must be equal.")
    seed = with_shape(identity(seed), y.spec.shape)
    if y.spec.is_static:
        return seed
    return require(equal(shape(seed), shape(y)), seed, "grad_ys must have the shape of its y")


def refuse_paths_through_loop_variables(paths: Paths, ys: list[Tensor]) -> None:
    """Inside a body the loop variables are independent, so an outer x must not be behind one.

    The answer would leave out that path without a word. What a loop variable depends on is known
    only once its loop is complete, so the check waits for that.
    """
    line = user_line()
    for body in paths.open_bodies:
        outer = [
            x for x in paths.xs if not x.op.body.is_within(body) and x.op.definition is not VARIABLE
        ]
        if not (body.is_loop and body.mirror is None and outer):
            continue

        def check(body: Body = body, outer: list[Tensor] = outer) -> None:
            def passes(node: Node) -> bool:
                return _is_variable_of(body, node) or paths.passes(node)

            for x in outer:
                reached = (
                    analysis.between([x], ys, passes, paths.stands_for)
                    if x.dtype.is_floating
                    else set()
                )
                if any(_is_variable_of(body, node) for node in reached - {node_of(x)}):
                    raise ValueError(
                        f"The gradients at {line}\nare taken inside a loop with respect to {x!r}, "
                        "which also reaches y through a loop variable. Differentiate with respect "
                        "to the loop variable, take the gradient outside the loop, or cut that "
                        "path with tf.stop_gradient."
                    )

        if body.owner is None:
            body.final_checks.append(check)
        else:
            check()


def _is_variable_of(body: Body, node: Node) -> bool:
    return isinstance(node, Operation) and node.definition is PARAMETER and node.body is body
