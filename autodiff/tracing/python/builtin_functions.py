"""Python's own functions that must know of traced values, of lists in rows, or of the outside."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.tracing import nests
from autodiff.tracing.dispatch import apply
from autodiff.tracing.libraries import is_users_type
from autodiff.tracing.numpy.indexing import as_index
from autodiff.tracing.numpy.methods import as_python
from autodiff.tracing.outside import outside
from autodiff.tracing.plain import is_unchanging
from autodiff.tracing.prologue import MISSING
from autodiff.tracing.python import numbers, text
from autodiff.tracing.python.items import get_item, is_library_object, iterable, set_item
from autodiff.tracing.python.objects import (
    attribute,
    call,
    compared_key,
    localised,
    own_index,
    set_attribute,
    set_plainly,
    special,
    will_compare,
)
from autodiff.tracing.python.operators import OPERATORS, binary, in_place, truth, unary
from autodiff.tracing.staging import forms
from autodiff.tracing.staging.rows import open_list, rows_in
from autodiff.tracing.staging.sequences import WALKS, Range, Walk
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, Traced, TracedArray, is_number

BUILTINS: dict[Any, Callable[..., Any]] = {}
_NOT_GIVEN: Any = object()


def _stands_for(*functions: Any) -> Callable[[Any], Any]:
    return lambda rule: BUILTINS.update(dict.fromkeys(functions, rule)) or rule


@_stands_for(len)
def _len(value: Any, /) -> Any:
    if type(value) is TracedArray and value.ndim:
        return value.shape[0]
    if counted := value if type(value) is Range else rows_in(value):
        return counted.length()
    if method := special(value, "__len__"):
        return call(method)
    return outside().derived(len, value) if is_library_object(value) else len(value)


@_stands_for(range)
def _range(*given_ends: Any) -> Any:
    ends = [as_index(own_index(x)) for x in given_ends]
    if not any(type(x) is Scalar and x.dtype.kind in "iu" for x in ends[:2]):
        return range(*ends)
    start, stop, *step = (0, *ends) if len(ends) == 1 else ends
    given = [
        apply(int, x) if type(x) is Scalar and x.dtype.kind in "iu" else operator.index(x)
        for x in (start, stop)
    ]
    return Range(given[0], given[1], range(0, 0, *step).step)


def _walk(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    count = WALKS[function][0]

    def start() -> Any:
        if function is reversed and (method := special(args[0], "__reversed__")):
            return iter(iterable(call(method)))
        sequences = [x if type(x) is Walk else iterable(x) for x in args[:count]]
        if function is reversed and type(args[0]) is TracedArray:
            return iter(args[0][::-1])
        return function(*sequences, *args[len(sequences) :], **kwargs)

    is_indexed = all(
        type(x) in (range, Range, TracedArray, list, tuple, Walk) for x in args[:count]
    )
    return current().made(Walk(function, args, kwargs, start) if is_indexed else start())


for _function in WALKS:
    BUILTINS[_function] = functools.partial(_walk, _function)


@_stands_for(np.ndindex)
def _ndindex(*sizes: Any) -> Any:
    given = sizes[0] if len(sizes) == 1 and type(sizes[0]) is tuple else sizes
    return _walk(itertools.product, *map(range, given))


_stands_for(np.ndenumerate)(lambda x: current().made((k, x[k]) for k in np.ndindex(x.shape)))


def _numbers_in(items: Any) -> tuple[Any, Callable[[Any], Any]] | None:
    """Many numbers as one array, and what gives a result their class."""
    if type(items) is TracedArray and not items.is_known and items.ndim == 1:
        return items, lambda x: x
    rows = rows_in(items)
    if rows is None or not isinstance(rows.item, forms.Number):
        return None
    return rows.as_array(may_be_empty=True), as_python if rows.item.is_python else lambda x: x


@_stands_for(sum)
def _sum(items: Any, /, start: Any = 0) -> Any:
    if found := _numbers_in(items):
        return binary(
            "add", start, found[1](np.sum(found[0], dtype=np.result_type(found[0].dtype, 0)))
        )
    rows = rows_in(items)
    if (rows and isinstance(rows.item, forms.Elements)) or (
        type(items) is TracedArray and items.ndim > 1 and items.sizes[0]
    ):
        whole = rows.as_array() if rows else items
        return binary("add", start, apply(np.sum, whole, 0, np.result_type(whole.dtype, 0)))
    return functools.reduce(functools.partial(binary, "add"), iterable(items), start)


@_stands_for(math.prod)
def _prod(items: Any, /, *, start: Any = 1) -> Any:
    return functools.reduce(functools.partial(binary, "mul"), iterable(items), start)


def _extreme(function: Any, /, *args: Any, key: Any = None, default: Any = _NOT_GIVEN) -> Any:
    options = {} if default is _NOT_GIVEN else {"default": default}
    if len(args) == 1 and key is None and not options and (found := _numbers_in(args[0])):
        x, is_max = found[0], function is max
        best = (np.nanmax if is_max else np.nanmin)(
            x
        )  # Python passes over NaN, unless it is first.
        return found[1](np.where(np.isnan(x[0]), x[0], best)[()])
    items = list(iterable(args[0])) if len(args) == 1 else args
    if key is None and items and all(map(is_number, items)):
        return functools.reduce(functools.partial(numbers.extreme, function is max), items)
    if key is None:
        will_compare(items)
    return function(items, key=key and functools.partial(compared_key, key), **options)


def _quantified(function: Any, items: Any, /) -> Any:
    if found := _numbers_in(items):
        return as_python((np.all if function is all else np.any)(found[0]))
    if type(items) not in (list, tuple):
        return function(map(truth, iterable(items)))
    return functools.reduce(
        operator.and_ if function is all else operator.or_,
        map(truth, open_list(items)),
        function is all,
    )


for _function in (min, max):
    BUILTINS[_function] = functools.partial(_extreme, _function)
for _function in (all, any):
    BUILTINS[_function] = functools.partial(_quantified, _function)


@_stands_for(list)
def _list(items: Any = (), /) -> Any:
    return current().made(list(items if rows_in(items) else iterable(items)))


def _conversion(function: Any, value: Any = _NOT_GIVEN, /, *args: Any, **kwargs: Any) -> Any:
    if value is _NOT_GIVEN:
        return function(**kwargs)
    if method := special(value, f"__{function.__name__}__"):
        return call(method, *args, **kwargs)
    if type(value) is str and function in (float, complex) and current().has_shown_slopes:
        current().refuse("A number is read back from text, which would drop its derivative.")
    return apply(function, value, *args, **kwargs)


for _function in (float, int, complex, abs, round, divmod):
    BUILTINS[_function] = functools.partial(_conversion, _function)


@_stands_for(type)
def _type(value: Any, /, *others: Any) -> Any:
    if others:
        return type(value, *others)
    if type(value) is Walk:
        return value.function
    return value.__class__ if isinstance(value, Traced) or type(value) is Range else type(value)


@_stands_for(isinstance)
def _isinstance(value: Any, kinds: Any, /) -> bool:
    """An abstract class would go by our own class too, which has `__iter__` only to raise."""
    if type(value) is Scalar:
        return isinstance(value.__class__(), kinds)
    return isinstance(value, kinds)


@_stands_for(getattr)
def _getattr(owner: Any, name: str, default: Any = _NOT_GIVEN, /) -> Any:
    try:
        return attribute(owner, name)
    except AttributeError:
        if default is _NOT_GIVEN:
            raise
        if is_library_object(owner) and not is_users_type(type(owner)):
            outside().derived(hasattr, owner, name)
        return default


@_stands_for(copy.copy)
def _copy(value: Any) -> Any:
    if method := special(value, "__copy__"):
        return call(method)
    if nests.is_object(value) or nests.is_container(value):
        return current().made(nests.rebuilt(value, nests.members(localised(value))))
    return copy.copy(value) if isinstance(value, Traced) else apply(copy.copy, value)


@_stands_for(copy.deepcopy)
def _deepcopy(value: Any, memo: Any = None) -> Any:
    seen = {} if memo is None else memo
    if id(value) in seen or is_unchanging(value):
        return seen.get(id(value), value)
    if method := special(value, "__deepcopy__"):
        return call(method, seen)
    if not (nests.is_object(value) or nests.is_container(value)):
        return seen.setdefault(
            id(value),
            copy.copy(value) if isinstance(value, Traced) else apply(copy.deepcopy, value),
        )
    held = nests.members(open_list(localised(value)))
    return seen.setdefault(
        id(value),
        current().made(nests.rebuilt(value, {k: _deepcopy(x, seen) for k, x in held.items()})),
    )


@_stands_for(dataclasses.replace)
def _replace(record: Any, /, **changes: Any) -> Any:
    kept = {x.name: attribute(record, x.name) for x in dataclasses.fields(record) if x.init}
    return call(type(record), **kept | changes)


def _as_text(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*text.shown(args), **text.shown(kwargs))


BUILTINS |= {
    function: functools.partial(_as_text, function) for function in (str, repr, format, ascii)
}
BUILTINS |= {
    function: functools.partial(unary if name in ("neg", "pos", "abs", "invert") else binary, name)
    for name, function in OPERATORS.items()
}
BUILTINS |= {
    getattr(operator, f"i{name}"): functools.partial(in_place, name)
    for name in OPERATORS
    if hasattr(operator, f"i{name}")
}
BUILTINS |= {
    bool: lambda value=False, /: truth(value),
    pow: lambda base, exp, mod=None: (
        binary("pow", base, exp) if mod is None else apply(pow, base, exp, mod)
    ),
    print: functools.partial(text.output, print),
    hasattr: lambda owner, name, /: _getattr(owner, name, MISSING) is not MISSING,
    setattr: set_attribute,
    delattr: lambda owner, name, /: set_attribute(owner, name, MISSING),
    object.__setattr__: set_plainly,
    vars: lambda owner, /: attribute(owner, "__dict__"),
    operator.getitem: get_item,
    operator.setitem: set_item,
    operator.delitem: set_item,
    dataclasses.astuple: lambda record: dataclasses.astuple(_deepcopy(record)),
    dataclasses.asdict: lambda record: current().made(dataclasses.asdict(_deepcopy(record))),
}
