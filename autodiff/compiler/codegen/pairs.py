"""Writes each complex number out as a pair of floats, so that a printer needs no complex type.

A register becomes two. A buffer becomes one of twice as many floats, which is NumPy's layout. Nests
are scheduled by now, so a fused loop stays one loop, over vectors of each part.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from autodiff.loops import expressions, statements
from autodiff.loops.expressions import Apply, Literal, Number, Operand, Register, cast, select
from autodiff.loops.kernels.complex_math import quotient
from autodiff.loops.memory import Address, Buffer, Element
from autodiff.loops.procedures import Code, Procedure, Style
from autodiff.loops.statements import Assign, Statement

Pair = tuple[Number, Number]


def split_complex_numbers(block: list[Statement]) -> None:
    """In place, at any depth."""
    block[:] = _Splitter().block(block)


@functools.cache
def _in_floats(procedure: Procedure, part: int) -> Procedure:
    """The procedure for the parts of its operands. It gives one part of a complex result."""
    assert procedure.gives is not None
    is_twin = procedure.gives.is_complex
    assert not is_twin or procedure.style in (Style.VECTOR, Style.INLINE), "it would run twice"
    splitter = _Splitter(part)
    parameters: list[Any] = []
    for x in procedure.code.parameters:
        parameters += [splitter.buffer(x)] if isinstance(x, Buffer) else splitter.flat([x])
    code = Code(parameters, splitter.block(procedure.code.statements))
    if not splitter.has_split:
        return procedure
    return replace(
        procedure,
        name=procedure.name + (("_real", "_imaginary")[part] if is_twin else "_in_pairs"),
        takes=tuple(expressions.ADDRESS if isinstance(x, Buffer) else x.dtype for x in parameters),
        gives=procedure.gives.real_dtype,
        write=lambda: code,
    )


class _Splitter:
    def __init__(self, returned_part: int = 0) -> None:
        self._returned_part = returned_part
        self._registers: dict[Register, Pair] = {}
        self._buffers: dict[Buffer, Buffer] = {}
        self.has_split = False

    def buffer(self, whole: Buffer) -> Buffer:
        if whole.dtype.is_complex and whole not in self._buffers:
            self._buffers[whole] = replace(whole, dtype=whole.dtype.real_dtype, size=whole.size * 2)
            self.has_split = True
        return self._buffers.get(whole, whole)

    def block(self, block: list[Statement]) -> list[Statement]:
        return [new for statement in block for new in self._statement(statement)]

    def _statement(self, statement: Statement) -> list[Statement]:
        match statement:
            case Assign(target) if target.dtype.is_complex:
                return self._assignments(statement)
            case statements.Return(value) if value.dtype.is_complex:
                return [statements.Return(self.parts(value)[self._returned_part])]
        changes = {name: self._field(value) for name, value in vars(statement).items()}
        return [replace(statement, **changes)]

    def _field(self, value: Any) -> Any:
        """What a statement holds: a block, a buffer, operands, or something with no dtype."""
        if isinstance(value, Operand):
            return self.real(value)
        if isinstance(value, Buffer):
            return self.buffer(value)
        if type(value) in (list, tuple):
            is_block = value and not isinstance(value[0], Operand)
            return self.block(value) if is_block else type(value)(map(self.real, value))
        return value

    def _assignments(self, whole: Assign) -> list[Statement]:
        (real, imaginary), values = self.parts(whole.target), self.parts(whole.value)
        assert isinstance(real, Register | Element) and isinstance(imaginary, Register | Element)
        if whole.declares:
            return [Assign(real, values[0], True), Assign(imaginary, values[1], True)]
        kept = Register(imaginary.dtype)  # Its value may read the real part of the target.
        return [Assign(kept, values[1], True), Assign(real, values[0]), Assign(imaginary, kept)]

    def flat(self, operands: Iterable[Any]) -> list[Any]:
        return [
            y for x in operands for y in (self.parts(x) if x.dtype.is_complex else [self.real(x)])
        ]

    def real(self, x: Any) -> Any:
        """An operand that is not complex, with no complex number inside it."""
        if isinstance(x, Address) and x.buffer.dtype.is_complex:
            return Address(self.buffer(x.buffer), x.offset * 2)
        if not isinstance(x, Apply):
            return x
        operands = self.flat(x.operands)
        if isinstance(x.operator, Procedure):
            return _in_floats(x.operator, 0)(*operands)
        if len(operands) == len(x.operands):
            return Apply(x.operator, tuple(operands), x.dtype)
        if x.operator in expressions.CONVERSIONS:
            return cast(operands[x.operator is expressions.IMAGINARY], x.dtype)
        a, b, c, d = operands
        join = expressions.bit_and if x.operator is expressions.equal else expressions.bit_or
        return join(x.operator(a, c), x.operator(b, d))

    def parts(self, x: Operand) -> Pair:
        dtype, self.has_split = x.dtype.real_dtype, True
        match x:
            case Literal(value):
                return Literal(value.real, dtype), Literal(value.imag, dtype)
            case Register():
                return self._registers.setdefault(x, (Register(dtype), Register(dtype)))
            case Element():
                address = self.real(x.address)
                return address[0], address[1]
        assert isinstance(x, Apply)
        if x.operator is expressions.divide:
            return self.parts(quotient(*x.operands))
        return _applied(x, self.flat(x.operands))


def _is_complex_read(x: Operand) -> bool:
    return any(isinstance(y, Element) and y.dtype.is_complex for y in expressions.leaves_of(x))


def _applied(x: Apply, operands: list[Any]) -> Pair:
    """The parts of a complex result, from those of its operands."""
    operator, dtype = x.operator, x.dtype.real_dtype
    if isinstance(operator, Procedure):
        return _in_floats(operator, 0)(*operands), _in_floats(operator, 1)(*operands)
    if operator in expressions.CONVERSIONS:
        return cast(operands[0], dtype), cast([*operands, 0][1], dtype)
    if operator is select:
        # gcc 12 vectorises conditional reads of two neighbours wrongly, so kernels read first.
        assert not any(map(_is_complex_read, x.operands[1:]))
        return select(operands[0], *operands[1::2]), select(operands[0], *operands[2::2])
    if operator is expressions.multiply:
        a, b, c, d = operands
        return a * c - b * d, a * d + b * c
    assert operator in (expressions.add, expressions.subtract, expressions.negative), operator.name
    return operator(*operands[::2]), operator(*operands[1::2])
