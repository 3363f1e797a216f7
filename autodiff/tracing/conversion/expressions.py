"""Rewrites expressions, so that each call, operator, attribute and item passes through `_ad_`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from autodiff.tracing.conversion.scopes import holds

RUNTIME = "_ad_"
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Mod: "mod",
    ast.FloorDiv: "floordiv",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Is: "is",
    ast.IsNot: "is_not",
    ast.In: "in",
    ast.NotIn: "not_in",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}
_TIED_TO_THEIR_FUNCTION = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
_CONSUMERS = ("sum", "min", "max", "list", "tuple", "sorted")
"""They take all of a generator at once, so it may as well be a list."""


def hook(name: str, *arguments: Any) -> ast.Call:
    given = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]
    return ast.Call(ast.Attribute(ast.Name(RUNTIME, ast.Load()), name, ast.Load()), given, [])


def signature(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(body: ast.expr) -> ast.Lambda:
    return ast.Lambda(signature(), body)


def operator_name(node: ast.AST) -> str:
    return _OPERATORS[type(node)]


def place_of(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def pattern_of(target: ast.expr) -> tuple[Any, ...] | None:
    """How a target nests. An ellipsis stands for its star."""
    if not isinstance(target, ast.Tuple | ast.List):
        return None
    return tuple(... if isinstance(x, ast.Starred) else pattern_of(x) for x in target.elts)


class Expressions(ast.NodeTransformer):
    checked: set[str]
    """The variables in which staging may leave something that is not a value."""
    class_name: str | None
    first_parameter: str | None = None
    may_defer = True
    """Whether a lambda sees the same names, which in the body of a class it does not."""

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        for one in new if isinstance(new, list) else [new]:
            if hasattr(node, "lineno") and not hasattr(one, "lineno"):
                ast.copy_location(one, node)
        return new

    def mangled(self, name: str) -> str:
        is_private = self.class_name and name.startswith("__") and not name.endswith("__")
        return f"_{(self.class_name or '').lstrip('_')}{name}" if is_private else name

    def _can_defer(self, *nodes: ast.AST) -> bool:
        return self.may_defer and not holds(nodes, *_TIED_TO_THEIR_FUNCTION)

    def condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth counts."""
        if isinstance(node, ast.BoolOp) and self._can_defer(node):
            return self._joined(node, self.condition)
        if isinstance(node, ast.BoolOp):
            return ast.copy_location(
                ast.BoolOp(node.op, list(map(self.condition, node.values))), node
            )
        return ast.copy_location(hook("truth", self.visit(node)), node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_checked = isinstance(node.ctx, ast.Load) and node.id in self.checked
        return hook("bound", node) if is_checked else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner, name = self.visit(node.value), self.mangled(node.attr)
        if isinstance(node.ctx, ast.Load):
            return hook("attribute", owner, name)
        return ast.Subscript(hook("Attributes", owner), ast.Constant(name), node.ctx)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return ast.Subscript(
            hook("Items", self.visit(node.value)), self.visit(node.slice), node.ctx
        )

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        value = self.visit(node.value)
        return ast.Starred(
            hook("iterable", value) if isinstance(node.ctx, ast.Load) else value, node.ctx
        )

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name("super"), [], []) if self.first_parameter:
                node.args = [
                    ast.Name(name, ast.Load()) for name in ("__class__", self.first_parameter)
                ]
            case ast.Call(ast.Name(name), [ast.GeneratorExp(element, clauses), *_]) if (
                name in _CONSUMERS
            ):
                node.args[0] = ast.copy_location(ast.ListComp(element, clauses), node.args[0])
            case ast.Call(ast.Name("print")):
                node.args = [self._shown_later(x) for x in node.args]
            case ast.Call(
                ast.Attribute(ast.Name() | ast.Attribute() as owner, "append"), [item], []
            ) if not isinstance(item, ast.Starred):
                return ast.Call(self._appender(owner), [self.visit(item)], [])
        self.generic_visit(node)
        return ast.Call(
            ast.copy_location(hook("callee", node.func), node), node.args, node.keywords
        )

    def _appender(self, owner: ast.Name | ast.Attribute) -> ast.expr:
        """A list from outside is not read for this, so that its growing does not spoil a guard."""
        if isinstance(owner, ast.Attribute):
            return hook("appender_in", self.visit(owner.value), self.mangled(owner.attr))
        return (
            hook("appender", thunk(self.visit(owner)))
            if self.may_defer
            else hook("callee", hook("attribute", owner, "append"))
        )

    def _shown_later(self, node: ast.expr) -> ast.expr:
        """An f-string that is only printed is formatted in the epilogue, and needs no guard."""
        if not isinstance(node, ast.JoinedStr):
            return node
        pieces = [
            ast.Tuple(
                [x.value, ast.Constant(x.conversion), x.format_spec or ast.Constant("")], ast.Load()
            )
            if isinstance(x, ast.FormattedValue)
            else x
            for x in node.values
        ]
        return ast.copy_location(_Finished(hook("Text", *map(self.visit, pieces))), node)

    def visit__Finished(self, node: _Finished) -> ast.expr:
        return node.value

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        node.value = hook("shown", node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return hook("binary", operator_name(node.op), self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return hook("negation", self.condition(node.operand))
        if isinstance(node.operand, ast.Constant):
            return node
        return hook("unary", operator_name(node.op), self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        names, first = tuple(map(operator_name, node.ops)), self.visit(node.left)
        can_defer, (second, *others) = (
            self._can_defer(*node.comparators[1:]),
            map(self.visit, node.comparators),
        )
        if not others:
            return hook("binary", names[0], first, second)
        if not can_defer:
            return ast.Compare(first, node.ops, [second, *others])
        return hook("chain", place_of(node), names, first, second, *map(thunk, others))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return self._joined(node, self.visit) if self._can_defer(node) else self.generic_visit(node)

    def _joined(self, node: ast.BoolOp, convert: Callable[[ast.expr], ast.expr]) -> ast.expr:
        name, result = (
            "both" if isinstance(node.op, ast.And) else "either",
            convert(node.values[-1]),
        )
        for position, value in reversed(list(enumerate(node.values[:-1]))):
            line, column = place_of(value) if hasattr(value, "lineno") else (0, position)
            result = hook(name, (line, column), convert(value), thunk(result))
        return result

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not self._can_defer(node.body, node.orelse):
            return ast.IfExp(
                self.condition(node.test), self.visit(node.body), self.visit(node.orelse)
            )
        sides = (thunk(self.visit(side)) for side in (node.body, node.orelse))
        return hook("choose", place_of(node), self.condition(node.test), *sides)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = self.items_for(node.target, node.iter)
        node.ifs = [hook("truth", test) for test in node.ifs]
        return node

    def items_for(self, target: ast.expr, items: ast.expr) -> ast.expr:
        pattern = pattern_of(target)
        return hook("iterable", items) if pattern is None else hook("each_unpacked", items, pattern)

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.AST:
        return ast.YieldFrom(hook("iterable", self.visit(node.value)))

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        value = self.visit(node.value)
        return ast.keyword(node.arg, value if node.arg else hook("mapping", value))

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        made = self._made(node)
        pairs = zip(node.keys, node.values, strict=True)
        node.values = [value if key else hook("mapping", value) for key, value in pairs]
        return made

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        """Its outer clause is a loop, whose body is the comprehension for one item."""
        if not self._can_defer(node) or any(isinstance(x, ast.Lambda) for x in ast.walk(node)):
            return self._made(node)
        first = node.generators[0]
        items, first.iter = (
            self.visit(first.iter),
            ast.Tuple([ast.Name("_ad_item", ast.Load())], ast.Load()),
        )
        self.generic_visit(node)
        return hook("comprehension", place_of(node), items, ast.Lambda(signature("_ad_item"), node))

    def _made(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        is_target = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return node if is_target else hook("made", node)

    visit_List = visit_Set = visit_DictComp = visit_SetComp = visit_GeneratorExp = _made


class _Finished(ast.expr):
    """An expression that has been converted already."""

    def __init__(self, value: ast.expr) -> None:
        self.value = value
