"""How large a formula may get. Every limit counts and none reads a clock, so a refusal repeats."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.functions.elementary import piecewise

from autodiff.symbolic.numbers import exact

_MOST_TERMS_TO_SIMPLIFY = 60

MOST_ELEMENTS = 1024
MOST_ITERATIONS = 1000
_MOST_TERMS = 50_000
_DEEPEST = 100
_MOST_WORK = 100_000
_LONGEST_EXPONENT = 1000
_MOST_TERMS_TO_COMPARE = 12


class ExprCondPair(piecewise.ExprCondPair):  # type: ignore[misc]
    def __new__(cls, expr: Any, cond: Any) -> Any:
        return sympy.Tuple.__new__(cls, expr, cond)


class Piecewise(sympy.Piecewise):  # type: ignore[misc]
    """One that is cheap to build, and to build again in `subs`. Where it is small, it is SymPy's.

    SymPy's own multiplies out every `Piecewise` that it finds inside a condition, and simplifies
    the logic, which takes minutes for a branch in five iterations of a loop. This class and its
    pairs keep SymPy's names because its printers go by name.
    """

    def __new__(cls, *args: Any, **options: Any) -> Any:
        pairs = []
        for value, condition in itertools.starmap(ExprCondPair, args):
            if condition is not sympy.false:
                pairs.append(ExprCondPair(value, condition))
            if condition is sympy.true:
                if all(pair.expr == value for pair in pairs):
                    return value
                break
        terms = itertools.chain.from_iterable(map(sympy.preorder_traversal, pairs))
        is_large = next(itertools.islice(terms, _MOST_TERMS_TO_SIMPLIFY, None), None) is not None
        if is_large or any(pair.cond.has(sympy.Piecewise) for pair in pairs):
            return sympy.Basic.__new__(cls, *pairs)
        return sympy.Piecewise(*((_where(value, test), test) for value, test in pairs))


def _where(value: Any, condition: Any) -> Any:
    """The value, without the tests inside it that the condition has decided."""
    if not condition.is_Relational:
        return value
    return value.xreplace({condition: sympy.true, ~condition: sympy.false})


class _Measure(NamedTuple):
    expression: Any
    """Kept alive, since its id is the key."""
    terms: int
    """Written out as a tree, with more for a number of many digits."""
    depth: int
    has_float: bool


class Budget:
    """Raises OverflowError once the expressions are too large, or have been too many."""

    def __init__(self) -> None:
        self._work = 0
        self._measures: dict[int, _Measure] = {}

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise OverflowError(f"building it takes more than {_MOST_WORK:,} steps")

    def admit(self, expression: Any) -> Any:
        """The expression, with a rational for each float that a form brought in."""
        measure = self.measure(expression)
        if measure.terms > _MOST_TERMS:
            raise OverflowError(f"an element has more than {_MOST_TERMS:,} terms")
        if measure.depth > _DEEPEST:
            raise OverflowError(f"an element is nested more than {_DEEPEST} deep")
        if not measure.has_float:
            return expression
        return expression.xreplace({x: exact(np.float64(x)) for x in expression.atoms(sympy.Float)})

    def measure(self, expression: Any) -> _Measure:
        if id(expression) not in self._measures:
            parts = list(map(self.measure, expression.args))
            self.spend(len(parts))
            bits = (abs(expression.p) | expression.q).bit_length() if expression.is_Rational else 0
            self._measures[id(expression)] = _Measure(
                expression,
                1 + max(bits - 64, 0) * 4 + sum(part.terms for part in parts),
                1 + max((part.depth for part in parts), default=0),
                expression.is_Float or any(part.has_float for part in parts),
            )
        return self._measures[id(expression)]


class CautiousSympy:
    """The `sympy` that forms get. It stops the constructors whose own cost can explode."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def __getattr__(self, name: str) -> Any:
        return getattr(sympy, name)

    Piecewise = Piecewise

    def Pow(self, base: Any, exponent: Any) -> Any:
        # The exact power of a number, such as 0.999**10**9 or 12**0.123456789, can fill the memory.
        factor, rest = sympy.S(base).as_coeff_Mul()
        is_long = exponent.is_Rational and max(abs(exponent.p), exponent.q) > _LONGEST_EXPONENT
        if not is_long or abs(factor) in (0, 1) or not factor.is_Rational:
            return sympy.Pow(base, exponent)
        power = np.float64(sympy.Float(abs(factor), 30) ** sympy.Float(exponent, 30))
        if not np.finfo(np.float64).tiny < power < np.inf:
            raise OverflowError(f"a power of {factor} has too many digits")
        return exact(power) * (sympy.sign(factor) * rest) ** exponent

    def Abs(self, value: Any) -> Any:
        return self._part(sympy.Abs, value)

    def re(self, value: Any) -> Any:
        return self._part(sympy.re, value)

    def im(self, value: Any) -> Any:
        return self._part(sympy.im, value)

    def arg(self, value: Any) -> Any:
        return self._part(sympy.arg, value)

    def _part(self, function: Any, value: Any) -> Any:
        # Evaluating it multiplies out the two parts of every complex symbol.
        is_long = self._terms([value]) > _MOST_TERMS_TO_COMPARE
        is_costly = is_long and any(x.is_complex and not x.is_real for x in value.free_symbols)
        return function(value, evaluate=False) if is_costly else function(value)

    def Max(self, *values: Any) -> Any:
        return self._extreme(sympy.Max, values)

    def Min(self, *values: Any) -> Any:
        return self._extreme(sympy.Min, values)

    def _extreme(self, function: Any, values: tuple[Any, ...]) -> Any:
        # Evaluating it tries to order every pair.
        is_cheap = self._terms(values) <= _MOST_TERMS_TO_COMPARE or len(values) < 2
        if is_cheap or all(sympy.S(x).is_number for x in values):
            return function(*values)
        self._budget.spend(self._terms(values))
        return function(*values, evaluate=False)

    def _terms(self, values: Iterable[Any]) -> int:
        return sum(self._budget.measure(sympy.S(x)).terms for x in values)
