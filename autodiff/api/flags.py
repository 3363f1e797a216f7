"""`tf.flags`, also `tf.app.flags`: Abseil's flags, which are imported on first use.

As in TensorFlow, and unlike in Abseil, reading a flag parses the command line if nothing has yet.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

_LEGACY_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}
_NEEDS_NO_PARSING = ("is_parsed", "mark_as_parsed", "unparse_flags")


def _abseil() -> Any:
    return importlib.import_module("absl.flags")


def _is_special(name: str) -> bool:
    """Whether tools ask for this name while they inspect an object, which must import nothing."""
    return name.startswith("__") and name.endswith("__")


def _passed_on(method: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(_abseil().FLAGS, method)(*args, **kwargs)


class _Flags:
    """Abseil's `FLAGS`, parsed when it is first read."""

    def __getattr__(self, name: str) -> Any:
        if _is_special(name):
            raise AttributeError(name)
        flags = _abseil().FLAGS
        if not flags.is_parsed() and name not in _NEEDS_NO_PARSING:
            flags(sys.argv, known_only=True)
        return getattr(flags, name)

    def _parse_flags(self, args: list[str] | None = None) -> list[str]:
        """Parse now, and return what was not a flag. Scripts from before TensorFlow 1.5 call it."""
        arguments = sys.argv if args is None else [sys.argv[0], *args]
        return list(self(arguments, known_only=True)[1:])

    def __iter__(self) -> Iterator[str]:
        yield from _abseil().FLAGS

    # Python looks these up in the class, so `__getattr__` never sees them.
    __call__ = _passed_on("__call__")
    __delattr__ = _passed_on("__delattr__")
    __dir__ = _passed_on("__dir__")
    __getitem__ = _passed_on("__getitem__")
    __len__ = _passed_on("__len__")
    __setattr__ = _passed_on("__setattr__")
    __setitem__ = _passed_on("__setitem__")
    __str__ = _passed_on("__str__")


FLAGS = _Flags()


def _with_legacy_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def function(*args: Any, **kwargs: Any) -> Any:
        renamed = {_LEGACY_KEYWORDS.get(key, key): value for key, value in kwargs.items()}
        # Abseil would credit the flag to this module, and then leave it out of --help.
        caller = sys._getframe(1).f_globals.get("__name__")
        renamed.setdefault("module_name", sys.argv[0] if caller == "__main__" else caller)
        return define(*args, **renamed)

    return function


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if _is_special(name):
        raise AttributeError(name)
    found = getattr(_abseil(), name)
    return _with_legacy_keywords(found) if name.startswith("DEFINE_") else found


def __dir__() -> list[str]:
    return sorted({"FLAGS", *_abseil().__all__})
