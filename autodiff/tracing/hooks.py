"""All that converted code calls. It knows this module as `_ad_`."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.tracing import nests, numpy, scipy  # noqa: F401
from autodiff.tracing.conversion.functions import Names
from autodiff.tracing.dispatch import apply
from autodiff.tracing.effects import catch_up, unconverted_call
from autodiff.tracing.errors import Signal
from autodiff.tracing.libraries import is_users_type, package_of
from autodiff.tracing.outside import Field, outside
from autodiff.tracing.plain import name_of
from autodiff.tracing.prologue import MISSING
from autodiff.tracing.python.calls import call, callee
from autodiff.tracing.python.items import (
    Items,
    each_unpacked,
    is_library_object,
    iterable,
    mapping,
    unpacked,
)
from autodiff.tracing.python.objects import (
    Attributes,
    attribute,
    field_of,
    is_outside,
    localised,
    special,
)
from autodiff.tracing.python.operators import (
    binary,
    both,
    chain,
    choose,
    either,
    fetch,
    in_place,
    negation,
    truth,
    unary,
    update,
)
from autodiff.tracing.python.text import Text, shown
from autodiff.tracing.staging.branches import branch
from autodiff.tracing.staging.loops import comprehension, for_loop, while_loop
from autodiff.tracing.staging.rows import open_within
from autodiff.tracing.staging.variables import bound, will_set
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, Traced, TracedArray

__all__ = [
    "Attributes",
    "Items",
    "Text",
    "apply",
    "attribute",
    "binary",
    "both",
    "bound",
    "branch",
    "call",
    "callee",
    "catch_up",
    "chain",
    "choose",
    "comprehension",
    "each_unpacked",
    "either",
    "fetch",
    "for_loop",
    "in_place",
    "iterable",
    "mapping",
    "negation",
    "shown",
    "truth",
    "unary",
    "unpacked",
    "update",
    "while_loop",
    "will_set",
]

KEY = np.s_


def made(value: Any) -> Any:
    return current().made(value)


def named(value: Any, name: str) -> Any:
    names = current().names
    if names is not None and isinstance(value, Traced) and name[:4] != "_ad_":
        if type(value) is TracedArray:
            value.cell.name = value.cell.name or name
        if not value.is_known:
            names.setdefault(value.tensor, name)
    return value


def each_named(items: Any, names: str) -> Any:
    """The same for an assignment that unpacks, which still finds one item too many."""
    if current().names is None:
        return items
    return map(named, items, [*names.split(), "_"])


def uncaught() -> type[BaseException]:
    """What a `try` must let by. An error that staging may have caused is first looked into."""
    trace = current()
    if (
        trace.has_promoted
        and not trace.is_staging
        and isinstance(sys.exception(), TypeError | IndexError | AttributeError)
    ):
        trace.take_care()
    return Signal


def is_appending_to(place: Field) -> bool:
    return current().memory.pop(is_appending_to, False)  # type: ignore[no-any-return]


def _appending_at(place: Field, otherwise: Callable[[], Any]) -> Any:
    items = outside().tail_of(place)
    return callee(attribute(otherwise() if items is MISSING else bound(items), "append"))


def appender(read: Callable[[], Any]) -> Any:
    """`name.append`. If that is a name outside, `read` gives its `Field`."""
    memory = current().memory
    memory[is_appending_to] = True
    try:
        found = read()
    finally:
        memory.pop(is_appending_to, None)
    return (
        _appending_at(found, read) if type(found) is Field else callee(attribute(found, "append"))
    )


def appender_in(owner: Any, name: str) -> Any:
    """`owner.name.append`."""
    read = functools.partial(attribute, owner, name)
    if is_outside(owner) and type(getattr(owner, "__dict__", {}).get(name)) is list:
        return _appending_at(field_of(owner, name), read)
    return callee(attribute(read(), "append"))


class _Context:
    def __init__(self, enter: Callable[..., Any], leave: Callable[..., Any]) -> None:
        self._enter, self._leave = enter, leave

    def __enter__(self) -> Any:
        return self._enter()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        return False if isinstance(error, Signal) else self._leave(kind, error, traceback)


def context(manager: Any) -> Any:
    """What a `with` enters in its place."""
    if isinstance(manager, np.errstate):
        with manager.__class__(
            **{x: getattr(manager, f"_{x}") for x in ("all", "divide", "over", "under", "invalid")}
        ):
            if {"raise", "call", "log"} & set(np.geterr().values()):
                current().refuse(
                    "A traced function cannot raise on a floating-point error. Test the result "
                    "with np.isfinite."
                )
        return manager
    if is_users_type(type(manager)) and (enter := special(manager, "__enter__")):
        return _Context(callee(enter), callee(special(manager, "__exit__")))
    if package_of(type(manager)) == "warnings" and not is_library_object(manager):
        return manager
    if _is_transparent(manager):
        return manager
    return _UnconvertedContext(manager)


def _is_transparent(manager: Any) -> bool:
    """Whether it is made in this call, and runs no code but what is converted."""
    if is_library_object(manager) or package_of(type(manager)) != "contextlib":
        return False
    if type(manager) is contextlib.suppress:
        return not issubclass(Signal, vars(manager)["_exceptions"])
    frame = getattr(getattr(manager, "gen", None), "gi_frame", None)
    return type(manager) is contextlib.nullcontext or (
        frame is not None and isinstance(frame.f_builtins, Names)
    )


class _UnconvertedContext:
    """It is left however the trace ends, so that no lock stays held."""

    def __init__(self, manager: Any) -> None:
        self._manager, self._is_left = manager, False

    def __enter__(self) -> Any:
        return unconverted_call(self._manager.__enter__)

    def __exit__(self, *error: Any) -> Any:
        def leave() -> Any:
            self._is_left = True
            return self._manager.__exit__(*error)

        leave.__module__, leave.__qualname__ = "builtins", f"{name_of(self._manager)}.__exit__"
        try:
            return False if isinstance(error[1], Signal) else unconverted_call(leave)
        finally:
            if not self._is_left:
                leave()


def subject(value: Any) -> Any:
    """What a `match` looks at in its place."""
    open_within(value)
    if type(value) is Scalar and value.dtype.kind in "iub":
        return value.settled()
    own = localised(value)
    inside = nests.parts(own, lambda x: nests.is_container(x) or (x is own and nests.is_object(x)))
    if any(map(is_library_object, inside)):
        current().use_once("a match may look into an object from outside")
    return own
