"""The scope names that are taken, from which `variable_scope(None, "dense")` gets its number.

They form a tree, so that entering and leaving a scope costs the same however many there are.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from autodiff.graph.building import is_in_graph
from autodiff.graph.tensor import Function


@dataclass(eq=False)
class _Name:
    opener: Function | None = None
    """The body in which a scope of this name was first opened."""
    inner: dict[str, _Name] = field(default_factory=dict)
    first_free: int = 0
    """With any smaller number, this name is taken for good."""

    def loops(self) -> list[Function]:
        return [] if self.opener is None else [x for x in self.opener.outward() if x.is_loop]

    def is_taken(self) -> bool:
        # A loop body that is called again must come to the same names, to find its variables.
        return self.opener is not None and all(is_in_graph(loop.ops[0]) for loop in self.loops())


class DefaultNames:
    def __init__(self) -> None:
        self._root = _Name()
        self._journals: list[list[tuple[_Name, str, Any]]] = []

    def unused(self, full_name: str) -> str:
        """The first that is free of `full_name`, `full_name_1`, `full_name_2` and so on."""
        plain = self._find(full_name)
        number = plain.first_free
        while (name := self._find(_numbered(full_name, number))).is_taken():
            if number == plain.first_free and not name.loops():
                self._set(plain, "first_free", number + 1)
            number += 1
        return _numbered(full_name, number)

    @contextmanager
    def inside(self, full_name: str, body: Function, is_jump: bool) -> Iterator[None]:
        """Take a name. On leaving, free those under it, so that reuse comes to them again.

        After a jump to a scope object, the names are instead just as they were before.
        """
        name = self._find(full_name)
        if not name.is_taken():
            self._set(name, "opener", body)
        if is_jump:
            self._journals.append([])
        try:
            yield
        finally:
            if is_jump:
                for change in reversed(self._journals.pop()):
                    setattr(*change)
            else:
                self._set(name, "inner", {})

    def _find(self, full_name: str) -> _Name:
        name = self._root
        for part in full_name.split("/"):
            name = name.inner.get(part) or name.inner.setdefault(part, _Name())
        return name

    def _set(self, name: _Name, attribute: str, value: Any) -> None:
        if self._journals:
            self._journals[-1].append((name, attribute, getattr(name, attribute)))
        setattr(name, attribute, value)


def _numbered(name: str, number: int) -> str:
    return f"{name}_{number}" if number else name
