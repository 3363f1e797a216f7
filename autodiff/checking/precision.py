"""The gradient as the user gets it, in the graph's own dtype, against its float64 twin."""

from __future__ import annotations

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.checking.directions import typical_size
from autodiff.checking.evaluation import Evaluator
from autodiff.checking.level import Level
from autodiff.checking.overflow import first_cause
from autodiff.checking.point import joined
from autodiff.checking.switches import Obstacle

_OF_ELEMENT = 1e-2
_OF_LARGEST = {dtypes.float32: 2.4e-4, dtypes.float16: 4e-3}
"""An element may be off by a part of itself, and by a part of the largest one for its x, since
terms of that size may have cancelled in it."""


def not_finite(level: Level, gradient: Array, *, wide: bool) -> str | None:
    """Why the gradient cannot be used, if it holds a NaN or an infinity."""
    if np.isfinite(gradient).all():
        return None
    position = int(np.isfinite(gradient).argmin())
    dtype = dtypes.float64 if wide else level.backward.narrowest
    weights = level.plain_weights
    return (
        f"The gradient is not finite in {dtype.name}: it is {_spelled(gradient[position])} for "
        f"{level.inputs.describe(position)}.\n"
        + first_cause(level.point, level.results, weights, wide=wide)
    )


def _spelled(number: float) -> str:
    return "NaN" if np.isnan(number) else f"{number:g}"


def own_gradient(level: Level) -> list[Array]:
    """The gradient for each x, in the graph's own dtypes."""
    evaluator = level.backward
    if evaluator.narrowest is not dtypes.float64:
        evaluator = Evaluator(level.point, level.results, level.placeholders, wide=False)
    return level.for_each_x(evaluator.anchor(level.plain_weights))


def inaccuracy(level: Level, own: Array) -> str | None:
    """How the gradient in the graph's own dtype is far from the float64 one, if it is."""
    dtype = level.backward.narrowest
    if dtype is dtypes.float64:
        return None
    epsilon = float(np.finfo(dtype.numpy).eps)
    exact = level.gradient_for(level.plain_weights)
    error = np.abs(own - exact)
    allowed = _OF_ELEMENT * np.abs(exact) + _OF_LARGEST[dtype] * _each_x(level, exact)
    is_far = ~(error <= allowed + float(np.finfo(dtype.numpy).tiny))
    if is_far.any():
        is_far &= ~_is_rounded_zero(level, exact, error, epsilon)
    if not is_far.any():
        return None
    position = int(np.where(is_far, error, -1).argmax())
    return (
        f"The rules are right in float64, but the gradient in {dtype.name} is far from that: "
        f"{own[position]:.6g} against {exact[position]:.6g} for {level.inputs.describe(position)}."
        f"\nEither {dtype.name} loses its digits on the way, or it rounds to the other side of a "
        "kink or a branch."
    )


def _each_x(level: Level, vector: Array) -> Array:
    """For each element, the largest size among those of its x."""
    parts = level.inputs.split(np.abs(vector))
    return joined(np.full(part.size, part.max(initial=0)) for part in parts)


def _is_rounded_zero(level: Level, exact: Array, error: Array, epsilon: float) -> Array:
    """Where the gradient vanishes, at a minimum or by symmetry, rounding is all that is left.

    That is no fault if it is small on the scale of the function, and float64 has nothing better.
    """
    sizes = joined(np.full(x.size, typical_size(x)) for x in level.inputs.split(level.x))
    scale = max(1, np.abs(level.values).max(), np.abs(exact * level.x).max())
    is_small = error * np.minimum(sizes, 1) <= 1e4 * epsilon * scale
    is_void = _each_x(level, exact) <= 1e-6 * _each_x(level, error)
    nudge = epsilon * level.x * level.directions.signs(len(level.x))
    nudged = level.backward.shifted(level.inputs.split(nudge))
    if not isinstance(nudged, Obstacle):
        blur = _each_x(level, joined(level.for_each_x(nudged)) - exact)
        is_void |= (error <= 30 * blur) & (_each_x(level, exact) <= blur / (3 * epsilon**0.5))
    result: Array = is_small & is_void
    return result
