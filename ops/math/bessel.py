"""Bessel functions of the orders 0 and 1. Here that order is the `index`, as derivatives have one.

A derivative is a sum of the functions of neighbouring indices, with no division by x. For the
scaled functions that sum cancels at large x, so they have series and integrals of their own.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import add_n, maximum, minimum, sign
from autodiff.ops.base.logic import is_nan, where_v2
from autodiff.ops.base.pointwise import unary
from autodiff.ops.math import series
from autodiff.ops.math.scipy_calls import from_scipy
from autodiff.ops.math.series import Coefficients, polynomial, rising
from autodiff.ops.math.smooth import Smooth, smooth
from autodiff.ops.math.transcendental import exp, rsqrt

__all__ = ["bessel_i0", "bessel_i0e", "bessel_i1", "bessel_i1e"]

_HALF = Fraction(1, 2)
_GENERAL_FROM, _GENERAL_UP_TO = 1e-9, 1000
"""SciPy's routines for any index fail at extreme x, so they serve only between these."""
_I_FAR, _I_TERMS, _I_FAR_TERMS = 30, 150, 40
"""Where the asymptotic series takes over, and the lengths that make both series exact there."""
_K_FAR, _K_STEP, _K_STEPS = 2, 0.25, 32
"""Where the integral takes over, and a trapezoidal rule that is exact to rounding from there on."""


def _from_neighbours(functions: Sequence[Tensor], index: int, order: int, turn: int) -> Tensor:
    """By 2 f[n]' = f[n - 1] + turn * f[n + 1], where f[-n] = turn**n * f[n]."""
    weights = [0] * len(functions)
    for k in range(order + 1):
        n = index - order + 2 * k
        weights[abs(n)] += math.comb(order, k) * turn ** (k + max(-n, 0))
    return add_n([w / 2**order * f for w, f in zip(weights, functions, strict=True) if w])


def _upward(routines: Sequence[str], turn: int, x: Tensor, last: int) -> list[Tensor]:
    """The functions up to an index, from the first two. That is stable for K and Y, which grow
    with the index, and for J where x is the larger."""
    functions = [from_scipy(routine, x) for routine in routines]
    for n in range(1, last):
        functions.append(2 * n * functions[n] / abs(x) + turn * functions[n - 1])
    return functions


def _i_derivative(index: int, x: Tensor, order: int) -> Tensor:
    def function(n: int) -> Tensor:
        if n < 2:
            return from_scipy(f"i{n}", x)
        general = from_scipy("iv", n, minimum(maximum(x, -_GENERAL_UP_TO), _GENERAL_UP_TO))
        return where_v2(abs(x) < _GENERAL_FROM, (x / 2) ** n / math.factorial(n), general)

    return _from_neighbours(list(map(function, range(index + order + 1))), index, order, 1)


def _j_derivative(index: int, x: Tensor, order: int) -> Tensor:
    size = abs(x)
    functions = [
        far if n < 2 else where_v2(size < _GENERAL_UP_TO, from_scipy("jv", n, size), far)
        for n, far in enumerate(_upward(["j0", "j1"], -1, size, index + order))
    ]
    result = _from_neighbours(functions, index, order, -1)
    return sign(x) * result if (index + order) % 2 else result


def _singular(routines: Sequence[str], turn: int, index: int, x: Tensor, order: int) -> Tensor:
    """A derivative of K or Y, less the sign that each order gives K."""
    return _from_neighbours(_upward(routines, turn, x, index + order), index, order, turn)


def _with_pole(derivative: Tensor, x: Tensor, pole_sign: int) -> Tensor:
    """At 0 and beside it, infinite terms of both signs meet."""
    return where_v2(is_nan(derivative) & (x >= 0) & (x < 1), pole_sign * math.inf, derivative)


def _k_derivative(index: int, x: Tensor, order: int) -> Tensor:
    return _with_pole(
        (-1.0) ** order * _singular(["k0", "k1"], 1, index, x, order), x, (-1) ** order
    )


def _y_derivative(index: int, x: Tensor, order: int) -> Tensor:
    return _with_pole(_singular(["y0", "y1"], -1, index, x, order), x, -((-1) ** order))


@functools.cache
def _scaled_i_series(index: int, order: int) -> tuple[Coefficients, Coefficients]:
    """The derivative times exp(2x) as a series in x, and times sqrt(2 pi x) as one in 1 / x."""
    kummer = [
        rising(index + _HALF, k) * Fraction(2) ** (k - index) / rising(2 * index + 1, k)
        for k in range(_I_TERMS)
    ]
    near = [*[Fraction(0)] * index, *(term / math.factorial(k) for k, term in enumerate(kummer))]
    far = [
        rising(_HALF - index, k) * rising(_HALF + index, k) / (2**k * math.factorial(k))
        for k in range(_I_FAR_TERMS)
    ]
    return series.damped_derivative(near, -2, 0, order), series.asymptotic_derivative(
        far, _HALF, 1, order
    )


def _scaled_i_derivative(index: int, x: Tensor, order: int) -> Tensor:
    """One that jumps at 0 has the mean of its two sides there."""
    near, far = _scaled_i_series(index, order)
    size = abs(x)
    outer = polynomial(far, 1 / size) / math.sqrt(2 * math.pi) * rsqrt(size) * (1 / size) ** order
    result = where_v2(size < _I_FAR, polynomial(near, size) * exp(-2 * size), outer)
    return sign(x) * result if (index + order) % 2 else result


def _scaled_k_integral(index: int, x: Tensor, order: int) -> Tensor:
    """The integral of (-s / x)**order (1 + s / x)**index exp(-s) / sqrt(s + 2x), for s = u**2
    over all u."""
    terms = []
    for s in ((k * _K_STEP) ** 2 for k in range(1, _K_STEPS + order)):
        term = 2 * _K_STEP * s**order * math.exp(-s) * rsqrt(s + 2 * x)
        terms.append(term * (1 + s / x) if index else term)
    return add_n(terms) * (-1 / x) ** order


def _scaled_k_derivative(index: int, x: Tensor, order: int) -> Tensor:
    by_product_rule = [
        (-1.0) ** k * math.comb(order, k) * _singular(["k0e", "k1e"], 1, index, x, k)
        for k in range(order + 1)
    ]
    near = _with_pole(add_n(by_product_rule), x, (-1) ** order)
    return where_v2(x < _K_FAR, near, _scaled_k_integral(index, x, order))


def _pair(
    kind: str,
    derivative: Callable[[int, Tensor, int], Tensor],
    scale: Callable[[Any, Any], Any] | None = None,
) -> list[Smooth]:
    """The functions of index 0 and 1. `scale` is the SymPy form of the factor of a scaled one."""

    def declared(index: int) -> Smooth:
        routine = f"{kind}{index}{'e' if scale else ''}"

        def value(x: Tensor) -> Tensor:
            # The checker learns from `abs` that this one has a kink.
            return from_scipy(routine, abs(x) if routine == "i0e" else x)

        def form(sympy: Any, x: Any) -> Any:
            return getattr(sympy, f"bessel{kind}")(index, x) * (scale(sympy, x) if scale else 1)

        name = f"Bessel{routine.capitalize()}"
        return smooth(name, value, functools.partial(derivative, index), form)

    return [declared(0), declared(1)]


I0, I1 = _pair("i", _i_derivative)
J0, J1 = _pair("j", _j_derivative)
K0, K1 = _pair("k", _k_derivative)
Y0, Y1 = _pair("y", _y_derivative)
I0E, I1E = _pair("i", _scaled_i_derivative, lambda sympy, x: sympy.exp(-sympy.Abs(x)))
K0E, K1E = _pair("k", _scaled_k_derivative, lambda sympy, x: sympy.exp(x))


def _published(function: Smooth, what: str, at_one: str) -> Callable[..., Tensor]:
    routine = function.value.name.removeprefix("Bessel").lower()
    return unary(function.value, f"Return {what}.", f"math.special.bessel_{routine}(1.0)", at_one)


bessel_i0 = _published(I0, "the modified Bessel function of the first kind, I0", "1.2660658")
bessel_i1 = _published(I1, "the modified Bessel function of the first kind, I1", "0.5651591")
bessel_i0e = _published(I0E, "exp(-abs(x)) * bessel_i0(x)", "0.4657596")
bessel_i1e = _published(I1E, "exp(-abs(x)) * bessel_i1(x)", "0.20791042")
bessel_j0 = _published(J0, "the Bessel function of the first kind, J0", "0.7651977")
bessel_j1 = _published(J1, "the Bessel function of the first kind, J1", "0.44005057")
bessel_k0 = _published(K0, "the modified Bessel function of the second kind, K0", "0.42102444")
bessel_k1 = _published(K1, "the modified Bessel function of the second kind, K1", "0.60190725")
bessel_k0e = _published(K0E, "exp(x) * bessel_k0(x)", "1.1444631")
bessel_k1e = _published(K1E, "exp(x) * bessel_k1(x)", "1.6361535")
bessel_y0 = _published(Y0, "the Bessel function of the second kind, Y0", "0.08825696")
bessel_y1 = _published(Y1, "the Bessel function of the second kind, Y1", "-0.7812128")
