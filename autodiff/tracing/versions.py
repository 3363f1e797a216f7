"""One trace, made ready to run: its prologue, its graph and its epilogue."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base.errors import OpError
from autodiff.graph.tensor import Tensor
from autodiff.runtime.runner import Runner
from autodiff.runtime.state import State
from autodiff.tracing.effects import state_of
from autodiff.tracing.epilogue import Exporter, Run, guard_aliases, make_changes
from autodiff.tracing.outside import Outside

_RUNS_AHEAD = 100
"""For each call so far. A function that is called again is likely in an optimiser's hands."""


class Miss(Exception):
    """The graph does not hold for this call, or an op in it raises. Nothing has been changed."""


class Version:
    def __init__(self, world: Outside, result: Any, backend: str) -> None:
        trace, exporter = world.trace, Exporter(world)
        self._result, self._changes = exporter.template(result, is_result=True), exporter.changes()
        guard_aliases(world)
        drawn = [x for draw in world.draws for x in draw.inputs]
        read = [x for x, expression in world.feeds.items() if expression]
        self.inputs = [
            *read,
            *(x for x in world.feeds if not world.feeds[x] and x not in drawn),
            *drawn,
        ]
        self.prologue = world.prologue.function(
            [world.feeds[x] for x in read], list(exporter.slots)
        )
        self.first = (
            [trace.evaluator.known[x] for x in self.inputs],
            [world.prologue.values[x] for x in exporter.slots],
        )
        """The feeds and the slots of the call that was traced."""
        self._draws = [(draw.call, bool(draw.inputs)) for draw in world.draws]
        self._generators = list(
            {id(x.generator): x.generator for x in world.draws if x.generator is not None}.values()
        )
        self.single_use, self.guards = trace.single_use, trace.guards
        self.unstaged = trace.unrolled_within | trace.unrolled
        self.outputs: list[Tensor] = list(exporter.fetches)
        checks = list(dict.fromkeys(x.op for x in trace.top.kept))
        # A program that is run once is not worth compiling, unless that one run pays for it.
        own = "auto" if backend == "native" and self.single_use else backend
        self.runner, self.state = (
            Runner(trace.graph, [*self.outputs, *checks], self.inputs, own),
            State(),
        )
        self.runner.executable.runs_ahead = _RUNS_AHEAD
        for tell in exporter.later:
            tell(self.inputs, own)

    @property
    def has_draws(self) -> bool:
        return bool(self._draws)

    def holds(self, feeds: list[Any]) -> bool:
        """Whether its guards pass, for a function that makes no draws."""
        try:
            if self.guards:
                self.runner.run(feeds, self.state)
        except OpError:
            return False
        return True

    def again(self, feeds: list[Any], slots: list[Any]) -> Any:
        """The result of a call that has passed the prologue."""
        if not self._draws:
            return self.run(feeds, slots)
        rewinds = list(map(state_of, self._generators))
        try:
            numbers = [(draw(), is_input) for draw, is_input in self._draws]
            return self.run(feeds + [x for x, is_input in numbers if is_input], slots)
        except Miss:
            rewind(rewinds)
            raise

    def run(self, feeds: list[Any], slots: list[Any]) -> Any:
        try:
            run = Run(self.runner.run(feeds, self.state), slots, feeds, {})
        except OpError as error:
            raise Miss from error
        result = self._result(run)
        if self._changes:
            make_changes(self._changes, run)
        return result


def rewind(rewinds: Sequence[Callable[[], None]]) -> None:
    for put_back in rewinds:
        put_back()
