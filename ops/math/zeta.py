"""Hurwitz's zeta function, with its derivatives of any order in the exponent.

SciPy offers neither to C. The first terms are added up, and the Euler-Maclaurin formula gives the
rest.
"""

from __future__ import annotations

import math
from typing import Any

from autodiff.base.dtypes import FLOATS
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels.gammas import STIRLING
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.elementwise import add_n
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.pointwise import composed
from autodiff.ops.math.scipy_calls import WIDE, through_float64
from autodiff.ops.math.special import POLYGAMMA, lgamma
from autodiff.ops.math.transcendental import exp, log

__all__ = ["zeta"]

_TERMS = 12
"""After so many, the formula for the rest is exact to rounding, or the rest is negligible."""


def _corrections(s: Tensor, start: Tensor, order: int) -> list[Any]:
    """The sum of B(2k) / (2k)! * s (s + 1) ... (s + 2k - 2) / start**2k, and its derivatives."""
    inverse = 1 / start
    found: list[Any] = [0.0] * (order + 1)
    for shift in reversed(range(2 * len(STIRLING) - 1)):
        if shift % 2 == 0:
            found[0] += STIRLING[shift // 2]
        factor = (s + shift) * inverse
        found = [
            x * factor + n * found[n - 1] * inverse if n else x * factor
            for n, x in enumerate(found)
        ]
    return [x * inverse for x in found]


def _rest(s: Tensor, start: Tensor, order: int) -> Tensor:
    """The terms from `start` on are start**(1 - s) times a factor, so this is the product rule."""
    factors = [
        correction + (-1.0) ** n * math.factorial(n) / (s - 1) ** (n + 1)
        for n, correction in enumerate(_corrections(s, start, order))
    ]
    factors[0] += 0.5 / start
    terms = [
        float(math.comb(order, n)) * x * (-log(start)) ** (order - n) for n, x in enumerate(factors)
    ]
    power = start ** (1 - s)
    return where_v2(equal(power, 0), 0, power * add_n(terms))


def _for_positive(s: Tensor, q: Tensor, order: int) -> Tensor:
    def term(k: int) -> Tensor:
        power = (q + k) ** -s
        return where_v2(equal(power, 0), 0, power * (-log(q + k)) ** order) if order else power

    total = add_n([_rest(s, q + _TERMS, order), *map(term, reversed(range(_TERMS)))])
    return where_v2((s >= 1) & (q >= 0), total, math.nan)


def _expand_zeta(s: Tensor, q: Tensor) -> Tensor:
    """For a negative q only a whole exponent gives a real number, which is a polygamma."""
    whole = where_v2((q < 0) & (s > 1), s - 1, math.nan)
    negative = (1 - 2 * (s % 2)) * POLYGAMMA(whole, q) * exp(-lgamma(s))
    return where_v2(q < 0, negative, _for_positive(s, q, 0))


def _derivative_form(sympy: Any, s: Any, q: Any, *, order: int) -> Any:
    k = sympy.Dummy("k", integer=True, nonnegative=True)
    return sympy.Sum((-sympy.log(q + k)) ** order * (q + k) ** -s, (k, 0, sympy.oo))


ZETA = composed("Zeta", FLOATS, through_float64(_expand_zeta), lambda sympy, s, q: sympy.zeta(s, q))
ZETA_DERIVATIVE = composed("ZetaDerivative", WIDE, _for_positive, _derivative_form)
"""By the exponent, with an attribute `order` from 1 up."""


@public
def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    """Return the sum of (q + k)**-x over k = 0, 1, 2 ..., or NaN if x is below 1.

    >>> print(tf.zeta(2.0, 1.0).eval())
    1.644934
    """
    return ZETA(*operands(x, q), name=name)
