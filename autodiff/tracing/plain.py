"""Calls to code that takes only plain values, and the way back for what it gives."""

from __future__ import annotations

import enum
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from autodiff.base.dtypes import DType
from autodiff.tracing import nests
from autodiff.tracing.cells import constant_of
from autodiff.tracing.errors import NotStageable
from autodiff.tracing.libraries import NUMERICAL, package_of
from autodiff.tracing.nests import Contents
from autodiff.tracing.trace import Trace, current
from autodiff.tracing.values import Traced, TracedArray, known_array

PRIMITIVES = frozenset(
    [bool, int, float, complex, str, bytes, range, type(None), type(...), frozenset]
)
_UNCHANGING = (
    np.generic,
    np.dtype,
    np.ufunc,
    np.finfo,
    np.iinfo,
    type,
    enum.Enum,
    DType,
    types.ModuleType,
    types.FunctionType,
    types.BuiltinFunctionType,
)
_UNCHANGING_BY_NAME = (
    "_ArrayFunctionDispatcher",
    "GridClass",
    "RClass",
    "CClass",
    "IndexExpression",
    "_NoValueType",
    "_gen",
)
"""The ends of the names of NumPy's and SciPy's own singletons, such as `np.r_` and `stats.norm`."""


def is_unchanging(value: Any) -> bool:
    """Whether it has no state for a guard to watch."""
    kind = type(value)
    if kind in PRIMITIVES or issubclass(kind, _UNCHANGING):
        return kind is not np.void
    return kind.__name__.endswith(_UNCHANGING_BY_NAME) and package_of(kind) in NUMERICAL


def name_of(function: Any) -> str:
    if hasattr(function, "ufunc"):
        return f"{name_of(function.ufunc)}.{function.name}"
    if isinstance(function, tuple):
        return f"an array's .{function[0]}"
    if isinstance(function, np.ufunc):
        return (
            f"{'numpy' if hasattr(np, function.__name__) else 'scipy.special'}.{function.__name__}"
        )
    named = function if hasattr(function, "__qualname__") else type(function)
    words = str(getattr(named, "__module__", None) or "builtins").split(".")
    public = [word for word in words if word[0] != "_" and word != "builtins"]
    return ".".join([*public, named.__qualname__])


def will_change(container: Any) -> None:
    """Call this before changing a list, a dict or an object."""
    trace = current()
    if id(container) in trace.dicts_of_objects:
        trace.refuse("The __dict__ of an object from outside is changed. Use setattr.")
    if id(container) in trace.frozen:
        trace.unstage(trace.frozen[id(container)][1], "a container that it carries is changed")
    if not trace.is_older(container):
        return
    if not (nests.is_container(container) or nests.is_object(container)):
        raise NotStageable(f"it changes a {type(container).__name__}")
    trace.note(Contents(container, id(container)))


def adopted(value: Any) -> Any:
    """What plain code has just made, with a traced array for each real one."""
    return nests.mapped(lambda x: known_array(x) if type(x) is np.ndarray else x, value)


def settle_error(error: BaseException) -> None:
    """Put real values in an exception that outlives the trace, and in those that led to it."""

    def real(x: Any) -> Any:
        return x.shown() if isinstance(x, Traced) else x

    chain = [error]
    for one in chain:
        one.args = nests.mapped(real, one.args, nests.is_record)
        vars(one).update(nests.mapped(real, vars(one), nests.is_record))
        chain += [x for x in (one.__cause__, one.__context__) if x is not None and x not in chain]


class Loan:
    """Traced values as plain ones, for one call. What the call changes in them is taken back."""

    def __init__(self, trace: Trace, function: Any, get: Callable[[Any], Any]) -> None:
        self._trace, self._name, self._get = trace, function, get
        self._arrays: dict[int, tuple[TracedArray, Any, bytes | None]] = {}
        self._containers: list[tuple[Any, Any, dict[Any, Any]]] = []

    def lend(self, value: Any) -> Any:
        if isinstance(value, TracedArray):
            return self._array(value)
        if isinstance(value, Traced):
            return value.real_value(self._get)
        if not nests.is_container(value):
            return value
        held = {key: self.lend(member) for key, member in nests.members(value).items()}
        plain = nests.rebuilt(value, held)
        self._containers.append((value, plain, held))
        return plain

    def _array(self, x: TracedArray) -> Any:
        if id(x) not in self._arrays:
            is_own = x.is_known and x.cell.is_free
            real = x.known().view() if is_own else x.real_value(self._get)
            real.flags.writeable = x.is_writeable
            self._arrays[id(x)] = x, real, None if is_own else real.tobytes()
        return self._arrays[id(x)][1]

    def take_back(self, result: Any) -> Any:
        for x, real, before in self._arrays.values():
            if before is not None and real.tobytes() != before:
                x.assign(constant_of(real))
        for container, plain, held in self._containers:
            if not nests.is_same(held, now := nests.members(plain)):
                will_change(container)
                nests.refill(container, {key: self._adopted(x) for key, x in now.items()})
        return self._adopted(result)

    def _adopted(self, value: Any) -> Any:
        if nests.is_container(value):
            lent = next((own for own, plain, _ in self._containers if plain is value), None)
            held = {key: self._adopted(x) for key, x in nests.members(value).items()}
            return self._trace.made(nests.rebuilt(value, held)) if lent is None else lent
        if type(value) is np.ndarray:
            return self._adopted_array(value)
        if not (is_unchanging(value) or isinstance(value, Traced | Iterator)):
            for x, _, _ in self._arrays.values():  # The object may have kept the array.
                x.cell.frozen = x.cell.frozen or (
                    name_of(self._name) if x.is_known and _holds(value, x.known()) else None
                )
        return self._trace.made(value)

    def _adopted_array(self, array: Any) -> TracedArray:
        lent = list(self._arrays.values())
        if same := [x for x, real, _ in lent if real is array]:
            return same[0]
        shared = [x.cell for x, real, _ in lent if np.may_share_memory(real, array)]
        new = known_array(np.array(array) if shared else array)
        new.is_writeable = array.flags.writeable
        new.cell.relate([kin for cell in shared for kin in cell.family()], name_of(self._name))
        return new


def _holds(thing: Any, array: Any) -> bool:
    """Whether an object shows the array's memory, in itself or in one of its attributes."""
    held: Iterable[Any] = [thing, *getattr(thing, "__dict__", {}).values()]
    return isinstance(thing, memoryview) or any(
        isinstance(x, np.ndarray) and np.may_share_memory(x, array) for x in held
    )


def call_plainly(
    function: Any, args: Any, kwargs: Any, get: Callable[[Any], Any] | None = None
) -> Any:
    """Call it on real values. `get` gives those of tensors, and by default guards them."""
    trace = current()
    loan = Loan(trace, function, get or trace.guarded)
    real_args, real_kwargs = loan.lend((args, kwargs))
    with trace.suspended():
        result = function(*real_args, **real_kwargs)
    return loan.take_back(result)
