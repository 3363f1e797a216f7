"""Newton's method with damping, and the test that a root has a derivative."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.controlflow.cond import cond
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant, zeros_like
from autodiff.ops.math.reductions import reduce_all
from autodiff.ops.math.transcendental import sin
from autodiff.solvers.measuring import all_finite, dot, largest, length, precision_of, unit

Map = Callable[[Tensor], Tensor]

_MOST_HALVINGS = 100
_MOST_NUDGES = 8
_NUDGE = 0.05
_LEAST_GAIN = 1e-4
"""Armijo's constant: the share of the predicted gain that a step must bring."""
_LEFT_BY_A_LAST_STEP = 1e-3
"""Of the residual, once the convergence is quadratic."""
_MOST_PROBES = 80
_MOST_CURVATURE = 0.1
"""Over a probe, the most that a regular function may stray from its tangent, relatively."""


class Outcome(NamedTuple):
    solution: Tensor
    has_converged: Tensor
    steps: Tensor


class _Iterate(NamedTuple):
    point: Tensor
    value: Tensor
    last_step: Tensor
    is_noise: Tensor
    """For each unknown, whether its steps have been small and have stopped shrinking."""
    steps: Tensor
    nudges: Tensor
    is_done: Tensor


def newton(
    residual: Map,
    solver_at: Callable[[Tensor], Map],
    guess: Tensor,
    tolerance: Tensor,
    most: Tensor,
) -> Outcome:
    """It ends when each unknown's step is within the tolerance of that unknown, or is rounding.

    No absolute size enters, so a root near 1e-15 gets as many digits as one near 1.
    """
    noise, first_scale = precision_of(guess.dtype).noise, largest(guess)
    first_scale = where_v2(first_scale > 0, first_scale, 1)

    def iterate(now: _Iterate) -> list[_Iterate]:
        solve = solver_at(now.point)
        step = -solve(now.value)
        is_small = largest(step) <= noise * maximum(largest(now.point), first_scale)
        is_settled = abs(step) <= tolerance * abs(now.point)
        is_near = reduce_all(is_settled) | (largest(step) <= noise * largest(now.point))
        point, value, has_moved = _damped(residual, solve, now, step, is_near)
        left = _size(value) / _size(now.value)
        is_noise = now.is_noise | (is_small & (left > 0.5) & (abs(step) >= now.last_step))
        # Far from 0, a step can be small beside the point and still far from the last.
        is_last = (left > 0.5) | (left < _LEFT_BY_A_LAST_STEP)
        is_done = (is_last & reduce_all(is_settled | (is_small & is_noise))) | (
            is_small & ~has_moved
        )
        is_stuck = ~(has_moved | is_done)
        point, value = cond(is_stuck, lambda: _nudged(residual, now), lambda: (point, value))
        is_done |= reduce_all(equal(value, 0))
        nudges = now.nudges + cast(is_stuck, dtypes.int32)
        return [_Iterate(point, value, abs(step), is_noise, now.steps + 1, nudges, is_done)]

    value, nowhere = residual(guess), zeros_like(guess, dtypes.bool)
    is_exact, far = reduce_all(equal(value, 0)), zeros_like(guess) + float("inf")
    start = _Iterate(guess, value, far, nowhere, constant(0, dtypes.int64), constant(0), is_exact)
    (last,) = while_loop(
        lambda now: ~now.is_done & (now.steps < most) & (now.nudges <= _MOST_NUDGES),
        iterate,
        [start],
        return_same_structure=True,
    )
    return Outcome(last.point, last.is_done, last.steps)


def _size(x: Tensor) -> Tensor:
    """The length, without overflow or underflow."""
    return largest(x) * length(unit(x, largest(x)))


def _damped(residual: Map, solve: Map, now: _Iterate, step: Tensor, is_near: Tensor) -> Any:
    """The first of the step's halves that makes the residual smaller, or the next step shorter.

    The second is Deuflhard's test, which does not mind how the equations are scaled.
    """

    def attempt(k: Tensor, share: Tensor, *_: Tensor) -> Any:
        point = now.point + share * step
        value = residual(point)
        gains = is_near | (_size(value) < (1 - _LEAST_GAIN * share) * _size(now.value))
        is_good = all_finite(value) & cond(
            gains, lambda: gains, lambda: _size(solve(value)) < (1 - share / 2) * _size(step)
        )
        return k + 1, share / 2, point, value, is_good

    start = 0, constant(1, step.dtype), now.point, now.value, False
    may_try = all_finite(step)
    *_, point, value, is_good = while_loop(
        lambda k, *rest: ~rest[-1] & may_try & (k < _MOST_HALVINGS), attempt, start
    )
    return where_v2(is_good, point, now.point), where_v2(is_good, value, now.value), is_good


def _nudged(residual: Map, now: _Iterate) -> tuple[Tensor, Tensor]:
    """A point nearby, for when the Jacobian is singular or its step leads nowhere."""
    turn = cast(now.nudges + 1, now.point.dtype)
    point = now.point + _NUDGE * turn * (abs(now.point) + 1) * _scattered(now.point, turn)
    return point, residual(point)


def _scattered(like: Tensor, phase: Tensor | float) -> Tensor:
    """Numbers within ±1 that follow no pattern that a problem is likely to have."""
    places = cast(sources.range(size(like)), dtypes.float64)
    return sin(cast(places * places * 0.7548776662 % 6.283185307, like.dtype) + phase)


def is_regular(residual: Map, solve: Map, root: Tensor, value: Tensor, error: Tensor) -> Tensor:
    """Whether the function follows its tangent over distances well beyond the root's `error`.

    The Jacobian of z² is not zero at the 1e-9 that a solver finds, but at a root with a derivative
    the tangent holds on some scale between that error and the curvature. So ever smaller probes
    go along the direction in which the Jacobian is nearest to singular, on either side in turn.
    """
    precision = precision_of(root.dtype)
    direction = solve(_scattered(root, 1.0))
    direction = unit(direction, largest(direction))
    blur = abs(dot(error, direction)) + precision.epsilon * dot(abs(root), abs(direction))
    blur /= dot(direction, direction)

    def probe(k: Tensor, distance: Tensor, passed: Tensor) -> Any:
        way = distance * direction
        stray = solve(residual(root + way) - value) - way
        follows = largest(stray) <= _MOST_CURVATURE * abs(distance)
        return k + 1, -distance / 4, passed + cast(follows, dtypes.int32)

    def goes_on(k: Tensor, distance: Tensor, passed: Tensor) -> Tensor:
        return (passed < 2) & (k < _MOST_PROBES) & (abs(distance) >= 4 * blur)

    first = maximum(precision.probe * maximum(largest(root), 1), 64 * blur)
    # One pass may be the luck of rounding.
    has_passed: Tensor = while_loop(goes_on, probe, (0, first, 0))[2] >= 2
    return has_passed
