"""Every call of a converted function comes here, and goes on by whose code is called."""

from __future__ import annotations

import collections
import contextlib
import functools
import heapq
import inspect
import itertools
import logging
import operator
import sys
import time
import types
import warnings
from bisect import insort, insort_left
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from autodiff.tracing import effects, nests
from autodiff.tracing.conversion.functions import converted, is_converted
from autodiff.tracing.dispatch import Rule, apply, apply_rule, implements, rule_for, traced_in
from autodiff.tracing.libraries import (
    HAS_EFFECTS,
    NUMERICAL,
    STRUCTURAL,
    is_users,
    is_users_type,
    package_of,
)
from autodiff.tracing.numpy import coverage
from autodiff.tracing.outside import outside
from autodiff.tracing.plain import adopted, is_unchanging, name_of, will_change
from autodiff.tracing.python import drawing, text
from autodiff.tracing.python.builtin_functions import BUILTINS
from autodiff.tracing.python.graph_calls import graph_call
from autodiff.tracing.python.items import (
    as_constants,
    as_key,
    get_item,
    is_library_object,
    iterable,
    mapping,
)
from autodiff.tracing.python.objects import (
    attribute,
    call_exception,
    compared_key,
    dataclass_of,
    fill_fields,
    instance_of,
    is_outside,
    is_users_class,
    special,
    will_compare,
)
from autodiff.tracing.python.operators import truth
from autodiff.tracing.staging import rows
from autodiff.tracing.staging.sequences import Range
from autodiff.tracing.trace import current
from autodiff.tracing.values import BoundMethod, Traced, UfuncMethod

_METHODS = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)
_CACHED = type(functools.cache(len))
_MAKES_A_CONTEXT = contextlib.contextmanager(lambda: iter(())).__code__
_DISPATCHES = functools.singledispatch(len).__code__  # type: ignore[attr-defined]
_CLOCKS = (time.time, time.perf_counter, time.monotonic, time.process_time)
_ONLY_READ = {"copy", "count", "get", "index", "items", "keys", "values"}
_OF_TWO_SETS = {"issubset", "issuperset", "isdisjoint", "union", "intersection", "difference"}
_ONLY_READ |= _OF_TWO_SETS
_TAKE_ITEMS = _OF_TWO_SETS | {"extend", "extendleft", "update", "symmetric_difference"}
_TAKE_ITEMS |= {"intersection_update", "difference_update", "symmetric_difference_update"}
_CHANGE_THEIR_FIRST = (
    heapq.heappush,
    heapq.heappop,
    heapq.heapify,
    heapq.heapreplace,
    heapq.heappushpop,
    insort,
    insort_left,
)
_ONLY_PASS_ON = (
    issubclass,
    callable,
    super,
    slice,
    functools.partial,
    dict,
    types.SimpleNamespace,
    contextlib.nullcontext,
    contextlib.suppress,
    warnings.catch_warnings,
    warnings.simplefilter,
    warnings.filterwarnings,
)
_TAKE_A_FUNCTION_FIRST = (
    map,
    filter,
    functools.reduce,
    itertools.starmap,
    itertools.takewhile,
    itertools.dropwhile,
    itertools.filterfalse,
)
_TAKE_ROWS = (
    np.array,
    np.asarray,
    np.stack,
    np.vstack,
    np.hstack,
    np.column_stack,
    np.dstack,
    np.concatenate,
    np.sum,
    np.mean,
    np.prod,
    np.max,
    np.min,
    np.std,
    np.var,
    np.cumsum,
    np.diff,
    np.median,
    np.linalg.norm,
)
"""To these, a list as the first argument means what its array does."""


class Callback:
    """A function of the user's, for a library to call. That may well give it plain values."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trace = current()
        if not trace.is_suspended:
            return call(self.function, *args, **kwargs)
        with trace.suspended(False):
            given, named = adopted(
                nests.mapped(lambda x: x.copy() if type(x) is np.ndarray else x, (args, kwargs))
            )
            rows.open_within(result := call(self.function, *given, **named))
            return nests.mapped(
                lambda x: (
                    x.as_constant("a library that cannot be traced") if isinstance(x, Traced) else x
                ),
                result,
            )


def callee(function: Any) -> Any:
    return functools.partial(call, function)


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if function is not print and text.Text in map(type, args):
        args = tuple(str(x) if type(x) is text.Text else x for x in args)
    kind = type(function)
    if kind is types.FunctionType and (is_converted(function) or is_users(function)):
        return _of_users(function, args, kwargs)
    if kind is types.MethodType and (is_users(function.__func__) or _is_ours(function.__func__)):
        return call(function.__func__, function.__self__, *args, **kwargs)
    if kind is BoundMethod:
        return _of_numerical(function.method, (function.receiver, *args), kwargs)
    if kind is functools.partial:
        inner, given, named = (attribute(function, name) for name in ("func", "args", "keywords"))
        return call(inner, *given, *args, **named | kwargs)
    if is_users_class(function):
        return instance_of(function, *args, **kwargs)
    if method := special(function, "__call__"):
        return call(method, *args, **kwargs)
    if _is_ours(function):
        return function(*args, **kwargs)
    if not callable(function):
        raise TypeError(f"{function.__class__.__name__!r} object is not callable")
    return _of_library(function, args, kwargs)


def _is_ours(function: Any) -> bool:
    """Whether it works on traced values as it is."""
    scope = getattr(function, "__globals__", None) if type(function) is types.FunctionType else None
    module = scope.get("__name__") if scope else type(function).__module__
    return str(module).startswith("autodiff.tracing") and not isinstance(function, Traced)


def _of_users(function: types.FunctionType, args: Any, kwargs: Any) -> Any:
    if args and (kind := dataclass_of(function, args[0])):
        return fill_fields(kind, *args, **kwargs)
    if (twin := function if is_converted(function) else converted(function)) is None:
        return effects.unconverted_call(function, *args, **kwargs)
    result = twin(*args, **kwargs)
    return (
        current().made(result)
        if type(result) is types.GeneratorType and result.gi_code is twin.__code__
        else result
    )


def by_source(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A function of NumPy's that is written in Python over others."""
    if (twin := converted(getattr(function, "_implementation", function))) is None:
        raise TypeError("NumPy's source is not installed")
    return twin(*args, **kwargs)


for _function in coverage.BY_SOURCE:
    implements(_function, always=_function in coverage.VIEWS_BY_SOURCE)(
        functools.partial(by_source, _function)
    )


def _of_library(function: Any, args: Any, kwargs: Any) -> Any:
    receiver = function.__self__ if type(function) in _METHODS else None
    receiver = None if type(receiver) is types.ModuleType else receiver
    if receiver is None and isinstance(function, Hashable) and (own := BUILTINS.get(function)):
        return own(*args, **kwargs)
    if isinstance(receiver, effects.GENERATORS) or function in drawing.OF_MODULES:
        return drawing.drawn(receiver, function, args, kwargs)
    if function in _CLOCKS:
        return effects.draw(None, function)
    if function in (warnings.catch_warnings, warnings.simplefilter, warnings.filterwarnings):
        _note_filter(function, args, kwargs)
    if function is warnings.warn and function in current().memory:
        return effects.output_call(function, *args, **kwargs)
    if getattr(function, "__name__", "") == "_make" and isinstance(receiver, type):
        return function(*map(iterable, args), **kwargs)
    if _is_output(function, receiver):
        return text.output(function, *args, **kwargs)
    if (inner := getattr(function, "py_func", None)) is not None:  # Numba's.
        return call(inner, *args, **kwargs)
    if _is_users_context(function):
        return contextlib.contextmanager(Callback(function.__wrapped__))(*args, **kwargs)
    if getattr(function, "__code__", None) is _DISPATCHES and args:
        return call(outside().derived(function.dispatch, args[0].__class__), *args, **kwargs)
    if type(function) is _CACHED:
        return _of_cached(function, args, kwargs)
    package = package_of(
        function if receiver is None else receiver if isinstance(receiver, type) else type(receiver)
    )
    package = "numpy" if isinstance(function, np.ufunc) else package
    if package == "autodiff":
        return _of_graphs(function, args, kwargs)
    if package in NUMERICAL and not name_of(function).startswith(HAS_EFFECTS):
        function = (
            UfuncMethod(receiver, function.__name__) if isinstance(receiver, np.ufunc) else function
        )
        return _of_numerical(function, args, kwargs)
    if package in STRUCTURAL or function in _ONLY_PASS_ON or is_users_type(type(receiver)):
        return _of_structural(function, receiver, args, kwargs)
    rows.open_within((args, kwargs))
    other = (
        effects.output_call
        if package in ("matplotlib", "tqdm", "pprint", "IPython")
        or name_of(function).startswith(("numpy.save", "numpy.testing"))
        else effects.unknown_call
    )
    return other(
        function, *map(_as_callback, args), **{name: _as_callback(x) for name, x in kwargs.items()}
    )


def _is_users_context(function: Any) -> bool:
    """Whether `contextmanager` has made it from a generator that can be converted."""
    if getattr(function, "__code__", None) is not _MAKES_A_CONTEXT:
        return False
    inner = function.__wrapped__
    return type(inner) is types.FunctionType and is_users(inner) and bool(converted(inner))


def _note_filter(function: Any, args: Any, kwargs: Any) -> None:
    """From here on a warning cannot wait for the end of the call, when the filter is gone."""
    current().memory[warnings.warn] = True
    asked = inspect.signature(function).bind(*args, **kwargs).arguments
    if asked.get("action") == "error" and issubclass(
        RuntimeWarning, asked.get("category", Warning)
    ):
        current().refuse(
            "A traced function cannot raise on a RuntimeWarning. Test the result with np.isfinite."
        )


def _is_output(function: Any, receiver: Any) -> bool:
    name = getattr(function, "__name__", "")
    if receiver is sys.stdout or receiver is sys.stderr:
        return name in ("write", "flush")
    is_log = isinstance(receiver, logging.Logger | logging.LoggerAdapter) or function is getattr(
        logging, name, None
    )
    return function is warnings.warn or (
        is_log and name in ("debug", "info", "warning", "error", "critical", "log")
    )


def _of_cached(function: Any, args: Any, kwargs: Any) -> Any:
    if (
        any(x.is_differentiated for x in traced_in(args, kwargs))
        or kwargs
        or not is_outside(function)
    ):
        return call(function.__wrapped__, *args, **kwargs)
    return outside().derived(function, *as_key(args))


def _of_graphs(function: Any, args: Any, kwargs: Any) -> Any:
    is_decorator = getattr(function, "__name__", "") in ("custom_gradient", "define_op")
    return function(*args, **kwargs) if is_decorator else graph_call(function, *args, **kwargs)


def _is_users_function(value: Any) -> bool:
    inner = value.__func__ if type(value) is types.MethodType else value
    is_written = type(inner) is types.FunctionType and (is_converted(inner) or is_users(inner))
    is_other = type(inner) is functools.partial or is_users_type(type(inner)) or _is_ours(inner)
    return is_written or (is_other and callable(value) and not isinstance(value, type | Callback))


def _as_callback(value: Any) -> Any:
    return (
        value.settled()
        if type(value) is Range
        else Callback(value)
        if _is_users_function(value)
        else value
    )


def _of_numerical(function: Any, args: Any, kwargs: Any) -> Any:
    if args and (held := rows.rows_in(args[0])) and function in _TAKE_ROWS and held.makes_array():
        args = held.as_array(), *args[1:]
    rows.open_within((args, kwargs))
    args, kwargs = (
        tuple(map(_as_callback, args)),
        {name: _as_callback(x) for name, x in kwargs.items()},
    )
    if rule_for(function) is None and (method := _in_python(function)) and traced_in(args, kwargs):
        owner = [method.__self__] if type(method) is types.MethodType else []
        inner = method.__func__ if owner else method
        if rule_for(inner):
            return apply(inner, *owner, *args, **kwargs)
        if package_of(inner) == "numpy":
            return apply_rule(
                Rule(functools.partial(by_source, inner, *owner), False), function, args, kwargs
            )
    return apply(function, *args, **kwargs)


def _in_python(function: Any) -> Any:
    """The function or the bound method that a call runs, if that is written in Python."""
    found = (
        function
        if type(function) in (types.FunctionType, types.MethodType)
        or isinstance(function, type | tuple)
        else function.__call__
    )
    return found if type(getattr(found, "__func__", found)) is types.FunctionType else None


def _of_structural(function: Any, receiver: Any, args: Any, kwargs: Any) -> Any:
    trace = current()
    if isinstance(function, type) and issubclass(function, BaseException):
        return call_exception(function, *args, **kwargs)
    if isinstance(function, type) and issubclass(function, dict):
        args = tuple(map(mapping, args))
    if function is filter and args and args[0] is None:
        args = truth, *args[1:]
    if kwargs.get("key") and (function is sorted or type(receiver) is list):
        kwargs = kwargs | {"key": functools.partial(compared_key, kwargs["key"])}
    if function in _ONLY_PASS_ON:
        return trace.made(function(*(map(iterable, args) if function is dict else args), **kwargs))
    if receiver is not None and not isinstance(receiver, type):
        return _of_method(function, receiver, args, kwargs)
    if function in _CHANGE_THEIR_FIRST:
        will_change(args[0])
        will_compare(args)
    if function is sorted and kwargs.get("key") is None:
        will_compare(args := tuple(list(iterable(x)) for x in args))
    if type(function) is operator.itemgetter:
        found = tuple(get_item(args[0], key) for key in function.__reduce__()[1])
        return found[0] if len(found) == 1 else found
    if function is id or function is hash:
        outside().pin(args[0])
        return function(*args)
    if function is next and (method := special(args[0], "__next__")):
        return next(iter(lambda: call(method), object()), *args[1:])
    if (
        type(function) in (operator.attrgetter, operator.methodcaller)
        or function is collections.defaultdict
    ):
        return _unless_outside(function, args, kwargs)
    given = [
        Callback(x)
        if callable(x)
        and (_is_users_function(x) or (k == 0 and function in _TAKE_A_FUNCTION_FIRST))
        else _as_items(x)
        for k, x in enumerate(args)
    ]
    named = {
        name: Callback(x) if callable(x) and name in ("key", "func") else x
        for name, x in kwargs.items()
    }
    return _unless_outside(function, given, named)


def _as_items(value: Any) -> Any:
    is_iterable = hasattr(type(value), "__iter__") or special(value, "__getitem__")
    return iterable(value) if is_iterable and type(value) not in nests.MAPPINGS else value


def _unless_outside(function: Any, args: Any, kwargs: Any) -> Any:
    rows.open_within((args, kwargs))
    if any(map(is_library_object, [*args, *kwargs.values()])):
        return effects.unconverted_call(function, *args, **kwargs)
    older = {id(x) for x in nests.parts((args, kwargs))} if current().is_staging else ()
    result = function(*args, **kwargs)
    is_new = id(result) not in older and (isinstance(function, type) or function in (sorted, iter))
    return current().made(result) if is_new else result


def _of_method(method: Any, receiver: Any, args: Any, kwargs: Any) -> Any:
    name = method.__name__
    if type(receiver) is str:
        return method(
            *text.shown(tuple(map(_as_items, args)) if name == "join" else args),
            **text.shown(kwargs),
        )
    if name in ("__setattr__", "__delattr__") and is_users_type(type(receiver)):
        return (
            BUILTINS[object.__setattr__](receiver, *args)
            if args[1:]
            else BUILTINS[delattr](receiver, *args)
        )
    if is_library_object(receiver) and not (name == "__init__" and nests.is_object(receiver)):
        given, named = as_constants((args, kwargs), f"{name_of(method)}, which may keep it")
        return effects.unconverted_call(method, *given, **named)
    if type(receiver) is list and name == "append":
        return rows.append(receiver, *args)
    if isinstance(receiver, Iterator):
        iterable(receiver)
    elif name not in _ONLY_READ and not (is_unchanging(receiver) or isinstance(receiver, tuple)):
        will_change(receiver)
    rows.open_list(receiver)
    if name in ("count", "index", "remove", "sort") and kwargs.get("key") is None:
        will_compare(receiver, args)
    if name == "update" and isinstance(receiver, dict):
        args = tuple(map(mapping, args))
    if name in _TAKE_ITEMS:
        args = tuple(map(_as_items, args))
    elif args and isinstance(receiver, dict | set):
        args = as_key(args[0]), *args[1:]
    result = method(
        *args, **{key: Callback(x) if key == "key" and x else x for key, x in kwargs.items()}
    )
    return current().made(result) if name == "copy" else result
