"""Anderson's acceleration of a fixed-point iteration: the secant method, for many unknowns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.subscripts import slice_update
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.logic import is_finite, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant, zeros, zeros_like
from autodiff.ops.linalg.attempts import SOLVE_OR_NAN
from autodiff.ops.linalg.products import matmul, matvec
from autodiff.ops.math.reductions import reduce_all
from autodiff.solvers.measuring import all_finite, dot, largest, length, precision_of, unit
from autodiff.solvers.newton import Outcome

_MEMORY = 10
_RIDGE = 1e-10
_PATIENCE = 20
"""After so many steps with no new best, an error that is small is taken to be rounding."""
_MOST_GROWTH = 1e8
"""A plain iteration whose moves have grown so much is running away."""
_MOST_SETBACK = 4.0


class _Iterate(NamedTuple):
    """All in float64. A move is what the plain iteration would add to a point."""

    point: Tensor
    is_mixed: Tensor
    image: Tensor
    move: Tensor
    """This and `image` are of the last point that was kept."""
    image_changes: Tensor
    move_changes: Tensor
    kept: Tensor
    first: Tensor
    best: Tensor
    """These are the sizes of the first move and of the least."""
    since_best: Tensor
    steps: Tensor
    is_done: Tensor
    is_lost: Tensor


def anderson(
    step: Callable[[Tensor], Tensor], guess: Tensor, tolerance: Tensor, most: Tensor
) -> Outcome:
    """The limit of the plain iteration if there is one, and else any fixed point that is found.

    So at first a mixed step is taken only if it goes the way that the plain one does.
    """

    def attempt(round: Tensor, before: Outcome) -> tuple[Tensor, Outcome]:
        return round + 1, _Run(step, guess, tolerance, round < 1).outcome(before.steps, most)

    found: Outcome = while_loop(
        lambda round, now: (round < 2) & ~now.has_converged & (now.steps < most),
        attempt,
        (0, Outcome(guess, constant(False), constant(0, dtypes.int64))),
    )[1]
    return found


class _Run:
    def __init__(
        self, step: Callable[[Tensor], Tensor], guess: Tensor, tolerance: Tensor, is_wary: Tensor
    ) -> None:
        self._step, self._dtype, self._is_wary = step, guess.dtype, is_wary
        self._guess, self._tolerance = (cast(x, dtypes.float64) for x in (guess, tolerance))
        self._memory = max(1, min(_MEMORY, guess.spec.size or _MEMORY))

    def outcome(self, steps: Tensor, most: Tensor) -> Outcome:
        guess, no, zero = self._guess, constant(False), constant(0)
        blank = zeros([self._memory, size(guess)], dtypes.float64)
        unknown = constant(np.inf, dtypes.float64)
        start = _Iterate(
            guess,
            no,
            guess,
            zeros_like(guess),
            blank,
            blank,
            zero,
            unknown,
            unknown,
            zero,
            steps,
            no,
            no,
        )
        (last,) = while_loop(
            lambda now: ~(now.is_done | now.is_lost) & (now.steps < most),
            lambda now: [self._following(now)],
            [start],
            return_same_structure=True,
        )
        return Outcome(cast(last.image, self._dtype), last.is_done, last.steps)

    def _following(self, now: _Iterate) -> _Iterate:
        point = cast(now.point, self._dtype)
        image = cast(self._step(point), dtypes.float64)
        move = image - cast(point, dtypes.float64)
        distance = largest(move)
        is_worse = self._is_wary & (length(move) > _MOST_SETBACK * length(now.move))
        is_kept = ~now.is_mixed | (is_finite(distance) & ~is_worse)
        after = self._remembering(now, image, move, is_kept)
        mixed = self._mixed(after)
        is_mixed = (
            is_kept & all_finite(mixed) & (~self._is_wary | (dot(mixed - now.point, move) > 0))
        )
        since_best = where_v2(distance < now.best, 0, now.since_best + 1)
        return after._replace(
            point=where_v2(is_mixed, mixed, after.image),
            is_mixed=is_mixed & (now.kept > 0),
            first=where_v2(now.kept > 0, now.first, distance),
            best=where_v2(distance < now.best, distance, now.best),
            since_best=since_best,
            steps=now.steps + 1,
            is_done=is_kept & is_finite(distance) & self._is_last(now, image, move, since_best),
            is_lost=is_kept & ~(distance / _MOST_GROWTH <= minimum(now.best, np.finfo(float).max)),
        )

    def _is_last(self, now: _Iterate, image: Tensor, move: Tensor, since_best: Tensor) -> Tensor:
        precision, scale, first = precision_of(self._dtype), largest(image), largest(self._guess)
        goal = self._tolerance * maximum(scale, precision.epsilon**2 * first)
        noise = maximum(goal, precision.noise * maximum(scale, precision.noise * first) / 100)
        distance, has_stalled = largest(move), since_best > _PATIENCE
        # Far enough out, the steps of z + 1 are small too. But they neither shrink nor turn.
        is_drifting = (
            (dot(move, now.move) >= 0)
            & ~(distance < where_v2(now.kept > 0, now.first / 2, 0))
            & (distance > 0)
        )
        # An unknown that is far smaller than the others needs digits of its own, unless it is 0.
        has_digits = reduce_all(abs(move) <= maximum(self._tolerance, precision.loose) * abs(image))
        is_fine = has_digits | (distance <= precision.epsilon**2 * maximum(scale, first))
        is_small: Tensor = where_v2(has_stalled, distance <= noise, (distance <= goal) & is_fine)
        return is_small & ~is_drifting

    def _remembering(self, now: _Iterate, image: Tensor, move: Tensor, is_kept: Tensor) -> _Iterate:
        """After a setback, the iteration starts afresh from the last point that was kept."""
        change = length(move - now.move) * cast(now.kept > 0, dtypes.float64)
        changes = [
            where_v2(is_kept, slice_update(rows, now.kept % self._memory, unit(new, change)), 0)
            for rows, new in [
                (now.image_changes, image - now.image),
                (now.move_changes, move - now.move),
            ]
        ]
        return now._replace(
            image=where_v2(is_kept, image, now.image),
            move=where_v2(is_kept, move, now.move),
            image_changes=changes[0],
            move_changes=changes[1],
            kept=now.kept + 1,
        )

    def _mixed(self, now: _Iterate) -> Tensor:
        """The mixture of the last images whose move, were the function linear, would be least."""
        rows = now.move_changes
        gram = matmul(rows, rows, transpose_b=True) + _RIDGE * np.eye(self._memory)
        weights = SOLVE_OR_NAN(gram, matvec(rows, now.move)[:, None], adjoint=False)[:, 0]
        return now.image - matvec(now.image_changes, weights, transpose_a=True)
