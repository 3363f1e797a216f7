"""Calls that do something besides giving a result. Each must happen once in each call.

- Output, such as a print, is *deferred* to the epilogue.
- A random draw is an input, which the prologue draws again. If the graph then turns out not to
  hold, the generator is put back.
- Anything else cannot be undone, so it is made only in a careful trace, which never restarts and
  is used for one call.
"""

from __future__ import annotations

import copy
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autodiff.tracing import nests
from autodiff.tracing.dispatch import traced_in
from autodiff.tracing.epilogue import Exporter, Run, has_changed, make_changes
from autodiff.tracing.errors import REMEDY, NotStageable
from autodiff.tracing.libraries import is_users_type
from autodiff.tracing.outside import Outside, outside
from autodiff.tracing.plain import Loan, adopted, call_plainly, is_unchanging, name_of
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, TracedArray, known_array, new_array

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def _outside_staging(function: Any) -> None:
    if current().is_staging:
        raise NotStageable(f"it calls {name_of(function)}")


def defer(function: Any, /, *args: Any, **kwargs: Any) -> None:
    """Make the call at the end, with the values that its arguments have now."""
    _outside_staging(function)
    outside().adopt_object(function)
    outside().deferred.append((function, *snapshot((args, kwargs))))
    if current().caution.is_careful and not current().is_dry:
        flush(outside(), only_calls=True)


def snapshot(value: Any) -> Any:
    if isinstance(value, TracedArray):
        return known_array(np.array(value.known())) if value.is_known else new_array(value.tensor)
    if nests.is_container(value) or (nests.is_object(value) and id(value) not in outside().slots):
        return nests.rebuilt(value, {key: snapshot(x) for key, x in nests.members(value).items()})
    return value


def flush(world: Outside, *, only_calls: bool = False) -> Exporter:
    """In a careful trace, make now the changes that the epilogue would."""
    exporter, trace = Exporter(world), world.trace
    trace.use_once("it has an effect outside")
    trace.has_acted = True
    changes = exporter.changes()[: len(world.deferred) if only_calls else None]
    results = [trace.peek(tensor).copy()[()] for tensor in exporter.fetches]
    world.deferred.clear()
    with trace.suspended():
        make_changes(
            changes, Run(results, [world.prologue.values[x] for x in exporter.slots], [], {})
        )
    return exporter


class Draw(NamedTuple):
    generator: Any
    call: Callable[[], Any]
    inputs: list[Any]


def state_of(generator: Any) -> Callable[[], None]:
    """A function that puts the generator back as it is now."""
    if isinstance(generator, np.random.Generator):
        state = generator.bit_generator.state
        return lambda: setattr(generator.bit_generator, "state", state)
    if isinstance(generator, random.Random):
        own = generator.getstate()
        return lambda: generator.setstate(own)
    legacy = generator.get_state(legacy=False)
    return lambda: generator.set_state(legacy)


def draw(generator: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call to a method of a generator that is older than this call."""
    trace, world = current(), outside()
    _outside_staging(function)
    if generator is not None and id(generator) not in world.rewinds:
        world.rewinds[id(generator)] = state_of(generator)
    if trace.caution.is_careful or not _draws_numbers(function, args):
        return unknown_call(function, *args, **kwargs)
    refuse_differentiated(function, args, kwargs)
    real_args, real_kwargs = copy.deepcopy(
        Loan(trace, function, trace.guarded).lend((args, kwargs))
    )
    result = function(*real_args, **real_kwargs)
    world.draws.append(Draw(generator, lambda: function(*real_args, **real_kwargs), []))
    if result is None:
        return None
    if np.asarray(result).dtype.kind not in "bifc":
        trace.take_care()
    tensor = world.input(np.array(result), "", "draw")
    world.draws[-1].inputs.append(tensor)
    return (
        new_array(tensor)
        if isinstance(result, np.ndarray)
        else Scalar(tensor, not isinstance(result, np.generic))
    )


def _draws_numbers(function: Any, args: Any) -> bool:
    """Others change an argument, give objects, or tell the generator's state."""
    name = function.__name__
    is_of_objects = name in ("choice", "choices", "sample", "permutation", "permuted") and not (
        args and type(args[0]) is int
    )
    return not (
        is_of_objects or "state" in name or name in ("shuffle", "spawn", "bytes", "getrandbits")
    )


def refuse_differentiated(function: Any, *arguments: Any) -> None:
    if any(x.is_differentiated for x in traced_in(arguments)):
        current().refuse(
            f"A value that is differentiated reaches {name_of(function)}, whose code cannot be "
            f"traced. {REMEDY}"
        )


def unknown_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call to a library that may do anything, but sees only its arguments."""
    _outside_staging(function)
    refuse_differentiated(function, args, kwargs)
    if any(_is_users(x) for x in nests.parts((getattr(function, "__self__", None), args, kwargs))):
        return unconverted_call(function, *args, **kwargs)
    return output_call(function, *args, **kwargs)


def output_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The same for one that only shows or stores values, so that it drops no derivative."""
    trace = current()
    _outside_staging(function)
    trace.take_care()
    trace.use_once(f"it calls {name_of(function)}")
    trace.has_acted = True
    return call_plainly(function, args, kwargs, trace.peek)


def _is_users(value: Any) -> bool:
    return is_users_type(type(value)) and not (is_unchanging(value) or nests.is_container(value))


def unconverted_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call to Python that runs as it stands, and so may read and change whatever is outside.

    Traced values that it is given still work, through their operators and NumPy's protocols.
    """
    trace, world = current(), outside()
    _outside_staging(function)
    trace.take_care()
    trace.use_once(f"{name_of(function)} has no source that can be converted")
    if any(map(trace.is_differentiated, flush(world).fetches)):
        trace.refuse(
            f"{name_of(function)} cannot be converted, and may read a differentiated value that "
            "has "
            "been stored outside the function. Pass that value as an argument instead."
        )
    _forget_changes(world)
    try:
        with trace.suspended(False):
            if all(x.is_known for x in traced_in(args, kwargs)):
                return _plain_unless_traced(function, args, kwargs)
            return adopted(function(*args, **kwargs))
    finally:
        _look_again(world)


def catch_up() -> None:
    """Make the changes so far, since code that we cannot see is about to read the outside."""
    world = outside()
    fields, imports = world.fields.values(), world.imports.values()
    if any(x.changed for x in fields) or any(x.is_shared and has_changed(x) for x in imports):
        unconverted_call(tuple)


def _plain_unless_traced(function: Any, args: Any, kwargs: Any) -> Any:
    loan = Loan(current(), function, current().peek)
    real_args, real_kwargs = loan.lend((args, kwargs))
    return loan.take_back(function(*real_args, **real_kwargs))


def _forget_changes(world: Outside) -> None:
    world.fields.clear()
    for entry in filter(has_changed, world.imports.values()):
        is_array = isinstance(entry.local, TracedArray)
        entry.before = entry.local.cell.content if is_array else nests.members(entry.local)
    for entry in world.imports.values():
        is_array = isinstance(entry.local, TracedArray)
        entry.seen = entry.real.tobytes() if is_array else nests.members(entry.real)


def _look_again(world: Outside) -> None:
    """Take in what unconverted code has done to the real arrays and containers."""
    for entry in [x for x in world.imports.values() if x.is_shared and x.seen is not None]:
        if isinstance(entry.local, TracedArray):
            if entry.real.tobytes() != entry.seen:
                entry.before = entry.local.cell.content = world.input(
                    np.array(entry.real, order="C"), ""
                )
        elif not nests.is_same(entry.seen, now := nests.members(entry.real)):
            if traced_in(now):
                world.trace.refuse(
                    "Code that cannot be converted has stored a traced value outside the function."
                )
            entry.before = {key: world.unseen(x, "") for key, x in now.items()}
            nests.refill(entry.local, entry.before)
