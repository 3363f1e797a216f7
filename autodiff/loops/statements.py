"""The language of loops and buffers, between a program and its C.

Primitives write their native form in it through a `Writer`, the compiler arranges it, and
`compiler.native.printing` prints it. A template is a C expression with `{0}`, `{1}` for operands,
`{T}` for the first operand's C type and `{f}` for the suffix of its <math.h> functions.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.errors import OpError
from autodiff.base.origins import Origin


@dataclass(eq=False)
class Register:
    """One number."""

    dtype: DType


@dataclass(eq=False)
class ListSlot:
    """Holds a reference to a list, which is released when it is replaced or the call ends."""


@dataclass(eq=False)
class Buffer:
    """Elements in memory: in the workspace, in an argument of the call, or borrowed from a list."""

    dtype: DType
    size: int
    argument: int | None = None
    borrowed: bool = False


Storage = Register | ListSlot | Buffer


class Literal(NamedTuple):
    value: Any
    dtype: DType


@dataclass(frozen=True)
class Index:
    """A sum of multiples of integer registers, plus a constant."""

    terms: tuple[tuple[Register, int], ...] = ()
    constant: int = 0

    @property
    def dtype(self) -> DType:
        return dtypes.int64

    @staticmethod
    def of(register: Register) -> Index:
        return Index(((register, 1),))

    def factor(self, register: Register) -> int:
        return next((factor for own, factor in self.terms if own is register), 0)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.terms, self.constant + other)
        factors = dict(self.terms)
        for register, factor in other.terms:
            factors[register] = factors.get(register, 0) + factor
        terms = tuple((register, factor) for register, factor in factors.items() if factor)
        return Index(terms, self.constant + other.constant)

    def __mul__(self, scale: int) -> Index:
        terms = tuple((register, factor * scale) for register, factor in self.terms if scale)
        return Index(terms, self.constant * scale)

    def __sub__(self, other: Index | int) -> Index:
        return self + other * -1

    def __rsub__(self, other: int) -> Index:
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__


class Element(NamedTuple):
    buffer: Buffer
    offset: Index

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype


class Address(NamedTuple):
    buffer: Buffer
    offset: Index = Index()


Number = Register | Literal | Index | Element
Operand = Number | Address | ListSlot


class Formula(NamedTuple):
    template: str
    operands: tuple[Operand, ...]


_INSTRUCTIONS = {"fabs", "copysign", "isnan", "isinf", "isfinite", "floor", "ceil", "rint", "sqrt"}
"""The functions of <math.h> that take no call."""


def calls_library(template: str) -> bool:
    return not _INSTRUCTIONS.issuperset(re.findall(r"(\w+)(?:\{f\})?\(", template))


@functools.cache
def weight(template: str) -> int:
    """About how many additions a template costs as much as."""
    return 1 + 4 * (template.count("/") + template.count("sqrt")) + 24 * calls_library(template)


class Fold(NamedTuple):
    """How a reduction joins a running value {0} and an element {1}, in any order."""

    step: str
    start: Any


ADDING = Fold("{0} + {1}", 0)


class Failure(NamedTuple):
    """An error that native code can report. `message` has a `{}` for each detail."""

    error: type[OpError]
    message: str
    origin: Origin | None


@dataclass
class Assign:
    target: Register | Element
    value: Formula
    declares: bool = False


@dataclass
class Allocate:
    """The buffer's life begins here. It ends with its last use."""

    buffer: Buffer


@dataclass
class Borrow:
    buffer: Buffer
    address: Formula


@dataclass
class Call:
    call: Formula


@dataclass
class Require:
    condition: Formula
    failure: Failure
    details: tuple[Number, ...]
    iterations: tuple[Number, ...]


@dataclass
class For:
    counter: Register
    extent: Number
    body: list[Statement] = field(default_factory=list)
    independent: bool = False
    """No iteration reads what another writes."""
    is_vector: bool = False
    """It is independent, and as long as a few vectors: it is meant to leave no loop behind."""


@dataclass
class Nest:
    """Loops over a whole shape, whose iterations may run in any order, or at once.

    `compiler.native.nests` chooses the order, the vectors and the threads.
    """

    extents: dict[Register, int]
    body: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Reduce:
    """In a `Nest`: each element of the target's storage becomes the fold of what is sent to it."""

    target: Register | Element
    value: Number
    fold: Fold


@dataclass
class If:
    condition: Formula
    then: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)


@dataclass
class Repeat:
    """A `while_loop`: run `test`, leave unless `condition`, run `body`, and again."""

    test: list[Statement]
    condition: Formula
    body: list[Statement]
    work: int
    """About how many operations one iteration takes, which sets how often to look for Ctrl-C."""


@dataclass(eq=False)
class Subroutine:
    """Statements that are printed as a function of their own, and called here."""

    body: list[Statement]


@dataclass(eq=False)
class Tasks(Subroutine):
    """The body runs once for each value of the counter, on any thread. It cannot fail."""

    counter: Register
    count: int


Statement = (
    Assign | Allocate | Borrow | Call | Require | For | Nest | Reduce | If | Repeat | Subroutine
)


def blocks_of(statement: Statement) -> list[list[Statement]]:
    match statement:
        case For() | Nest() | Subroutine():
            return [statement.body]
        case If():
            return [statement.then, statement.otherwise]
        case Repeat():
            return [statement.test, statement.body]
    return []


def all_statements(block: list[Statement]) -> Iterator[Statement]:
    """Every statement at every depth, each before those inside it."""
    stack = [iter(block)]
    while stack:
        statement = next(stack[-1], None)
        if statement is None:
            stack.pop()
            continue
        yield statement
        stack.extend(map(iter, reversed(blocks_of(statement))))


def storage_of(statement: Statement) -> Iterator[Storage]:
    """What the statement itself reads or writes, leaving out the statements inside it."""
    for operand in operands_of(statement):
        if isinstance(operand, Element | Address):
            yield operand.buffer
            operand = operand.offset
        if isinstance(operand, Index):
            yield from (register for register, _ in operand.terms)
        elif not isinstance(operand, Literal):
            yield operand


def operands_of(statement: Statement) -> Sequence[Operand]:
    match statement:
        case Assign(target, value):
            return (target, *value.operands)
        case Reduce(target, value):
            return (target, value)
        case Allocate(buffer):
            return (Address(buffer),)
        case Borrow(buffer, address):
            return (Address(buffer), *address.operands)
        case Call(formula) | If(formula) | Repeat(condition=formula):
            return formula.operands
        case Require(condition, _, details, iterations):
            return (*condition.operands, *details, *iterations)
        case For(counter, extent):
            return (counter, extent)
    return ()
