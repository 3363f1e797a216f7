"""`gradients`: checks its arguments, seeds the ys, and runs a `Sweep` back to the xs."""

from __future__ import annotations

import enum
import functools
from collections.abc import Collection
from typing import Any

from autodiff.base.collecting import collector_paused
from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.base.specs import compatible
from autodiff.gradients.cotangents import Cotangent, Mask
from autodiff.gradients.exposure import is_worth_masking
from autodiff.gradients.flat_paths import flatly_connected, zero_slope
from autodiff.gradients.masks import in_shape_of
from autodiff.gradients.narrowing import narrow
from autodiff.gradients.registry import Slope
from autodiff.gradients.sweep import Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.building import open_function
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import Node
from autodiff.graph.functions import PARAMETER
from autodiff.graph.tensor import Function, Tensor, out_of_reach
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.logic import equal, not_equal
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import ones_like, zeros_like
from autodiff.ops.state.state import VARIABLE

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

    An entry is None if no y depends on that x, and `IndexedSlices` if only gathered rows do. For
    a complex x + iy it is d/dx + i d/dy. A complex y needs its `grad_ys`.

    >>> x = tf.constant(3.0)
    >>> (slope,) = tf.gradients(x * x * x, x)
    >>> print(slope.eval(), tf.gradients(slope, x)[0].eval())
    27.0 18.0
    """
    zero_if_unconnected = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    graph = get_default_graph()
    with graph.name_scope(name or "gradients") as scope, collector_paused():
        results = [as_tensor(y) for y in listed(ys)]
        sources = sources_of(xs)
        stops = [] if stop_gradients is None else sources_of(stop_gradients)
        check_in_reach([*results, *sources], open_function(graph))
        if not results:
            return [None] * len(sources)
        paths = Paths(sources, results, stops)
        refuse_paths_through_loop_variables(paths, results)
        internals(graph).gradient_scopes.add(scope)
        sweep = Sweep(paths, scope)
        if sweep.observer.allows_narrowing:
            narrow(paths)
        weights = [None] * len(results) if grad_ys is None else listed(grad_ys)
        if len(weights) != len(results):
            raise ValueError(f"There are {len(weights)} grad_ys for {len(results)} ys.")
        for y, weight in zip(results, weights, strict=True):
            if y in paths and is_differentiable(y.dtype):
                seed = _seed(y, weight, paths)
                paths.exposure.note_seed(y, seed.mask)
                sweep.add(y, seed)
        sweep.run(paths.open_ops())
        found = [sweep.result(x) for x in sources]
        flat = set(flatly_connected(results, paths) if any(g is None for g in found) else ())
        return [
            for_missing(x, [x] if x in flat else [], zero_if_unconnected) if g is None else g
            for x, g in zip(sources, found, strict=True)
        ]


def for_missing(like: Tensor, flat: Collection[Tensor], zero_if_unconnected: bool) -> Tensor | None:
    """What stands for a derivative that no rule added to. `flat` are xs that it is connected to."""
    if flat:
        return zero_slope(like, *flat)
    return zeros_like(like) if zero_if_unconnected else None


def listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def sources_of(xs: Any) -> list[Tensor]:
    sources = [getattr(x, "handle", x) for x in listed(xs)]
    for x in sources:
        if not isinstance(x, Tensor):
            raise TypeError(f"A gradient is taken with respect to tensors or variables, not {x!r}.")
    return sources


def check_in_reach(tensors: list[Tensor], current: Function) -> None:
    visible = current.visible()
    for tensor in tensors:
        if tensor.op.body not in visible:
            raise ValueError(out_of_reach(tensor.op, current.graph))


def _seed(y: Tensor, weight: Any, paths: Paths) -> Cotangent:
    if weight is None and y.dtype.is_complex:
        raise TypeError(
            f"{y!r} is complex, so its gradient needs grad_ys. Differentiate a real loss, such as "
            f"tf.abs(y) or tf.real(y), or use tf.jacobian.\n  at {user_line()}"
        )
    if weight is None:
        return Cotangent(ones_like(y))
    if isinstance(weight, Cotangent):
        return in_shape_of(weight, y)  # A Jacobian's, which comes with its mask.
    seed = weight if isinstance(weight, IndexedSlices) else as_tensor(weight, y.dtype)
    if seed.dtype is not y.dtype:
        raise TypeError(f"grad_ys has {seed.dtype.name} for {y!r}. The dtypes must be equal.")
    if not compatible(seed.shape.sizes, y.spec.shape):
        raise ValueError(f"grad_ys has the shape {seed.shape} for {y!r}. The shapes must be equal.")
    if isinstance(seed, IndexedSlices):
        counts = IndexedSlices(ones_like(seed.values), seed.indices)
        return Cotangent(seed, Mask(None, counts) if paths.exposure.wants_mask(y) else None)
    checked = with_shape(identity(seed), y.spec.shape)
    if not y.spec.is_static:
        is_same = equal(shape(checked), shape(y))
        checked = require(is_same, checked, "grad_ys must have the shape of its y")
    return weighted(checked, seed, paths, paths.exposure.behind(y))


def weighted(seed: Tensor, given: Tensor, paths: Paths, risk: Slope) -> Cotangent:
    """A seed that the user gave is a factor, so its zeros leave elements out unless it varies."""
    # Within a rule it is a cotangent, whose zeros may come from the xs of the outer gradient.
    is_in_rule = internals(seed.graph).building.forward_op is not None
    if is_in_rule or not is_worth_masking(given, risk, is_cotangent=True):
        return Cotangent(seed)
    varies = analysis.between(paths.xs, [given], paths.passes, paths.stands_for)
    return Cotangent(seed, None if varies else Mask(None, not_equal(seed, 0), is_soft=True))


def refuse_paths_through_loop_variables(paths: Paths, ys: list[Tensor]) -> None:
    """Inside a body the loop variables are independent, so an outer x must not be behind one.

    The answer would leave out that path without a word. What a loop variable depends on is known
    only once its loop is complete, so the check waits for that.
    """
    line = user_line()

    def check(body: Function, outer: list[Tensor]) -> None:
        def is_variable(node: Node) -> bool:
            op = analysis.op_of(node)
            return op.definition is PARAMETER and op.body is body

        def passes(node: Node) -> bool:
            return is_variable(node) or paths.passes(node)

        for x in outer:
            if any(map(is_variable, analysis.between([x], ys, passes, paths.stands_for))):
                raise ValueError(
                    f"The gradients at {line}\nare taken inside a loop with respect to {x!r}, "
                    "which also reaches y through a loop variable. Differentiate with respect "
                    "to the loop variable, take the gradient outside the loop, or cut that "
                    "path with tf.stop_gradient."
                )

    xs = [x for x in paths.xs if is_differentiable(x.dtype) and x.op.definition is not VARIABLE]
    for body in paths.open_bodies:
        outer = [x for x in xs if not x.op.body.is_within(body)]
        if not (body.is_loop and body.mirror is None and outer):
            continue
        if body.owner is None:
            body.final_checks.append(functools.partial(check, body, outer))
        else:
            check(body, outer)
