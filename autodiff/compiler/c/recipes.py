"""The cache by program: which library some regions became, and how to call it.

With a recipe, a warm start writes no loops and prints no C. A stale one would be a wrong result, so
the key covers the regions whole and all of our own code. What it cannot cover, such as a function
of the user's, has no key, and finds its library by its C. A recipe is plain JSON.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import pickle
import sys
from collections.abc import Collection, Sequence
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from autodiff import base
from autodiff.base import dtypes, errors
from autodiff.base.collecting import collector_paused
from autodiff.base.specs import Spec
from autodiff.compiler.c import cache
from autodiff.compiler.c.printing import Entry, Report
from autodiff.compiler.codegen.arranging import Plan
from autodiff.compiler.codegen.lowering import Routine
from autodiff.compiler.program import Callout, Region, Value, set_by, used_by, walk
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import Register
from autodiff.loops.memory import Index
from autodiff.loops.statements import Failure

_MOST_CONSTANT_BYTES = 1 << 22
"""Hashing a larger one takes longer than a recipe saves."""
_CLOCK_SLACK_SECONDS = 2
_KNOWN = ("autodiff.", "builtins.", "copyreg.", "numpy.")
_WITH_USERS_CODE = ("autodiff.ops.outside.callbacks", "autodiff.ops.outside.user_kernels")
_WITH_SETTINGS = ("autodiff.base.", "autodiff.loops.", "autodiff.ops.", "autodiff.compiler.")


class Recipe(NamedTuple):
    library: str
    """Its key."""
    routines: Sequence[Routine]
    entries: Sequence[Entry]


_RECORDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Recipe, Routine, Plan, Spec, Entry, Report, Failure)
}


def recipe_of(library: str, routines: Sequence[Routine], entries: Sequence[Entry]) -> Recipe:
    bare = [r._replace(statements=[], workspace=Plan({}, 0), callouts=()) for r in routines]
    return Recipe(library, bare, entries)


@collector_paused()
def key_of(regions: Sequence[Region], mutable: Collection[Value]) -> str | None:
    if os.environ.get("AUTODIFF_STAGES"):  # Each stage is to be seen.
        return None
    if any(isinstance(node, Callout) for node in walk(regions)):
        return None
    digest = hashlib.sha256()
    values = (value for node in walk(regions) for value in (*used_by(node), *set_by(node)))
    changing = [value for value in values if value in mutable] if mutable else []
    try:
        whole = _code_version(), _settings(), regions, changing
        _Hasher(SimpleNamespace(write=digest.update)).dump(whole)
    except Exception:  # Whatever cannot be pickled raises its own.
        return None
    return cache.key_of(digest.hexdigest())


class _Hasher(pickle.Pickler):
    """Only a walk that misses no field. Its bytes are hashed, and never loaded."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, np.ndarray) and thing.nbytes > _MOST_CONSTANT_BYTES:
            raise LookupError
        if isinstance(thing, Primitive) and not thing.is_built_in:
            raise LookupError
        _check_home((thing if isinstance(thing, type | FunctionType) else type(thing)).__module__)
        return NotImplemented


@functools.cache
def _check_home(module: str) -> None:
    if module in _WITH_USERS_CODE or not f"{module}.".startswith(_KNOWN):
        raise LookupError


@functools.cache
def _code_version() -> str:
    """It changes with any file of ours, as in an editable install, and raises if one is newer than
    this process."""
    files = []
    for folder, inner, names in os.walk(os.path.dirname(base.__path__[0]), followlinks=True):
        inner[:] = set(inner) - {"__pycache__"}
        for path in (os.path.join(folder, name) for name in names):
            status = os.stat(path)
            files.append((max(status.st_ctime, status.st_mtime), status.st_size, path))
    if max(files)[0] > base.imported_at - _CLOCK_SLACK_SECONDS:
        raise LookupError
    return repr((sorted(files), sys.version, np.__version__))


def _settings() -> str:
    """Our named numbers as they are now: thresholds, and what is assumed of the processor."""
    modules = sorted(x for x in sys.modules.copy().items() if x[0].startswith(_WITH_SETTINGS))
    named = (pair for _, module in modules for pair in vars(module).copy().items())
    return repr([(name, x) for name, x in named if name.isupper() and isinstance(x, int | float)])


def _held_by(regions: Sequence[Region]) -> list[Any]:
    """What a recipe gives by its position here: the origins of errors, and the constants."""
    nodes = list(walk(regions))
    constants = [x.constant for node in nodes for x in used_by(node) if x.constant is not None]
    return [*(node.origin for node in nodes), *constants]


def keep(key: str, regions: Sequence[Region], recipe: Recipe) -> None:
    """Unless it holds more than data, as it does where C calls Python."""
    positions = {id(thing): k for k, thing in enumerate(_held_by(regions))}
    with contextlib.suppress(LookupError):
        cache.write(key, ".json", json.dumps(_plain(recipe, positions)).encode())


def _plain(thing: Any, positions: dict[int, int]) -> Any:
    """As JSON, in which an object is one kind with its fields."""
    fields: Any
    match thing:
        case _ if thing is None or type(thing) in (bool, int, float, str):
            return thing
        case _ if id(thing) in positions:
            kind, fields = "held", [positions[id(thing)]]
        case _ if type(thing) in (list, tuple):
            return [_plain(item, positions) for item in thing]
        case dict():
            kind, fields = "dict", [list(thing.items())]
        case dtypes.DType():
            kind, fields = "dtype", [thing.name]
        case type() if vars(errors)[thing.__name__] is thing:
            kind, fields = "error", [thing.__name__]
        case Index():
            kind, fields = "Index", [thing.terms, thing.constant]
        case Register():
            kind, fields = "size", [thing.age, thing.least, thing.most]
        case _ if _RECORDS[type(thing).__name__] is type(thing):
            kind, fields = type(thing).__name__, list(thing)
        case _:
            raise LookupError
    return {kind: _plain(fields, positions)}


def recall(key: str, regions: Sequence[Region]) -> Recipe | None:
    if (text := cache.read(key, ".json")) is None:
        return None
    makers: dict[str, Any] = _RECORDS | {
        "held": _held_by(regions).__getitem__,
        "dict": dict,
        "dtype": dtypes.as_dtype,
        "error": vars(errors).__getitem__,
        "Index": Index,
        "size": functools.cache(lambda _, least, most: Register(dtypes.int64, 1, least, most)),
    }

    def made(item: Any) -> Any:
        if isinstance(item, dict):
            ((kind, fields),) = item.items()
            return makers[kind](*made(fields))
        return tuple(map(made, item)) if isinstance(item, list) else item

    recipe: Recipe = made(json.loads(text))
    return recipe
