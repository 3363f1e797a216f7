"""The loop language as text for people to read."""

from __future__ import annotations

from collections.abc import Iterator

from autodiff.loops import expressions, statements
from autodiff.loops.expressions import Apply, Literal, Operand, Register
from autodiff.loops.memory import Address, Buffer, Element, Index, ListSlot, Storage, as_index
from autodiff.loops.statements import Statement

_PREFIXES = {Buffer: "b", ListSlot: "list"}


def describe(block: list[Statement]) -> str:
    return "\n".join(_Printer().block(block))


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Storage, str] = {}

    def name(self, storage: Storage) -> str:
        if isinstance(storage, Buffer) and storage.argument is not None:
            return f"argument{storage.argument}"
        return self._names.setdefault(
            storage, f"{_PREFIXES.get(type(storage), 'v')}{len(self._names)}"
        )

    def text(self, x: Operand, *, is_inner: bool = False) -> str:
        match x:
            case Literal(value):
                return str(value)
            case Element(buffer, offset, lanes):
                return (
                    f"{self.name(buffer)}[{self.text(offset)}{f' x{lanes}' if lanes > 1 else ''}]"
                )
            case Address(buffer, offset):
                return f"&{self.name(buffer)}[{self.text(offset)}]"
            case Index():
                text = x.text(self.name)
            case Apply(operator=operator) if not operator.name.isidentifier():
                sides = (self.text(y, is_inner=True) for y in x.operands)
                text = f" {operator.name} ".join(sides)
            case Apply(operator=operator):
                name = x.dtype.name if operator is expressions.CAST else operator.name
                return f"{name}({', '.join(map(self.text, x.operands))})"
            case _:
                assert isinstance(x, Register | ListSlot)
                return self.name(x)
        return f"({text})" if is_inner and " " in text else text

    def block(self, block: list[Statement]) -> Iterator[str]:
        for statement in block:
            for head, inner in self._parts(statement):
                yield head
                yield from (f"    {line}" for line in self.block(inner))

    def _parts(self, statement: Statement) -> Iterator[tuple[str, list[Statement]]]:
        """Each of its lines, with the block that is under it."""
        match statement:
            case statements.For(counter, extent, body, independent, is_vector):
                kind = "vector " if is_vector else "independent " if independent else ""
                yield f"{kind}for {self.name(counter)} < {self.text(extent)}:", body
            case statements.Nest(extents, body):
                axes = (f"{self.name(c)} < {self.text(as_index(n))}" for c, n in extents.items())
                yield f"each {', '.join(axes)}:", body
            case statements.If(condition, then, otherwise):
                yield f"if {self.text(condition)}:", then
                yield from [("else:", otherwise)] if otherwise else []
            case statements.Repeat(test, condition, body):
                yield "repeat:", test
                yield f"while {self.text(condition)}:", body
            case statements.Spread(body, counter, count):
                kind = type(statement).__name__.lower()
                yield f"{kind} {self.name(counter)} < {self.text(as_index(count))}:", body
            case statements.Subroutine(body):
                yield "subroutine:", body
            case _:
                yield self._simple(statement), []

    def _simple(self, statement: statements.Simple) -> str:
        match statement:
            case statements.Assign(target, value, declares):
                kind = f": {target.dtype.name}" if declares else ""
                return f"{self.text(target)}{kind} = {self.text(value)}"
            case statements.Reduce(target, value, fold):
                return f"reduce {self.text(target)} = {self.text(fold.step(target, value))}"
            case statements.Allocate(buffer):
                size = self.text(as_index(buffer.size))
                return f"{self.name(buffer)}: {buffer.dtype.name}[{size}]"
            case statements.Borrow(buffer, address):
                return f"{self.name(buffer)}: {buffer.dtype.name}[] = {self.text(address)}"
            case statements.Require(condition, failure):
                return f"require {self.text(condition)}, {failure.message[:40]!r}"
            case statements.Return(value):
                return f"return {self.text(value)}"
        return self.text(statement.call)
