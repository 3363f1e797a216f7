"""Rewrites statements. The blocks of `if`, `while` and `for` become functions for `_ad_`."""

from __future__ import annotations

import ast
import copy
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from autodiff.tracing.conversion import exits, scopes
from autodiff.tracing.conversion.exits import Block
from autodiff.tracing.conversion.expressions import (
    RUNTIME,
    Expressions,
    hook,
    operator_name,
    pattern_of,
    place_of,
    signature,
    thunk,
)

NAMES = "_ad_names"
"""The mapping through which a converted function reaches its globals and its closure."""
BLOCK = "_ad_block_"


@dataclass
class _Function:
    local: set[str]
    outer: set[str] = field(default_factory=set)
    """The names that it declares to be of the world outside."""
    shared: set[str] = field(default_factory=set)
    """Those that it declares to be of a function around it, which is converted with it."""
    mentions: Counter[str] = field(default_factory=Counter)
    stages: bool = False


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


class Statements(Expressions):
    def __init__(self, class_name: str | None) -> None:
        self.class_name, self.checked = class_name, set()
        self._functions: list[_Function] = []
        self._numbers = itertools.count()

    @contextmanager
    def _inside(self, function: _Function, **changes: Any) -> Iterator[None]:
        outer = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        self._functions.append(function)
        yield
        self._functions.pop()
        vars(self).update(outer)

    def _block(self, block: Sequence[ast.stmt]) -> Block:
        new = (self.visit(statement) for statement in block)
        return [x for one in new for x in (one if isinstance(one, list) else [one])]

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        node.args = self.visit(node.args)
        with self._inside(_Function(set(scopes.parameters_of(node.args))), may_defer=True):
            node.body = self.visit(node.body)
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.args, node.returns = self.visit(node.args), None
        node.decorator_list = [hook("callee", self.visit(x)) for x in node.decorator_list]
        parameters, stages = scopes.parameters_of(node.args), exits.can_lower(node.body)
        body = exits.without_exits(node.body) if stages else node.body
        function = self._scope_of(body, parameters)
        function.stages, function.mentions = stages, scopes.mentions([node.args, *body])
        compound = [
            x
            for x in body
            if isinstance(x, ast.If | ast.For | ast.While | ast.Try | ast.With | ast.Match)
        ]
        self.checked |= scopes.bound_in(compound) | {
            x for one in ast.walk(node) if isinstance(one, ast.Nonlocal) for x in one.names
        }
        first = parameters[0] if parameters else self.first_parameter
        with self._inside(function, may_defer=True, first_parameter=first):
            # A bare annotation makes a name local, though only its blocks assign to it.
            own = sorted(function.local.difference(parameters))
            declared: Block = [
                ast.AnnAssign(ast.Name(x, ast.Store()), ast.Constant(0), None, 1) for x in own
            ]
            declared += [ast.Nonlocal(sorted(function.shared))] if function.shared else []
            node.body = [*declared, *self._block(body), ast.Pass()]
        return node

    def _scope_of(self, body: Block, parameters: list[str]) -> _Function:
        nonlocals = scopes.declared_in(body, ast.Nonlocal)
        shared = {x for x in nonlocals if any(x in one.local for one in self._functions)}
        outer = scopes.declared_in(body, ast.Global) | (nonlocals - shared)
        return _Function((scopes.bound_in(body) | set(parameters)) - outer - shared, outer, shared)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        with self._inside(_Function(set()), may_defer=False, class_name=node.name):
            self.generic_visit(node)
        return node

    def visit_Global(self, node: ast.AST) -> ast.AST:
        return ast.Pass()

    visit_Nonlocal = visit_Global

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._functions[-1].outer if self._functions else False:
            return ast.Subscript(_name(NAMES), ast.Constant(node.id), node.ctx)
        return super().visit_Name(node)

    def _noted(self, node: ast.stmt, new: ast.stmt) -> Block:
        """A variable of another function may be older than what is being staged."""
        shared = sorted(scopes.bound_in([node]) & self._functions[-1].shared)
        return [*(ast.Expr(hook("will_set", thunk(_name(x)))) for x in shared), new]

    def visit_Assign(self, node: ast.Assign) -> Block:
        value, first = self.visit(node.value), node.targets[0]
        pattern = pattern_of(first)
        if pattern and len(node.targets) == 1 and any(x is not None for x in pattern):
            value = hook("unpacked", value, pattern)
        elif pattern is not None and not isinstance(node.value, ast.Tuple):
            value = hook("iterable", value)
        elif isinstance(first, ast.Name):
            value = hook("named", value, first.id)
        if isinstance(first, ast.Tuple) and len(node.targets) == 1:
            names = [x.id for x in first.elts if isinstance(x, ast.Name)]
            is_plain = len(names) == len(first.elts)
            value = hook("each_named", value, " ".join(names)) if is_plain else value
        return self._noted(copy.copy(node), ast.Assign(list(map(self.visit, node.targets)), value))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if not self.may_defer:  # A dataclass reads its annotations.
            node.value = node.value and self.visit(node.value)
            return node
        return (
            ast.Pass()
            if node.value is None
            else self.visit_Assign(ast.Assign([node.target], node.value))
        )

    def visit_AugAssign(self, node: ast.AugAssign) -> Block:
        name, target = operator_name(node.op), node.target
        if isinstance(target, ast.Name):
            value = hook("in_place", name, self.visit(_name(target.id)), self.visit(node.value))
            value = hook("named", value, target.id)
            return self._noted(node, ast.Assign([self.visit(target)], value))
        place = self.visit(target)
        key = ast.Subscript(
            ast.Attribute(_name(RUNTIME), "KEY", ast.Load()), place.slice, ast.Load()
        )
        return [
            ast.Expr(hook("update", hook("fetch", place.value, key), name, self.visit(node.value)))
        ]

    def visit_Assert(self, node: ast.Assert) -> Any:
        error = ast.Call(_name("AssertionError"), [node.msg] if node.msg else [], [])
        raising = ast.copy_location(ast.Raise(ast.copy_location(error, node)), node)
        test = ast.copy_location(ast.UnaryOp(ast.Not(), node.test), node)
        return (
            self.visit(ast.copy_location(ast.If(test, [raising], []), node))
            if __debug__
            else ast.Pass()
        )

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:
            node.handlers[:0] = [ast.ExceptHandler(hook("uncaught"), None, [ast.Raise()])]
        return node

    def visit_withitem(self, node: ast.withitem) -> ast.AST:
        self.generic_visit(node)
        node.context_expr = hook("context", node.context_expr)
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        node.subject = hook("subject", self.visit(node.subject))
        for case in node.cases:
            case.guard, case.body = case.guard and self.visit(case.guard), self._block(case.body)
        return node

    def _facts(self, node: ast.If | ast.For | ast.While) -> tuple[Any, ...]:
        """Its place, the variables that it sets, and those of them that nothing else mentions."""
        function, own = self._functions[-1], scopes.mentions([node])
        names = sorted(scopes.bound_in([node]) & function.local)
        private = [x for x in names if own[x] == function.mentions[x]]
        return place_of(node), *(tuple(map(self.mangled, group)) for group in (names, private))

    def _as_function(
        self, facts: tuple[Any, ...], body: Block, *parameters: str
    ) -> ast.FunctionDef:
        names = [*facts[1], *sorted(self._functions[-1].shared)]
        declared: Block = [ast.Nonlocal(names)] if names else []
        name = f"{BLOCK}{next(self._numbers)}"
        return ast.FunctionDef(name, signature(*parameters), [*declared, *body, ast.Pass()], [])

    def _staging(self, name: str, facts: Any, blocks: list[ast.FunctionDef], *more: Any) -> Block:
        call = hook(name, facts, *(_name(x.name) for x in blocks), *more)
        # Python gives a call the line on which it ends, and that should be the header's.
        call.lineno = call.end_lineno = facts[0][0]
        call.col_offset = call.end_col_offset = facts[0][1]
        return [*blocks, ast.Expr(call)]

    def _stops(self, node: ast.For | ast.While) -> ast.expr:
        return thunk(ast.Tuple(list(map(_name, getattr(node, exits.STOPS))), ast.Load()))

    def visit_If(self, node: ast.If) -> Any:
        if not self._functions[-1].stages:
            return ast.If(
                self.condition(node.test), self._block(node.body), self._block(node.orelse)
            )
        facts, sides = self._facts(node), (node.body, node.orelse)
        raises = tuple(
            any(isinstance(x, ast.Raise) or getattr(x, exits.IS_UNLIKELY, False) for x in side[-1:])
            for side in sides
        )
        test = self.condition(node.test)
        return self._staging(
            "branch", facts, [self._as_function(facts, self._block(x)) for x in sides], test, raises
        )

    def visit_While(self, node: ast.While) -> Any:
        if not self._functions[-1].stages:
            return ast.While(
                self.condition(node.test), self._block(node.body), self._block(node.orelse)
            )
        facts = self._facts(node)
        test: ast.stmt = ast.copy_location(ast.Return(self.condition(node.test)), node)
        blocks = [self._as_function(facts, x) for x in ([test], self._block(node.body))]
        return self._staging("while_loop", facts, blocks, self._stops(node))

    def visit_For(self, node: ast.For) -> Any:
        if not self._functions[-1].stages:
            self.generic_visit(node)
            node.iter = self.items_for(node.target, node.iter)
            return node
        facts, items = self._facts(node), self.visit(node.iter)
        first = ast.copy_location(ast.Assign([node.target], _name("_ad_item")), node.target)
        body = self._as_function(facts, self._block([first, *node.body]), "_ad_item")
        return self._staging("for_loop", facts, [body], items, self._stops(node))
