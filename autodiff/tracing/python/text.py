"""Text made from traced values. What is only printed is formatted at the end, with no guard."""

from __future__ import annotations

from typing import Any

from autodiff.tracing import nests
from autodiff.tracing.effects import defer, output_call, snapshot, unconverted_call
from autodiff.tracing.epilogue import Exportable, Exporter, Template
from autodiff.tracing.libraries import is_users_type
from autodiff.tracing.plain import is_unchanging
from autodiff.tracing.python.objects import is_outside
from autodiff.tracing.staging.rows import open_within
from autodiff.tracing.values import Traced

_CONVERSIONS = {-1: lambda x: x, ord("s"): str, ord("r"): repr, ord("a"): ascii}


def _formatted(pieces: Any) -> str:
    return "".join(x if type(x) is str else format(_CONVERSIONS[x[1]](x[0]), x[2]) for x in pieces)


class Text(Exportable):
    """An f-string. A piece is a string, or a value with its conversion and its format."""

    def __init__(self, *pieces: Any) -> None:
        self._pieces = snapshot(pieces)

    def template(self, exporter: Exporter) -> Template:
        pieces = exporter.template(self._pieces)
        return lambda run: _formatted(pieces(run))

    def __str__(self) -> str:
        return _formatted(shown(self._pieces))


class _Shown:
    def __init__(self, thing: Any) -> None:
        self._thing = thing

    def __format__(self, specification: str) -> str:
        return unconverted_call(format, self._thing, specification)  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return unconverted_call(str, self._thing)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return unconverted_call(repr, self._thing)  # type: ignore[no-any-return]


def shown(value: Any) -> Any:
    """What Python may make text of in its place."""

    def leaf(x: Any) -> Any:
        if isinstance(x, Traced):
            return x.shown()
        is_unseen = (is_outside(x) or is_users_type(type(x))) and not (
            is_unchanging(x) or isinstance(x, BaseException)
        )
        return _Shown(x) if is_unseen else x

    open_within(value)
    return nests.mapped(leaf, value)


def output(function: Any, /, *args: Any, **kwargs: Any) -> None:
    """A print, or a call to a log. Objects are shown as they are at the time."""
    file = kwargs.get("file")
    is_live = any(
        is_outside(x) and not is_unchanging(x) and not isinstance(x, Exportable)
        for x in nests.leaves(args)
    )
    if is_live:
        args = shown(tuple(str(x) if type(x) is Text else x for x in args))
        args = tuple(str(x) if not is_unchanging(x) else x for x in args)
    if file is None or is_outside(file):
        defer(function, *args, **kwargs)
    else:
        output_call(function, *(str(x) if type(x) is Text else x for x in args), **kwargs)
