"""The line of the user's program that an op comes from."""

from __future__ import annotations

import functools
import linecache
import sys
from types import FrameType
from typing import NamedTuple

_LIBRARY = ("autodiff", "contextlib", "functools")


class Line(NamedTuple):
    file: str
    number: int

    @property
    def source(self) -> str:
        """The file, or a notebook's cell as its tracebacks name it, since that file is not real."""
        ipython = sys.modules.get("IPython")
        compiler = getattr(ipython and ipython.get_ipython(), "compile", None)
        cell = getattr(compiler, "format_code_name", lambda file: None)(self.file)
        return " ".join(cell) if cell else self.file

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.number).strip()
        return f"{self.source}:{self.number}" + (f": {text}" if text else "")


class Origin(NamedTuple):
    """What an error says about an op. It holds no graph, so a compiled program can keep it."""

    name: str
    type: str
    line: Line
    forward: str | None = None
    """For an op of a gradient, the name of the forward op, whose line `line` is."""

    def __str__(self) -> str:
        role = "" if self.forward is None else f", part of the gradient of '{self.forward}'"
        return f"op '{self.name}' ({self.type}){role}, built at {self.line}"


@functools.lru_cache(maxsize=1024)
def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARY


def user_line() -> Line:
    """The innermost line on the call stack that is not the library's."""
    frame: FrameType = sys._getframe(1)
    while _is_library(frame.f_globals.get("__name__")) and (caller := frame.f_back):
        frame = caller
    return Line(frame.f_code.co_filename, frame.f_lineno)


def is_importing_library() -> bool:
    """Whether the call comes from the top level of one of our modules, through our code alone."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_library(frame.f_globals.get("__name__")):
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False
