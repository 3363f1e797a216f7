"""The choice of step sizes, and the loop over the steps of an ODE."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.slicing import unstack
from autodiff.ops.base.elementwise import maximum, minimum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import is_finite, is_nan, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant, zeros
from autodiff.solvers.measuring import all_finite, demand, largest
from autodiff.solvers.methods import Method, System, Trial

_SAFETY = 0.9
_MOST_GROWTH = 10.0
_MOST_SHRINKING = 0.1
_AFTER_FAILURE = 0.3
"""The factor after a trial that gave no error estimate at all."""
_SMALLEST_STEP = 1e-290
_EPSILON = float(np.finfo(np.float64).eps)


class Position(NamedTuple):
    time: Tensor
    state: Tensor
    step: Tensor
    """The length to try next."""
    steps: Tensor
    is_stuck: Tensor


class Step(NamedTuple):
    """One that was taken."""

    start: Tensor
    end: Tensor
    state: Tensor
    curve: Tensor

    def at(self, time: Tensor) -> Tensor:
        return self.after(time - self.start)

    def after(self, elapsed: Tensor) -> Tensor:
        share, (*lower, change) = elapsed / (self.end - self.start), unstack(self.curve)
        for factor in reversed(lower):
            change = factor + change * share
        return self.state + change * share


def starting_at(time: Tensor, state: Tensor, step: Tensor) -> Position:
    return Position(time, state, step, constant(0, dtypes.int64), constant(False))


def blank_curve(method: Method, state: Tensor) -> Tensor:
    rows = zeros([method.degree, size(state)], dtypes.float64)
    return with_shape(rows, (method.degree, *(state.spec.shape or ())))


def advanced(method: Method, system: System, now: Position, end: Tensor) -> tuple[Position, Step]:
    """One step that meets the tolerance and does not pass `end`, after any trials that do not."""
    least = maximum(4 * _EPSILON * abs(now.time), _SMALLEST_STEP)

    def attempt(wanted: Tensor, is_first: Tensor, *_: Any) -> Any:
        reached = minimum(now.time + wanted, end)
        step = reached - now.time
        trial = method.trial(system, now.time, now.state, step)
        error = where_v2(all_finite(trial.state), trial.error, np.nan)
        factor = minimum(
            maximum(_SAFETY * error ** (-1 / method.error_order), _MOST_SHRINKING), _MOST_GROWTH
        )
        factor = where_v2(
            is_nan(error), _AFTER_FAILURE, where_v2(is_first, factor, minimum(factor, 1))
        )
        # A step that was cut short says little about the next.
        is_cut = (error <= 1) & (reached >= end) & (factor >= 1)
        following = where_v2(is_cut, maximum(wanted, step * factor), step * factor)
        curve = with_shape(trial.curve, blank.curve.spec.shape)
        return (
            following,
            False,
            reached,
            Trial(with_shape(trial.state, now.state.spec.shape), curve, error),
        )

    def goes_on(wanted: Tensor, is_first: Tensor, _: Tensor, trial: Trial) -> Tensor:
        return is_first | (~(trial.error <= 1) & (wanted >= least) & is_finite(wanted))

    blank = Trial(now.state, blank_curve(method, now.state), constant(np.nan, dtypes.float64))
    start = maximum(minimum(now.step, system.longest_step), least), True, now.time, blank
    following, _, reached, trial = while_loop(goes_on, attempt, start)
    is_taken = trial.error <= 1
    # At rest the error estimate is 0, and says nothing about a push that may come.
    has_rested = largest((trial.state - now.state) / system.scale(now.state)) <= 1
    following = where_v2(has_rested, minimum(following, system.longest_rest), following)
    time = where_v2(is_taken, reached, now.time)
    position = Position(time, trial.state, following, now.steps + 1, ~is_taken)
    return position, Step(now.time, reached, now.state, trial.curve)


def marched(
    method: Method,
    system: System,
    start: Position,
    end: Tensor,
    most: Tensor,
    notes: Any = (),
    note: Callable[[Any, Step], Any] = lambda notes, step: notes,
    is_done: Callable[[Any], Tensor] | None = None,
    checkpoints: int | None = None,
) -> tuple[Position, Any]:
    """Take steps until `end`, a failure or `is_done(notes)`. `note` adds each to the notes."""

    def goes_on(now: Position, notes: Any) -> Tensor:
        may_go = (now.time < end) & (now.steps < most) & ~now.is_stuck
        return may_go if is_done is None else may_go & ~is_done(notes)

    def advance(now: Position, notes: Any) -> Any:
        following, step = advanced(method, system, now, end)
        return following, note(notes, step)

    last, notes = while_loop(goes_on, advance, (start, notes), checkpoints=checkpoints)
    return last, notes


def demand_arrival(
    result: Tensor, has_arrived: Tensor, last: Position, time: Tensor, what: str
) -> Tensor:
    """The result, unless the steps have failed, having reached `time`."""
    stuck = f"the step size of {what} fell below rounding at the time"
    cause = "(the solution may blow up there, or its rates may not be finite)"
    result = demand(has_arrived | ~last.is_stuck, result, stuck, time, cause)
    tired = (f"{what} used up its", last.steps, "steps at the time", time)
    advice = '(pass a larger max_steps, or for a stiff system method="stiff")'
    return demand(has_arrived | last.is_stuck, result, *tired, advice)
