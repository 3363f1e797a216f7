"""Chandrupatla's method for a root of a scalar function between two points of opposite sign.

It interpolates the inverse function by a parabola where that is monotonic, and else it bisects.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import maximum, minimum, sign
from autodiff.ops.base.logic import equal, is_nan, where_v2
from autodiff.ops.base.sources import constant
from autodiff.solvers.measuring import precision_of
from autodiff.solvers.newton import Outcome


class Point(NamedTuple):
    place: Tensor
    value: Tensor


class _Bracket(NamedTuple):
    newest: Point
    other: Point
    share: Tensor
    """How far from the newest point to the other the next one lies."""
    steps: Tensor


def _either(condition: Tensor, a: Point, b: Point) -> Point:
    return Point(*(where_v2(condition, x, y) for x, y in zip(a, b, strict=True)))


def bracketed(
    function: Callable[[Tensor], Tensor], a: Point, b: Point, tolerance: Tensor, most: Tensor
) -> Outcome:
    epsilon = precision_of(a.place.dtype).epsilon
    floor = float(np.finfo(a.place.dtype.numpy).tiny)  # A root at 0 has no size of its own.

    def best(now: _Bracket) -> Point:
        return _either(abs(now.newest.value) < abs(now.other.value), now.newest, now.other)

    def least_share(now: _Bracket) -> Tensor:
        slack = maximum(tolerance, 2 * epsilon) * abs(best(now).place) + floor
        return slack / abs(now.other.place - now.newest.place)

    def is_done(now: _Bracket) -> Tensor:
        return equal(best(now).value, 0) | (least_share(now) > 0.5)

    def narrow(now: _Bracket) -> list[_Bracket]:
        share = minimum(
            maximum(now.share, least_share(now)), 1 - maximum(least_share(now), epsilon)
        )
        place = now.newest.place + share * (now.other.place - now.newest.place)
        newest = Point(place, function(place))
        is_alike = equal(sign(newest.value), sign(now.newest.value))
        other, dropped = (
            _either(is_alike, now.other, now.newest),
            _either(is_alike, now.newest, now.other),
        )
        return [_Bracket(newest, other, _next_share(newest, other, dropped), now.steps + 1)]

    (last,) = while_loop(
        lambda now: ~(is_done(now) | is_nan(now.newest.value)) & (now.steps < most),
        narrow,
        [_Bracket(a, b, constant(0.5, a.place.dtype), constant(0, dtypes.int64))],
        return_same_structure=True,
    )
    return Outcome(best(last).place, is_done(last) & ~is_nan(last.newest.value), last.steps)


def _next_share(a: Point, b: Point, c: Point) -> Tensor:
    along, up = (a.place - b.place) / (c.place - b.place), (a.value - b.value) / (c.value - b.value)
    is_monotonic = (up * up < along) & ((1 - up) * (1 - up) < 1 - along)
    from_b = a.value / (b.value - a.value) * c.value / (b.value - c.value)
    from_c = a.value / (c.value - a.value) * b.value / (c.value - b.value)
    return where_v2(is_monotonic, from_b + (c.place - a.place) / (b.place - a.place) * from_c, 0.5)
