"""Each name that TensorFlow has too is here under all its spellings, with the same parameters."""

import enum
import functools
import inspect
import re

import pytest

pytest.importorskip("tensorflow", reason="TensorFlow is not installed; run `make conformance`")

import tensorflow.compat.v1 as theirs

import autodiff as ours
from autodiff.ops.base.calling import LEGACY_KEYWORDS
from tests import public_api

pytestmark = pytest.mark.filterwarnings("ignore")

REFUSED = """
    accept_options bad_indices_policy import_scope layout options
    output_signature skip_gradients_aggregation synchronous
    use_own_namescope_for_non_slot_vars use_unbounded_threadpool variable_def
"""
"""Keywords that the manual lists as left out. A parameter after one is passed by name."""

OTHER_DEFAULTS = """
    aggregation dilations out_type synchronization use_locking get_local_variable:trainable
    layers.flatten:data_format logical_xor:name
    numpy_function:func numpy_function:inp numpy_function:Tout
"""
"""Parameters whose default is written otherwise, to the same effect."""

FUNCTIONS = [
    name.removeprefix("tf.")
    for name, what in public_api.described().items()
    if what.startswith(("function(", "class("))
    and not re.search(r"\(\)|\._[a-z]|SaveSliceInfo", name)
]
"""All but the members of results, and hooks, which are called by position."""


def found(library, name):
    return functools.reduce(
        lambda owner, part: getattr(owner, part, None), name.split("."), library
    )


def spellings(function):
    """The names under which TensorFlow exports it. A subclass does not take its base's."""
    return set(getattr(function, "__dict__", {}).get("_tf_api_names_v1", ()))


def test_a_function_answers_to_each_of_its_spellings():
    assert spellings(theirs.log) == {"log", "math.log"}
    wanted = {other for name in FUNCTIONS for other in spellings(found(theirs, name))}
    assert [name for name in sorted(wanted) if not found(ours, name) and "keras" not in name] == []


def parameters(function):
    function = function.__init__ if inspect.isclass(function) else function
    listed = inspect.signature(function).parameters.values()
    return [p for p in listed if p.name not in ("self", "cls", "instance")]


def plain(default):
    """A default in a form that both libraries share, or None for an initializer or the like."""
    if isinstance(default, enum.Enum):
        return default.name.lower()
    if isinstance(default, ours.DType | theirs.DType):
        return default.name
    if isinstance(default, list | tuple):
        return default[0] if len(set(default)) == 1 else tuple(default)
    is_plain = default is inspect.Parameter.empty or isinstance(default, int | float | str)
    return default if is_plain else None


def differences(name, function, reference):
    """What a call that TensorFlow takes would meet here."""
    own = parameters(function)
    by_name = {p.name: p for p in own}
    is_open = any(p.kind is p.VAR_KEYWORD for p in own)
    is_in_order = True
    for place, p in enumerate(parameters(reference)):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            continue
        if p.name not in by_name:
            is_renamed = not by_name.keys().isdisjoint(LEGACY_KEYWORDS.get(p.name, ()))
            is_in_order &= is_renamed and p.default is p.empty
            if not (is_open or is_renamed or p.name in REFUSED.split()):
                yield f"no {p.name}"
            continue
        mine = by_name[p.name]
        is_moved = mine.kind is p.KEYWORD_ONLY or own.index(mine) != place
        if is_in_order and p.kind is not p.KEYWORD_ONLY and is_moved:
            yield f"{p.name} is not at {place}"
        is_excused = not {p.name, f"{name}:{p.name}"}.isdisjoint(OTHER_DEFAULTS.split())
        if not is_excused and p.default is not p.empty and plain(mine.default) != plain(p.default):
            yield f"{p.name}={mine.default!r}, not {p.default!r}"


def test_parameters_have_the_same_names_order_and_defaults():
    # Keras gives a class the base for graphs only once a graph has had such a layer.
    with theirs.Graph().as_default():
        theirs.keras.layers.Dense(1)
    seen, different = set(), {}
    for name in FUNCTIONS:
        function, reference = found(ours, name), found(theirs, name)
        is_python = inspect.isroutine(reference) and hasattr(reference, "__code__")
        if (is_python or inspect.isclass(reference)) and (function, reference) not in seen:
            seen.add((function, reference))
            if listed := list(differences(name, function, reference)):
                different[name] = listed
    assert len(seen) > 500
    assert different == {
        "constant_initializer.__call__": ["no verify_shape"],
        "keras.layers.Dense.add_weight": ["no partitioner"],
        "layers.BatchNormalization.call": ["no mask"],
    }
