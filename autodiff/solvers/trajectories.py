"""An ODE's solution over a span of time, and its states at the times within that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.subscripts import slice_update
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.elementwise import cast, minimum
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant
from autodiff.ops.math.reductions import reduce_all, reduce_sum
from autodiff.solvers.equations import Equation, Given
from autodiff.solvers.measuring import all_finite, demand
from autodiff.solvers.stepping import Position, Step, demand_arrival, marched, starting_at

_FIRST_STEP = 1e-4
"""Of the whole span. Steps grow tenfold, so too short a start costs little."""


class Span:
    def __init__(self, equation: Equation, given: Given) -> None:
        self._equation, self._given = equation, given
        self.direction = where_v2(given.times[-1] < given.times[0], constant(-1, dtypes.float64), 1)
        times = self.direction * given.times
        is_sound = reduce_all(times[1:] >= times[:-1]) & all_finite(times)
        message = "the times of odeint must be finite, and rise or fall throughout, but are"
        self.times = demand(is_sound, times, message, given.times)
        """These rise."""
        self.system = equation.system(given, self.direction)

    def marched(
        self, notes: Any, note: Callable[[Any, Step], Any], checkpoints: int | None = None
    ) -> tuple[Position, Any]:
        first, end = self.times[0], self.times[-1]
        start = starting_at(
            first, cast(self._given.state, dtypes.float64), _FIRST_STEP * (end - first)
        )
        method, most = self._equation.method, self._given.max_steps
        return marched(method, self.system, start, end, most, notes, note, checkpoints=checkpoints)

    def arrived(self, result: Tensor, last: Position) -> Tensor:
        has_arrived = last.time >= self.times[-1]
        return demand_arrival(result, has_arrived, last, self.direction * last.time, "odeint")

    def states(self) -> Tensor:
        """A row for each time."""
        state, times, count = self._given.state, self.times, size(self.times)

        def note(notes: tuple[Tensor, Tensor], step: Step) -> Any:
            def is_due(k: Tensor, _: Tensor) -> Tensor:
                return (k < count) & (times[minimum(k, count - 1)] <= step.end)

            def write(k: Tensor, rows: Tensor) -> Any:
                return k + 1, slice_update(rows, k, cast(step.at(times[k]), state.dtype))

            return while_loop(is_due, write, notes)

        at_start = reduce_sum(cast(equal(times, times[0]), dtypes.int32))
        last, (_, rows) = self.marched((at_start, broadcast_to(state, [count, size(state)])), note)
        return self.arrived(rows, last)
