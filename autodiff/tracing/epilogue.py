"""What a call does once its graph has run: build the result, and make the changes outside.

Both come from *templates*: functions from a `Run` to a plain value.
"""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from autodiff.graph.tensor import Tensor
from autodiff.tracing import nests
from autodiff.tracing.cells import OVERLAP, Lost
from autodiff.tracing.outside import Import, Outside
from autodiff.tracing.plain import is_unchanging, settle_error
from autodiff.tracing.prologue import Slot
from autodiff.tracing.values import Scalar, Traced, TracedArray


class Run(NamedTuple):
    results: list[Any]
    slots: list[Any]
    feeds: list[Any]
    built: dict[int, Any]
    """What is held in two places is built once."""


Template = Callable[[Run], Any]


class Exportable:
    """A value of ours that says itself how it leaves a trace."""

    def template(self, exporter: Exporter) -> Template:
        raise NotImplementedError


class Exporter:
    def __init__(self, outside: Outside) -> None:
        self.outside, self.trace = outside, outside.trace
        self.fetches: dict[Tensor, int] = {}
        self.slots: dict[str, int] = {}
        self.later: list[Callable[[list[Tensor], str], None]] = []
        """Each is told the inputs of the graph and its back end, once those are settled."""
        self._imports = {id(x.local): x for x in outside.imports.values() if x.is_shared}
        self._imported_cells = {
            x.local.cell: x for x in self._imports.values() if isinstance(x.local, TracedArray)
        }
        self._templates: dict[int, tuple[Any, Template]] = {}

    def fetched(self, tensor: Tensor) -> Template:
        is_first = tensor not in self.fetches
        position = self.fetches.setdefault(tensor, len(self.fetches))
        if is_first or tensor.spec.rank == 0:
            return lambda run: run.results[position]
        return lambda run: run.results[position].copy()

    def read(self, slot: Slot) -> Template:
        position = self.slots.setdefault(slot.name, len(self.slots))
        return lambda run: run.slots[position]

    def template(self, value: Any, *, is_result: bool = False) -> Template:
        """A result is the caller's own, so it has copies of the arrays that came in."""
        if (entry := self._imports.get(id(value))) and not is_result:
            return self.read(entry.slot)
        if isinstance(value, Exportable):
            return value.template(self)
        if isinstance(value, Scalar):
            number = self.fetched(value.tensor)
            return (lambda run: number(run).item()) if value.is_python else number
        if isinstance(value, TracedArray):
            return self._array(value) if is_result else self._shared(value, self._stored)
        if id(value) in self.outside.slots:
            return self.read(self.outside.slots[id(value)])
        if nests.is_container(value) or nests.is_object(value):
            return self._shared(value, lambda nest: self._nest(nest, is_result))
        if isinstance(value, types.FunctionType | types.MethodType | Iterator):
            self.trace.refuse(
                f"A {type(value).__name__} that is made inside a transformed function cannot "
                "leave it."
            )
        return self._other(value)

    def _other(self, value: Any) -> Template:
        if isinstance(value, BaseException):
            settle_error(value)
        held = [
            *getattr(value, "__dict__", {}).values(),
            *(value if isinstance(value, set | list | tuple) else ()),
        ]
        if any(
            isinstance(x, Traced)
            for x in nests.parts(
                held + list(getattr(value, "values", list)() if isinstance(value, dict) else ())
            )
        ):
            self.trace.refuse(
                f"A {type(value).__name__} cannot take traced values out of a call. Use a dict, a "
                "list or a dataclass."
            )
        if not is_unchanging(value):
            self.trace.use_once(f"it gives out a new {type(value).__name__}")
        return lambda run: value

    def _stored(self, x: TracedArray) -> Template:
        """A view that is stored outside stays a view, of an array that came in or of a new one."""
        steps = x.steps
        if not all(step.is_static for step in steps):
            return self._array(x)
        if entry := self._imported_cells.get(x.cell):
            whole = self.read(entry.slot)
        else:
            whole = self._shared(x.cell, lambda cell: self._array(TracedArray(cell)))
        return lambda run: functools.reduce(lambda a, step: step.on_array(a), steps, whole(run))

    def _array(self, x: TracedArray) -> Template:
        if x.is_known:
            array = np.array(x.known())
            return lambda run: array.copy()
        elements = self.fetched(x.tensor)
        return elements if x.sizes else lambda run: np.array(elements(run))

    def _shared(self, value: Any, make: Callable[[Any], Template]) -> Template:
        if isinstance(value, tuple):
            return make(value)
        if (key := id(value)) not in self._templates:
            self._templates[key] = value, lambda run: self.trace.refuse("A result holds itself.")
            build = make(value)
            self._templates[key] = (
                value,
                lambda run: (
                    run.built[key] if key in run.built else run.built.setdefault(key, build(run))
                ),
            )
        return self._templates[key][1]

    def _nest(self, nest: Any, is_result: bool) -> Template:
        if type(nest) is list and len(nest) == 1 and hasattr(type(nest[0]), "whole_list"):
            return nest[0].whole_list(self)  # type: ignore[no-any-return]
        parts = {
            key: self.template(x, is_result=is_result) for key, x in nests.members(nest).items()
        }
        if (kind := type(nest)) in (tuple, list):
            items = list(parts.values())
            return lambda run: kind([item(run) for item in items])
        like = nests.rebuilt(nest, dict.fromkeys(parts))
        return lambda run: nests.rebuilt(like, {key: part(run) for key, part in parts.items()})

    def changes(self) -> list[tuple[Callable[..., Any], Template]]:
        """The calls that make the function's changes outside, each with its arguments."""
        outside, found = self.outside, list[tuple[Callable[..., Any], Template]]()
        for function, args, kwargs in outside.deferred:
            found.append((_call, self._arguments(function, args, kwargs)))
        for entry in [x for x in outside.imports.values() if x.is_shared and has_changed(x)]:
            found.append(self._change_of(entry))
        for place in [x for x in outside.fields.values() if x.changed]:
            outside.slot_of(place.owner)
            found.append((place.kind.set, self._arguments(place.owner, place.name, *place.changed)))
        return found

    def _arguments(self, *values: Any) -> Template:
        parts = [self.template(value) for value in values]
        return lambda run: [part(run) for part in parts]

    def _change_of(self, entry: Import) -> tuple[Callable[..., Any], Template]:
        real = self.read(entry.slot)
        if isinstance(entry.local, TracedArray):
            elements = self._array(entry.local)
            return operator.setitem, lambda run: (real(run), ..., elements(run))
        if type(entry.local) is list:
            items = self._nest(entry.local, False)
            if entry.is_tail:
                return list.extend, lambda run: (real(run), items(run))
            return operator.setitem, lambda run: (real(run), slice(None), items(run))
        held = self._nest(nests.members(entry.local), False)
        return nests.refill, lambda run: (real(run), held(run))


def _call(function: Callable[..., Any], args: Any, kwargs: Any) -> None:
    function(*args, **kwargs)


def has_changed(entry: Import) -> bool:
    if not isinstance(entry.local, TracedArray):
        return not nests.is_same(entry.before, nests.members(entry.local))
    content = entry.local.cell.content
    # The array that overlaps it has been written to, and carries the change.
    return content is not entry.before and not (
        isinstance(content, Lost) and content.doubt == OVERLAP
    )


def make_changes(changes: list[tuple[Callable[..., Any], Template]], run: Run) -> None:
    for change, arguments in [(change, arguments(run)) for change, arguments in changes]:
        change(*arguments)


def guard_aliases(outside: Outside) -> None:
    """A graph that writes outside holds only where things are as far apart as they were."""
    prologue, entries = outside.prologue, list(outside.imports.values())
    arrays = [x for x in entries if isinstance(x.local, TracedArray) and x.may_be_alias]
    written = [x for x in arrays if has_changed(x)]
    for entry in written:
        prologue.guard(f"{entry.slot.name}.flags.writeable" if entry.is_shared else "True")
        for other in [x for x in arrays if x is not entry and x.is_shared == entry.is_shared]:
            if other.local.cell in entry.local.cell.kin and np.shares_memory(
                entry.real, other.real
            ):
                outside.trace.use_once("arrays that overlap are written to")
            prologue.guard(f"not shares_memory({entry.slot.name}, {other.slot.name})")
    containers = [x for x in entries if x.is_shared and not isinstance(x.local, TracedArray)]
    if (
        any(map(has_changed, containers))
        or outside.deferred
        or any(x.changed for x in outside.fields.values())
    ):
        names = [x.slot.name for x in containers] + [slot.name for slot in outside.slots.values()]
        prologue.guard(
            f"len({{{', '.join(f'id({name})' for name in names)}}}) == "
            f"{len({id(prologue.values[x]) for x in names})}"
        )
