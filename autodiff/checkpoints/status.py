"""What `Checkpoint.restore` returns: which objects match the checkpoint's, and how to load them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from autodiff.checkpoints.adapters import KeyMismatchError, PythonSaveable
from autodiff.checkpoints.formats.object_graph import ObjectNode
from autodiff.checkpoints.naming import keys_of, saveables_by_name
from autodiff.checkpoints.objects import ATTRIBUTES, Node, graph_under, walk
from autodiff.checkpoints.restoring import Restoration
from autodiff.checkpoints.saveable import SaveableObject
from autodiff.checkpoints.session_state import given_or_default
from autodiff.checkpoints.sources import Source, listed
from autodiff.checkpoints.state_file import LOG
from autodiff.graph.scratch import scratch
from autodiff.graph.tensor import Operation
from autodiff.runtime.session import Session, state_of

_COUNTER = "save_counter"

_OPTIONAL = "OBJECT_CONFIG_JSON"
"""Keras wrote a description of each layer under this key, which no restore reads."""


class RestoreStatus:
    """Each method matches the objects as they are at its call, so later ones are included."""

    _warns_if_dropped = False

    def __init__(self, root: Any, prefix: str | None) -> None:
        self._root, self._is_partial = root, False
        self._source = None if prefix is None else Source(prefix)
        if self._source is not None:
            with self._source as source:
                variables = _match(walk(root), source, call_hooks=False).saveables
                self._restoration = Restoration(source, variables)
            found = self._report(restore_python=True).saveables
            self._warns_if_dropped = not all(isinstance(x, PythonSaveable) for x in found)

    def _opened(self) -> Source:
        if self._source is None:
            raise AssertionError(
                "No checkpoint specified (save_path=None), so nothing is restored."
            )
        return self._source

    def _report(self, restore_python: bool = False) -> Match:
        with self._opened() as source, scratch(graph_under(self._root)):
            found = _match(walk(self._root), source)
            self._restoration.check(found.saveables)
            if restore_python:
                self._restoration.restore_python(found.saveables)
            return found

    def assert_existing_objects_matched(self) -> Self:
        """Return this status, or raise AssertionError if an object has no saved value."""
        self._assert_bound(self._report())
        return self

    def _assert_bound(self, report: Match) -> None:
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
            self._restoration.run(session, lambda: _match(walk(self._root), source).saveables)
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


class Match(NamedTuple):
    saveables: list[SaveableObject]
    restored: list[Node]
    unrestored: list[Node]
    """The objects that have state, and find none in the checkpoint."""
    unused: list[str]
    """The checkpoint's keys that no object takes."""


def _match(nodes: Sequence[Node], source: Source, call_hooks: bool = True) -> Match:
    """Without `call_hooks`, only variables are matched."""
    saved = source.object_graph
    pairs = _pairs(nodes, saved) if saved else {}
    prefixes, keys = _stored_keys(source)
    result = Match([], [], [], [])
    for place, node in enumerate(nodes):
        if not (node.is_variable or (call_hooks and node.has_hooks)):
            continue
        if saved is None:
            saveables = saveables_by_name(node, None)
            is_found = all(key in source.entries for key in keys_of(saveables))
        else:
            partner = pairs.get(place, -1)
            saveables = node.saveables(prefixes.get(partner, node.path + ATTRIBUTES))
            is_found = partner in keys
            if is_found and keys_of(saveables) != keys[partner]:
                raise KeyMismatchError.of(f"'{node.path}'", keys_of(saveables), keys[partner])
        if saveables and is_found:
            result.restored.append(node)
            result.saveables.extend(saveables)
        elif saveables:
            result.unrestored.append(node)
    result.unused.extend(sorted(set[str]().union(*keys.values()) - keys_of(result.saveables)))
    return result


def _pairs(nodes: Sequence[Node], saved: Sequence[ObjectNode]) -> dict[int, int]:
    """Follow both graphs from their roots along the same names, so that any path will do."""
    pairs, order = {0: 0}, [0]
    for place in order:
        for child in saved[pairs[place]].children:
            ours = nodes[place].children.get(child.local_name)
            if ours is not None and ours not in pairs:
                pairs[ours] = child.node_id
                order.append(ours)
    for place in order:
        slots = {
            (primary, name): slot for primary, name, slot in saved[pairs[place]].slot_variables
        }
        for (primary, name), slot in nodes[place].slots.items():
            if (key := (pairs.get(primary, -1), name)) in slots:
                pairs.setdefault(slot, slots[key])
    return pairs


def _stored_keys(source: Source) -> tuple[dict[int, str], dict[int, set[str]]]:
    """For each saved object that has tensors, how their keys start, and the keys.

    TensorFlow's graph lists a saveable of several tensors once, under the start of their keys.
    """
    under: dict[str, set[str]] = defaultdict(set)
    for key in source.entries:
        under[_prefix(key)].add(key)
    prefixes, keys = {}, {}
    for place, node in enumerate(source.object_graph or ()):
        listed = {attribute.checkpoint_key for attribute in node.attributes}
        if prefix := max(map(_prefix, listed), default=""):
            prefixes[place] = prefix
        found = {key for key in listed if key in source.entries}
        found |= under[prefix] if prefix else set()
        if found := found - {prefix + _OPTIONAL}:
            keys[place] = found
    return prefixes, keys


def _prefix(key: str) -> str:
    path, separator, _ = key.partition(ATTRIBUTES)
    return separator and path + separator
