"""Divided differences of an elementwise function, which stay accurate as the points come together.

There are two ways to find one. The quotient (f(x) - f(y)) / (x - y) is right across kinks, jumps
and poles, but divides the rounding errors of f by the gap. The mean of f' from x to y, by a
quadrature rule, is right for a small gap, though what is small depends on f. So both are computed,
with a bound on the quotient's error. The mean is taken wherever it lies within that bound.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.gradients.builder import gradients
from autodiff.gradients.sweep import Observer
from autodiff.graph import analysis
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.complex_numbers import imag, real
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.identities import identity
from autodiff.ops.base.logic import is_finite, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.transforms.elementwise import Elementwise

_ROUNDINGS = 4
"""How many units in the last place one op may be off by."""
_GAUSS_NODE = math.sqrt(0.15)
"""How far from the middle of a unit interval the outer nodes of the three-point rule are."""

Curve = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Formula:
    """A `RealFunction`: one part of a user's function, differentiated by some of its parameters."""

    function: Elementwise
    is_imaginary: bool
    by: tuple[int, ...] = ()

    @property
    def parameter_count(self) -> int:
        return len(self.function.arguments) - 1

    def by_parameter(self, position: int) -> Formula:
        return replace(self, by=(*self.by, position))

    def build(self, x: Tensor, *parameters: Tensor) -> Tensor:
        """Its values, in the shape and dtype of `x`."""
        if not self.by:
            part = (imag if self.is_imaginary else real)(self.function(x, *parameters))
            return broadcast_to(cast(part, x.dtype), shape(x))
        inner, position = replace(self, by=self.by[:-1]), self.by[-1]
        before, (own, *after) = parameters[:position], parameters[position:]
        slope = _slope(lambda parameter: inner.build(x, *before, parameter, *after))
        return cast(slope(broadcast_to(own, shape(x))), x.dtype)

    def differences(self, points: Tensor, parameters: Sequence[Tensor], order: int) -> Tensor:
        def curve(more_axes: int) -> Curve:
            aligned = [p[(..., *[None] * more_axes)] for p in parameters]
            return lambda x: self.build(x, *aligned)

        if order == 0:
            return curve(0)(points)
        first = _first_differences(curve(0), curve(1), points)
        return first.value if order == 1 else _second_differences(curve(2), points, first)


class _Estimate(NamedTuple):
    value: Tensor
    error: Tensor

    def at(self, *index: object) -> _Estimate:
        return _Estimate(self.value[(..., *index)], self.error[(..., *index)])

    def minus(self, other: _Estimate) -> _Estimate:
        return _Estimate(self.value - other.value, self.error + other.error)


def _gradients(y: Tensor, xs: list[Tensor]) -> list[Tensor]:
    # To the checker and to pictures, these are a part of one op.
    found = Observer().watch(lambda: gradients(y, xs, unconnected_gradients="zero"))
    return list(map(as_tensor, found))


def _slope(f: Curve) -> Curve:
    def slope(points: Tensor) -> Tensor:
        x = identity(points)
        return _gradients(f(x), [x])[0]

    return slope


def _evaluated(f: Curve, points: Tensor) -> _Estimate:
    """With the sum of what the rounding of each step does to it, so that a cancellation counts."""
    x = identity(points)
    y = f(x)
    nodes = analysis.between([x], [y], lambda n: not analysis.op_of(n).definition.reads_only_shape)
    found = [t for op in analysis.ops_as_built(nodes) for t in op.outputs]
    steps = [t for t in dict.fromkeys([*found, y]) if is_differentiable(t.dtype)]
    terms = []
    for step, slope in zip(steps, _gradients(y, steps), strict=True):
        limits = np.finfo(step.dtype.numpy)
        rounding = float(limits.eps) * (abs(step) + float(limits.tiny))
        term = cast(abs(slope) * rounding, y.dtype)
        terms.append(where_v2(is_finite(term), term, 0))
    return _Estimate(y, _ROUNDINGS * add_n(terms))


def _agrees(mean: Tensor, rise: _Estimate, gap: Tensor) -> Tensor:
    return abs(mean * gap - rise.value) <= rise.error


def _first_differences(f: Curve, f_of_matrix: Curve, points: Tensor) -> _Estimate:
    row, column = (slice(None), None), (None, slice(None))
    x, y = points[(..., *row)], points[(..., *column)]
    values, slopes, slope = (
        _evaluated(f, points),
        _evaluated(_slope(f), points),
        _slope(f_of_matrix),
    )
    gap, rise = x - y, values.at(*row).minus(values.at(*column))
    middle = y + gap / 2
    at_middle, outer = slope(middle), _GAUSS_NODE * gap
    mean = at_middle * (4 / 9) + (slope(middle - outer) + slope(middle + outer)) * (5 / 18)
    # Simpson's rule is of a lower order, so its distance bounds the error of Gauss's.
    left, right = slopes.at(*row), slopes.at(*column)
    simpson = at_middle * (2 / 3) + (left.value + right.value) / 6
    mean_error, quotient_error = (
        abs(mean - simpson) + left.error + right.error,
        rise.error / abs(gap),
    )
    is_mean = _agrees(mean, rise, gap)
    return _Estimate(
        where_v2(is_mean, mean, rise.value / gap),
        where_v2(is_mean & (mean_error < quotient_error), mean_error, quotient_error),
    )


def _second_differences(f: Curve, points: Tensor, first: _Estimate) -> Tensor:
    """The quotient takes the two points that are furthest apart. The mean is over a triangle."""
    every = slice(None)
    x, y, z = points[..., None, None], points[..., None, :, None], points[..., None, None, :]
    xy, xz, yz = (
        first.at(every, every, None),
        first.at(every, None, every),
        first.at(None, every, every),
    )
    gap, rise = x - z, xy.minus(yz)
    for other_gap, other in ((x - y, xz.minus(yz)), (y - z, xy.minus(xz))):
        is_wider = abs(other_gap) > abs(gap)
        gap = where_v2(is_wider, other_gap, gap)
        rise = _Estimate(*(where_v2(is_wider, *pair) for pair in zip(other, rise, strict=True)))
    mean = _over_triangle(_slope(_slope(f)), x, y, z)
    return where_v2(_agrees(mean, rise, gap), mean, rise.value / gap)


def _over_triangle(f: Curve, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    """Half the mean of f, by Radon's rule of seven points. Like Gauss's it is exact to degree 5."""
    centre = x + ((y - x) + (z - x)) / 3
    total = f(centre) * (9 / 80)
    for root in (math.sqrt(15), -math.sqrt(15)):
        ring = [f(centre + (1 + root) / 7 * (corner - centre)) for corner in (x, y, z)]
        total += add_n(ring) * ((155 - root) / 2400)
    return total
