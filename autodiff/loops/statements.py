"""The statements of the loop language, which stands between a program and its C.

Primitives write their native form in it through a `Writer`, `compiler.codegen` arranges it, and
`compiler.c` prints it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autodiff.base.errors import OpError
from autodiff.base.origins import Origin
from autodiff.loops.expressions import Apply, Literal, Number, Operand, Register, add, leaves_of
from autodiff.loops.memory import Address, Buffer, Element, Index, Size, Storage, as_index

Step = Callable[[Number, Number], Number]
"""Joins a running value and an element."""


class Fold(NamedTuple):
    """A reduction, which may take its elements in any order."""

    step: Step
    start: Any


ADDING = Fold(add, 0)


class Failure(NamedTuple):
    """An error that native code can report. `message` has a `{}` for each detail."""

    error: type[OpError]
    message: str
    origin: Origin | None


@dataclass(eq=False, repr=False)
class Assign:
    target: Register | Element
    value: Number
    declares: bool = False


@dataclass(eq=False, repr=False)
class Allocate:
    """The buffer's life begins here. It ends with its last use."""

    buffer: Buffer


@dataclass(eq=False, repr=False)
class Borrow:
    buffer: Buffer
    address: Address | Apply


@dataclass(eq=False, repr=False)
class Call:
    call: Apply
    reaches: Sequence[Address] = ()
    """Memory that it reads through addresses stored earlier, and that must last until here."""


@dataclass(eq=False, repr=False)
class Require:
    condition: Number
    failure: Failure
    details: tuple[Number, ...]
    iterations: tuple[Number, ...]


@dataclass(eq=False, repr=False)
class For:
    counter: Register
    extent: Index
    body: list[Statement] = field(default_factory=list)
    independent: bool = False
    """No iteration reads what another writes."""
    is_vector: bool = False
    """It is independent, and as long as a few vectors: it is meant to leave no loop behind."""


@dataclass(eq=False, repr=False)
class Nest:
    """Loops over a whole shape, whose iterations may run in any order, or at once.

    `compiler.codegen.scheduling` chooses the order, the vectors and the threads.
    """

    extents: dict[Register, Size]
    body: list[Statement] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Reduce:
    """In a `Nest`: each element of the target's storage becomes the fold of what is sent to it."""

    target: Register | Element
    value: Number
    fold: Fold


@dataclass(eq=False, repr=False)
class If:
    condition: Number
    then: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Repeat:
    """Run `test`, leave unless `condition`, run `body`, and again."""

    test: list[Statement]
    condition: Number
    body: list[Statement]
    work: int
    """About how many operations one iteration takes, which sets how often to look for Ctrl-C.
    With 0 the loop does not look."""


@dataclass(eq=False, repr=False)
class Return:
    """Ends a procedure."""

    value: Number


@dataclass(eq=False, repr=False)
class Subroutine:
    """Statements that are printed as a function of their own, and called here."""

    body: list[Statement]


@dataclass(eq=False, repr=False)
class Spread(Subroutine):
    """The body runs once for each value of the counter, on any thread. It sets no register from
    outside, and no element that another run of it touches."""

    counter: Register
    count: Size


@dataclass(eq=False, repr=False)
class Tasks(Spread):
    """Short runs, which cannot fail or allocate."""

    is_shared: Number
    """Whether there is enough work for more than one thread."""


@dataclass(eq=False, repr=False)
class Chunks(Spread):
    """Runs that may hold anything but more chunks. Each thread has its own of the body's buffers,
    and of the lists that are named only there. Other lists are only read.

    The first run that fails decides the error. A run may be dropped at any point, and begun again.
    """


MOST_CHUNKS = 32
"""More than this run on one thread."""


Simple = Assign | Allocate | Borrow | Call | Require | Reduce | Return
Statement = Simple | For | Nest | If | Repeat | Subroutine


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


def expressions_of(statement: Statement) -> Sequence[Operand]:
    """What the statement itself holds, leaving out the statements inside it. A target is first."""
    match statement:
        case Assign(target, value) | Reduce(target, value):
            return (target, value)
        case Allocate(buffer):
            return (Address(buffer),)
        case Borrow(buffer, address):
            return (Address(buffer), address)
        case Call(call, reaches):
            return (call, *reaches)
        case Return(value) | If(value) | Repeat(condition=value):
            return (value,)
        case Require(condition, _, details, iterations):
            return (condition, *details, *iterations)
        case For(counter, extent):
            return (counter, extent)
        case Tasks(count=count, is_shared=is_shared):
            return (as_index(count), is_shared)
        case Chunks(count=count):
            return (as_index(count),)
        case Nest(extents):
            return list(map(as_index, extents.values()))
    return ()


def operands_of(statement: Statement) -> list[Operand]:
    return [leaf for value in expressions_of(statement) for leaf in leaves_of(value)]


def storage_of(statement: Statement) -> Iterator[Storage]:
    """What the statement itself reads or writes."""
    operand: Any
    for operand in operands_of(statement):
        if isinstance(operand, Element | Address):
            yield operand.buffer
            operand = operand.offset
        if isinstance(operand, Index):
            yield from operand.registers
        elif not isinstance(operand, Literal):
            yield operand
