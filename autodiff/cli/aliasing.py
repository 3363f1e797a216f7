"""Makes `import tensorflow` give this library.

`tensorflow.x.y` is the very module that `autodiff.x.y` is as an attribute, so nothing is loaded
twice, and a script may mix the two names.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

from autodiff.api import version
from autodiff.api.namespaces import Alias, namespace_at
from autodiff.base import left_out
from autodiff.cli import private_paths


def install_as_tensorflow() -> None:
    """Make `tensorflow` and its submodules import as this library, in this process.

    Workers of `multiprocessing` follow suit. `__version__` becomes that of TensorFlow 1's last
    release, for the scripts that check it. Calling this again does nothing.
    """
    library = sys.modules["autodiff"]
    present = sys.modules.get("tensorflow")
    if present is library:
        return
    if present is not None:
        raise RuntimeError(
            "TensorFlow itself is imported already, and cannot be replaced. Restart Python, and "
            "call install_as_tensorflow() before any `import tensorflow`."
        )
    sys.modules["tensorflow"] = library
    vars(library)["__version__"] = version.VERSION
    sys.meta_path.insert(0, Alias("tensorflow", _module_at))
    # `from tensorflow import x` looks for the submodule under the module's own name.
    sys.meta_path.append(Alias("autodiff", _module_at))
    # TensorBoard would take us for TensorFlow, and use its file ops, unless this module exists.
    sys.modules["tensorboard.compat.notf"] = ModuleType("tensorboard.compat.notf")
    _install_in_workers()


def _module_at(path: str) -> ModuleType | None:
    module = namespace_at(private_paths.MODULES.get(path, path))
    if module is None and private_paths.is_package(path):
        return _private_package(f"tensorflow.{path}")
    return module


def _private_package(name: str) -> ModuleType:
    def submodule(child: str) -> ModuleType:
        inner = f"{name}.{child}".removeprefix("tensorflow.")
        if inner not in private_paths.MODULES and not private_paths.is_package(inner):
            raise AttributeError(left_out.missing_module(f"{name}.{child}").msg, name=child)
        return importlib.import_module(f"{name}.{child}")

    package = ModuleType(name)
    vars(package).update(__getattr__=submodule, __path__=[])
    return sys.modules.setdefault(name, package)


class _Installer:
    """Installs the alias in the process that unpickles it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return install_as_tensorflow, ()


def _install_in_workers() -> None:
    """A worker that is not forked imports the script again, after it unpickles some settings."""
    import multiprocessing.spawn

    settings = multiprocessing.spawn.get_preparation_data
    vars(multiprocessing.spawn)["get_preparation_data"] = lambda *args, **kwargs: {
        **settings(*args, **kwargs),
        "autodiff": _Installer(),
    }
    if "forkserver" in multiprocessing.get_all_start_methods():
        # The server gets no settings, so it must leave the script for its workers to import.
        multiprocessing.set_forkserver_preload([])
