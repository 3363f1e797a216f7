"""One pass over a dataset, as a stream of tickets.

A ticket stands for an element: a row number where the elements are rows of arrays, and otherwise
the element itself, boxed. Cursors put tickets in order and never look at an element, so a shuffled
batch of rows costs one gather. They are classes rather than generators because a pass goes on
after an element has raised.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from autodiff.base.specs import Array

Element = list[Array]

END = np.empty(0, np.int64)
READ_AHEAD = 4096
"""How many tickets to ask for where any number will do. A costly cursor gives one regardless."""


class Cursor(Protocol):
    def read(self, most: int) -> Array:
        """A vector of 1 to `most` tickets, or an empty one from the end on."""


def read_fully(cursor: Cursor, count: int) -> Array:
    """`count` tickets, or all that are left."""
    parts = []
    while count and len(part := cursor.read(count)):
        parts.append(part)
        count -= len(part)
    return parts[0] if len(parts) == 1 else np.concatenate(parts or [END])


class Counting:
    def __init__(self, count: int) -> None:
        self._next, self._count = 0, count

    def read(self, most: int) -> Array:
        first, self._next = self._next, min(self._next + most, self._count)
        return np.arange(first, self._next, dtype=np.int64)


class Computing:
    """Boxes what `compute` gives, until that is None."""

    def __init__(self, compute: Callable[[], Element | None]) -> None:
        self._compute = compute

    def read(self, most: int) -> Array:
        if (element := self._compute()) is None:
            return END
        tickets = np.empty(1, object)
        tickets[0] = element
        return tickets


class Filtering:
    def __init__(self, source: Cursor, keeps: Callable[[Any], bool]) -> None:
        self._source, self._keeps = source, keeps

    def read(self, most: int) -> Array:
        while len(tickets := self._source.read(1)) and not self._keeps(tickets[0]):
            pass
        return tickets


class Slicing:
    """Skips `first` tickets, and then gives every `step`-th, `count` times or to the end."""

    def __init__(self, source: Cursor, first: int, count: int | None, step: int) -> None:
        self._source, self._to_skip, self._left, self._step = source, first, count, step

    def read(self, most: int) -> Array:
        if self._left == 0:
            return END
        while self._to_skip:
            if not (skipped := len(self._source.read(min(self._to_skip, READ_AHEAD)))):
                return END
            self._to_skip -= skipped
        most = most if self._left is None else min(most, self._left)
        tickets = self._source.read((most - 1) * self._step + 1)
        self._to_skip = -len(tickets) % self._step
        tickets = tickets[:: self._step]
        if self._left is not None:
            self._left -= len(tickets)
        return tickets


class Repeating:
    """A negative count is for ever, unless a pass is empty."""

    def __init__(self, begin: Callable[[], Cursor], count: int) -> None:
        self._begin, self._left = begin, count
        self._source: Cursor = Counting(0)

    def read(self, most: int) -> Array:
        while not len(tickets := self._source.read(most)) and self._left:
            self._source, self._left = self._begin(), self._left - 1
            if self._left < 0:
                if not len(tickets := self._source.read(most)):
                    self._left = 0
                break
        return tickets


class Shuffling:
    """Fills a buffer, and then gives a random ticket from it for each one that comes in."""

    def __init__(self, source: Cursor, size: int, generator: np.random.Generator) -> None:
        self._source, self._size, self._generator = source, size, generator
        self._parts: list[Array] = []
        self._missing = size
        self._buffer = self._ready = END

    def read(self, most: int) -> Array:
        if self._missing:
            self._fill()
        if not len(self._ready) and len(self._buffer):
            incoming = self._source.read(READ_AHEAD) if len(self._buffer) == self._size else END
            if len(incoming):
                self._ready = self._exchange(incoming)
            else:
                self._ready, self._buffer = self._generator.permutation(self._buffer), END
        tickets, self._ready = self._ready[:most], self._ready[most:]
        return tickets

    def _fill(self) -> None:
        while self._missing and len(part := self._source.read(self._missing)):
            self._parts.append(part)
            self._missing -= len(part)
        self._buffer, self._parts, self._missing = np.concatenate(self._parts or [END]), [], 0

    def _exchange(self, incoming: Array) -> Array:
        """Put each ticket in a random place in turn, and give those that they displace."""
        places = (self._generator.random(len(incoming)) * self._size).astype(np.int64)
        displaced: Array = self._buffer[places]
        if len(incoming) > 1:
            order = np.argsort(places, kind="stable")
            is_again = np.diff(places[order]) == 0
            displaced[order[1:][is_again]] = incoming[order[:-1][is_again]]
            last = order[np.append(~is_again, True)]
            places, incoming = places[last], incoming[last]
        self._buffer[places] = incoming
        return displaced


class Zipping:
    """Its tickets are records, with a field for each source."""

    def __init__(self, sources: Sequence[Cursor]) -> None:
        self._sources = sources
        self._waiting = [END] * len(sources)

    def read(self, most: int) -> Array:
        failures = {}
        for k, source in enumerate(self._sources):
            try:
                if not len(self._waiting[k]):
                    self._waiting[k] = source.read(most)
            except Exception as error:
                failures[k] = error
        if failures:
            # The partners of an element that raised go with it, so that later pairs still match.
            self._waiting = [tickets[1:] for tickets in self._waiting]
            raise failures[min(failures)]
        count = min(most, *map(len, self._waiting))
        records = np.empty(count, [(str(k), x.dtype) for k, x in enumerate(self._waiting)])
        for k, tickets in enumerate(self._waiting):
            records[str(k)], self._waiting[k] = tickets[:count], tickets[count:]
        return records
