"""The part of a graph that knows no tensors: its collections, and which graph is the default."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NoReturn, Self

from autodiff.graph.hooks import INSTALLED

NO_GRAPH_DEF = "Saved graphs, such as GraphDef, are left out. Build the graph in code."


class _Opened(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


OPENED = _Opened()
"""The graphs whose `as_default` blocks this thread is in."""


class GraphBasics:
    def __init__(self) -> None:
        self.seed: int | None = None
        self.finalized = False
        self._collections: dict[Any, list[Any]] = {}

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this the graph that new ops join, in this thread."""
        OPENED.stack.append(self)
        try:
            yield self
        finally:
            stack = OPENED.stack
            del stack[len(stack) - 1 - stack[::-1].index(self)]

    def device(self, device_name_or_function: Any) -> AbstractContextManager[None]:
        """A hint, which changes nothing: every op runs on the CPU."""
        return nullcontext()

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
        """A hint, which changes nothing: every op runs on the CPU."""
        return nullcontext()

    def add_to_collection(self, name: Any, value: Any) -> None:
        check_not_finalized(self)
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Any) -> list[Any]:
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """Return a collection's items, or those whose names start with the regex `scope`."""
        items = self._collections.get(name, [])
        if scope is None:
            return list(items)
        return [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]

    @property
    def collections(self) -> list[Any]:
        return self.get_all_collection_keys()

    def as_graph_def(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AttributeError(NO_GRAPH_DEF)

    def get_all_collection_keys(self) -> list[Any]:
        return list(self._collections)

    def clear_collection(self, name: Any) -> None:
        check_not_finalized(self)
        self._collections.pop(name, None)

    def finalize(self) -> None:
        """Refuse new ops from now on."""
        self.finalized = True

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A graph cannot be pickled or copied, nor can its tensors and variables. Pickle the "
            "result of tf.compile, or build the graph again and restore a checkpoint."
        )

    def _repr_html_(self) -> str:
        return INSTALLED.html(self)


def check_not_finalized(graph: GraphBasics) -> None:
    if graph.finalized:
        raise RuntimeError("Graph is finalized and cannot be modified.")
