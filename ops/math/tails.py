"""Integrals over a tail of the beta or the gamma density, at a cost that no parameter changes.

Let u be the logit of t, less that of the point p <= 1/2 where the tail starts. With
bend = log1p(p * expm1(u)), log(t / p) is u - bend, and log((1 - t) / (1 - p)) is -bend. Relative to
its value at p, the density in u is exp(shape * u - rate * bend / p). The gamma density is the limit
for small p. Either is smooth and log-concave, so one fixed rule of quadrature serves.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels.tails import tail_moment, tail_rule
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.pointwise import pointwise
from autodiff.ops.math.scipy_calls import WIDE
from autodiff.ops.math.transcendental import HYPOT, expm1, log1p, sqrt

GAMMA_START = 2.0**-100
"""A p for which the beta density is the gamma density, to rounding."""
_DEPTH = 44
"""The integral ends where the logarithm of the density has fallen by this much."""
_NEWTON_STEPS = 2


def moment_of_tail(*inputs: Array) -> Any:
    arrays = np.broadcast_arrays(*inputs)
    result, is_asked = np.full(arrays[0].shape, np.nan), ~np.isnan(arrays[3])
    if not is_asked.any():
        return result
    shape, rate, p, end, first, second = (x[is_asked] for x in arrays)
    total = np.zeros(end.shape)
    for node, weight in tail_rule():
        u = end * node
        bend = np.log1p(p * np.expm1(u))
        one, other = (np.where(kind == 0, 1, (kind > 0) * u - bend) for kind in (first, second))
        total += weight * np.exp(shape * u - rate * (bend / p)) * one * other
    result[is_asked] = total * np.abs(end)
    return result


TAIL_MOMENT = pointwise("TailMoment", WIDE, moment_of_tail, tail_moment, calls=1000)
"""Only for the expansion of an op that has a gradient rule. An end of NaN costs nothing."""


class Tail(NamedTuple):
    shape: Tensor
    rate: Tensor
    p: Tensor
    end: Tensor

    def moment(self, *logarithms: Tensor | float) -> Tensor:
        """The integral of the relative density times up to two logarithms.

        1 stands for log(t / p), and -1 for log((1 - t) / (1 - p)).
        """
        return TAIL_MOMENT(*operands(*self, *logarithms, *[0.0] * (2 - len(logarithms))))


def tail_from(shape: Tensor, rate: Tensor, p: Tensor | float, is_upward: Tensor) -> Tail:
    """The density must fall from the start on, and in the end at least as fast as exp(-abs(u))."""
    shape, start = operands(shape, p)
    slope, curvature = abs(shape - rate), rate * (1 - start)
    reach = 2 * _DEPTH / (slope + HYPOT(slope, sqrt(curvature) * (2 * _DEPTH) ** 0.5))
    # That is where a parabola would end. Upward, the logarithm falls as an exponential does.
    end = where_v2(is_upward, log1p(reach + reach * reach / 2), -reach)
    for _ in range(_NEWTON_STEPS):
        growth = expm1(end)
        height = _DEPTH + shape * end - rate * (log1p(start * growth) / start)
        end -= height / (shape - rate - curvature * growth / (1 + start * growth))
    return Tail(shape, rate, start, end)
