"""SymPy's special functions as ops, where the two differ in their arguments or by a factor.

Such a factor often all but cancels the function, as exp(x**2) does erfc(x). A product that holds
both becomes the one op that is their product.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import sympy

from autodiff.graph.tensor import Tensor
from autodiff.ops.math import bessel, gaussian
from autodiff.ops.math.incomplete import BETAINC, IGAMMA, IGAMMAC
from autodiff.ops.math.special import lgamma
from autodiff.ops.math.transcendental import exp
from autodiff.ops.math.zeta import ZETA
from autodiff.symbolic.idioms import Step

_BESSEL = {
    sympy.besseli: (bessel.I0, bessel.I1),
    sympy.besselj: (bessel.J0, bessel.J1),
    sympy.besselk: (bessel.K0, bessel.K1),
    sympy.bessely: (bessel.Y0, bessel.Y1),
}


class _Scaled(NamedTuple):
    factor: Any
    make: Callable[..., Tensor]
    """It gives the function times that factor."""
    parts: tuple[Any, ...]


def special_step(expression: Any) -> Step | None:
    """None if the expression is no such function."""
    match expression.args if expression.is_Function else ():
        case (sympy.S.Zero | sympy.S.One as index, x) if type(expression) in _BESSEL:
            return _BESSEL[type(expression)][index].value, [x]
        case (s,) if isinstance(expression, sympy.zeta):
            return ZETA, [s, sympy.S.One]
        case (a, b, sympy.S.Zero, x) if isinstance(expression, sympy.betainc_regularized):
            return BETAINC, [a, b, x]
        case (a, x) if isinstance(expression, sympy.lowergamma | sympy.uppergamma):
            regularised = IGAMMA if isinstance(expression, sympy.lowergamma) else IGAMMAC
            return lambda a, x: regularised(a, x) * exp(lgamma(a)), [a, x]
        case (x,) if isinstance(expression, sympy.erfi):
            return lambda x: _damped_erfi(x) * exp(x * x), [x]
        case (x,) if isinstance(expression, sympy.erfcinv):
            return lambda x: -math.sqrt(0.5) * gaussian.ndtri(x / 2), [x]
    return None


def scaled_step(expression: Any) -> Step | None:
    """None unless the expression is such a product, or the logarithm of the normal distribution."""
    if isinstance(expression, sympy.log) and len(expression.args) == 1:
        return _log_ndtr_step(expression.args[0])
    return _product_step(list(expression.args)) if expression.is_Mul else None


def _damped_erfi(x: Tensor) -> Tensor:
    return 2 / math.sqrt(math.pi) * gaussian.dawsn(x)


def _log_ndtr_step(mass: Any) -> Step | None:
    """SymPy writes erfc(-x) as 2 - erfc(x)."""
    for function in mass.atoms(sympy.erfc):
        for sign, form in (-1, function / 2), (1, 1 - function / 2):
            if mass == form:
                return gaussian.LOG_NDTR.value, [sign * sympy.sqrt(2) * function.args[0]]
    return None


def _scaled(function: Any) -> _Scaled | None:
    match function.args:
        case (x,) if isinstance(function, sympy.erfc):
            return _Scaled(sympy.exp(x**2), gaussian.ERFCX.value, (x,))
        case (x,) if isinstance(function, sympy.erfi):
            return _Scaled(sympy.exp(-(x**2)), _damped_erfi, (x,))
        case (sympy.S.Zero | sympy.S.One as index, x) if isinstance(function, sympy.besseli):
            return _Scaled(sympy.exp(-abs(x)), (bessel.I0E, bessel.I1E)[index].value, (x,))
        case (sympy.S.Zero | sympy.S.One as index, x) if isinstance(function, sympy.besselk):
            return _Scaled(sympy.exp(x), (bessel.K0E, bessel.K1E)[index].value, (x,))
        case (a, x) if isinstance(function, sympy.lowergamma):
            return _Scaled(1 / sympy.gamma(a), IGAMMA, (a, x))
        case (a, x) if isinstance(function, sympy.uppergamma):
            return _Scaled(1 / sympy.gamma(a), IGAMMAC, (a, x))
    return None


def _product_step(factors: list[Any]) -> Step | None:
    pairs = ((function, _scaled(function)) for function in factors)
    found = next((pair for pair in pairs if pair[1] and pair[1].factor in factors), None)
    if found is None or (scaled := found[1]) is None:
        return None
    rest = sympy.Mul(*(x for x in factors if x not in (found[0], scaled.factor)), evaluate=False)
    return lambda rest, *parts: rest * scaled.make(*parts), [rest, *scaled.parts]
