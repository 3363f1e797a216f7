"""A function's converted twin. It keeps the file and the lines, so tracebacks read as usual."""

from __future__ import annotations

import ast
import builtins
import copy
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from autodiff.tracing.conversion.expressions import RUNTIME
from autodiff.tracing.conversion.source import syntax_of
from autodiff.tracing.conversion.statements import BLOCK, NAMES, Statements
from autodiff.tracing.libraries import NUMERICAL, is_users, package_of
from autodiff.tracing.outside import ATTRIBUTE, CLOSURE, ENTRY, Field, outside
from autodiff.tracing.prologue import MISSING
from autodiff.tracing.trace import current

_CODES: dict[tuple[CodeType, str], CodeType | None] = {}
_MOST_CODES = 4096


def _sees_its_frame(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id in ("locals", "globals", "eval", "exec")
    return isinstance(node, ast.Attribute) and node.attr in ("_getframe", "currentframe")


def _converted_code(code: CodeType, scope: dict[str, Any]) -> CodeType | None:
    if (node := syntax_of(code, scope)) is None or any(map(_sees_its_frame, ast.walk(node))):
        return None
    node = copy.deepcopy(node)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        node.decorator_list, node.type_params = [], []  # type: ignore[attr-defined, unused-ignore]
    if any(isinstance(x, ast.AsyncFunctionDef | ast.TryStar) for x in ast.walk(node)):
        return None
    owners = code.co_qualname.split(".")[:-1]
    classes = [
        x
        for x, after in zip(owners, [*owners[1:], ""], strict=False)
        if "<locals>" not in (x, after)
    ]
    new = Statements(classes[-1] if classes else None).visit(node)
    module = ast.Module(
        [new if isinstance(new, ast.stmt) else ast.copy_location(ast.Expr(new), node)], []
    )
    try:
        compiled = compile(_with_lines(module), code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return None
    return _renamed(next(x for x in compiled.co_consts if isinstance(x, CodeType)), code.co_name)


def _with_lines(module: ast.Module) -> ast.Module:
    ast.fix_missing_locations(module)
    nodes: Iterator[Any] = ast.walk(module)
    for node in nodes:  # A part that is moved may end after what now holds it.
        if hasattr(node, "lineno"):
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            node.end_lineno, node.end_col_offset = max(start, end)
    return module


def _renamed(code: CodeType, owner: str) -> CodeType:
    """A block has the name of its function. Its qualified name still tells what it is."""
    name = owner if code.co_name.startswith(BLOCK) else code.co_name
    constants = (_renamed(x, name) if isinstance(x, CodeType) else x for x in code.co_consts)
    return code.replace(co_name=name, co_consts=tuple(constants))


class Names(dict[str, Any]):
    """Stands as the builtins of a converted function, so that Python asks it for each global."""

    def __init__(self, function: FunctionType, runtime: ModuleType) -> None:
        super().__init__(
            {
                RUNTIME: runtime,
                "__build_class__": builtins.__build_class__,
                "__import__": self._import,
            }
        )
        self._function, self._is_users = function, is_users(function)
        self._cells = dict(
            zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        )

    def field(self, name: str) -> Field:
        if name in self._cells:
            return outside().field(CLOSURE, self._cells[name], name)
        return outside().field(ENTRY, self._function.__globals__, name)

    def __missing__(self, name: str) -> Any:
        if name == NAMES:
            return self
        if not self._is_users:
            return self._of_library(name)
        runtime, place = self[RUNTIME], self.field(name)
        if runtime.is_appending_to(place):
            return place
        value = place.get()
        if value is MISSING and (value := outside().field(ENTRY, builtins, name).get()) is MISSING:
            raise NameError(f"name '{name}' is not defined", name=name)
        return runtime.bound(value)

    def _of_library(self, name: str) -> Any:
        """NumPy's own names need no guards."""
        scope = self._function.__globals__
        if name in self._cells:
            return self._cells[name].cell_contents
        return scope[name] if name in scope else getattr(builtins, name)

    def __setitem__(self, name: str, value: Any) -> None:
        current().store(self.field(name), value)

    def __delitem__(self, name: str) -> None:
        self[name] = MISSING

    def _import(
        self, name: str, scope: Any = None, local: Any = None, wanted: Any = (), level: int = 0
    ) -> Any:
        module = __import__(name, self._function.__globals__, None, wanted, level)
        return _Imported(module) if wanted and package_of(module) not in NUMERICAL else module


class _Imported:
    """What `from module import name` takes its names from."""

    def __init__(self, module: ModuleType) -> None:
        self._ad_module = module

    def __getattr__(self, name: str) -> Any:
        if (value := outside().field(ATTRIBUTE, self._ad_module, name).get()) is MISSING:
            raise AttributeError(name)
        return value


def is_converted(function: FunctionType) -> bool:
    return isinstance(function.__globals__.get("__builtins__"), Names)


def converted(function: FunctionType) -> FunctionType | None:
    """Its twin for the current trace, or None if it has no source."""
    trace = current()
    if (key := (converted, function)) not in trace.memory:
        trace.memory[key] = _twin(function, trace.hooks)
    return trace.memory[key]  # type: ignore[no-any-return]


def _twin(function: FunctionType, runtime: ModuleType) -> FunctionType | None:
    if (key := (function.__code__, function.__code__.co_filename)) not in _CODES:
        if len(_CODES) > _MOST_CODES:
            _CODES.clear()
        _CODES[key] = _converted_code(function.__code__, function.__globals__)
    if (code := _CODES.get(key)) is None:
        return None

    def read(name: str) -> Any:
        is_guarded = is_users(function) and getattr(function, name)
        return (
            outside().field(ATTRIBUTE, function, name).get()
            if is_guarded
            else getattr(function, name)
        )

    read("__code__")
    # An op's line is the innermost that is not the library's, and NumPy's source counts as ours.
    module = (
        function.__globals__.get("__name__")
        if package_of(function) != "numpy"
        else "autodiff.numpy"
    )
    twin = FunctionType(
        code, {"__builtins__": Names(function, runtime), "__name__": module}, function.__name__
    )
    twin.__defaults__ = read("__defaults__")
    twin.__kwdefaults__ = read("__kwdefaults__")
    twin.__qualname__ = function.__qualname__
    return twin
