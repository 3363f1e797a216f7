"""Finds the syntax of a function, and makes sure that it is what the function was compiled from."""

from __future__ import annotations
import __future__

import ast
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


@functools.lru_cache(maxsize=64)
def _compiled(text: str, flags: int) -> list[CodeType]:
    with warnings.catch_warnings(action="ignore"):
        return list(codes_in(compile(text, "", "exec", flags, dont_inherit=True)))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _is_at(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(x.lineno for x in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not (
        isinstance(node, ast.Lambda)
        and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
    ):
        return False
    body = node.body
    spans = [x for x in code.co_positions() if x[2] is not None and (x[2], x[3]) != (0, 0)]
    inside = [
        (body.lineno, body.col_offset) <= (x[0], x[2])
        and (x[1], x[3]) <= (body.end_lineno, body.end_col_offset)
        for x in spans
    ]
    return any(inside)


def _facts(code: CodeType) -> set[Any]:
    parts = [(*x.co_names, *x.co_varnames, *x.co_consts) for x in codes_in(code)]
    return {repr(x) for part in parts for x in part if not isinstance(x, CodeType)}


def _is_current(code: CodeType, text: str) -> bool:
    """A file may have been edited since it was imported. A notebook's cell cannot be."""
    entry: Any = linecache.cache.get(code.co_filename, (0, None))
    if entry[1] is None:
        return True
    flags = code.co_flags & __future__.annotations.compiler_flag
    same_place = [
        x
        for x in _compiled(text, flags)
        if (x.co_name, x.co_firstlineno) == (code.co_name, code.co_firstlineno)
    ]
    if any("@pytest_ar" in x.co_names for x in codes_in(code)):  # It has rewritten the assertions.
        return any(_facts(x) - {"'AssertionError'"} <= _facts(code) for x in same_place)
    return code in same_place


def syntax_of(code: CodeType, scope: dict[str, Any]) -> Definition | None:
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, scope))
    if not text or (tree := _parsed(text)) is None or not _is_current(code, text):
        return None
    found: list[Any] = [node for node in ast.walk(tree) if _is_at(node, code)]
    # A lambda that holds another spans that one's code too, and is met first.
    names = code.co_varnames[: code.co_argcount]
    fitting = [
        x for x in found if tuple(a.arg for a in (*x.args.posonlyargs, *x.args.args)) == names
    ]
    depth = (
        sum(x.co_name == "<lambda>" for x in codes_in(code)) if code.co_name == "<lambda>" else 0
    )
    exact = [
        x
        for x in fitting
        if not depth or sum(isinstance(y, ast.Lambda) for y in ast.walk(x.body)) == depth - 1
    ]
    return exact[0] if len(exact) == 1 else None
