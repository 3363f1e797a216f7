"""Operators, comparisons and truth, for whatever a function may hold."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autodiff.tracing import nests
from autodiff.tracing.dispatch import apply, implements
from autodiff.tracing.libraries import NUMERICAL, is_users_type, package_of
from autodiff.tracing.numpy.methods import as_python
from autodiff.tracing.numpy.operands import tensor
from autodiff.tracing.outside import outside
from autodiff.tracing.plain import PRIMITIVES, is_unchanging, will_change
from autodiff.tracing.python import numbers
from autodiff.tracing.python.items import Items, as_key, is_library_object, iterable, mapping
from autodiff.tracing.python.objects import call, localised, special, will_compare
from autodiff.tracing.python.text import shown
from autodiff.tracing.staging.branches import chosen
from autodiff.tracing.staging.rows import open_within, rows_in
from autodiff.tracing.staging.variables import site_of
from autodiff.tracing.trace import current
from autodiff.tracing.values import (
    ARITHMETIC,
    Scalar,
    Traced,
    TracedArray,
    is_number,
    is_python_number,
)
from autodiff.tracing.views import Subscript

_UFUNC_NAMES = """add subtract multiply divide floor_divide remainder power matmul bitwise_and
bitwise_or bitwise_xor left_shift right_shift less less_equal greater greater_equal equal not_equal
negative positive absolute invert"""
_MIRRORS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_NAMES = [*ARITHMETIC, *_MIRRORS, "neg", "pos", "abs", "invert"]
OPERATORS = {name: getattr(operator, f"__{name}__") for name in _NAMES}
_UFUNCS = {name: getattr(np, own) for name, own in zip(_NAMES, _UFUNC_NAMES.split(), strict=True)}
Place = tuple[int, int]


def _of_traced(name: str, *given: Any) -> Any:
    if name in ("eq", "ne") and any(x is None or type(x) is str for x in given):
        like = next(x for x in given if isinstance(x, Traced))
        return np.full_like(like, name == "ne", bool) if type(like) is TracedArray else name == "ne"
    if all(map(is_python_number, given)):
        return numbers.arithmetic(_UFUNCS[name], *given)
    if any(map(is_python_number, given)) and any(map(nests.is_container, given)):
        raise TypeError("a Python number does not broadcast")
    return apply(_UFUNCS[name], *given)


def _updated(name: str, target: Any, value: Any) -> Any:
    if type(target) is not TracedArray:
        return _of_traced(name, target, value)
    if name in ("add", "sub") and _is_term_for_a_part(target, value):
        term = tensor(value, target.dtype)
        step: Any = target.steps[0]
        target.cell.write(step.add(target.cell.tensor(), term if name == "add" else -term))
        return target
    return apply(_UFUNCS[name], target, value, out=target)


def _is_term_for_a_part(target: Any, value: Any) -> bool:
    is_part = [type(step) for step in target.steps] == [Subscript] and target.is_writeable
    fits = (
        isinstance(value, Traced) and value.dtype == target.dtype and np.ndim(value) <= target.ndim
    )
    return bool(is_part and fits and target.dtype.kind in "fc")


for _name in _NAMES:
    implements(OPERATORS[_name])(functools.partial(_of_traced, _name))
for _name in ARITHMETIC:
    implements(getattr(operator, f"i{_name}"))(functools.partial(_updated, _name))
implements(divmod)(lambda a, b: (a // b, a % b))
implements(abs)(functools.partial(_of_traced, "abs"))


def binary(name: str, a: Any, b: Any) -> Any:
    if name not in OPERATORS:
        found = _contains(b, a) if name.endswith("in") else _is(a, b)
        return negation(truth(found)) if "not" in name else found
    if type(a) in PRIMITIVES and type(b) in PRIMITIVES:
        return OPERATORS[name](a, b)
    for own, other, method_name in _turns(name, a, b):
        if (
            isinstance(own, Traced)
            and not hasattr(other, "__array_ufunc__")
            and hasattr(other, "__array__")
        ):
            break
        if (method := special(own, f"__{method_name}__")) and (
            found := _by_method(method, other)
        ) is not NotImplemented:
            return found
    if name == "ne" and any(special(x, "__eq__") for x in (a, b)):
        return negation(truth(binary("eq", a, b)))
    open_within((a, b))
    if name in _MIRRORS:
        will_compare(a, b)
    if type(a) is str:
        if name == "mod":
            return a % shown(b)
        return OPERATORS[name](a, b.shown() if isinstance(b, Traced) else b)
    if (
        name == "mul"
        and any(type(x) in (list, tuple) for x in (a, b))
        and TracedArray not in (type(a), type(b))
    ):
        a, b = (operator.index(x) if type(x) is Scalar else x for x in (a, b))
    is_sparse = {package_of(type(x)) == "scipy" and "sparse" in type(x).__module__ for x in (a, b)}
    if name in ("mul", "matmul") and any(is_sparse) and TracedArray in (type(a), type(b)):
        from autodiff.tracing.scipy import sparse

        if (found := sparse.operation(name, a, b)) is not NotImplemented:
            return found
    if any(map(_is_numerical, (a, b))):
        return apply(OPERATORS[name], a, b)
    return _of_others(OPERATORS[name], a, b)


def _turns(name: str, a: Any, b: Any) -> list[tuple[Any, Any, str]]:
    """Whose method Python asks, in order. A subclass with a method of its own goes first."""
    mirror = _MIRRORS.get(name, f"r{name}")
    turns = [(a, b, name), (b, a, mirror)]
    if type(a) is type(b) or not issubclass(type(b), type(a)):
        return turns
    first, second = (getattr(type(x), f"__{mirror}__", None) for x in (a, b))
    return turns[::-1] if name in _MIRRORS or first is not second else turns


def _by_method(method: Any, other: Any) -> Any:
    """Those that a dataclass is given have no source, and only compare its fields."""
    if method.__code__.co_filename.startswith("<string") and hasattr(
        method.__self__, "__dataclass_fields__"
    ):
        return method.__func__(localised(method.__self__), localised(other))
    return call(method, other)


def _is_numerical(value: Any) -> bool:
    is_of_library = package_of(type(value)) in NUMERICAL and not is_unchanging(value)
    return isinstance(value, Traced) or (is_of_library and not is_library_object(value))


def _of_others(function: Any, *given: Any) -> Any:
    for x in given:
        outside().pin(x) if is_users_type(type(x)) else None
    if not any(is_library_object(x) and not is_users_type(type(x)) for x in given):
        return current().made(function(*given))
    if all(is_library_object(x) or is_unchanging(x) for x in given):
        return outside().derived(function, *given)
    return apply(function, *given)


def _is(a: Any, b: Any) -> Any:
    for own, other in [(a, b), (b, a)]:
        if type(own) is Scalar and own.__class__ is bool and type(other) is bool:
            return own == other
    if not (a is None or b is None):
        outside().pin(a)
        outside().pin(b)
    return a is b


def _contains(whole: Any, item: Any) -> Any:
    if method := special(whole, "__contains__"):
        return truth(call(method, item))
    if type(whole) is TracedArray:
        return as_python(np.any(whole == item))
    if (
        type(item) is Scalar
        and type(whole) in (list, tuple)
        and all(map(is_number, iterable(whole)))
    ):
        return functools.reduce(operator.or_, (truth(item == x) for x in whole), False)
    if (
        is_library_object(whole)
        and not is_users_type(type(whole))
        and hasattr(whole, "__contains__")
    ):
        return outside().derived(operator.contains, whole, as_key(item))
    will_compare(item, whole if isinstance(whole, list | tuple) else ())
    return item in iterable(whole)


def unary(name: str, a: Any) -> Any:
    if method := special(a, f"__{name}__"):
        return call(method)
    return apply(OPERATORS[name], a) if _is_numerical(a) else _of_others(OPERATORS[name], a)


def in_place(name: str, target: Any, value: Any) -> Any:
    function = getattr(operator, f"i{name}")
    if (method := special(target, f"__i{name}__")) and (
        found := call(method, value)
    ) is not NotImplemented:
        return found
    if type(target) is list and name == "add":
        call(target.extend, value)
        return target
    if type(target) is TracedArray:
        open_within(value)
        return apply(function, target, value)
    if (
        not isinstance(target, Traced)
        and not is_users_type(type(target))
        and hasattr(type(target), f"__i{name}__")
    ):
        if is_library_object(target):
            return call(getattr(target, f"__i{name}__"), value)
        if isinstance(value, set | dict) and is_library_object(value):
            value = set(iterable(value)) if isinstance(value, set) else mapping(value)
        will_change(target)
        open_within(target)
        return apply(function, target, value) if _is_numerical(target) else function(target, value)
    return binary(name, target, value)


class Fetched(NamedTuple):
    """The left side of `place[key] += ...`, which is read before the right side is computed."""

    place: Any
    key: Any
    value: Any


def fetch(place: Any, key: Any) -> Fetched:
    return Fetched(place, key, place[key])


def update(old: Fetched, name: str, value: Any) -> None:
    new = in_place(name, old.value, value)
    owner = old.place.owner if type(old.place) is Items else None
    is_written = (
        type(new) is type(owner) is TracedArray and new is old.value and new.cell is owner.cell
    )
    if not is_written:
        old.place[old.key] = new


def truth(value: Any) -> Any:
    """A `bool`, or a traced one."""
    if type(value) in PRIMITIVES:
        return bool(value)
    if isinstance(value, Traced):
        return value if isinstance(value, bool) else apply(bool, value)
    if rows := rows_in(value):
        return rows.length() > 0
    if method := special(value, "__bool__") or special(value, "__len__"):
        return truth(call(method))
    is_variable = is_library_object(value) and any(
        hasattr(value, x) for x in ("__len__", "__bool__")
    )
    return outside().derived(bool, value) if is_variable else bool(value)


def negation(test: Any) -> Any:
    return not test if type(test) is bool else Scalar(~test.tensor, True)


def both(place: Place, first: Any, later: Callable[[], Any]) -> Any:
    return chosen(site_of("and", place, later), truth(first), later, lambda: first)


def either(place: Place, first: Any, later: Callable[[], Any]) -> Any:
    return chosen(site_of("or", place, later), truth(first), lambda: first, later)


def choose(place: Place, test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    return chosen(site_of("if", place, then), test, then, otherwise)


def chain(
    place: Place, names: tuple[str, ...], first: Any, second: Any, *later: Callable[[], Any]
) -> Any:
    """`first < second < ...`, with any comparisons."""
    found = binary(names[0], first, second)
    if not later:
        return found
    site = site_of(f"comparison {len(later)}", place, later[0])
    return chosen(
        site,
        truth(found),
        lambda: chain(place, names[1:], second, later[0](), *later[1:]),
        lambda: found,
    )
