"""The part of a graph that knows no tensors: its names, scopes and collections."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NoReturn, Self

from autodiff.graph.hooks import INSTALLED

NO_GRAPH_DEF = "Saved graphs, such as GraphDef, are left out. Build the graph in code."
_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\\/>-]*")


class _Opened(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


OPENED = _Opened()
"""The graphs whose `as_default` blocks this thread is in."""


def in_plain_letters(name: str) -> str:
    """For the scope of an op's derivative. An op may have been given a name such as `θ`."""
    return name if _VALID_NAME.fullmatch(name) else "x" + re.sub(r"[^A-Za-z0-9_./-]", "_", name)


class Names:
    """Those that are taken. As in TensorFlow, two that differ only in case count as the same."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def unused(self, name: str, mark_as_used: bool = True) -> str:
        """`name`, with a number after it if it is taken."""
        if not _VALID_NAME.fullmatch(name):
            raise ValueError(
                f"{name!r} is not a valid name. Use letters, digits and _ . - /, "
                "and start with a letter, a digit or a dot."
            )
        unique, count = name, self._counts.get(name.lower(), 0)
        while unique.lower() in self._counts:
            unique, count = f"{name}_{count}", count + 1
        if mark_as_used:
            self._counts[name.lower()] = count
            self._counts[unique.lower()] = 1
        return unique

    def take(self, name: str) -> str:
        """Mark exactly this name as used, whether or not it was."""
        if name.lower() not in self._counts:
            self.unused(name)
        return name

    def reserve(self, name: str) -> None:
        """The same for any text, whether or not an op could be built with it."""
        self._counts.setdefault(name.lower(), 1)

    def free(self, name: str) -> None:
        self._counts.pop(name.lower(), None)

    def __copy__(self) -> Names:
        twin = Names()
        twin._counts = self._counts.copy()
        return twin


class _Changed:
    """Entered several times for each op of a gradient, where a generator costs too much."""

    def __init__(self, state: dict[str, Any], changes: dict[str, Any]) -> None:
        self._state, self._changes = state, changes

    def __enter__(self) -> None:
        self._before = self._state.copy()
        self._state.update(self._changes)

    def __exit__(self, *error: object) -> None:
        for key in self._changes:
            self._state[key] = self._before[key]


class Scoping(threading.local):
    def __init__(self) -> None:
        self.scope = ""
        self.overrides: Mapping[str, str] = {}

    def changed(self, **changes: Any) -> AbstractContextManager[None]:
        return _Changed(vars(self), changes)


class Naming:
    names: Names
    building: Scoping
    lock: threading.RLock


class GraphBasics:
    _internals: Naming

    def __init__(self) -> None:
        self.seed: int | None = None
        self.finalized = False
        self.version = 0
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

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """Return `name` in the current scope, with a number after it if it is taken."""
        scope = self._internals.building.scope
        with self._internals.lock:
            return self._internals.names.unused(f"{scope}/{name}" if scope else name, mark_as_used)

    @contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefix the names of new ops. A name that ends in "/" re-enters that scope."""
        if not isinstance(name, str | None):
            raise TypeError(f"The name of a scope must be a string, not {name!r}.")
        scope = "" if not name else name[:-1] if name.endswith("/") else self.unique_name(name)
        with self._internals.building.changed(scope=scope):
            yield scope and scope + "/"

    def get_name_scope(self) -> str:
        return self._internals.building.scope

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[None]:
        """Give new ops of each type the rule registered under another name."""
        if not isinstance(op_type_map, Mapping) or not all(
            isinstance(name, str) for pair in op_type_map.items() for name in pair
        ):
            raise TypeError(f"op_type_map must be a dict of strings, not {op_type_map!r}.")
        building = self._internals.building
        return building.changed(overrides={**building.overrides, **op_type_map})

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
