"""Typed expressions. Python's operators build them, and a Python number takes its partner's dtype.

Integers wrap around, `//` and `%` round toward zero, and `>>` brings in zeros. `==` stays Python's
own, so write `equal`. Of two integers, or two floats, the narrower is widened, and a float beside a
complex number becomes one. `compiler.codegen.pairs` writes complex numbers out as pairs of floats.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import COMPLEX, FLOATS, INEXACT, INTEGERS, NUMBERS, REALS, DType

ADDRESS, LIST, NOTHING = (DType(name, np.void) for name in ("address", "list", "nothing"))
"""The types of what is no number."""

_BITS = (*INTEGERS, dtypes.bool)
_ORDERED = (*REALS, dtypes.bool)
_ANY = (*NUMBERS, dtypes.bool)


class Operand:
    __slots__ = ()
    dtype: DType
    lanes = 1
    """Above 1, it is a vector of so many numbers. A single number may be its partner."""


@dataclass(eq=False)
class Operator:
    """What an `Apply` does. The operands for which it names several dtypes share one of those."""

    name: str
    """A word, or the sign that stands between its operands."""
    takes: tuple[DType | tuple[DType, ...], ...]
    gives: DType | None = None
    """None for the dtype that the operands share."""
    weight: int = 0
    """About how many additions it costs as much as, beyond the first."""
    vectorises: bool = True

    @property
    def arity(self) -> int:
        return len(self.takes)

    def __call__(self, *operands: Any) -> Apply:
        pairs = list(zip(operands, self.takes, strict=True))
        shared = _widest([x for x, kind in pairs if type(kind) is tuple])
        typed = [_fitted(x, kind if isinstance(kind, DType) else shared) for x, kind in pairs]
        return Apply(self, tuple(typed), self.gives or shared)


def _widest(values: list[Any]) -> DType:
    found = [x.dtype for x in values if isinstance(x, Operand)]
    if found:
        widest = max(found, key=lambda dtype: dtype.real_dtype.size)
        return dtypes.complex_of(widest) if any(dtype.is_complex for dtype in found) else widest
    if all(isinstance(x, bool) for x in values):
        return dtypes.bool
    return dtypes.float64 if any(isinstance(x, float) for x in values) else dtypes.int64


def _fitted(x: Any, dtype: DType) -> Operand:
    if not isinstance(x, Operand):
        return Literal(x, dtype)
    if dtype.is_complex and x.dtype.is_inexact:
        return cast(x, dtype)
    is_narrower = x.dtype.size < dtype.size and x.dtype.is_numeric
    return cast(x, dtype) if is_narrower and x.dtype.is_floating == dtype.is_floating else x


add, subtract, multiply = (Operator(sign, (NUMBERS, NUMBERS)) for sign in "+-*")
negative = Operator("negative", (NUMBERS,))
divide = Operator("/", (INEXACT, INEXACT), weight=4)
quotient = Operator("//", (INTEGERS, INTEGERS), weight=4)
remainder, shift_left, shift_right = (Operator(s, (INTEGERS, INTEGERS)) for s in ("%", "<<", ">>"))
less, less_equal, greater, greater_equal = (
    Operator(sign, (_ORDERED, _ORDERED), dtypes.bool) for sign in ("<", "<=", ">", ">=")
)
equal, not_equal = (Operator(sign, (_ANY, _ANY), dtypes.bool) for sign in ("==", "!="))
bit_and, bit_or, bit_xor = (Operator(sign, (_BITS, _BITS)) for sign in "&|^")
logical_not = Operator("logical_not", (dtypes.bool,), dtypes.bool)
both, either = (Operator(n, (dtypes.bool, dtypes.bool), dtypes.bool) for n in ("both", "either"))
"""Unlike `&` and `|`, these look at the second operand only if the first does not decide."""
select = Operator("select", (dtypes.bool, (*_ANY, ADDRESS), (*_ANY, ADDRESS)))
"""The side that is not chosen is not computed."""
CAST, REINTERPRET = (Operator(name, (_ANY,)) for name in ("cast", "reinterpret"))
PAIR, IMAGINARY = Operator("pair", (FLOATS, FLOATS)), Operator("imaginary", (COMPLEX,))
CONVERSIONS = (CAST, REINTERPRET, PAIR, IMAGINARY)
"""These give the dtype of their `Apply`."""


def _both_ways(operator: Operator) -> tuple[Callable[[Any, Any], Number], ...]:
    return (lambda a, b: operator(a, b)), (lambda a, b: operator(b, a))


class Number(Operand):
    __slots__ = ()
    __add__, __radd__ = _both_ways(add)
    __sub__, __rsub__ = _both_ways(subtract)
    __mul__, __rmul__ = _both_ways(multiply)
    __truediv__, __rtruediv__ = _both_ways(divide)
    __floordiv__, __rfloordiv__ = _both_ways(quotient)
    __mod__, __rmod__ = _both_ways(remainder)
    __and__, __rand__ = _both_ways(bit_and)
    __or__, __ror__ = _both_ways(bit_or)
    __xor__, __rxor__ = _both_ways(bit_xor)
    __lshift__, __rlshift__ = _both_ways(shift_left)
    __rshift__, __rrshift__ = _both_ways(shift_right)
    __lt__, __le__ = _both_ways(less)[0], _both_ways(less_equal)[0]
    __gt__, __ge__ = _both_ways(greater)[0], _both_ways(greater_equal)[0]

    def __neg__(self) -> Number:
        return negative(self)

    def __invert__(self) -> Number:
        return logical_not(self)


@dataclass(eq=False, slots=True)
class Register(Number):
    """A variable."""

    dtype: DType
    lanes: int = 1
    least: int = 0
    most: int | None = None
    """For a run-time size, its bounds."""
    usual: int | None = None
    """What a size is likely to be. It may guide a choice, but never one that changes a result."""
    age: int = field(default_factory=itertools.count().__next__, repr=False)
    """Puts the factors of a product in one order."""


@dataclass(unsafe_hash=True, slots=True)
class Literal(Number):
    value: Any
    dtype: DType
    lanes: int = 1


class Apply(Number):
    __slots__ = ("dtype", "lanes", "leaves", "operands", "operator", "operators")

    def __init__(self, operator: Operator, operands: tuple[Operand, ...], dtype: DType) -> None:
        self.operator, self.operands, self.dtype = operator, operands, dtype
        self.lanes = max([x.lanes for x in operands], default=1)
        self.leaves: tuple[Operand, ...] = tuple(y for x in operands for y in leaves_of(x))
        self.operators: tuple[Operator, ...] = (
            *(inner for x in operands for inner in operators_of(x)),
            operator,
        )

    def __bool__(self) -> NoReturn:
        raise TypeError("An expression has no value yet. Use `select`, `both` or `Writer.when`.")


def leaves_of(operand: Operand) -> tuple[Operand, ...]:
    return operand.leaves if isinstance(operand, Apply) else (operand,)


def operators_of(operand: Operand) -> tuple[Operator, ...]:
    return operand.operators if isinstance(operand, Apply) else ()


def weight_of(operand: Operand) -> int:
    """About how many additions it costs as much as."""
    weight = 1 + sum(operator.weight for operator in operators_of(operand))
    return 3 * weight if operand.dtype.is_complex else weight


def as_number(x: Number | float) -> Number:
    return x if isinstance(x, Number) else Literal(x, _widest([x]))


def cast(x: Any, dtype: DType) -> Number:
    """The number in another dtype. A float must fit the integers that it is cast to, and a complex
    number that becomes a real one loses its imaginary part."""
    if not isinstance(x, Number):
        return Literal(x, dtype)
    if x.dtype is dtype:
        return x
    return not_equal(x, 0) if dtype.is_bool else Apply(CAST, (x,), dtype)


def reinterpret(x: Number, dtype: DType) -> Number:
    """The same bits, in another dtype of that size."""
    return Apply(REINTERPRET, (x,), dtype)


def pair(real: Any, imaginary: Any) -> Number:
    """The complex number with these parts."""
    dtype = _widest([real, imaginary])
    return Apply(PAIR, (cast(real, dtype), cast(imaginary, dtype)), dtypes.complex_of(dtype))


def real_part(x: Number) -> Number:
    return cast(x, x.dtype.real_dtype)


def imaginary_part(x: Number) -> Number:
    return Apply(IMAGINARY, (x,), x.dtype.real_dtype) if x.dtype.is_complex else Literal(0, x.dtype)


def parts(x: Number) -> tuple[Number, Number]:
    return real_part(x), imaginary_part(x)


def conjugate(x: Number) -> Number:
    return pair(real_part(x), -imaginary_part(x)) if x.dtype.is_complex else x


def scaled(x: Number, factor: Number | float) -> Number:
    """`x` times a real number, in half the steps of a complex product."""
    return pair(*(part * factor for part in parts(x))) if x.dtype.is_complex else x * factor
