"""The containers that hold traced values: tuples, lists, dicts, slices, and plain objects."""

from __future__ import annotations

import copy
import dataclasses
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from autodiff.tracing.libraries import is_users_type

SEQUENCES = (list, deque)
MAPPINGS = (dict, OrderedDict, defaultdict)


def is_tuple(value: Any) -> bool:
    kind = type(value)
    return kind is tuple or (
        issubclass(kind, tuple) and hasattr(kind, "_make") and not _is_ours(kind)
    )


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("autodiff.tracing")


def is_container(value: Any) -> bool:
    kind = type(value)
    return kind in SEQUENCES or kind in MAPPINGS or kind is slice or is_tuple(value)


def is_object(value: Any) -> bool:
    """Whether it is no more than its attributes."""
    kind = type(value)
    is_plain = is_users_type(kind) and all(
        is_users_type(x) or x.__module__ in ("abc", "typing") for x in kind.__mro__[:-1]
    )
    return kind is types.SimpleNamespace or is_plain


def is_record(value: Any) -> bool:
    return is_container(value) or (dataclasses.is_dataclass(type(value)) and is_object(value))


def _slots(kind: type) -> list[str]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return [
        name for name, x in members if type(x) is types.MemberDescriptorType and name[:2] != "__"
    ]


def members(value: Any) -> dict[Any, Any]:
    """What a container or an object holds, by key, index or name."""
    if type(value) in MAPPINGS:
        return dict(value)
    if type(value) is slice:
        return dict(enumerate((value.start, value.stop, value.step)))
    if is_container(value):
        return dict(enumerate(value))
    in_slots = {name: getattr(value, name) for name in _slots(type(value)) if hasattr(value, name)}
    return in_slots | getattr(value, "__dict__", {})


def refill(value: Any, held: dict[Any, Any]) -> None:
    """Make a list, a dict or an object hold these, in place."""
    if type(value) in (*MAPPINGS, *SEQUENCES):
        value.clear()
        value.update(held) if type(value) in MAPPINGS else value.extend(held.values())
        return
    for name in members(value).keys() - held.keys():
        object.__delattr__(value, name)
    for name, member in held.items():
        is_slot = name in _slots(type(value))
        object.__setattr__(value, name, member) if is_slot else vars(value).update({name: member})


def rebuilt(like: Any, held: dict[Any, Any]) -> Any:
    """A new container or object of the same type. None of the user's code runs."""
    kind = type(like)
    if kind is slice:
        return slice(*held.values())
    if issubclass(kind, tuple):
        return tuple.__new__(kind, held.values())
    new = (
        copy.copy(like)
        if is_container(like)
        else kind()
        if kind is types.SimpleNamespace
        else object.__new__(kind)
    )
    refill(new, held)
    return new


def mapped(
    function: Callable[[Any], Any], value: Any, opens: Callable[[Any], bool] = is_container
) -> Any:
    """The nest with the function of each leaf. A part in which nothing changes is not copied."""
    if not opens(value):
        return function(value)
    old = members(value)
    new = {key: mapped(function, member, opens) for key, member in old.items()}
    return value if is_same(old, new) else rebuilt(value, new)


def is_same(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    return list(old) == list(new) and all(old[key] is new[key] for key in old)


def parts(value: Any, opens: Callable[[Any], bool] = is_container) -> Iterator[Any]:
    """The nest and all that is inside it. A container is opened after it has been given."""
    pending, seen = [value], set()
    while pending:
        yield (item := pending.pop())
        if opens(item) and id(item) not in seen:
            seen.add(id(item))
            pending += reversed(members(item).values())


def leaves(value: Any, opens: Callable[[Any], bool] = is_container) -> list[Any]:
    """In the order in which `mapped` meets them."""
    if not opens(value):
        return [value]
    return [leaf for member in members(value).values() for leaf in leaves(member, opens)]


class Members(NamedTuple):
    """What a container or an object holds, at one time."""

    held: dict[Any, Any]


@dataclasses.dataclass(frozen=True)
class Contents:
    """A container or an object, as a location."""

    owner: Any = dataclasses.field(compare=False)
    identity: int

    def get(self) -> Members:
        return Members(members(self.owner))

    def set(self, value: Members) -> None:
        refill(self.owner, value.held)
