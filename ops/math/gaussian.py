"""Integrals of the Gaussian and their inverses, with derivatives that are accurate in the tails."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import maximum, minimum
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.pointwise import unary
from autodiff.ops.math import series
from autodiff.ops.math.scipy_calls import from_scipy
from autodiff.ops.math.series import Coefficients, polynomial
from autodiff.ops.math.smooth import smooth
from autodiff.ops.math.transcendental import exp

__all__ = ["erfcx", "erfinv", "log_ndtr", "ndtr", "ndtri"]

_ROOT_HALF = math.sqrt(0.5)
_FRACTION_FROM, _FRACTION_DEPTH = 1.25, 192
"""From there on, the continued fraction of erfcx is exact to rounding at this depth."""
_DENSITY_ENDS = 40
"""Beyond so many deviations, the normal density is 0 in float64."""
_DAWSON_FAR, _DAWSON_TERMS, _DAWSON_FAR_TERMS = 8, 156, 40
"""Where the asymptotic series takes over, and the lengths that make both series exact there."""


@functools.cache
def _convergents() -> list[list[int]]:
    """Polynomials q[n] in 1 / (2x)**2, by the backward recurrence of the integrals of erfc.

    Their coefficients are all positive, so nothing cancels.
    """
    found = [[1], [1]]
    for n in range(_FRACTION_DEPTH, 0, -1):
        pairs = itertools.zip_longest(found[-1], [0, *found[-2]], fillvalue=0)
        found.append([last + 2 * (n + 1) * before for last, before in pairs])
    return found[::-1]


def _erfcx_ratios(x: Tensor, order: int) -> list[Tensor]:
    """The derivatives of erfcx, from the first up to `order`, each over erfcx."""
    near: list[Any] = [1.0, 2 * x - 2 / math.sqrt(math.pi) / from_scipy("erfcx", x)]
    for n in range(1, order):
        near.append(2 * x * near[n] + 2 * n * near[n - 1])
    inverse = 1 / x
    first, *others = (polynomial(q, inverse * inverse / 4) for q in _convergents()[: order + 1])
    return [
        where_v2(
            x < _FRACTION_FROM, near[n], float(math.factorial(n)) * q / first * (-inverse) ** n
        )
        for n, q in enumerate(others, 1)
    ]


def _erfcx_derivative(x: Tensor, order: int) -> Tensor:
    return from_scipy("erfcx", x) * _erfcx_ratios(x, order)[-1]


def _ndtr_derivative(x: Tensor, order: int) -> Tensor:
    hermite: Coefficients = [1]
    for _ in range(order - 1):
        hermite = series.differentiated(hermite, -1, 1)
    x = minimum(maximum(x, -_DENSITY_ENDS), _DENSITY_ENDS)
    return polynomial(hermite, x) / math.sqrt(2 * math.pi) * exp(-0.5 * x * x)


def _derivative_of_log(ratios: Sequence[Tensor]) -> Tensor:
    """The last derivative of log f, from those of f over f: a cumulant, from moments."""
    found: list[Tensor] = []
    for n, ratio in enumerate(ratios):
        lower = (float(math.comb(n, k)) * found[k] * ratios[n - 1 - k] for k in range(n))
        found.append(ratio - sum(lower))
    return found[-1]


def _log_ndtr_derivative(x: Tensor, order: int) -> Tensor:
    """On the left, log_ndtr(x) = log(erfcx(-x / sqrt(2)) / 2) - x**2 / 2."""
    of_square = x if order == 1 else float(order == 2)
    of_erfcx = _derivative_of_log(_erfcx_ratios(-_ROOT_HALF * x, order))
    mass = from_scipy("ndtr", x)
    right = _derivative_of_log([_ndtr_derivative(x, n + 1) / mass for n in range(order)])
    return where_v2(x < 0, (-_ROOT_HALF) ** order * of_erfcx - of_square, right)


def _quantile_derivative(z: Tensor, tail: Tensor, order: int) -> Tensor:
    """The derivative of the normal quantile z, where `tail` is the mass beyond z."""
    factor: Coefficients = [1]
    for n in range(1, order):
        factor = series.differentiated(factor, n, 1)
    # As exp(z**2 / 2), the slope would magnify the rounding of z.
    mills_ratio = math.sqrt(math.pi / 2) * from_scipy("erfcx", _ROOT_HALF * abs(z))
    slope = where_v2(equal(tail, 0), math.inf, mills_ratio / tail)
    return polynomial(factor, z) * slope**order


def _ndtri_derivative(p: Tensor, order: int) -> Tensor:
    return _quantile_derivative(from_scipy("ndtri", p), minimum(p, 1 - p), order)


def _erfinv_derivative(x: Tensor, order: int) -> Tensor:
    z = math.sqrt(2) * from_scipy("erfinv", x)
    return _ROOT_HALF / 2.0**order * _quantile_derivative(z, (1 - abs(x)) / 2, order)


@functools.cache
def _dawson_series(order: int) -> tuple[Coefficients, Coefficients]:
    """The derivative times exp(x**2) as a series in x, and the derivative as one in 1 / x**2."""
    odd = (Fraction(1, math.factorial(k) * (2 * k + 1)) for k in range(_DAWSON_TERMS))
    near = [term for coefficient in odd for term in (0, coefficient)]
    far = [series.rising(Fraction(1, 2), k) / 2 for k in range(_DAWSON_FAR_TERMS)]
    return series.damped_derivative(near, -2, 1, order), series.asymptotic_derivative(
        far, 1, 2, order
    )


def _dawsn_derivative(x: Tensor, order: int) -> Tensor:
    near, far = _dawson_series(order)
    square, inverse = x * x, 1 / x
    inner = polynomial(near[::2], square) if order % 2 else x * polynomial(near[1::2], square)
    outer = polynomial(far, inverse * inverse) * inverse ** (order + 1)
    return where_v2(abs(x) < _DAWSON_FAR, inner * exp(-square), outer)


def _ndtr_form(sympy: Any, x: Any) -> Any:
    return sympy.erfc(-x / sympy.sqrt(2)) / 2


ERFCX = smooth(
    "Erfcx", "erfcx", _erfcx_derivative, lambda sympy, x: sympy.exp(x**2) * sympy.erfc(x)
)
NDTR = smooth("Ndtr", "ndtr", _ndtr_derivative, _ndtr_form)
LOG_NDTR = smooth(
    "LogNdtr", "log_ndtr", _log_ndtr_derivative, lambda sympy, x: sympy.log(_ndtr_form(sympy, x))
)
NDTRI = smooth(
    "Ndtri", "ndtri", _ndtri_derivative, lambda sympy, p: sympy.sqrt(2) * sympy.erfinv(2 * p - 1)
)
ERFINV = smooth("Erfinv", "erfinv", _erfinv_derivative, lambda sympy, x: sympy.erfinv(x))
DAWSN = smooth(
    "Dawsn",
    "dawsn",
    _dawsn_derivative,
    lambda sympy, x: sympy.sqrt(sympy.pi) / 2 * sympy.exp(-(x**2)) * sympy.erfi(x),
)

erfcx = unary(ERFCX.value, "Return exp(x**2) * erfc(x).", "math.erfcx(100.0)", "0.0056416136")
ndtr = unary(
    NDTR.value, "Return the standard normal distribution function.", "math.ndtr(0.0)", "0.5"
)
log_ndtr = unary(
    LOG_NDTR.value,
    "Return log(ndtr(x)), also far in the tails.",
    "math.log_ndtr(-40.0)",
    "-804.60846",
)
ndtri = unary(NDTRI.value, "Return the inverse of `ndtr`.", "math.ndtri(0.975)", "1.9599644")
erfinv = unary(ERFINV.value, "Return the inverse of `erf`.", "math.erfinv(0.5)", "0.47693628")
dawsn = unary(
    DAWSN.value,
    "Return Dawson's integral: exp(-x**2) times the integral of exp(t**2) from 0 to x.",
    "math.special.dawsn(1.0)",
    "0.5380795",
)
