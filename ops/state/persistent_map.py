"""A map whose updates leave the old version usable, yet cost only their keys.

All versions share one dict, which holds the contents of one of them, the root. Every other version
is a list of changes from a neighbour. Using a version makes it the root, by applying the changes on
the way and leaving their inverses behind (Baker's rerooting, "Shallow binding makes functional
arrays fast", 1991). A version that nobody holds any more is freed with its changes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from autodiff.base.locks import lock_for

Changes = Mapping[Hashable, Any]
"""None, as a value, removes the key."""


class _Step(NamedTuple):
    """A move of the root. Taking it twice does no harm, so an interrupted one can be finished."""

    old: PersistentMap
    new: PersistentMap
    changes: Changes
    inverse: Changes


class _Store:
    def __init__(self, entries: dict[Hashable, Any]) -> None:
        self.entries = entries
        self.lock = lock_for(self, "lock")
        self.step: _Step | None = None

    def finish_step(self) -> None:
        if self.step is not None:
            old, new, changes, inverse = self.step
            self.entries.update(changes)
            for key in [key for key, value in changes.items() if value is None]:
                del self.entries[key]
            old.link, new.link, self.step = (new, inverse), None, None


class PersistentMap:
    def __init__(self, entries: dict[Hashable, Any]) -> None:
        self.store = _Store(entries)
        self.link: tuple[PersistentMap, Changes] | None = None
        """Unless this is the root, a neighbour and the changes that lead from it to this."""

    def changed(self, changes: Changes) -> PersistentMap:
        version = object.__new__(PersistentMap)
        version.store, version.link = self.store, (self, changes)
        return version

    @contextmanager
    def entries(self) -> Iterator[Mapping[Hashable, Any]]:
        """This version's contents, for as long as the block lasts."""
        store = self.store
        with store.lock:
            store.finish_step()
            path, version = [], self
            while version.link is not None:
                path.append((version, *version.link))
                version = version.link[0]
            for new, old, changes in reversed(path):
                inverse = dict(zip(changes, map(store.entries.get, changes), strict=True))
                store.step = _Step(old, new, changes, inverse)
                store.finish_step()
            yield store.entries

    def __reduce__(self) -> tuple[Any, ...]:
        with self.entries() as entries:
            return PersistentMap, (dict(entries),)
