"""Loops in users' functions and rules that converge, run on to their limit.

An implicit rule gives the slope of the exact solution. A solver that stops at a tolerance computes
another function: one a little off, or with bisection a staircase. At its limit the two are one.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.base.origins import Origin
from autodiff.base.specs import Array
from autodiff.checking.differences import EPSILON, FINEST
from autodiff.checking.rewriting import is_float_array, tap
from autodiff.compiler.program import Block, Loop, Node, Value


class Solvers:
    """What the programs of one check share. They run as written until `is_on`."""

    def __init__(self) -> None:
        self.is_on = False
        self.converged: dict[str, bool] = {}
        """For each loop that was run on, whether it always came close to a limit."""
        self.cut_short: Origin | None = None
        """A loop whose fixed count leaves it far from its limit, so that it may be no solver."""

    def turn_off(self) -> None:
        self.is_on, self.converged, self.cut_short = False, {}, None

    def prolonged(self, loop: Loop, *, is_adaptive: bool) -> list[Node]:
        """The loop with a tap, and another one after it. `is_adaptive`: the xs decide its end."""
        run, origin = _Run(self, loop.origin, is_adaptive), loop.origin
        floats = [k for k, value in enumerate(loop.state) if is_float_array(value)]
        if not floats:
            return [loop]
        watched = [*loop.test.results, loop.iteration, *(loop.state[k] for k in floats)]
        test = tap(run.goes_on, watched, origin, results=1)
        outputs = tuple(Value(y.spec) if k in floats else y for k, y in enumerate(loop.outputs))
        ending = tap(run.last_finite, (outputs[k] for k in floats), origin, results=len(floats))
        blocks = Block((*loop.test.nodes, test), test.outputs), loop.body
        return [
            replace(loop, blocks=blocks, outputs=outputs),
            replace(ending, outputs=tuple(loop.outputs[k] for k in floats)),
        ]


class _Run:
    """Follows the float state of one loop."""

    def __init__(self, solvers: Solvers, origin: Origin, is_adaptive: bool) -> None:
        self._solvers, self._origin, self._is_adaptive = solvers, origin, is_adaptive
        self._start([])

    def _start(self, state: list[Array]) -> None:
        self._state, self._stopped, self._sizes = state, state, list(map(np.abs, state))
        self._last, self._longest = np.zeros(len(state)), np.zeros(len(state))
        self._is_settled, self._end = False, 0

    def goes_on(self, predicate: Array, iteration: Array, *arrays: Array) -> Any:
        if not self._solvers.is_on:
            return predicate
        state = list(map(np.array, arrays))
        if iteration == 0:
            self._start(state)
        elif list(map(np.shape, state)) != list(map(np.shape, self._state)):
            self._end = 0
            return predicate  # A state that grows has no limit.
        elif not self._end or all(np.isfinite(x).all() for x in state):
            self._follow(state)
        else:  # The secant method, for one, divides 0 by 0 once it has arrived.
            self._is_settled = True
        if not self._end:
            if predicate or not (self._is_adaptive or (iteration and self._has_slowed(0.1))):
                return predicate
            self._end, self._stopped = 10 * int(iteration) + 100, self._state
        if iteration < self._end and not self._is_settled:
            return np.True_
        converged, name = self._solvers.converged, self._origin.name
        is_close = self._is_settled or self._has_slowed(1e-4)
        if not (self._is_adaptive or self._has_stayed()):
            self._solvers.cut_short = self._origin
        converged[name] = converged.get(name, True) and is_close
        return np.False_

    def _follow(self, state: list[Array]) -> None:
        steps = [np.abs(now - before) for now, before in zip(state, self._state, strict=True)]
        self._state, self._sizes = state, list(map(np.maximum, self._sizes, map(np.abs, state)))
        self._last = np.array([step.max(initial=0) for step in steps])
        self._longest = np.maximum(self._longest, self._last)
        pairs = zip(steps, self._sizes, strict=True)
        self._is_settled = all((step <= 4 * EPSILON * size).all() for step, size in pairs)

    def _has_slowed(self, factor: float) -> bool:
        return bool((self._last <= factor * self._longest).all())

    def _has_stayed(self) -> bool:
        """Whether the state is still close to where the loop as written stops."""
        pairs = zip(self._state, self._stopped, strict=True)
        moves = [np.abs(now - before).max(initial=0) for now, before in pairs]
        sizes = [size.max(initial=0) for size in self._sizes]
        return bool((np.array(moves) <= FINEST * np.array(sizes)).all())

    def last_finite(self, *arrays: Array) -> Any:
        state = self._state if self._solvers.is_on and self._end else arrays
        return state[0] if len(state) == 1 else state
