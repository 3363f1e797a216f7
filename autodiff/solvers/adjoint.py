"""The adjoint of an ODE: its cotangent λ obeys λ' = -Jᵀλ, and jumps at each time with a result.

That linear ODE is solved from the last time to the first, along with the integrals that give the
captures' gradients, and with steps of its own. So it meets the tolerance even where the state is at
rest and takes huge steps. The state is never integrated backwards, which would be unstable. It is
read from the curves of the forward steps, which are stacked, or replayed from checkpoints.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.controlflow.gradients.checkpointing import Checkpoints, first_checkpoint, replay_of
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.functions import keep
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.subscripts import slice_add
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import IDENTITY, with_shape
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import constant, zeros_like
from autodiff.ops.lists.lists import HISTORY_READ
from autodiff.solvers.equations import Equation, Given
from autodiff.solvers.measuring import largest, unit
from autodiff.solvers.methods import Stiffness, System
from autodiff.solvers.states import joined
from autodiff.solvers.stepping import Position, Step, demand_arrival, marched, starting_at
from autodiff.solvers.trajectories import Span


class _Back(NamedTuple):
    """How far the adjoint has come."""

    position: Position
    """Its state is λ and then the integrals. Its time counts from the last stop, so that a fast
    decay after a jump is resolved however late that is."""
    time: Tensor
    result: Tensor
    """The number of the last result whose cotangent has not been added."""
    has_failed: Tensor


def adjoint(
    equation: Equation, given: Given, cotangents: Tensor, positions: Sequence[int]
) -> list[Tensor]:
    """The cotangents of the first state, and of the captures at these positions."""
    scale = largest(cast(cotangents, dtypes.float64))
    solver = _Adjoint(equation, given, unit(cast(cotangents, dtypes.float64), scale), positions)
    whole, targets = solver.solution() * scale, solver.targets
    ends = itertools.pairwise([0, *itertools.accumulate(map(size, targets))])
    return [
        with_shape(cast(reshape(whole[a:b], shape(x)), x.dtype), x.spec.shape)
        for (a, b), x in zip(ends, targets, strict=True)
    ]


class _Adjoint:
    def __init__(
        self, equation: Equation, given: Given, cotangents: Tensor, positions: Sequence[int]
    ) -> None:
        self._equation, self._given, self._cotangents = equation, given, cotangents
        self._span, self._count = Span(equation, given), size(given.state)
        self._pullback = equation.rates.pullback([0, *(2 + k for k in positions)])
        self.targets = [given.state, *(given.captures[k] for k in positions)]
        # The gradient by a large number is small, and needs as many digits as any other.
        own, *others = (1 / maximum(abs(cast(x, dtypes.float64)), 1) for x in self.targets)
        self._atol = given.atol_of_derivatives() * joined(
            [own, *(given.unit() * x for x in others)]
        )

    def solution(self) -> Tensor:
        span, taken = self._span, list[Step]()

        def note(notes: Any, step: Step) -> Any:
            taken[:] = [Step(*map(IDENTITY, step))]
            return notes

        last, _ = span.marched((), note, self._equation.checkpoints)
        forward = taken[0].start.op.body
        saved = first_checkpoint(forward).tensors() if forward.checkpoints else []
        steps = span.arrived(forward.trip_count, last)

        def undo(k: Tensor, back: _Back, saved: list[Tensor]) -> Any:
            recall: Callable[[Tensor], Tensor] = lambda x: HISTORY_READ(keep(x), k)  # noqa: E731
            if saved:
                recall, left = replay_of(forward, k, Checkpoints(saved[0], saved[1:]))
                saved = left.tensors()
            return k - 1, self._over(Step(*map(recall, taken[0])), back), saved

        start = starting_at(span.times[0], zeros_like(self._atol), last.step)
        back = _Back(start, span.times[-1], size(span.times) - 1, constant(False))
        state = steps - 1, back, saved
        back = while_loop(lambda k, back, _: (k >= 0) & ~back.has_failed, undo, state)[1]
        time, what = span.direction * back.time, "the derivative of odeint"
        found = self._jumped(back).position.state
        return demand_arrival(found, ~back.has_failed, back.position, time, what)

    def _jumped(self, back: _Back) -> _Back:
        """With the cotangents of the results at its time."""

        def is_due(k: Tensor, _: Tensor) -> Tensor:
            return (k >= 0) & (self._span.times[maximum(k, 0)] >= back.time)

        def add(k: Tensor, state: Tensor) -> Any:
            return k - 1, slice_add(state, slice(self._count), self._cotangents[k])

        result, state = while_loop(is_due, add, (back.result, back.position.state))
        return back._replace(position=back.position._replace(state=state), result=result)

    def _over(self, step: Step, back: _Back) -> _Back:
        """Back over one forward step, stopping at each result."""

        def leg(back: _Back) -> list[_Back]:
            back = self._jumped(back)
            stop = maximum(step.start, self._span.times[maximum(back.result, 0)])
            zero, length = constant(0, dtypes.float64), back.time - stop
            start = starting_at(zero, back.position.state, back.position.step)
            system = self._system(step, back.time)
            last, _ = marched(self._equation.method, system, start, length, self._given.max_steps)
            has_failed = last.time < length
            time = where_v2(has_failed, back.time - last.time, stop)
            return [_Back(last, time, back.result, has_failed)]

        last: _Back = while_loop(
            lambda back: (back.time > step.start) & ~back.has_failed,
            leg,
            [back],
            return_same_structure=True,
        )[0]
        return last

    def _system(self, step: Step, origin: Tensor) -> System:
        given, direction, dtype = self._given, self._span.direction, self._given.state.dtype

        def state_at(before: Tensor) -> Tensor:
            return step.after(origin - step.start - before)

        def rates(before: Tensor, adjoint: Tensor) -> Tensor:
            state, weights = cast(state_at(before), dtype), cast(adjoint[: self._count], dtype)
            shares = self._pullback(state, direction * (origin - before), *given.captures, weights)
            whole = direction * joined([cast(x, dtypes.float64) for x in shares])
            return with_shape(reshape(whole, shape(adjoint)), adjoint.spec.shape)

        def stiffness(before: Tensor, _: Tensor) -> Stiffness:
            time, state = origin - before, state_at(before)
            return self._equation.stiffness(given, direction, time, state, transposed=True)

        slack = self._equation.method.slack(given.rtol)
        return self._span.system._replace(
            rates=rates,
            stiffness=stiffness,
            rtol=slack * given.rtol,
            atol=slack * self._atol,
            longest_rest=math.inf,
        )
