"""The names in a graph, each of which is given out once."""

from __future__ import annotations

import re

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\\/>-]*")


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

    def free(self, name: str) -> None:
        self._counts.pop(name.lower(), None)

    def __copy__(self) -> Names:
        twin = Names()
        twin._counts = self._counts.copy()
        return twin
