"""Makes a module a public namespace, such as `tf.train`, with names that load on first use."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from autodiff.base.left_out import missing_module, missing_name

_HOMES: dict[str, str] = {}
"""For each public path, such as `autodiff.nn`, the module under `autodiff.api` that has it."""


def publish(module: str, on_first_use: dict[str, str] | None = None, modules: str = "") -> None:
    """Give the module its public name, `__all__`, `__dir__` and `__getattr__`.

    The import of a public path does this. Only a module with names that load on first use calls
    it itself, last.

    Without an `__all__` of its own, it offers all that is ours and has no leading underscore.

    `on_first_use` has, for a module under `autodiff`, the names to take from it, and `modules`
    the namespaces directly under this one. Type checkers cannot read these, so the caller also
    imports them under `TYPE_CHECKING`. Such a module must add nothing to the op library.
    """
    itself = sys.modules[module]
    scope = vars(itself)
    namespace = scope["__name__"] = module.replace(".api", "", 1)
    homes = {name: home for home, names in (on_first_use or {}).items() for name in names.split()}
    children = {name: f"{namespace}.{name}" for name in modules.split()}
    _HOMES.update({path: path.replace(".", ".api.", 1) for path in children.values()})

    def load(name: str) -> Any:
        if name in children:
            return importlib.import_module(children[name])
        if name not in homes:
            missing_name(name, itself)
        home = importlib.import_module(f"autodiff.{homes[name]}")
        return scope.setdefault(name, getattr(home, name))

    public = scope.setdefault("__all__", sorted({*_loaded(scope), *homes, *children}))
    for name in public:
        if isinstance(member := scope.get(name), ModuleType):
            # So `from autodiff.nn.rnn_cell import ...` works, wherever that module's file is.
            sys.modules.setdefault(f"{namespace}.{name}", member)
            _published(member)
    scope["__getattr__"] = load
    scope["__dir__"] = lambda: [*public, *(name for name in scope if name.startswith("__"))]


def _published(module: ModuleType) -> ModuleType:
    if "__dir__" not in vars(module):
        publish(module.__name__)
    return module


class _PublicPaths:
    """An import hook that answers each path in `_HOMES` with the module at its home."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in _HOMES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, blank: ModuleType) -> None:
        sys.modules[blank.__name__] = _published(importlib.import_module(_HOMES[blank.__name__]))


sys.meta_path.insert(0, _PublicPaths())


def small_namespace(name: str, **members: Any) -> ModuleType:
    """A public namespace that has no file of its own."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    return _published(module)


def namespace_at(path: str) -> ModuleType | None:
    """The module of ours that a path of attributes, such as "nn.rnn_cell", leads to."""
    found = sys.modules["autodiff"]
    for name in filter(None, path.split(".")):
        child = getattr(found, name, None)
        if not isinstance(child, ModuleType) or child.__name__.partition(".")[0] != "autodiff":
            return None
        found = child
    return found


class Alias(_PublicPaths):
    """An import hook that answers every import below `root`, with the module that `find` gives.

    `find` gets the rest of the path. Nothing is loaded twice, so a program may mix the two names.
    """

    def __init__(self, root: str, find: Callable[[str], ModuleType | None]) -> None:
        self.prefix = f"{root}."
        self.find = find

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(self.prefix):
            return None
        inner = name.removeprefix(self.prefix)
        if (module := self.find(inner)) is None:
            raise missing_module(f"tensorflow.{inner}")
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=module)

    def exec_module(self, blank: Any) -> None:
        module = sys.modules[blank.__name__] = blank.__spec__.loader_state
        # Python asks the hooks about a submodule only if its parent has a path.
        vars(module).setdefault("__path__", [])


def _loaded(scope: dict[str, Any]) -> list[str]:
    """The public names so far, less imports from other libraries, and a package's submodules."""

    def is_offered(name: str, value: Any) -> bool:
        if not isinstance(value, ModuleType):
            return str(getattr(value, "__module__", "autodiff")).startswith("autodiff")
        is_submodule = value.__spec__ and value.__name__ == f"{scope['__name__']}.{name}"
        return value.__name__.startswith("autodiff") and not is_submodule

    return [name for name, value in scope.items() if name[0] != "_" and is_offered(name, value)]
