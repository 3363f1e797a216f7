"""What `Checkpoint.restore` returns: a report of what matched, and the means to load it."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from autodiff.checkpoints.adapters import PythonSaveable
from autodiff.checkpoints.matching import match
from autodiff.checkpoints.objects import Node, graph_under, walk
from autodiff.checkpoints.restoring import Restoration
from autodiff.checkpoints.session_state import given_or_default
from autodiff.checkpoints.sources import Source, listed
from autodiff.checkpoints.state_file import LOG
from autodiff.graph.scratch import scratch
from autodiff.graph.tensor import Operation
from autodiff.runtime.session import Session, state_of

_COUNTER = "save_counter"


class _Report(NamedTuple):
    restored: list[Node]
    unrestored: list[Node]
    unused: list[str]
    awaits_session: bool


class RestoreStatus:
    """Each method matches the objects as they are at its call, so later ones are included."""

    _warns_if_dropped = False

    def __init__(self, root: Any, prefix: str | None) -> None:
        self._root, self._is_partial = root, False
        self._source = None if prefix is None else Source(prefix)
        if self._source is not None:
            with self._source as source:
                variables = match(walk(root), source, call_hooks=False).saveables
                self._restoration = Restoration(source, variables)
            self._warns_if_dropped = self._report(restore_python=True).awaits_session

    def _opened(self) -> Source:
        if self._source is None:
            raise AssertionError(
                "No checkpoint specified (save_path=None), so nothing is restored."
            )
        return self._source

    def _report(self, restore_python: bool = False) -> _Report:
        with self._opened() as source, scratch(graph_under(self._root)):
            found = match(walk(self._root), source)
            self._restoration.check(found.saveables)
            if restore_python:
                self._restoration.restore_python(found.saveables)
            awaits = not all(isinstance(saveable, PythonSaveable) for saveable in found.saveables)
            return _Report(found.restored, found.unrestored, found.unused, awaits)

    def assert_existing_objects_matched(self) -> Self:
        """Return this status, or raise AssertionError if an object has no saved value."""
        self._assert_bound(self._report())
        return self

    def _assert_bound(self, report: _Report) -> None:
        if paths := [node.path for node in report.unrestored if node.path != _COUNTER]:
            raise AssertionError(
                f"These objects are not bound to values in {self._opened().prefix}: {listed(paths)}"
            )

    def assert_consumed(self) -> Self:
        """Return this status, or raise AssertionError if an object or a value is unmatched."""
        report = self._report()
        self._assert_bound(report)
        if unused := report.unused:
            raise AssertionError(
                f"Unresolved values in {self._opened().prefix}, which no object takes: "
                f"{listed(unused)}"
            )
        return self

    def assert_nontrivial_match(self) -> Self:
        """Return this status, or raise AssertionError if nothing but the save counter matched."""
        report = self._report()
        if all(node.path == _COUNTER for node in report.restored):
            raise AssertionError(
                f"Nothing except the root object matched {self._opened().prefix}. The objects are "
                f"{listed([node.path for node in report.unrestored])}, and it has "
                f"{listed(report.unused)}."
            )
        return self

    def expect_partial(self) -> Self:
        """Return this status, which then logs no warning about what is unmatched."""
        self._is_partial = True
        return self

    def run_restore_ops(self, session: Session | None = None) -> None:
        """Load every matched object, in `session` or the default one, or change nothing."""
        if paths := [node.path for node in self._restore(session) if node.path != _COUNTER]:
            self._warn("These objects have no value in %s: %s.", paths)

    def initialize_or_restore(self, session: Session | None = None) -> None:
        """Restore the objects that the checkpoint has, if there is one, and initialize the rest."""
        session = given_or_default(session)
        with session.graph.as_default(), state_of(session).transaction():
            nodes = walk(self._root) if self._source is None else self._restore(session)
            owners = [owner for node in nodes for owner in node.variables or [node.value]]
            initializers = [getattr(owner, "initializer", None) for owner in owners]
            session.run([op for op in initializers if isinstance(op, Operation)])

    def _restore(self, session: Session | None) -> list[Node]:
        """Load what matches, and give the objects that do not."""
        with self._opened() as source:
            session = given_or_default(session)
            self._warns_if_dropped = False
            self._restoration.run(session, lambda: match(walk(self._root), source).saveables)
        report = self._report()
        if unused := [key for key in report.unused if not key.startswith(f"{_COUNTER}/")]:
            self._warn("These values in %s were not used: %s.", unused)
        return report.unrestored

    def _warn(self, text: str, names: list[str]) -> None:
        if not self._is_partial:
            advice = " If that is meant, call expect_partial() on the status."
            LOG.warning(text + advice, self._opened().prefix, listed(names))

    def __del__(self) -> None:
        if self._warns_if_dropped:
            LOG.warning(
                "No variable was restored from %s. Call run_restore_ops() or "
                "initialize_or_restore() on what Checkpoint.restore returns.",
                self._opened().prefix,
            )
