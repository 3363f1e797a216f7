"""Which names a piece of syntax binds and uses."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all inside them, but for what is inside a function or a class."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, SCOPES):
            pending += ast.iter_child_nodes(node)


def holds(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in in_scope(nodes))


def _bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return name
        case ast.alias(name, asname):
            return asname or name.partition(".")[0]
        case ast.MatchMapping(rest=rest):
            return rest
    return getattr(node, "name", None)


def bound_in(nodes: Iterable[ast.AST]) -> set[str]:
    return set(filter(None, map(_bound_by, in_scope(nodes))))


def declared_in(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in in_scope(nodes) if isinstance(node, kind) for name in node.names}


def parameters_of(arguments: ast.arguments) -> list[str]:
    listed = [
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    ]
    return [x.arg for x in listed if x is not None]


def mentions(nodes: Iterable[ast.AST]) -> Counter[str]:
    """How often each name appears, at any depth."""
    found = (
        x.id if isinstance(x, ast.Name) else getattr(x, "arg", None)
        for node in nodes
        for x in ast.walk(node)
    )
    return Counter(filter(None, found))
