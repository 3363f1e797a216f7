"""Newton's method with damping, and the test that a root has a derivative."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.controlflow.cond import cond
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import equal, is_finite, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant, ones_like, zeros_like
from autodiff.ops.math.reductions import reduce_all, reduce_any
from autodiff.solvers.measuring import (
    all_finite,
    dot,
    largest,
    length,
    precision_of,
    scattered,
    unit,
)

Map = Callable[[Tensor], Tensor]

_MOST_HALVINGS = 100
_MOST_NUDGES = 8
_NUDGE = 0.05
_LEAST_GAIN = 1e-4
"""Armijo's constant: the share of the predicted gain that a step must bring."""
_LAST_RATIO = 1e-3
"""A residual or a step that shrinks so much at once shows that the convergence is quadratic."""
_MOST_UNKNOWNS_FOR_NEW_FACTORS = 32
_CHORD_RATIO = 0.25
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
    is_regular: Tensor


@dataclass
class Newton:
    """It ends when each unknown's step is within the tolerance of that unknown, or is rounding.

    No absolute size enters, so a root near 1e-15 gets as many digits as one near 1.
    """

    residual: Map
    solver_at: Callable[[Tensor], Map]
    guess: Tensor
    tolerance: Tensor
    is_direct: bool
    """Whether a solver holds a factorisation, so that more solves with it cost little."""
    is_separate: bool = False
    """Whether each equation has an unknown of its own, whose step is then damped on its own."""

    def outcome(self, most: Tensor) -> tuple[Outcome, Tensor]:
        """Also whether the root `is_regular`, if that is cheap to tell."""
        guess, no = self.guess, constant(False)
        nowhere, steps = zeros_like(guess, dtypes.bool), constant(0, dtypes.int64)
        start = _Iterate(
            guess, self.residual(guess), zeros_like(guess), nowhere, steps, constant(0), no, no
        )
        (last,) = while_loop(
            lambda now: ~now.is_done & (now.steps < most) & (now.nudges <= _MOST_NUDGES),
            lambda now: [self._following(now)],
            [start],
            return_same_structure=True,
        )
        return Outcome(last.point, last.is_done, last.steps), last.is_regular

    def _following(self, now: _Iterate) -> _Iterate:
        residual, solve = self.residual, self.solver_at(now.point)
        step, noise = -solve(now.value), precision_of(now.point.dtype).noise
        is_settled = abs(step) <= self.tolerance * abs(now.point)
        is_near = reduce_all(is_settled) | (largest(step) <= noise * largest(now.point))
        if self.is_separate:
            point, value, has_moved = _each_damped(residual, now, step, is_settled)
        else:
            point, value, has_moved = _damped(residual, solve, now, step, is_near)
        is_noise, is_done = self._judged(now, step, is_settled, value, has_moved)
        is_stuck = ~(has_moved | is_done)
        point, value = cond(is_stuck, lambda: _nudged(residual, now), lambda: (point, value))
        is_sound = is_done
        if self.is_direct:
            is_sound = cond(
                is_done,
                lambda: is_regular(residual, solve, now.point, now.value, step),
                lambda: False,
            )
        is_large = (now.point.spec.size or 0) > _MOST_UNKNOWNS_FOR_NEW_FACTORS
        if self.is_direct and is_large and not self.is_separate:
            point, value = _along_chords(residual, solve, point, value, has_moved & ~is_done)
        nudges = now.nudges + cast(is_stuck, dtypes.int32)
        return _Iterate(point, value, abs(step), is_noise, now.steps + 1, nudges, is_done, is_sound)

    def _judged(
        self, now: _Iterate, step: Tensor, is_settled: Tensor, value: Tensor, has_moved: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Which unknowns are down to rounding, and whether this step, to `value`, is the last."""
        first = largest(self.guess)
        scale = maximum(largest(now.point), where_v2(first > 0, first, 1))
        is_small = largest(step) <= precision_of(step.dtype).noise * scale
        left = _size(value) / _size(now.value)
        has_stalled = (left > 0.5) & (now.steps > 0)
        is_noise = now.is_noise | (is_small & has_stalled & (abs(step) >= now.last_step))
        # Far from 0, a step can be small beside the point and still not be nearly the last.
        is_quadratic = (left < _LAST_RATIO) | (largest(step) < _LAST_RATIO * largest(now.last_step))
        is_last = (has_stalled | is_quadratic) & reduce_all(is_settled | (is_small & is_noise))
        return is_noise, is_last | (is_small & ~has_moved) | reduce_all(equal(now.value, 0))


def _along_chords(residual: Map, solve: Map, point: Tensor, value: Tensor, may_go: Tensor) -> Any:
    """More steps with the same factors, for as long as those gain quickly."""

    def step(point: Tensor, value: Tensor, _: Tensor) -> Any:
        trial = point - solve(value)
        found = residual(trial)
        gains = _size(found) < _CHORD_RATIO * _size(value)
        return where_v2(gains, trial, point), where_v2(gains, found, value), gains

    return while_loop(lambda *state: state[-1], step, (point, value, may_go))[:2]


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


def _each_damped(residual: Map, now: _Iterate, step: Tensor, is_settled: Tensor) -> Any:
    """Under a common damping, the gains of most equations would hide that one runs away."""

    def attempt(k: Tensor, share: Tensor, *_: Tensor) -> Any:
        point = now.point + share * step
        value = residual(point)
        gains = is_settled | (abs(value) < (1 - _LEAST_GAIN * share) * abs(now.value))
        is_good = is_finite(value) & gains
        is_over = is_good | equal(point, now.point) | ~is_finite(step)
        return (
            k + 1,
            where_v2(is_over, share, share / 2),
            point,
            value,
            is_good,
            reduce_all(is_over),
        )

    start = 0, ones_like(step), now.point, now.value, zeros_like(is_settled), False
    *_, point, value, is_good, _ = while_loop(
        lambda k, *rest: ~rest[-1] & (k < _MOST_HALVINGS), attempt, start
    )
    # One that cannot gain is down to rounding, or needs a nudge once the others have settled.
    has_moved = reduce_all(is_good) | reduce_any(is_good & ~is_settled)
    return where_v2(is_good, point, now.point), where_v2(is_good, value, now.value), has_moved


def _nudged(residual: Map, now: _Iterate) -> tuple[Tensor, Tensor]:
    """A point nearby, for when the Jacobian is singular or its step leads nowhere."""
    turn = cast(now.nudges + 1, now.point.dtype)
    point = now.point + _NUDGE * turn * (abs(now.point) + 1) * scattered(now.point, turn)
    return point, residual(point)


def is_regular(residual: Map, solve: Map, root: Tensor, value: Tensor, error: Tensor) -> Tensor:
    """Whether the function follows its tangent over distances well beyond the root's `error`.

    The Jacobian of z² is not zero at the 1e-9 that a solver finds, but at a root with a derivative
    the tangent holds on some scale between that error and the curvature. So ever smaller probes
    go along the direction in which the Jacobian is nearest to singular, on either side in turn.
    They also go along any error that is large beside its own unknown, and so may be no rounding.
    """
    doubt = where_v2(abs(error) > precision_of(root.dtype).noise * abs(root), error, 0)
    directions = stack([solve(scattered(root, 1.0)), doubt])
    count = cast(size(root) > 0, dtypes.int32) + cast(largest(doubt) > 0, dtypes.int32)
    has_passed: Tensor = while_loop(
        lambda k, has_passed: (k < count) & has_passed,
        lambda k, _: (k + 1, _follows_tangent(residual, solve, root, value, error, directions[k])),
        (0, True),
    )[1]
    return has_passed


def _follows_tangent(
    residual: Map, solve: Map, root: Tensor, value: Tensor, error: Tensor, direction: Tensor
) -> Tensor:
    precision = precision_of(root.dtype)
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
