"""The running log-sum-exp.

The sum so far is held as its largest term and the rest relative to that. So no spread overflows,
and a large common offset costs the weights no digits.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import specs
from autodiff.base.dtypes import FLOATS, float64
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import along_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import functions
from autodiff.loops.grids import Grid, uniform
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.formulas import each
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.math.cumulative import LINEAR_RECURRENCE, accumulated, along_lanes
from autodiff.ops.math.reductions import reduced_spec
from autodiff.ops.math.transcendental import exp, log1p

__all__ = ["cumulative_logsumexp"]


def _infer(x: Spec, axis: Spec, **_: bool) -> Spec:
    reduced_spec(x, axis, True, FLOATS)
    return x.like(x.shape)


def largest_before(x: Array, axis: Array, *, reverse: bool) -> Any:
    def run(result: Array, lanes: Array) -> None:
        result[0] = -np.inf
        np.maximum.accumulate(lanes[:-1], 0, out=result[1:])

    return along_lanes(run, [x], axis, reverse)


def _native_largest(writer: Writer, result: Spec, x: Grid, axes: Grid, *, reverse: bool) -> Grid:
    shape, output = result.static_shape, writer.allocate(result)
    (axis,) = specs.normal_axes(axes.spec.integers or (), len(shape))
    if not output.size:
        return output
    running = writer.allocate(Spec(result.dtype, shape[axis + 1 :]))
    with writer.loops(shape[:axis]) as outer:
        writer.fill(running, uniform(running.spec, -math.inf))
        with writer.loop(shape[axis]) as step, writer.loops(running.shape) as inner:
            place = [*outer, shape[axis] - 1 - step if reverse else step, *inner]
            writer.assign(output[place], running[inner])
            writer.assign(running[inner], functions.maximum(running[inner], x[place]))
    return output


LARGEST_BEFORE = Primitive(
    "LargestBefore",
    _infer,
    numpy=largest_before,
    native=_native_largest,
    constant_inputs=(1,),
    any_size=True,
    fresh=True,
    can_fail=lambda x, axis: not axis.is_known,
    batching=along_axes,
)
"""Only for the expansion of an op that has a gradient rule."""


class _Running(NamedTuple):
    largest: Tensor
    """Of the elements before each."""
    lead: Tensor
    """Each element less that. It is -inf for an element of -inf, whatever came before."""
    rest_before: Tensor
    """The sum of the exponentials before each element, in units of the largest, less 1."""
    rest_after: Tensor
    """The same with the element itself."""


def _running(x: Tensor, axis: Tensor, reverse: bool) -> _Running:
    largest = LARGEST_BEFORE(x, axis, reverse=reverse)
    lead = where_v2(equal(x, largest), 0, x - largest)
    lead = where_v2(equal(x, -math.inf), x, lead)
    lesser = exp(-abs(lead))
    rescaling = where_v2(lead > 0, lesser, 1)
    before = LINEAR_RECURRENCE(rescaling, lesser, axis, reverse=reverse)
    return _Running(largest, lead, before, rescaling * before + lesser)


def _expand(x: Tensor, axis: Tensor, *, exclusive: bool, reverse: bool) -> Tensor:
    wide = cast(x, float64)
    running = _running(wide, axis, reverse)
    if exclusive:
        return cast(running.largest + log1p(running.rest_before), x.dtype)
    return cast(maximum(running.largest, wide) + log1p(running.rest_after), x.dtype)


def _expand_log_odds(x: Tensor, axis: Tensor, *, reverse: bool) -> Tensor:
    running = _running(x, axis, reverse)
    return running.lead - log1p(running.rest_before)


def _form(sympy: Any, x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
    totals = accumulated(np.add, each(sympy.exp, x), axis, exclusive, reverse)
    return each(lambda total: -sympy.oo if total == 0 else sympy.log(total), totals)


def _log_odds_form(sympy: Any, x: Array, axis: Array, *, reverse: bool) -> Any:
    before = _form(sympy, x, axis, exclusive=True, reverse=reverse)
    return each(lambda own, total: sympy.oo if total == -sympy.oo else own - total, x, before)


CUMULATIVE_LOGSUMEXP = Composite(
    "CumulativeLogsumexp", _expand, infer=_infer, sympy=_form, batching=along_axes
)
RUNNING_LOG_ODDS = Composite(
    "RunningLogOdds", _expand_log_odds, infer=_infer, sympy=_log_odds_form, batching=along_axes
)
"""Each element less the log-sum-exp of those before it. Its sigmoid is that element's share."""


@public
def cumulative_logsumexp(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Return log(cumsum(exp(x))), for any spread of x. An element of -inf has a gradient of zero.

    >>> tf.math.cumulative_logsumexp([-np.inf, -1000.0, 1000.0]).eval().tolist()
    [-inf, -1000.0, 1000.0]
    """
    axis = as_indices(axis)
    if axis.spec.rank not in (None, 0):
        raise ValueError(f"cumulative_logsumexp takes one axis, as a scalar, not {axis!r}.")
    how = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
    return CUMULATIVE_LOGSUMEXP(as_tensor(x), with_shape(axis, ()), name=name, **how)
