"""Describes the public API, and compares it with the list in public_api.txt.

`python -m tests.public_api` renews the list after an addition. It refuses to record a break.

An entry is a name, then " :: " and what it is. `tf.draw().save` is a member of what `tf.draw`
returns, and `tf.Variable.__add__` an operator.
"""

import argparse
import ast
import enum
import functools
import inspect
import operator
import re
import sys
from pathlib import Path
from types import ModuleType

import autodiff as tf
from autodiff.cli import main

LIST = Path(__file__).with_suffix(".txt")
RENEW = "python -m tests.public_api"

OPERATORS = {
    f"__{side}{name.strip('_')}__"
    for name in [*operator.__all__, "bool", "enter", "exit", "iter", "len", "next"]
    for side in ("", "r")
}
HOOKS = """
    __call__ _repr_html_ _repr_svg_ _create_slots _zeros_slot _get_or_make_slot _prepare _finish
    _get_or_make_slot_with_initializer _create_non_slot_variable _apply_dense _apply_sparse
    _resource_apply_dense _resource_apply_sparse _serialize_to_tensors _restore_from_tensors
    _gather_saveables_for_checkpoint _track_trackable
"""
"""Members that the manual offers, though they start with an underscore."""
BASES = "Layer OpError Optimizer RNNCell SaveableObject Session Trackable"
"""Classes that programs test for with `isinstance`."""
MADE_BY_THE_LIBRARY = "CompiledFunction DType Dataset Iterator Operation Sparsity Tensor"
"""Classes whose constructors are not public."""


def described():
    """A dict from each public name to what it is."""
    entries = dict([*namespace("tf", tf), *command("autodiff", main._parser())])
    return dict(sorted(entries.items()))


def namespace(path, module):
    for name in (name for name in dir(module) if not name.startswith("_")):
        value, inner = getattr(module, name), f"{path}.{name}"
        if value is tf or value is tf.flags:
            yield inner, "the same as tf" if value is tf else "Abseil's flags"
        elif isinstance(value, ModuleType):
            yield inner, "namespace"
            yield from namespace(inner, value)
        elif inspect.isclass(value):
            yield from public_class(inner, value)
        elif callable(value):
            yield from function(inner, value)
        else:
            yield inner, f"constant {spelled(value)}"


def public_class(path, cls):
    own = [base for base in cls.__mro__ if is_ours(base)]
    is_built = cls.__name__ not in MADE_BY_THE_LIBRARY.split() and not issubclass(cls, enum.Enum)
    has_constructor = any({"__init__", "__new__"} & vars(base).keys() for base in own)
    yield path, f"class{parameters(cls)}" if is_built and has_constructor else "class"
    for base in cls.__mro__[1:-1]:
        if base.__module__ == "builtins" or base.__name__ in BASES.split():
            yield f"{path} is a {base.__name__}", "base"
    yield from members(path, cls)


@functools.cache
def public_classes():
    modules, found = [tf], set()
    for module in modules:
        for value in (getattr(module, name) for name in dir(module) if name[0] != "_"):
            if inspect.isclass(value):
                found.add(value)
            elif isinstance(value, ModuleType) and value not in [*modules, tf.flags]:
                modules.append(value)
    return found


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "autodiff"


def members(path, cls, around=()):
    """What the library's own classes define: the rest differs between versions of Python."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in defined_in(base)}
    for name in names:
        value, inner = inspect.getattr_static(cls, name, None), f"{path}.{name}"
        if name.startswith("_") and name not in HOOKS.split():
            if name in OPERATORS and inspect.isfunction(value):
                yield inner, "operator"
        elif isinstance(value, classmethod | staticmethod):
            yield from function(inner, getattr(cls, name), (*around, cls))
        elif inspect.isfunction(value):
            yield from function(inner, value.__get__(cls), (*around, cls))
        elif inspect.isclass(value) and is_ours(value):
            yield from public_class(inner, value)
        elif name.isupper():
            yield inner, f"constant {spelled(getattr(cls, name))}"
        else:
            yield inner, "attribute"


@functools.cache
def defined_in(cls):
    """The members of a class, with the fields of its records and what its methods set on `self`."""
    names = {*vars(cls), *inspect.get_annotations(cls), *vars(cls).get("_FIELDS", ())}
    for statement in classes_of(cls.__module__).get(cls.__name__, ()):
        names |= {
            node.attr
            for node in ast.walk(statement)
            if isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Store)
            and getattr(node.value, "id", None) == "self"
        }
    return names


@functools.cache
def classes_of(module):
    tree = ast.parse(Path(sys.modules[module].__file__).read_text("utf-8"))
    return {node.name: node.body for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}


def function(path, value, around=()):
    yield path, f"function{parameters(value)}"
    plain = inspect.unwrap(getattr(value, "__func__", value))
    for word in re.findall(r"\w+", str(inspect.get_annotations(plain).get("return", ""))):
        result = getattr(plain, "__globals__", {}).get(word)
        is_hidden = inspect.isclass(result) and is_ours(result) and result not in public_classes()
        if is_hidden and result not in around:
            yield from members(f"{path}()", result, around)


class Text(str):
    __repr__ = str.__str__


def parameters(value):
    """The signature, without annotations, and with names for `*` and `**` that never change."""
    plain = []
    for p in inspect.signature(value).parameters.values():
        name = {p.VAR_POSITIONAL: "args", p.VAR_KEYWORD: "kwargs"}.get(p.kind, p.name)
        default = p.empty if p.default is p.empty else Text(spelled(p.default))
        plain.append(inspect.Parameter(name, p.kind, default=default))
    return str(inspect.Signature(plain))


def spelled(value):
    """An expression for a default or a constant, which holds no address and no private name."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, tuple | list):
        return repr(type(value)(Text(spelled(item)) for item in value))
    if type(value) in (bool, int, float, str, bytes, type(None), tf.DType):
        return repr(value)
    name = getattr(value, "__name__", None) or f"{type(value).__name__}()"
    return name if name[0].isalpha() else "..."


def command(path, parser):
    yield path, "command"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from command(f"{path} {name}", inner)
            continue
        for flag in action.option_strings or [action.dest]:
            yield f"{path} {flag}", "switch" if action.nargs == 0 else "argument"
            yield from ((f"{path} {flag} {choice}", "choice") for choice in action.choices or ())


def breaks(old, new):
    """One line for each promise of the entries `old` that the entries `new` do not keep."""
    return [
        f"{name} is gone" if name not in new else f"{name} was {was}, and is {new[name]}"
        for name, was in old.items()
        if name not in new or not (was == new[name] or takes_every_call(was, new[name]))
    ]


def takes_every_call(old, new):
    """Whether a signature has only gained optional parameters, in places that no call used."""
    (old_kind, _, old_text), (new_kind, _, new_text) = old.partition("("), new.partition("(")
    if old_kind != new_kind or old_kind not in ("class", "function") or not new_text:
        return False
    before, after = parsed(old_text or ")"), parsed(new_text)
    for name, (place, default) in before.items():
        if name not in after:
            return False
        if place not in (None, after[name][0]) or default not in (None, after[name][1]):
            return False
    return all(default for name, (_, default) in after.items() if name not in before)


def parsed(text):
    """For each parameter, its position unless it is keyword-only, and its default if it has one."""
    given = ast.parse(f"def f({text}: pass").body[0].args
    ordered = [f"{a.arg}/" for a in given.posonlyargs] + [a.arg for a in given.args]
    defaults = [None] * (len(ordered) - len(given.defaults)) + given.defaults
    found = {name: (place, defaults[place]) for place, name in enumerate(ordered)}
    found |= {a.arg: (None, d) for a, d in zip(given.kwonlyargs, given.kw_defaults, strict=True)}
    found = {name: (place, d and ast.unparse(d)) for name, (place, d) in found.items()}
    if given.vararg:
        found["*"] = (len(ordered), "()")
    if given.kwarg:
        found["**"] = (None, "{}")
    return found


def read(path=LIST):
    return dict(line.split(" :: ") for line in path.read_text("utf-8").splitlines())


def renew(entries, path=LIST):
    if broken := breaks(read(path), entries):
        raise SystemExit("\n".join(["The list is unchanged, since this is a break:", *broken]))
    path.write_text("".join(f"{name} :: {what}\n" for name, what in entries.items()), "utf-8")


if __name__ == "__main__":
    renew(described())
