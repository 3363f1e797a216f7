"""`autodiff run`: sets a program up as Python itself would, and runs it as `__main__`."""

from __future__ import annotations

import builtins
import importlib.util
import os
import pkgutil
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType, TracebackType
from typing import Any

from autodiff.api import namespaces
from autodiff.base import left_out
from autodiff.cli import aliasing

_PLUMBING = (__name__, aliasing.__name__, left_out.__name__, namespaces.__name__)
_IMPORT_MACHINERY = "<frozen importlib."

# CPython uses its own __main__ after it has reported an error, and crashes if that was freed.
_LAUNCHER = sys.modules.get("__main__")


class CannotRun(Exception):
    """There is no such program. `status` is what Python exits with in that case."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def run(program: str, arguments: list[str], *, is_module: bool = False) -> None:
    """Run a script, a folder or archive with a `__main__.py`, "-" for stdin, or a module."""
    aliasing.install_as_tensorflow()
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    # multiprocessing finds the classes of its workers' results under the second name.
    sys.modules["__main__"] = sys.modules["__mp_main__"] = main
    sys.argv[:] = [program, *arguments]
    try:
        code = _module(program, main) if is_module else _script(program, main)
        exec(code, vars(main))
    except (SystemExit, CannotRun):
        raise
    except BaseException as error:
        # Python still reports the error and picks the exit status, which for Ctrl-C is a signal.
        _report_without_our_frames(error)
        raise


def _search_first(folder: str, *, always: bool = False) -> None:
    """Put the program's folder in the place of the one that Python chose for our own command."""
    if not sys.flags.safe_path:
        sys.path[0] = folder
    elif always:
        sys.path.insert(0, folder)


def _script(name: str, main: ModuleType) -> CodeType:
    if name == "-":
        _search_first("")
        vars(main).update(__file__="<stdin>", __cached__=None)
        return compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True)
    path = os.getcwd() if name == "." else os.path.join(os.getcwd(), name)
    if (importer := pkgutil.get_importer(path)) is not None:
        _search_first(path, always=True)
        return _from_spec(
            importer.find_spec("__main__"), main, f"can't find '__main__' module in {path!r}"
        )
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        cause = f"[Errno {error.errno}] {error.strerror}"
        raise CannotRun(f"can't open file {path!r}: {cause}", 2) from None
    _search_first(os.path.dirname(os.path.realpath(path)))
    is_compiled = path.endswith(".pyc") or source.startswith(importlib.util.MAGIC_NUMBER)
    loader: Any = (SourcelessFileLoader if is_compiled else SourceFileLoader)("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    # Given bytes, `compile` honours a declared encoding and a byte-order mark.
    return (
        loader.get_code("__main__")
        if is_compiled
        else compile(source, path, "exec", dont_inherit=True)
    )


def _module(name: str, main: ModuleType) -> CodeType:
    _search_first(os.getcwd())
    spec = _find(name)
    if spec is not None and spec.submodule_search_locations is not None:
        name = f"{name}.__main__"
        spec = _find(name)
    code = _from_spec(spec, main, f"No module named {name}")
    sys.argv[0] = str(main.__file__)
    return code


def _find(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name) if name and not name.startswith(".") else None
    except ModuleNotFoundError as error:
        # An import that fails inside one of the program's packages deserves its traceback.
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise


def _from_spec(spec: Any, main: ModuleType, complaint: str) -> CodeType:
    code: CodeType | None = spec and spec.loader and spec.loader.get_code(spec.name)
    if code is None:
        raise CannotRun(complaint, 1)
    vars(main).update(
        __file__=spec.origin,
        __cached__=spec.cached,
        __loader__=spec.loader,
        __package__=spec.parent,
        __spec__=spec,
    )
    return code


def _report_without_our_frames(error: BaseException) -> None:
    hook, kept = sys.excepthook, _programs_frames(error.__traceback__)

    def report(kind: type[BaseException], raised: BaseException, _: Any) -> None:
        sys.excepthook, sys.last_traceback = hook, kept
        hook(kind, raised.with_traceback(kept), kept)

    sys.excepthook = report


def _programs_frames(first: TracebackType | None) -> TracebackType | None:
    """Drop the frames that start the program, and those that refuse a name that is left out."""
    entries, kept = [], None
    while first is not None:
        entries.append(first)
        first = first.tb_next
    for entry in reversed(entries):
        frame = entry.tb_frame
        is_machinery = frame.f_code.co_filename.startswith(_IMPORT_MACHINERY)
        if not is_machinery and frame.f_globals.get("__name__") not in _PLUMBING:
            kept = TracebackType(kept, frame, entry.tb_lasti, entry.tb_lineno)
    return kept
