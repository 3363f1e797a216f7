"""Attributes and new objects. Those of what is older than the call are read under guards."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import types
from typing import Any

import numpy as np

from autodiff.tracing import nests
from autodiff.tracing.effects import catch_up, unconverted_call
from autodiff.tracing.libraries import NUMERICAL, is_users_type, package_of
from autodiff.tracing.outside import ATTRIBUTE, STORED, Field, outside
from autodiff.tracing.plain import is_unchanging, will_change
from autodiff.tracing.prologue import MISSING
from autodiff.tracing.staging.variables import bound
from autodiff.tracing.trace import current
from autodiff.tracing.values import Traced, TracedArray, known_array

_SLOTS = types.MemberDescriptorType
_COMPARISONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return current().hooks.call(function, *args, **kwargs)


def is_outside(thing: Any) -> bool:
    return id(thing) in outside().slots or is_users_class(thing) or type(thing) is types.ModuleType


def is_users_class(thing: Any) -> bool:
    return issubclass(type(thing), type) and is_users_type(thing)


def _declared(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


def _of_class(kind: type, name: str) -> Any:
    return outside().field(ATTRIBUTE, _written_class(kind, name) or kind, name).get()


def _home_of(kind: type, name: str) -> type:
    return next((base for base in kind.__mro__ if name in vars(base)), object)


def _written_class(kind: type, name: str) -> type | None:
    """The class or base in which this call has set the attribute, unless another hides it."""
    for base in kind.__mro__:
        if (place := outside().fields.get((id(base), name))) and place.changed:
            if base is not kind:
                outside().derived(_home_of, kind, name)
            return base
        if name in vars(base):
            break
    return None


def will_compare(*values: Any) -> None:
    """Call this before Python's own code compares these. No guard sees what their methods read."""
    objects = [x for x in nests.parts(values) if is_users_type(type(x))]
    for x in objects:
        outside().pin(x)
    if not any(special(x, name) for x in objects for name in _COMPARISONS):
        return
    current().use_once("Python compares objects by their own methods")
    catch_up()


def compared_key(key: Any, item: Any) -> Any:
    will_compare(found := call(key, item))
    return found


def own_index(value: Any) -> Any:
    return call(method) if (method := special(value, "__index__")) else value


def special(value: Any, name: str) -> Any:
    """The method of this name that the user's own class gives it, or None."""
    kind = type(value)
    if not is_users_type(kind) or type(_declared(kind, name)) is not types.FunctionType:
        return None
    return types.MethodType(_of_class(kind, name), value)


def field_of(owner: Any, name: str) -> Field:
    is_stored = (
        is_users_type(type(owner))
        and not isinstance(owner, type)
        and type(_declared(type(owner), name)) is not _SLOTS
    )
    return outside().field(
        STORED if is_stored and hasattr(owner, "__dict__") else ATTRIBUTE, owner, name
    )


def attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Traced):
        if name == "__class__" or (
            type(owner) is TracedArray and name in ("shape", "ndim", "size", "dtype")
        ):
            return getattr(owner, name)
        is_special = name[:2] == "__" and hasattr(owner.__class__, name)
        return getattr(owner, name) if is_special else Traced.__getattr__(owner, name)
    if is_users_type(type(owner)) and not isinstance(owner, type):
        found = _of_instance(owner, name)
    elif type(owner) is super:
        found = _through_super(owner, name)
    else:
        found = _of_other(owner, name)
    return (
        getattr(owner, name)
        if found is MISSING and not is_outside(owner)
        else _present(found, owner, name)
    )


def _present(found: Any, owner: Any, name: str) -> Any:
    if found is MISSING:
        raise AttributeError(
            f"{type(owner).__name__!r} object has no attribute {name!r}", name=name, obj=owner
        )
    return bound(found)


def _of_other(owner: Any, name: str) -> Any:
    kind = type(owner)
    if kind is types.ModuleType and package_of(owner) in NUMERICAL:
        return getattr(owner, name)
    if not is_outside(owner) or (
        is_unchanging(owner)
        and kind not in (types.ModuleType, types.FunctionType)
        and not is_users_class(owner)
    ):
        return _of_library_object(owner, name)
    if is_users_class(owner):
        return _of_class(owner, name)
    is_field = (
        is_unchanging(owner)
        or kind is types.SimpleNamespace
        or (id(owner), name) in outside().fields
    )
    return field_of(owner, name).get() if is_field else outside().derived(getattr, owner, name)


def _of_library_object(owner: Any, name: str) -> Any:
    """Its methods would not see a write to an array that it holds."""
    value = getattr(owner, name)
    if type(value) is not np.ndarray:
        return value
    array = known_array(value)
    array.cell.frozen = f"a {type(owner).__name__}"
    return array


def _of_instance(owner: Any, name: str) -> Any:
    if method := special(owner, "__getattribute__"):
        return unconverted_call(method, name)
    kind, declared = type(owner), _declared(type(owner), name)
    if type(declared) is property:
        return _of_property(owner, name)
    if name == "__dict__" and is_outside(owner):
        held = unconverted_call(lambda: outside().unseen(vars(owner), "it reads a __dict__"))
        current().dicts_of_objects[id(held)] = held
        return held
    if type(declared) is not _SLOTS and hasattr(type(declared), "__set__"):
        return _by_descriptor(owner, name, declared)
    if (own := _stored(owner, name)) is not MISSING or type(declared) is _SLOTS:
        return own
    if type(declared) is functools.cached_property:
        store(owner, name, value := call(declared.func, owner))
        return value
    shared = _of_class(kind, name)
    if declared is MISSING and not _written_class(kind, name):
        return call(method, name) if (method := special(owner, "__getattr__")) else MISSING
    is_method = hasattr(type(declared), "__get__") and type(declared) not in (
        staticmethod,
        classmethod,
    )
    return _by_descriptor(owner, name, declared) if is_method else shared


def _of_property(owner: Any, name: str) -> Any:
    try:
        return call(_of_class(type(owner), name).fget, owner)
    except AttributeError:
        if method := special(owner, "__getattr__"):
            return call(method, name)
        raise


def _stored(owner: Any, name: str) -> Any:
    if is_outside(owner):
        return field_of(owner, name).get()
    if type(_declared(type(owner), name)) is _SLOTS:
        return getattr(owner, name, MISSING)
    return getattr(owner, "__dict__", {}).get(name, MISSING)


def _by_descriptor(owner: Any, name: str, declared: Any) -> Any:
    if method := special(declared, "__get__"):
        return call(method, owner, type(owner))
    is_read = is_outside(owner) and hasattr(type(declared), "__set__") and name != "__class__"
    return (
        outside().derived(getattr, owner, name) if is_read else declared.__get__(owner, type(owner))
    )


def _through_super(proxy: Any, name: str) -> Any:
    order = proxy.__self_class__.__mro__
    later = order[order.index(proxy.__thisclass__) + 1 :]
    home = next((base for base in later if name in vars(base)), object)
    shared = _of_class(home, name) if is_users_type(home) else None
    if type(shared) is property:
        return call(shared.fget, proxy.__self__)
    return getattr(proxy, name) if shared is None or callable(shared) else shared


def set_attribute(owner: Any, name: str, value: Any) -> None:
    """`MISSING` deletes it."""
    given = () if value is MISSING else (value,)
    if isinstance(owner, Traced):
        if name not in ("real", "imag", "flat") or not given:
            current().refuse(
                f"Setting .{name} of an array is not traced. Make a new array instead."
            )
        attribute(owner, name)[...] = value
    elif getattr(getattr(type(owner), "__dataclass_params__", None), "frozen", False):
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    elif method := special(owner, "__setattr__" if given else "__delattr__"):
        call(method, name, *given)
    else:
        set_plainly(owner, name, value)


def set_plainly(owner: Any, name: str, value: Any) -> None:
    """As `object.__setattr__` does."""
    declared, given = _declared(type(owner), name), () if value is MISSING else (value,)
    if type(declared) is property and is_users_type(type(owner)):
        if (function := declared.fset if given else declared.fdel) is None:
            raise AttributeError(
                f"property {name!r} of {type(owner).__name__!r} object has no setter"
            )
        call(function, owner, *given)
    elif method := special(declared, "__set__" if given else "__delete__"):
        call(method, owner, *given)
    elif nests.is_object(owner) or is_unchanging(owner) or isinstance(owner, BaseException):
        store(owner, name, value)
    else:
        unconverted_call(setattr if given else delattr, owner, name, *given)


def store(owner: Any, name: str, value: Any) -> None:
    if is_outside(owner):
        current().store(field_of(owner, name), value)
    else:
        will_change(owner)
        ATTRIBUTE.set(owner, name, value)


class Attributes:
    """`Attributes(owner)[name]` stands for `owner.name` as the target of a statement."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return attribute(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        set_attribute(self._owner, name, value)

    def __delitem__(self, name: str) -> None:
        attribute(self._owner, name)
        set_attribute(self._owner, name, MISSING)


def _names_of(thing: Any) -> list[str]:
    return list(nests.members(thing))


def localised(thing: Any) -> Any:
    """Of an object from outside, a new one with what the function sees in it. Else the same."""
    if not (nests.is_object(thing) and is_outside(thing)):
        return thing
    added = [x.name for x in outside().fields.values() if x.owner is thing and x.changed]
    held = {
        name: field_of(thing, name).get() for name in (*outside().derived(_names_of, thing), *added)
    }
    return current().made(
        nests.rebuilt(thing, {name: x for name, x in held.items() if x is not MISSING})
    )


def instance_of(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call of the user's own class."""
    if issubclass(kind, BaseException):
        return call_exception(kind, *args, **kwargs)
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return kind(*args, **kwargs)
    is_usual = kind.__new__ is object.__new__ and type(kind).__call__ is type.__call__
    if not is_usual or not is_users_type(kind):
        return unconverted_call(kind, *args, **kwargs)
    new = current().made(object.__new__(kind))
    if (initializer := special(new, "__init__")) is None:
        new.__init__(*args, **kwargs)
    else:
        call(initializer, *args, **kwargs)
    return new


def call_exception(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It holds traced values for as long as a handler may use them."""
    if type(_declared(kind, "__init__")) is not types.FunctionType or not is_users_type(kind):
        return current().made(kind(*args, **kwargs))
    new = current().made(kind.__new__(kind, *args, **kwargs))
    call(special(new, "__init__"), *args, **kwargs)
    return new


def dataclass_of(function: types.FunctionType, new: Any) -> Any:
    """The class for which `dataclasses` has written this `__init__`, or None."""
    if function.__name__ != "__init__" or not function.__code__.co_filename.startswith("<string"):
        return None
    homes = (x for x in type(new).__mro__ if vars(x).get("__init__") is function)
    return next(filter(dataclasses.is_dataclass, homes), None)


def fill_fields(kind: Any, new: Any, /, *args: Any, **kwargs: Any) -> None:
    """What the `__init__` of a dataclass does, which has no source."""
    signature = inspect.signature(types.MethodType(kind.__init__, new))
    own = {x.name for x in dataclasses.fields(kind)}
    given = {name: x.default for name, x in signature.parameters.items() if name not in own}
    given |= signature.bind(*args, **kwargs).arguments
    for field in dataclasses.fields(kind):
        if field.name in given:
            set_plainly(new, field.name, given.pop(field.name))
        elif field.default_factory is not dataclasses.MISSING:
            set_plainly(new, field.name, call(field.default_factory))
        elif field.default is not dataclasses.MISSING:
            set_plainly(
                new,
                field.name,
                outside().take(field.default, outside().slot_of(field.default))
                if not is_unchanging(field.default)
                else field.default,
            )
    if hasattr(kind, "__post_init__") and (finish := special(new, "__post_init__")):
        call(finish, *given.values())
