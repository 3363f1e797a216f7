"""The op that solves an ODE until a function of its state and time first crosses zero.

At the time T of the event e(y(T), T) is 0, so the implicit function theorem gives the derivative of
T. The rest is that of `Odeint` from the start to T.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.elementwise import cast, maximum, minimum, sign
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.logic import equal, is_finite, where_v2
from autodiff.ops.base.sources import constant, ones_like, zeros, zeros_like
from autodiff.ops.math.reductions import reduce_max
from autodiff.solvers.bracketing import Point, bracketed
from autodiff.solvers.equations import FIRST_CAPTURE, Equation, Given
from autodiff.solvers.flows import Shares, shares_of
from autodiff.solvers.measuring import demand, dot, largest, precision_of
from autodiff.solvers.methods import System
from autodiff.solvers.stepping import Step, blank_curve, demand_arrival, marched, starting_at
from autodiff.transforms.closures import Closed

_FIRST_STEP = 1e-6
_LATEST = 1e100
"""A solution that has settled takes ever longer steps, and gets here in a hundred of them."""
_LOOKS_IN_A_STEP = 4
_MOST_NARROWINGS = 400
_MOST_LAG = 1e-2
"""As a share of the time taken, how far from the event's time its tangent may cross zero."""
_ROUNDINGS_OF_THE_START = 100
"""A crossing within so many roundings of the first time is the one that the solution starts from,
as a ball does after a bounce."""

Event = Callable[[Tensor, Tensor], Tensor]


class _Watch(NamedTuple):
    """The last two looks at the event, whose values are times `side`."""

    before: Point
    last: Point
    side: Tensor
    """The sign that the event has until it happens, or 0 while it has had none."""
    step: Step

    @property
    def has_happened(self) -> Tensor:
        return ~equal(self.side, 0) & ~(self.last.value > 0)


@dataclass(frozen=True, eq=False)
class Until:
    """Its inputs are those of an `Odeint` with the first time alone, and the event's captures."""

    equation: Equation
    event: Closed

    def specs(self, *inputs: Spec) -> Sequence[Spec]:
        return [Spec(dtypes.float64, ()), self.equation.rates.inputs[0]]

    def _split(self, inputs: Sequence[Tensor]) -> tuple[Given, Sequence[Tensor]]:
        end = FIRST_CAPTURE + len(self.equation.rates.inputs) - 2
        return Given.of(inputs[:end]), inputs[end:]

    def solve(self, *inputs: Tensor) -> Sequence[Tensor]:
        given, captures = self._split(inputs)
        given, dtype, first = given.to_solve(), given.state.dtype, given.times

        def event(time: Tensor, state: Tensor) -> Tensor:
            return cast(self.event(cast(state[:-1], dtype), time, *captures)[0], dtypes.float64)

        state = concat([cast(given.state, dtypes.float64), zeros([1], dtypes.float64)], 0)
        value, method, window = event(first, state), self.equation.method, self._window(given)
        here, blank = (
            Point(first, abs(value)),
            Step(first, first, state, blank_curve(method, state)),
        )
        last, watch = marched(
            method,
            self._system(given, event),
            starting_at(first, state, _FIRST_STEP * maximum(abs(first), 1)),
            constant(_LATEST, dtypes.float64),
            given.max_steps,
            _Watch(here, here, sign(value), blank),
            lambda watch, step: _watched(event, watch._replace(step=step), first + window),
            lambda watch: watch.has_happened,
        )
        has_ended = watch.has_happened | (last.time >= _LATEST)
        time = demand_arrival(
            watch.last.place, has_ended & ~last.is_stuck, last, last.time, "odeint_until"
        )
        message = ("the event of odeint_until did not cross zero: at the time", time, "it is")
        is_found = last.is_stuck | ~has_ended | (watch.has_happened & is_finite(watch.last.value))
        time = demand(is_found, time, *message, watch.side * watch.last.value)
        time = _located(event, watch._replace(last=watch.last._replace(place=time)))
        return [time, cast(watch.step.at(time)[:-1], dtype)]

    def _window(self, given: Given) -> Tensor:
        """How long the time or the state stays within rounding of its start."""
        (rates,) = self.equation.rates(given.state, given.times, *given.captures)
        pace = cast(largest(given.state) / largest(rates), dtypes.float64)
        pace = where_v2(is_finite(pace), minimum(pace, 1), 0)
        share = _ROUNDINGS_OF_THE_START * precision_of(dtypes.float64).epsilon
        return (share + 2 * precision_of(given.state.dtype).epsilon) * maximum(
            abs(given.times), pace
        )

    def _system(self, given: Given, event: Event) -> System:
        """With the event's integral as one more element, so that the steps resolve the event."""
        own = self.equation.system(given, constant(1, dtypes.float64))

        def rates(time: Tensor, state: Tensor) -> Tensor:
            return concat([own.rates(time, state[:-1]), event(time, state)[None]], 0)

        return own._replace(rates=rates, atol=concat([own.atol, reduce_max(own.atol)[None]], 0))

    def pull_back(self, op: Operation, grads: Sequence[Tensor], wanted: Sequence[bool]) -> Shares:
        (given, captures), (time, state), (to_time, to_state) = (
            self._split(op.inputs),
            op.outputs,
            grads,
        )
        count = len(op.inputs) - len(captures)
        positions = [2 + k for k in range(len(captures)) if wanted[count + k]]
        one = ones_like(time, state.dtype)
        by_state, by_time, *others = self.event.pullback([0, 1, *positions])(
            state, time, *captures, one
        )
        (rates,) = self.equation.rates(state, time, *given.captures)
        speed = cast(by_time, state.dtype) + dot(by_state, rates)
        speed = self._crossing(speed, by_state, op)
        # The event is worth this much for each unit that it is off zero.
        price = -(cast(to_time, state.dtype) + dot(to_state, rates)) / speed
        found = {k - 2: cast(price, x.dtype) * x for k, x in zip(positions, others, strict=True)}
        shares: Shares = [None] * count
        if any(wanted[:count]):
            grad = stack([zeros_like(state), to_state + price * by_state])
            span = given._replace(times=stack([given.times, time]))
            first, ends, *rest = shares_of(
                self.equation, span, stack([given.state, state]), grad, wanted
            )
            shares = [first, None if ends is None else ends[0], *rest]
        return [*shares, *map(found.get, range(len(captures)))]

    def _crossing(self, speed: Tensor, by_state: Tensor, op: Operation) -> Tensor:
        """The event's speed, in a run where its tangent leads to zero."""
        (given, captures), (time, state) = self._split(op.inputs), op.outputs
        (value,), rounding = (
            self.event(state, time, *captures),
            8 * precision_of(state.dtype).epsilon,
        )
        lag = cast(_MOST_LAG * (time - given.times) + rounding * abs(time), state.dtype)
        is_smooth = abs(value) < abs(speed) * lag + rounding * dot(abs(by_state), abs(state))
        cause = "the event of odeint_until has no derivative: it jumps over zero, or has no slope,"
        return demand(
            is_smooth & ~equal(speed, 0), speed, cause, "at the time", time, "where it is", value
        )


def _watched(event: Event, watch: _Watch, earliest: Tensor) -> _Watch:
    """Look along a step until its end or the event.

    While the event nears zero, no look goes beyond where its last slope would have it cross. So a
    dip below zero is found however short it is, as that of a ball that just clears a wall.
    """
    step, length = watch.step, watch.step.end - watch.step.start
    least = 4 * precision_of(dtypes.float64).epsilon * maximum(abs(step.end), length)

    def look(watch: _Watch) -> list[_Watch]:
        before, last = watch.before, watch.last
        fall = (before.value - last.value) / (last.place - before.place)
        stride = minimum(length / _LOOKS_IN_A_STEP, where_v2(fall > 0, last.value / fall, math.inf))
        stride = where_v2(last.place < earliest, minimum(stride, earliest - last.place), stride)
        time = minimum(last.place + maximum(stride, least), step.end)
        value = event(time, step.at(time))
        side = where_v2(equal(watch.side, 0) | (last.place < earliest), sign(value), watch.side)
        return [_Watch(last, Point(time, side * value), side, step)]

    found: _Watch = while_loop(
        lambda watch: (watch.last.place < step.end) & ~watch.has_happened,
        look,
        [watch],
        return_same_structure=True,
    )[0]
    return found


def _located(event: Event, watch: _Watch) -> Tensor:
    def value(time: Tensor) -> Tensor:
        return watch.side * event(time, watch.step.at(time))

    exactly, most = constant(0, dtypes.float64), constant(_MOST_NARROWINGS, dtypes.int64)
    return bracketed(value, watch.before, watch.last, exactly, most).solution
