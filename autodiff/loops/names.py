"""Names for sizes that only the run knows, and those that follow from them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Number, Register, equal, select
from autodiff.loops.functions import fabs
from autodiff.loops.memory import Index, Size, Term, as_index, as_size, bounds

LARGEST = dtypes.int32.max
"""No size that only the run knows is larger, so `shape` can give each one."""
HUGE = 2**62
"""Up to here, arithmetic in int64 is safe from wrapping round."""


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Derived(Register):
    """A size that follows from others, and so can be computed wherever they are known."""

    value: Number
    operands: tuple[Size, ...]
    derive: Callable[..., Size]
    """Gives the same from other operands."""


def _sources(register: Register) -> list[Register]:
    operands = register.operands if isinstance(register, Derived) else ()
    return [source for size in operands for source in as_index(size).registers]


def ancestry(size: Size, known: Container[Register]) -> list[Register]:
    """The registers of a size and all that they follow from, down to known ones, oldest first."""
    found, pending = set[Register](), as_index(size).registers
    while pending:
        if (register := pending.pop()) not in known and register not in found:
            found.add(register)
            pending += _sources(register)
    return sorted(found, key=lambda register: register.age)


def unknowns(size: Size, known: Container[Register]) -> list[Register]:
    """The registers of a size that neither are known, nor follow from those that are."""
    if isinstance(size, int) or all(register in known for register in size.registers):
        return []
    found = set[Register]()
    for register in ancestry(size, known):
        if not (isinstance(register, Derived) and found.isdisjoint(_sources(register))):
            found.add(register)
    return [register for register in dict.fromkeys(size.registers) if register in found]


def solvable_for(size: Size, known: Container[Register]) -> Register | None:
    """The one unknown of a size, if the size's value tells it."""
    found = unknowns(size, known)
    return (
        found[0] if len(found) == 1 and isinstance(as_index(size).factor(found[0]), int) else None
    )


def substituted(size: Size, replace: Callable[[Register], Size]) -> Size:
    index = as_index(size)
    terms = (math.prod(map(replace, product), start=factor) for product, factor in index.terms)
    return as_size(sum(terms, index.constant))


class Condition(NamedTuple):
    """That a size is zero, or else that it is not negative."""

    size: Index
    is_equation: bool

    def number(self, outcome: bool = True) -> Number:
        holds = equal(self.size, 0) if self.is_equation else self.size >= 0
        if max(map(abs, bounds(self.size))) > HUGE:
            rough = self.size.roughly()
            holds = select(fabs(rough) < HUGE, holds, False if self.is_equation else rough > 0)
        return holds if outcome else ~holds


class Symbols:
    """Makes derived sizes. The same derivation gives the same register, so equal sizes show."""

    def __init__(self) -> None:
        self._made: dict[Any, Index] = {}

    def _derived(
        self, kind: Any, derive: Callable[..., Size], value: Number, span: Any, *operands: Size
    ) -> Size:
        least, most = span
        if least == most:
            return int(least)
        if (key := (kind, *operands)) not in self._made:
            register = Derived(
                dtypes.int64, 1, least, most, value=value, operands=operands, derive=derive
            )
            self._made[key] = Index.of(register)
        return self._made[key]

    def chosen(self, condition: Condition, a: Size, b: Size) -> Size:
        """`a` where the condition holds, and else `b`."""
        if (outcome := sure_outcome(condition)) is not None or a == b:
            return a if outcome else b
        if condition.is_equation and _quotient(as_index(a) - b, condition.size) is not None:
            return b  # The two are equal where it holds.

        def derive(size: Size, a: Size, b: Size) -> Size:
            return self.chosen(condition._replace(size=as_index(size)), a, b)

        ends, value = (*bounds(a), *bounds(b)), select(condition.number(), as_index(a), b)
        span = min(ends), max(ends)
        return self._derived(condition.is_equation, derive, value, span, condition.size, a, b)

    def extreme(self, which: Callable[..., int], a: Size, b: Size) -> Size:
        """The `min` or the `max`."""
        first, second = (a, b) if which is max else (b, a)
        least, most = bounds(as_index(a) - b)
        if least >= 0 or most <= 0:
            return first if least >= 0 else second
        value = select(as_index(a) >= b, as_index(first), second)
        span = map(which, bounds(a), bounds(b))
        return self._derived(which, functools.partial(self.extreme, which), value, span, a, b)

    def divided(self, a: Size, b: Size) -> Size:
        """For an `a` that is not negative, and a positive `b`."""
        if (exact := _quotient(as_index(a), as_index(b))) is not None:
            return exact
        (least, most), divisor = bounds(a), self.extreme(max, b, 1)
        span = max(least, 0) // bounds(divisor)[1], max(most, 0) // bounds(divisor)[0]
        return self._derived("//", self.divided, as_index(a) // divisor, span, a, divisor)


def _all_terms(size: Index) -> list[Term]:
    return [*size.terms, ((), size.constant)] if size.constant else list(size.terms)


def _quotient(a: Index, b: Index) -> Size | None:
    """`a` over `b`, if `b` is one term that divides each of `a`, or `a` is a multiple of `b`."""
    (product, factor), *others = _all_terms(b)
    if others:
        times = dict(a.terms).get(product, 0) // factor
        return times if as_size(a) == as_size(b * times) else None
    result = Index()
    for registers, count in _all_terms(a):
        rest = [register for register in registers if register not in product]
        if count % factor or len(rest) + len(product) != len(registers):
            return None
        if any(registers.count(register) != product.count(register) for register in product):
            return None
        result += functools.reduce(Index.__mul__, map(Index.of, rest), as_index(count // factor))
    return as_size(result)


def sure_outcome(condition: Condition, span: tuple[int, int] | None = None) -> bool | None:
    least, most = span or bounds(condition.size)
    if most < 0 or (condition.is_equation and least > 0):
        return False
    return True if least >= 0 and not (condition.is_equation and most) else None


def names_in(*specs: Spec) -> list[Index]:
    """The sizes in their shapes that are names."""
    sizes: list[Any] = [size for spec in specs for size in spec.shape or ()]
    return [size for size in sizes if isinstance(size, Index)]


def with_sizes(spec: Spec, change: Callable[[Any], Any]) -> Spec:
    """The spec with each of its sizes and entries changed."""
    shape, entries = (
        spec.shape and (*map(change, spec.shape),),
        spec.entries and (*map(change, spec.entries),),
    )
    return Spec(spec.dtype, shape, entries, spec.depth, change(spec.length), spec.blank)
