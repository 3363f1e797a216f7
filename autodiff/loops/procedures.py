"""Procedures: functions in the loop language, each written once for all its uses in a program."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.locks import cached_property
from autodiff.loops.expressions import ADDRESS, Apply, Operator, Register, as_number, cast
from autodiff.loops.functions import CALL_WEIGHT
from autodiff.loops.memory import Address, Buffer, Index
from autodiff.loops.statements import Statement
from autodiff.loops.writer import Writer


class Style(enum.Enum):
    VECTOR = enum.auto()
    """It is written out in each caller, and has no branch, so that a loop around it vectorises."""
    INLINE = enum.auto()
    """It is written out in each caller."""
    APART = enum.auto()
    TILED = enum.auto()
    """It stays apart, brings its own vectors, and may round a product and its sum only once."""


class Code(NamedTuple):
    parameters: list[Register | Buffer]
    statements: list[Statement]


@dataclass(eq=False, kw_only=True)
class Procedure(Operator):
    """A `Generic` for one choice of dtypes and constants."""

    style: Style
    write: Callable[[], Code]

    @cached_property
    def code(self) -> Code:
        return self.write()


@dataclass(eq=False)
class Foreign(Operator):
    """A user's expression. Only the printer of its language can read the text."""

    text: str = ""


class _Memory(NamedTuple):
    """The type of an address."""

    dtype: DType


def procedure(
    style: Style = Style.APART, gives: DType | None = None
) -> Callable[[Callable[..., Any]], Generic]:
    """Declare a procedure by the function `(writer, *parameters, **constants)` that writes it.

    It gives that function's result, in the dtype of its first operand unless `gives` is another.
    An operand is a number, an address, or a named tuple of those. An int64 arrives as a variable.
    """
    return lambda function: Generic(function, style, gives)


class Generic:
    """Calling it gives an `Apply` of the procedure for those dtypes and constants."""

    def __init__(self, function: Callable[..., Any], style: Style, gives: DType | None) -> None:
        self._function, self._style, self._gives = function, style, gives
        self.arity = function.__code__.co_argcount - 1
        self._specialized = functools.cache(self._specialize)

    def __call__(self, *operands: Any, **constants: int) -> Apply:
        groups = [x if isinstance(x, tuple) else (x,) for x in operands]
        flat = [x if isinstance(x, Address) else as_number(x) for group in groups for x in group]
        types = [_Memory(x.buffer.dtype) if isinstance(x, Address) else x.dtype for x in flat]
        records = [type(x) if isinstance(x, tuple) else None for x in operands]
        return self._specialized(tuple(types), tuple(records), **constants)(*flat)

    def _specialize(
        self, types: tuple[DType | _Memory, ...], records: tuple[Any, ...], **constants: int
    ) -> Procedure:
        takes = tuple(kind if isinstance(kind, DType) else ADDRESS for kind in types)
        gives = self._gives or takes[0]

        def write() -> Code:
            parameters = list(map(_parameter, types))
            writer, values = Writer(), map(_value, parameters)
            given = [_grouped(record, values) for record in records]
            if (result := self._function(writer, *given, **constants)) is not None:
                writer.give(cast(result, gives))
            return Code(parameters, writer.block)

        held = [kind.dtype if isinstance(kind, _Memory) else kind for kind in types]
        names = [dtype.name for dtype in held if dtype is not dtypes.int64] or ["int64"]
        words = [self._function.__name__.strip("_"), *(n for n, _ in itertools.groupby(names))]
        name = "_".join([*words, *(str(int(value)) for value in constants.values())])
        vectorises = self._style is Style.VECTOR
        return Procedure(
            name, takes, gives, CALL_WEIGHT, vectorises, style=self._style, write=write
        )


def _parameter(kind: DType | _Memory) -> Register | Buffer:
    return Register(kind) if isinstance(kind, DType) else Buffer(kind.dtype, borrowed=True)


def _value(parameter: Register | Buffer) -> Any:
    if isinstance(parameter, Buffer):
        return Address(parameter)
    return Index.of(parameter) if parameter.dtype is dtypes.int64 else parameter


def _grouped(record: Any, values: Iterator[Any]) -> Any:
    return record(*itertools.islice(values, len(record._fields))) if record else next(values)
