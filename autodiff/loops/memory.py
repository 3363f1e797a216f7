"""Buffers and lists, and the indices and sizes that say where an element is."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.loops.expressions import (
    ADDRESS,
    LIST,
    Number,
    Operand,
    Register,
    add,
    cast,
    multiply,
    subtract,
)

Term = tuple[tuple[Register, ...], int]
"""A product of registers, and its factor."""

TOO_MANY_ELEMENTS = 2**40
"""NumPy refuses such a tensor. In C its offsets could overflow, or a pass over it never end."""
_FAR = 1 << 20
_USUAL_SIZE = 256


@dataclass(unsafe_hash=True, slots=True)
class Index(Number):
    """A polynomial in int64 registers. Unlike other arithmetic, the scheduler can see into it."""

    terms: tuple[Term, ...] = ()
    constant: int = 0
    dtype = dtypes.int64

    @staticmethod
    def of(register: Register) -> Index:
        return Index((((register,), 1),))

    @property
    def registers(self) -> list[Register]:
        return [register for product, _ in self.terms for register in product]

    @property
    def is_one_register(self) -> bool:
        """Whether it is a register plus a constant."""
        return len(self.terms) == 1 and len(self.terms[0][0]) == 1 and self.terms[0][1] == 1

    def value(self, numbers: Mapping[Register, int]) -> int:
        terms = (factor * math.prod(map(numbers.__getitem__, rs)) for rs, factor in self.terms)
        return self.constant + sum(terms)

    def roughly(self) -> Number:
        """Its value in float64, which does not wrap round."""
        terms = (math.prod(cast(r, dtypes.float64) for r in rs) * k for rs, k in self.terms)
        return cast(sum(terms) + self.constant, dtypes.float64)

    def factor(self, counter: Register) -> Size:
        """How far it moves when the counter takes a step."""
        own = [term for term in self.terms if counter in term[0]]
        if not own or (len(own) == 1 and len(own[0][0]) == 1):
            return own[0][1] if own else 0
        return _summed((_without(product, counter), factor) for product, factor in own)

    def stride(self, counter: Register) -> int:
        """The `factor`, of which one that only the run knows is taken to be large."""
        factor = self.factor(counter)
        return factor if isinstance(factor, int) else _FAR

    def text(self, name: Callable[[Register], str]) -> str:
        """The polynomial in the usual notation."""
        terms = [
            " * ".join([*([] if factor == 1 else [str(factor)]), *map(name, product)])
            for product, factor in self.terms
        ]
        terms += [str(self.constant)] if self.constant or not terms else []
        return " + ".join(terms).replace("+ -", "- ")

    @overload
    def __add__(self, other: Size) -> Index: ...
    @overload
    def __add__(self, other: Number) -> Number: ...
    def __add__(self, other: Any) -> Number:
        if isinstance(other, int):
            return Index(self.terms, self.constant + other)
        if not isinstance(other, Index):
            return add(self, other)
        if not (self.terms and other.terms):
            return Index(self.terms or other.terms, self.constant + other.constant)
        return _summed(self.terms + other.terms) + (self.constant + other.constant)

    @overload
    def __mul__(self, other: Size) -> Index: ...
    @overload
    def __mul__(self, other: Number) -> Number: ...
    def __mul__(self, other: Any) -> Number:
        if isinstance(other, int):
            terms = tuple([(product, factor * other) for product, factor in self.terms if other])
            return Index(terms, self.constant * other)
        if not isinstance(other, Index):
            return multiply(self, other)
        return _summed(
            (tuple(sorted(a + b, key=lambda register: register.age)), m * n)
            for a, m in (*self.terms, ((), self.constant))
            for b, n in (*other.terms, ((), other.constant))
        )

    @overload
    def __sub__(self, other: Size) -> Index: ...
    @overload
    def __sub__(self, other: Number) -> Number: ...
    def __sub__(self, other: Any) -> Number:
        return self + -other if isinstance(other, Size) else subtract(self, other)

    def __neg__(self) -> Index:
        return self * -1

    def __radd__(self, other: int) -> Index:
        return self + other

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __rmul__(self, other: int) -> Index:
        return self * other


def _summed(terms: Iterable[Term]) -> Index:
    factors: dict[tuple[Register, ...], int] = {}
    for product, factor in terms:
        factors[product] = factors.get(product, 0) + factor
    constant = factors.pop((), 0)
    return Index(tuple([term for term in factors.items() if term[1]]), constant)


def _without(product: tuple[Register, ...], register: Register) -> tuple[Register, ...]:
    position = product.index(register)
    return product[:position] + product[position + 1 :]


Size = int | Index
"""A number, or a value that only the run knows. `Writer.bounded` gives such a value its bound."""

Place = Sequence[Size]
"""One index for each axis."""


def as_index(size: Size) -> Index:
    return size if isinstance(size, Index) else Index(constant=size)


def as_size(size: Size) -> Size:
    """A plain number wherever it is one, and else one form for all equal polynomials."""
    if not isinstance(size, Index):
        return size
    if len(size.terms) < 2:
        return size if size.terms else size.constant
    terms = sorted(size.terms, key=lambda term: [register.age for register in term[0]])
    return Index(tuple(terms), size.constant)


def bounds(size: Size) -> tuple[int, int]:
    """The least and the most that it can be."""
    if isinstance(size, int):
        return size, size
    least = greatest = size.constant
    for product, factor in size.terms:
        ends = [factor]
        for register in product:
            assert register.most is not None, "a size has no bound"
            ends = [end * bound for end in ends for bound in (register.least, register.most)]
            ends = [min(ends), max(ends)]
        least, greatest = least + min(ends), greatest + max(ends)
    return least, greatest


def most(size: Size) -> int:
    """The bound of a size. Room is planned and loops are scheduled for that."""
    return size if isinstance(size, int) else bounds(size)[1]


def usual(size: Size) -> int:
    """A guess at a size, for weighing costs."""
    if isinstance(size, int):
        return size
    guesses = {r: r.usual or min(r.most or 0, _USUAL_SIZE) for r in size.registers}
    return max(1, size.value(guesses))


def flat_index(place: Place, shape: Sequence[Size]) -> Index:
    offset = Index()
    for index, size in zip(place, shape, strict=True):
        offset = offset * size + index
    return offset


@dataclass(eq=False, slots=True)
class ListSlot(Operand):
    """Holds a reference to a list, which is released when it is replaced or the call ends."""

    dtype = LIST


@dataclass(eq=False, slots=True)
class Buffer:
    """Elements in memory: its own, those of an argument of the call, or borrowed ones."""

    dtype: DType
    size: Size = 0
    """Of borrowed memory it need not be known."""
    argument: int | None = None
    borrowed: bool = False
    holder: ListSlot | None = None
    """The slot whose memory this is, if that may be handed to another slot."""
    contents: Sequence[float] | None = None
    """The elements of a table, which never change."""

    @property
    def most_bytes(self) -> int:
        return most(self.size) * self.dtype.size


Storage = Register | ListSlot | Buffer


@dataclass(unsafe_hash=True, slots=True)
class Element(Number):
    buffer: Buffer
    offset: Index
    lanes: int = 1

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self.buffer.dtype

    @property
    def address(self) -> Address:
        return Address(self.buffer, self.offset)


@dataclass(slots=True)
class Address(Operand):
    buffer: Buffer
    offset: Index = Index()  # noqa: RUF009 (An index never changes.)
    dtype = ADDRESS

    def __add__(self, offset: Size) -> Address:
        return Address(self.buffer, self.offset + offset)

    def __getitem__(self, offset: Size) -> Element:
        return Element(self.buffer, self.offset + offset)

    def vector(self, offset: Size, lanes: int) -> Element:
        """Some adjacent elements as one value. They need no alignment."""
        return Element(self.buffer, self.offset + offset, lanes)
