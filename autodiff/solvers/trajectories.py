"""An ODE's solution over a span of time, and its states at the times within that."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.subscripts import slice_update
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant
from autodiff.ops.math.reductions import reduce_all, reduce_sum
from autodiff.solvers.equations import Equation, Given
from autodiff.solvers.jumps import Search
from autodiff.solvers.measuring import all_finite, demand
from autodiff.solvers.stepping import Position, Step, demand_arrival, marched, starting_at

_FIRST_STEP = 1e-4
"""Of the whole span. Steps grow tenfold, so too short a start costs little."""
_LEAST_STEPS_AT_REST = 64
"""Over the whole span. With more times than that, there is a step for each."""


class Span:
    def __init__(self, equation: Equation, given: Given) -> None:
        self._equation, self._given = equation, given
        self.direction = where_v2(given.times[-1] < given.times[0], constant(-1, dtypes.float64), 1)
        times = self.direction * given.times
        is_sound = reduce_all(times[1:] >= times[:-1]) & all_finite(times)
        message = "the times of odeint must be finite, and rise or fall throughout, but are"
        self.times = demand(is_sound, times, message, given.times)
        """These rise."""
        looks = maximum(size(times, out_type=dtypes.int64), _LEAST_STEPS_AT_REST)
        looks = cast(minimum(looks, given.max_steps // 2), dtypes.float64)
        rest = (times[-1] - times[0]) / looks
        self.system = equation.system(given, self.direction)._replace(longest_rest=rest)

    def marched(
        self, notes: Any, note: Callable[[Any, Step], Any], checkpoints: int | None = None
    ) -> tuple[Position, Any]:
        first, end = self.times[0], self.times[-1]
        start = starting_at(
            first, cast(self._given.state, dtypes.float64), _FIRST_STEP * (end - first)
        )
        method, most = self._equation.method, self._given.max_steps
        march = functools.partial(
            marched, method, self.system, start, end, most, checkpoints=checkpoints
        )
        if (jumpy := self._equation.jumpy) is None:
            return march(notes, note)
        search = Search(jumpy, self._given.captures, self.system, self.direction, end - first)
        last, (notes, jump) = march(
            (notes, constant(math.inf, dtypes.float64)),
            lambda both, step: (note(both[0], step), minimum(both[1], search.within(step))),
        )
        return last._replace(time=search.demand_none(jump, last.time)), notes

    def arrived(self, result: Tensor, last: Position) -> Tensor:
        has_arrived = last.time >= self.times[-1]
        return demand_arrival(
            result, has_arrived, last, self.direction * last.time, self._equation.what
        )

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
