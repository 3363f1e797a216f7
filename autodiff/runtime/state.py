"""What outlives a run: the values of variables, and how often each random op has drawn."""

from __future__ import annotations

import hashlib
import itertools
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.errors import FailedPreconditionError
from autodiff.base.locks import lock_for
from autodiff.base.specs import Array
from autodiff.compiler.journals import Journal
from autodiff.compiler.program import Key


class OpenRun(NamedTuple):
    """A run that has not ended. A `py_func` or a dataset may use the session from inside it."""

    found: dict[str, Array | None]
    """The variables that it uses, as it found them."""
    written: Collection[str]
    journals: dict[str, Journal]
    undo: Callable[[], None]
    displaced: dict[str, Array | None]
    """While the state shows its writes so far, what the state had for those variables before."""


class State:
    """A run reads this at its start and replaces entries at its end.

    Only a journaled run changes an array here, under the lock, and never one that is read-only.
    """

    def __init__(self) -> None:
        self.values: dict[str, Array] = {}
        self.draws: dict[str, int] = {}
        self.lock = lock_for(self, "lock", State._undo_open_runs)
        self.open_runs: list[OpenRun] = []
        """Those of the thread that has the lock, from the outermost in."""
        self._entropy = secrets.randbits(128)
        self._journals: dict[str, Journal] = {}

    def key(self, key: Key) -> Array:
        """The key of a random op for its next run."""
        seeds = key.seeds or (self._entropy, key.name)
        digest = hashlib.blake2b(repr((seeds, self.draws.get(key.name, 0))).encode(), digest_size=8)
        return np.array(int.from_bytes(digest.digest(), "little", signed=True), np.int64)

    def open_journal(self, name: str) -> Journal:
        """Make a variable's array fit to be changed in place, and give its journal, emptied."""
        table = self.values[name] = np.require(self.values[name], requirements=["C", "A", "W"])
        journal = self._journals.get(name)
        if journal is None or (journal.saved.shape, journal.saved.dtype) != (
            table.shape,
            table.dtype,
        ):
            journal = self._journals[name] = Journal.of(table)
        journal.ledger[0] = 0
        return journal

    def settle(self, run: OpenRun, values: dict[str, Array] | None) -> None:
        """Show these writes of an open run in place of the last, or with None copies of those."""
        if values is None:
            values = {name: np.array(self.values[name]) for name in run.displaced}
        for name, value in run.displaced.items():
            if value is None:
                del self.values[name]
            else:
                self.values[name] = value
        run.displaced.clear()
        run.displaced.update({name: self.values.get(name) for name in values})
        self.values.update(values)

    def separate(self, names: Iterable[str]) -> None:
        """Let these variables be used inside the open runs, as those show them or found them."""
        for name, run in itertools.product(names, self.open_runs):
            value = run.found.get(name)
            if value is None or value is not self.values.get(name) or name in run.displaced:
                continue
            if name in run.journals:
                self.values[name] = before = value.copy()
                run.journals[name].undo(before)
            else:
                _freeze(value)

    def check_writable(self, names: Iterable[str]) -> None:
        for name, run in itertools.product(names, self.open_runs):
            if name in run.written:
                raise FailedPreconditionError(
                    None,
                    None,
                    f"Cannot change '{name}' from inside a run that writes to it too, since one "
                    "of the two updates would be lost. Change it after that run.",
                )

    def _snapshot(self, names: Iterable[str]) -> dict[str, Array]:
        """The values as they are now. The next run to change one in place will copy it first."""
        present = [name for name in names if name in self.values]
        self.separate(present)
        shown = {name for run in self.open_runs for name in run.displaced}
        return {
            n: _freeze(self.values[n].copy() if n in shown else self.values[n]) for n in present
        }

    def provide(self, name: str, make: Callable[[State], Any]) -> None:
        """Give a hidden variable its Python object, unless it has one."""
        with self.lock:
            if name not in self.values:
                holder = np.empty((), object)
                holder[()] = make(self)
                self.values[name] = holder

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the lock, and put every variable and counter back if the block raises."""
        with self.lock:
            values, draws = self._snapshot(self.values), dict(self.draws)

            def undo() -> None:
                self.values, self.draws = values, draws

            depth = len(self.open_runs)
            try:
                self.open_runs.append(OpenRun({}, (), {}, undo, {}))
                yield
            except BaseException:
                undo()
                raise
            finally:
                del self.open_runs[depth:]

    def _undo_open_runs(self) -> None:
        while self.open_runs:
            self.open_runs.pop().undo()

    def copy(self, variables: Iterable[str]) -> State:
        """An independent state that has only these variables, and goes on to the same draws."""
        other = State()
        with self.lock:
            other.values = self._snapshot(variables)
            other.draws, other._entropy = dict(self.draws), self._entropy
        return other

    def __getstate__(self) -> Any:
        with self.lock:
            return self._snapshot(self.values), dict(self.draws)

    def __setstate__(self, state: Any) -> None:
        # An unpickled state gets entropy of its own, so that unseeded draws differ between workers.
        State.__init__(self)
        self.values, self.draws = state


def _freeze(value: Array) -> Array:
    if isinstance(value, np.ndarray) and value.ndim:
        value.flags.writeable = False
    return value
