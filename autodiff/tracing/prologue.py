"""What a call does before it may use a traced graph: read the world again, and check it.

The steps are written out as one Python function, since they run in every call. Names and values of
the user's are its constants, and never part of its text.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np


class _Missing:
    def __repr__(self) -> str:
        return "<missing>"


MISSING = _Missing()


class Slot(NamedTuple):
    """A value that the prologue reads."""

    name: str
    key: Hashable
    """How it is reached, which is the same in every trace of a function."""


def is_same(a: Any, b: Any) -> bool:
    """For numbers, text and their like. It tells 1 from 1.0 and 0.0 from -0.0, and takes NaN."""
    if type(a) is not type(b):
        return False
    return repr(a) == repr(b) if isinstance(a, float | complex | np.inexact) else bool(a == b)


def are_same(items: Sequence[Any], others: Sequence[Any]) -> bool:
    pairs = zip(items, others, strict=False)
    return len(items) == len(others) and all(a is b or is_same(a, b) for a, b in pairs)


def is_same_array(a: Any, b: Any) -> bool:
    is_alike = type(a) is np.ndarray and (a.shape, a.dtype) == (b.shape, b.dtype)
    return is_alike and a.tobytes() == b.tobytes()


class Prologue:
    def __init__(self) -> None:
        self._lines: list[str] = []
        helpers: list[Any] = [
            is_same,
            are_same,
            is_same_array,
            np.asarray,
            np.shares_memory,
            np.ndarray,
        ]
        self._constants: dict[str, Any] = {x.__name__: x for x in helpers} | {"MISSING": MISSING}
        self.values: dict[str, Any] = {}
        """What each slot holds in the call that is being traced."""

    def constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = self.values[name] = value
        return name

    def root(self, value: Any) -> Slot:
        """An object that is the same in every call."""
        return Slot(self.constant(value), id(value))

    def read(self, expression: str, value: Any, key: Hashable) -> Slot:
        name = f"v{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        self.values[name] = value
        return Slot(name, key)

    def guard(self, condition: str) -> None:
        self._lines.append(f"if not ({condition}): return None")

    def function(self, feeds: Sequence[str], slots: Sequence[str]) -> Callable[..., Any]:
        """From `(args, kwargs)` to the values of these expressions, or to None if a guard fails."""
        returned = f"return [{', '.join(feeds)}], [{', '.join(slots)}]"
        body = [f"        {line}" for line in (*self._lines, returned)]
        lines = [
            "def prologue(args, kwargs):",
            "    try:",
            *body,
            "    except Exception:",
            "        return None",
        ]
        scope = dict(self._constants)
        exec("\n".join(lines), scope)
        return scope["prologue"]  # type: ignore[no-any-return]
