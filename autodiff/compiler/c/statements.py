"""The C for statements, and for the procedures that they call."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from autodiff.base.dtypes import DType
from autodiff.compiler.c.expressions import applied, c_type, is_call, literal
from autodiff.compiler.c.units import Part
from autodiff.loops import statements
from autodiff.loops.expressions import Apply, Literal, Operand, Register
from autodiff.loops.memory import Address, Buffer, Element, Index, ListSlot, Storage, most
from autodiff.loops.procedures import Foreign, Procedure, Style
from autodiff.loops.scipy_routines import ScipyRoutine
from autodiff.loops.statements import Statement

_INLINED = (Style.VECTOR, Style.INLINE)
_QUALIFIERS = {
    Style.VECTOR: "INLINE",
    Style.INLINE: "INLINE",
    Style.APART: "SELDOM",
    Style.TILED: "KERNEL",
}


def braced(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in lines), "}"]


class Printer:
    """Prints the statements that any function may hold, and notes what they need."""

    def __init__(self) -> None:
        self._numbers: dict[Storage, int] = {}
        self.procedures: dict[Procedure, None] = {}
        self.vectors: dict[tuple[DType, int], None] = {}
        self.scipy_routines: dict[ScipyRoutine, None] = {}
        self.has_foreign = False
        self.inlines = True
        self._inlined_cost = 0

    def function(self, head: str, lines: Sequence[str]) -> Part:
        """The function around the lines that were just printed."""
        text = "\n".join([*braced(head, lines), ""])
        cost, self._inlined_cost = len(text) + self._inlined_cost, 0
        return Part(text, f"{head};\n", cost)

    def local(self, storage: Storage) -> str:
        number = self._numbers.setdefault(storage, len(self._numbers))
        return f"{'b' if isinstance(storage, Buffer) else 'v'}{number}"

    def name(self, storage: Storage) -> str:
        return self.local(storage)

    def first_use(self, storage: Register | Buffer) -> str:
        """The left side of the statement that first sets it."""
        return self.declaration(storage)

    def declaration(self, storage: Storage) -> str:
        if isinstance(storage, Buffer):
            return f"{c_type(storage.dtype)} *{self.local(storage)}"
        # A vector of `_Bool` is a mask, of any width.
        kind = "_Bool" if storage.dtype.is_bool else self._type(storage)
        return f"{kind} {self.local(storage)}"

    def array(self, buffer: Buffer) -> str:
        return f"{c_type(buffer.dtype)} {self.local(buffer)}[{most(buffer.size)}];"

    def _type(self, x: Operand) -> str:
        if x.lanes > 1:
            self.vectors[x.dtype, x.lanes] = None
        return c_type(x.dtype, x.lanes)

    def text(self, x: Operand, is_inner: bool = False) -> str:
        if isinstance(x, Register | ListSlot):
            return self.name(x)
        if isinstance(x, Element):
            plain = f"{self.name(x.buffer)}[{x.offset.text(self.name)}]"
            return plain if x.lanes == 1 else f"(*({self._type(x)} *)&{plain})"
        if isinstance(x, Literal):
            self._type(x)
            return literal(x)
        if isinstance(x, Index):
            text = x.text(self.name) if x.terms else literal(Literal(x.constant, x.dtype))
        elif isinstance(x, Address):
            text = self.name(x.buffer)
            text += "" if x.offset == Index() else f" + {self.text(x.offset, True)}"
        else:
            assert isinstance(x, Apply)
            text = self._applied(x)
            is_inner &= not is_call(x.operator)
        return f"({text})" if is_inner and not text.isalnum() else text

    def _applied(self, x: Apply) -> str:
        if isinstance(x.operator, Procedure) and not self.inlines:
            x = _apart(x.operator)(*x.operands)
        if isinstance(x.operator, Procedure):
            self.procedures[x.operator] = None
            part = printed(x.operator).part
            self._inlined_cost += part.cost if part.declaration is None else 0
        if isinstance(x.operator, ScipyRoutine):
            self.scipy_routines[x.operator] = None
        self.has_foreign |= isinstance(x.operator, Foreign)
        is_inner = not is_call(x.operator)
        return applied(x, [self.text(operand, is_inner) for operand in x.operands])

    def block(self, block: list[Statement]) -> list[str]:
        return [line for statement in block for line in self.statement(statement)]

    def statement(self, statement: Statement) -> list[str]:
        match statement:
            case statements.Assign(Register() as target, value, declares=True):
                return [f"{self.first_use(target)} = {self.text(value)};"]
            case statements.Assign(target, value):
                return [f"{self.text(target)} = {self.text(value)};"]
            case statements.For(counter, extent, body):
                name, end = self.name(counter), self.text(extent, True)
                head = f"for ({self.first_use(counter)} = 0; {name} < {end}; {name}++)"
                return [*_hints(statement), *braced(head, self.block(body))]
            case statements.If(condition, then, otherwise):
                lines = braced(f"if ({self.text(condition)})", self.block(then))
                return lines[:-1] + braced("} else", self.block(otherwise)) if otherwise else lines
            case statements.Repeat(test, condition, body, work):
                lines = [*self.block(test), f"if (!{self.text(condition, True)}) break;"]
                poll = [f"if (interrupted(frame, {work})) return INTERRUPTED;"] if work else []
                return braced("for (;;)", [*lines, *self.block(body), *poll])
            case statements.Allocate(Buffer(contents=[*numbers]) as buffer):
                items = ", ".join(literal(Literal(x, buffer.dtype)) for x in numbers)
                return [f"static _Alignas(64) const {self.array(buffer)[:-1]} = {{{items}}};"]
            case statements.Allocate(buffer):
                return [f"_Alignas(64) {self.array(buffer)}"]
            case statements.Borrow(buffer, address):
                return [f"{self.first_use(buffer)} = {self.text(address)};"]
            case statements.Call(call):
                return [f"{self.text(call)};"]
            case statements.Return(value):
                return [f"return {self.text(value)};"]
        raise AssertionError(f"C has no form for {type(statement).__name__} here.")


@functools.cache
def _apart(procedure: Procedure) -> Procedure:
    if procedure.style not in _INLINED:
        return procedure
    return replace(procedure, name=f"{procedure.name}_apart", style=Style.APART)


def _hints(loop: statements.For) -> list[str]:
    if any(not isinstance(s, statements.Assign) for s in loop.body):
        return []
    return ["VECTOR"] if loop.is_vector else ["INDEPENDENT"] if loop.independent else []


class Printed(NamedTuple):
    part: Part
    printer: Printer
    """It knows what the part needs."""


@functools.cache
def printed(procedure: Procedure) -> Printed:
    printer, (parameters, block) = Printer(), procedure.code
    assert procedure.gives is not None
    head = f"{_QUALIFIERS[procedure.style]} {c_type(procedure.gives)} {procedure.name}"
    head += f"({', '.join(map(printer.declaration, parameters))})"
    pragmas = ["FUSE_MULTIPLY_ADDS"] if procedure.style is Style.TILED else []
    part = printer.function(head, [*pragmas, *printer.block(block)])
    is_inlined = procedure.style in _INLINED
    return Printed(part._replace(declaration=None) if is_inlined else part, printer)
