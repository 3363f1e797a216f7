"""Subscripts and iteration, for whatever a function may hold."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from autodiff.tracing import nests
from autodiff.tracing.dispatch import apply
from autodiff.tracing.effects import unconverted_call, unknown_call
from autodiff.tracing.errors import NotStageable
from autodiff.tracing.libraries import NUMERICAL, package_of
from autodiff.tracing.numpy.joining import joined_by_index
from autodiff.tracing.numpy.operands import is_plain
from autodiff.tracing.outside import outside
from autodiff.tracing.plain import adopted, is_unchanging, will_change
from autodiff.tracing.python.objects import attribute, call, is_outside, own_index, special
from autodiff.tracing.staging.passes import NO_SITE
from autodiff.tracing.staging.rows import open_list, open_within, rows_in
from autodiff.tracing.staging.sequences import Range, stacked
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, Traced, is_number

_ARRAY_FUNCTIONS = np.s_, np.index_exp


def is_library_object(thing: Any) -> bool:
    """Whether it is older than the call, and only a library's own code can look inside it."""
    return id(thing) in current().outside_objects


def as_key(key: Any) -> Any:
    for leaf in nests.leaves(key):
        outside().pin(leaf)
    return as_constants(key, "a dict or a set")


def as_constants(value: Any, taker: str) -> Any:
    return nests.mapped(lambda x: x.as_constant(taker) if isinstance(x, Traced) else x, value)


def plain_index(key: Any) -> Any:
    open_within(key)
    return key.settled() if type(key) is Range else key


def get_item(owner: Any, key: Any) -> Any:
    if isinstance(owner, Traced):
        return apply(operator.getitem, owner, plain_index(own_index(key)))
    if method := special(owner, "__getitem__"):
        return call(method, key)
    if type(owner) in nests.MAPPINGS:
        if type(owner) is defaultdict and as_key(key) not in owner:
            will_change(owner)
            return current().made(owner[as_key(key)])
        return owner[as_key(key)]
    if nests.is_container(owner) or type(owner) in (range, Range, str):
        return _of_sequence(owner, own_index(key))
    is_ours = type(owner).__module__.startswith("autodiff.tracing")
    if is_ours or any(owner is x for x in _ARRAY_FUNCTIONS) or isinstance(owner, type):
        return owner[key]
    open_within(key)
    if (owner is np.r_ or owner is np.c_) and not is_plain(key):
        return joined_by_index(int(owner is np.c_), key)
    if is_library_object(owner) and all(map(is_unchanging, nests.leaves(key))):
        return outside().derived(operator.getitem, owner, key)
    return apply(operator.getitem, owner, key)


def _of_sequence(items: Any, key: Any) -> Any:
    trace = current()
    rows = rows_in(items)
    if (
        rows is None
        and type(key) is Scalar
        and type(items) in (list, tuple)
        and not trace.can_tell(key.tensor)
    ):
        rows = stacked(items, NO_SITE, 1) if all(map(is_number, items)) else stacked(items, NO_SITE)
    if rows is None or not isinstance(key, int | np.integer):
        found = open_list(items)[key]
        return trace.made(found) if type(key) is slice else found
    length = rows.length()
    index = apply(int, key)
    for holds in (index < length, index >= -length):
        if holds is False:
            raise IndexError("list index out of range")
        if holds is not True:
            trace.demand(holds.tensor, "a list has no such item")
    return rows.at(index + length * (index < 0))


def set_item(owner: Any, key: Any, *value: Any) -> None:
    """With no value it deletes the item."""
    change: Any = operator.setitem if value else operator.delitem
    if method := special(owner, f"__{change.__name__}__"):
        call(method, key, *value)
    elif nests.is_container(owner):
        will_change(owner)
        if type(owner) in nests.MAPPINGS:
            change(owner, as_key(key), *value)
        else:
            change(open_list(owner), key, *(map(iterable, value) if type(key) is slice else value))
    elif isinstance(owner, Traced):
        open_within(value)
        apply(change, owner, plain_index(key), *value)
    elif is_outside(owner) or package_of(type(owner)) not in NUMERICAL:
        unknown_call(change, owner, key, *value)
    else:
        will_change(owner)
        apply(change, owner, key, *value)


class Items:
    """`Items(owner)[key]` stands for `owner[key]`."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def __getitem__(self, key: Any) -> Any:
        return get_item(self.owner, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        set_item(self.owner, key, value)

    def __delitem__(self, key: Any) -> None:
        set_item(self.owner, key)


def iterable(value: Any) -> Any:
    """What Python's own iteration may go through in its place."""
    if isinstance(value, Traced) or nests.is_container(value) or type(value) in (range, Range, str):
        return open_list(value)
    if method := special(value, "__iter__"):
        found = call(method)
        return _by_next(found) if special(found, "__next__") else iterable(found)
    if special(value, "__getitem__"):
        return _by_index(value)
    if is_library_object(value):
        return _from_outside(value)
    if isinstance(value, Iterator) and current().is_older(value):
        raise NotStageable("it takes items from an iterator that is older")
    if package_of(type(value)) in NUMERICAL and hasattr(value, "__iter__"):
        return current().made(_adopted_items(value))
    return value


def unpacked(value: Any, pattern: tuple[Any, ...]) -> Any:
    """The same for a target. `pattern` has that of each inner target, and None for a name."""
    if all(inner in (None, ...) for inner in pattern):
        return iterable(value)
    if ... in pattern:
        value, star = list(iterable(value)), pattern.index(...)
        spanned = [None] * (len(value) + 1 - len(pattern))
        pattern = (*pattern[:star], *spanned, *pattern[star + 1 :])
    pairs = zip(iterable(value), itertools.chain(pattern, itertools.repeat(None)), strict=False)
    return (x if inner is None else unpacked(x, inner) for x, inner in pairs)


def each_unpacked(items: Any, pattern: tuple[Any, ...]) -> Iterator[Any]:
    return (unpacked(x, pattern) for x in iterable(items))


def mapping(value: Any) -> Any:
    """What `**` may go through in its place."""
    if type(value) in nests.MAPPINGS or not hasattr(type(value), "keys"):
        return value
    return {key: get_item(value, key) for key in iterable(call(attribute(value, "keys")))}


def _adopted_items(value: Any) -> Iterator[Any]:
    if isinstance(value, np.nditer):
        current().refuse("np.nditer is not traced. Use np.ndindex, or the array's .flat.")
    yield from map(adopted, value)


def _by_next(iterator: Any) -> Iterator[Any]:
    while True:
        try:
            yield call(special(iterator, "__next__"))
        except StopIteration:
            return


def _by_index(sequence: Any) -> Iterator[Any]:
    index = 0
    while True:
        try:
            item = get_item(sequence, index)
        except IndexError:
            return
        yield item
        index += 1


def _from_outside(value: Any) -> Iterator[Any]:
    if (
        not isinstance(value, Iterator)
        and hasattr(value, "__len__")
        and not hasattr(value, "__next__")
        and type(value).__module__.partition(".")[0] in ("builtins", "pandas")
    ):
        yield from outside().derived(tuple, value)
        return
    items, end = unconverted_call(iter, value), object()
    while (item := unconverted_call(next, items, end)) is not end:
        yield item
