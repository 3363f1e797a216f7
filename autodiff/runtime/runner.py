"""One run, all or nothing: check the feeds, call the program, and only then commit its writes.

The end of a loop's data raises too, but is no failure: the writes that were settled by then stand.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autodiff.base.errors import OutOfRangeError
from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.compiler.executable import Executable, Version
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.journals import Journal
from autodiff.compiler.lowering import lower
from autodiff.compiler.program import Program
from autodiff.compiler.settling import LISTENER
from autodiff.graph.tensor import Graph, Operation, Tensor
from autodiff.runtime.feeds import Feed
from autodiff.runtime.state import OpenRun, State

if TYPE_CHECKING:
    from autodiff.compiler.native import RegionCall


class Runner:
    """Computes fixed fetches from fixed feeds. `Session.run` and `compile` both come here."""

    def __init__(
        self,
        graph: Graph,
        fetches: Sequence[Tensor | Operation],
        feeds: Sequence[Tensor],
        backend: str,
    ) -> None:
        self.graph: Graph | None = graph
        self._request: tuple[Sequence[Tensor | Operation], Sequence[Tensor]] = fetches, feeds
        self._lower(graph, backend)

    def _lower(self, graph: Graph, backend: str) -> None:
        fetches, feeds = self._request
        version, shapes_seen = internals(graph).last_number, len(internals(graph).reshaped)
        self.executable = Executable(lower(graph, fetches, feeds), backend)
        self.feeds = [Feed.of(tensor) for tensor in feeds]
        variables = (graph.get_operation_by_name(s.name) for s in self.executable.program.variables)
        self.resources = {
            op.name: op.attributes["make"] for op in variables if "make" in op.attributes
        }
        self._direct: RegionCall | None = None
        """The last run, if it was one call to C with no state. C checks the feeds of the next."""
        self._graph_version, self._shapes_seen = version, shapes_seen

    def follow_set_shape(self) -> None:
        """Lower again if `set_shape` has since been called on a tensor that was there already."""
        if (graph := self.graph) is None:
            return
        numbers = internals(graph).reshaped[self._shapes_seen :]
        if any(number <= self._graph_version for number in numbers):
            self._lower(graph, self.executable.backend)
        else:
            self._shapes_seen += len(numbers)

    def __getstate__(self) -> dict[str, Any]:
        self.follow_set_shape()
        return vars(self) | {"graph": None, "_request": ((), ()), "_direct": None}

    def arrays(self, values: Sequence[Any]) -> list[Array]:
        return [feed.array(value) for feed, value in zip(self.feeds, values, strict=True)]

    def version(self, arrays: Sequence[Array], state: State) -> Version:
        for name, make in self.resources.items():
            state.provide(name, make)
        found = (state.values.get(slot.name) for slot in self.executable.program.variables)
        variables = [False if value is None else value.shape for value in found]
        return self.executable.version((*[array.shape for array in arrays], *variables))

    def run(self, values: Sequence[Any], state: State) -> list[Any]:
        """The value of each tensor among the fetches: an array, or a NumPy scalar for rank 0."""
        if (graph := self.graph) is not None and len(
            internals(graph).reshaped
        ) != self._shapes_seen:
            self.follow_set_shape()
        try:
            direct = self._direct
            if direct is not None and (results := direct.attempt(values)) is not None:
                for position in direct.scalars:
                    results[position] = results[position][()]
                return results
            results = self._run_checked(self.arrays(values), state)
        except RunFailure as failure:
            raise failure.as_error(self.graph) from failure.__cause__
        return [r[()] if type(r) is np.ndarray and not r.ndim else r for r in results]

    def _run_checked(self, arrays: list[Array], state: State) -> list[Any]:
        program = self.executable.program
        if program.variables or program.keys or program.written:
            with state.lock:
                return _run_with_state(self.version(arrays, state), arrays, state)
        version = self.executable.version(tuple([array.shape for array in arrays]))
        function, self._direct = version.function(), version.direct
        return function(*arrays)


def _run_with_state(version: Version, arrays: list[Array], state: State) -> list[Any]:
    program, function = version.program, version.function()
    if depth := len(state.open_runs):
        state.check_writable(program.written)
        state.separate(slot.name for slot in program.variables)
    journals = {name: state.open_journal(name) for name, *_ in program.journaled}
    found = {slot.name: state.values.get(slot.name) for slot in program.variables}
    old_values = {name: state.values.get(name) for name in program.written}
    old_draws = {key.name: state.draws.get(key.name, 0) for key in program.keys}
    keys = list(map(state.key, program.keys))

    def undo() -> None:
        for name, value in old_values.items():
            _put_back(state, name, value, journals.get(name))
        state.draws.update(old_draws)

    run, outer_listener = OpenRun(found, old_values, journals, undo, {}), LISTENER.get()
    try:
        LISTENER.set(functools.partial(state.settle, run))
        state.open_runs.append(run)
        # Counted first, so that a run inside this one draws other numbers.
        state.draws.update((name, count + 1) for name, count in old_draws.items())
        results = function(*arrays, *found.values(), *keys, *itertools.chain(*journals.values()))
        state.values.update(_written(program, results))
        return results[: program.fetch_count]
    except BaseException as error:  # Ctrl-C may come in the middle of the commit, too.
        if run.displaced and _is_end_of_loop(error):
            _keep_settled(state, run)
        else:
            undo()
        raise
    finally:
        del state.open_runs[depth:]
        LISTENER.set(outer_listener)


def _is_end_of_loop(error: BaseException) -> bool:
    return (
        isinstance(error, RunFailure)
        and issubclass(error.error, OutOfRangeError)
        and bool(error.iterations)
    )


def _keep_settled(state: State, run: OpenRun) -> None:
    """A settled value may be a feed or a view, so only a variable's own array is kept as it is."""
    try:
        for name in run.journals.keys() - run.displaced.keys():
            _put_back(state, name, run.found[name], run.journals[name])
        for name in run.displaced:
            if state.values[name] is not run.found.get(name):
                state.values[name] = np.array(state.values[name], order="C")
    except BaseException:
        run.undo()
        raise


def _written(program: Program, results: list[Any]) -> dict[str, Array]:
    rest = iter(results[program.fetch_count :])
    written = dict(zip(program.written, rest, strict=False))
    for name, is_initialized in zip(program.maybe_initialized, rest, strict=True):
        if not is_initialized:
            del written[name]
    return written


def _put_back(state: State, name: str, value: Array | None, journal: Journal | None) -> None:
    if value is None:
        state.values.pop(name, None)
        return
    if journal is not None:
        journal.undo(value)
    state.values[name] = value
