"""`jvp` and `hvp`: a derivative times a vector, without the matrix."""

from __future__ import annotations

from typing import Any

from autodiff.gradients.builder import (
    UnconnectedGradients,
    check_in_reach,
    for_missing,
    gradients,
    listed,
    refuse_paths_through_loop_variables,
    weighted,
)
from autodiff.gradients.flat_paths import flatly_connected
from autodiff.graph.building import open_function
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import name_scope
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.sources import zeros_like
from autodiff.transforms.arguments import directions, float_result, float_sources, refuse_offshoots
from autodiff.transforms.forward import forward_paths, pushed_forward

__all__ = ["hvp", "jvp"]


@public
def jvp(
    ys: Any,
    xs: Any,
    vs: Any,
    name: str | None = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """Return, for each y, its derivative as the xs move along the vs. This is forward mode.

    An entry is None if that y depends on no x.

    >>> x = tf.constant([1.0, 2.0])
    >>> tf.jvp(x * x, x, [1.0, 10.0])[0].eval().tolist()
    [2.0, 40.0]
    """
    zero_if_unconnected = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    with name_scope(name, "jvp") as scope:
        results, sources = [as_tensor(y) for y in listed(ys)], float_sources(xs)
        check_in_reach(results, open_function(get_default_graph()))
        refuse_offshoots(results, sources, unconnected_gradients)
        seeds = directions(vs, xs, sources)
        if not results:
            return []
        paths = forward_paths(sources, results)
        refuse_paths_through_loop_variables(paths, results)
        given = [
            (x, weighted(v, v, paths, paths.exposure.ahead(x)))
            for x, v in zip(sources, seeds, strict=True)
            if v is not None and x in paths
        ]
        tangents = pushed_forward(paths, given, scope)
        return [
            tangents.or_zeros(y)
            if y in paths
            else for_missing(y, flatly_connected([y], paths), zero_if_unconnected)
            for y in results
        ]


@public
def hvp(
    y: Any,
    xs: Any,
    vs: Any,
    name: str | None = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """Return, for each x, its block of the Hessian of the sum of `y`, times the vs.

    An entry is None if `y` does not depend on that x.

    >>> x = tf.constant([1.0, 2.0])
    >>> tf.hvp(x[0] * x[1] ** 2, x, [1.0, 0.0])[0].eval().tolist()
    [0.0, 4.0]
    """
    with name_scope(name, "hvp"):
        results, sources = [float_result(one) for one in listed(y)], float_sources(xs)
        refuse_offshoots(results, sources, unconnected_gradients)
        seeds = directions(vs, xs, sources)
        slopes = gradients(results, sources, unconnected_gradients=unconnected_gradients)
        along = [(g, v) for g, v in zip(slopes, seeds, strict=True) if None not in (g, v)]
        # The Hessian is symmetric, and a second reverse pass need not compute any loop again.
        products = gradients([g for g, _ in along], sources, [v for _, v in along])
        return [
            None if slope is None else zeros_like(x) if product is None else as_tensor(product)
            for x, slope, product in zip(sources, slopes, products, strict=True)
        ]
