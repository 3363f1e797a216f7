"""Turns `return`, `break` and `continue` into flags, so that every block runs to its end.

What follows a statement that may set a flag runs under a test of that flag. A block can then be a
function of its own, and a flag that depends on the data is staged as any variable is.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence
from typing import Any

from autodiff.tracing.conversion.scopes import SCOPES, holds, in_scope

RESULT, RETURNED = "_ad_result", "_ad_returned"
STOPS = "stops"
"""The attribute of a loop's node that lists the flags which end it."""
IS_UNLIKELY = "is_unlikely"
"""The attribute that marks the end of a function which returns values before it."""
Block = list[ast.stmt]
_EXITS = (ast.Return, ast.Break, ast.Continue)


def _assigned(name: str, value: Any, at: ast.AST) -> ast.stmt:
    value = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), at)


def _unless(flags: set[str], block: Block) -> Block:
    if not (flags and block):
        return block
    tests: list[ast.expr] = [ast.Name(name, ast.Load()) for name in sorted(flags)]
    test = ast.BoolOp(ast.Or(), tests) if len(tests) > 1 else tests[0]
    guarded = ast.copy_location(ast.If(ast.UnaryOp(ast.Not(), test), block, []), block[0])
    guarded.col_offset = guarded.end_col_offset = 0  # Its site is not that of its first statement.
    guarded.end_lineno = guarded.lineno
    return [guarded]


def _always_leaves(block: Sequence[ast.stmt]) -> bool:
    match block[-1] if block else None:
        case ast.If(_, body, otherwise):
            return _always_leaves(body) and _always_leaves(otherwise)
        case ast.While(ast.Constant(value), body):
            return bool(value) and not holds(body, ast.Break)
        case last:
            return isinstance(last, (*_EXITS, ast.Raise))


def can_lower(body: Block) -> bool:
    """A generator keeps its own control flow. So does an exit from `finally`, which ends errors."""
    finals = [x for node in in_scope(body) for x in getattr(node, "finalbody", ())]
    return not holds(body, ast.Yield, ast.YieldFrom, ast.Await) and not holds(finals, *_EXITS)


def without_exits(body: Block) -> Block:
    """The body of a function. A `return` stays only as its last statement."""
    returns_early = holds([x for x in body if not isinstance(x, ast.Return)], ast.Return)
    if not returns_early:
        return _Lowering(False).block(body, None)[0]
    ending = ast.copy_location(ast.Return(), body[-1])
    gives_values = any(x.value for x in in_scope(body) if isinstance(x, ast.Return))
    setattr(ending, IS_UNLIKELY, gives_values)
    ended = body if _always_leaves(body) else [*body, ending]
    last = ast.copy_location(ast.Return(ast.Name(RESULT, ast.Load())), body[-1])
    return [_assigned(RETURNED, False, body[0]), *_Lowering(True).block(ended, None)[0], last]


class _Lowering:
    def __init__(self, lowers_returns: bool) -> None:
        self._lowers_returns, self._numbers = lowers_returns, itertools.count()

    def block(self, block: Block, loop: int | None) -> tuple[Block, set[str]]:
        """The new block, and the flags that it may set."""
        done: Block = []
        for position, statement in enumerate(block):
            rest = block[position + 1 :]
            if isinstance(statement, ast.If) and rest and holds([statement], *_EXITS):
                sides = [statement.body, statement.orelse]
                if any(map(_always_leaves, sides)):  # Then the other side needs no test.
                    sides[_always_leaves(statement.body)].extend(rest)
                    rest = []
            new, flags = self._statement(statement, loop)
            done += new
            if flags or not rest:
                following, more = self.block([] if isinstance(statement, _EXITS) else rest, loop)
                return done + _unless(flags, following), flags | more
        return done, set()

    def _statement(self, node: ast.stmt, loop: int | None) -> tuple[Block, set[str]]:
        match node:
            case ast.Return(value) if self._lowers_returns:
                setattr(
                    last := _assigned(RETURNED, True, node),
                    IS_UNLIKELY,
                    getattr(node, IS_UNLIKELY, False),
                )
                return [_assigned(RESULT, value, node), last], {RETURNED}
            case ast.Break() | ast.Continue():
                flag = f"_ad_{type(node).__name__.lower()}_{loop}"
                return [_assigned(flag, True, node)], {flag}
            case ast.For() | ast.While():
                return self._loop(node, loop)
        flags: set[str] = set()
        for owner in (
            ()
            if isinstance(node, SCOPES)
            else [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        ):
            for name in ("body", "orelse", "finalbody"):
                if inner := getattr(owner, name, None):
                    new, own = self.block(inner, loop)
                    is_after_try = name == "orelse" and not isinstance(node, ast.If)
                    setattr(owner, name, _unless(flags, new) if is_after_try else new)
                    flags = flags | own
        return [node], flags

    def _loop(self, node: ast.For | ast.While, outer: int | None) -> tuple[Block, set[str]]:
        number = next(self._numbers)
        broke, skipped = f"_ad_break_{number}", f"_ad_continue_{number}"
        body, flags = self.block(node.body, number)
        otherwise, later = self.block(node.orelse, outer)
        node.body, node.orelse = [_assigned(skipped, False, node)] * (skipped in flags) + body, []
        stops = flags - {skipped}
        setattr(node, STOPS, sorted(stops))
        before = [_assigned(broke, False, node)] * (broke in flags)
        return [*before, node, *_unless(stops, otherwise)], (stops - {broke}) | later
