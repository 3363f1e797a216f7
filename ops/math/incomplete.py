"""The regularised incomplete gamma and beta functions."""

from __future__ import annotations

import math
from typing import Any

from autodiff.base.dtypes import FLOATS
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.pointwise import composed
from autodiff.ops.math.log_terms import LOG_POISSON
from autodiff.ops.math.scipy_calls import WIDE, from_scipy, through_float64
from autodiff.ops.math.shape_derivatives import By, betainc_by_shapes, igamma_by_shape
from autodiff.ops.math.tails import GAMMA_START, tail_from
from autodiff.ops.math.transcendental import exp, log, sqrt

__all__ = ["betainc", "igamma", "igammac"]


LARGE_SHAPE, _FAR_DEVIATIONS = 1e5, 4
"""Beyond both, SciPy cuts its series for the lower tail short: by a third at a = 1e8."""


def _with_far_lower_tail(a: Tensor, x: Tensor, usual: Tensor, *, is_upper: bool) -> Tensor:
    is_far = (a > LARGE_SHAPE) & (a < math.inf) & (x > 0) & (x < a - _FAR_DEVIATIONS * sqrt(a))
    tail = tail_from(where_v2(is_far, a, math.nan), x, GAMMA_START, ~is_far)
    lower = exp(LOG_POISSON(a, x) + log(a * tail.moment()))
    return where_v2(is_far, 1 - lower if is_upper else lower, usual)


def _expand_igamma(a: Tensor, x: Tensor) -> Tensor:
    return _with_far_lower_tail(a, x, from_scipy("gammainc", a, x), is_upper=False)


def _expand_igammac(a: Tensor, x: Tensor) -> Tensor:
    return _with_far_lower_tail(a, x, from_scipy("gammaincc", a, x), is_upper=True)


IGAMMA = composed(
    "Igamma",
    FLOATS,
    through_float64(_expand_igamma),
    lambda sympy, a, x: sympy.lowergamma(a, x) / sympy.gamma(a),
)
IGAMMAC = composed(
    "Igammac",
    FLOATS,
    through_float64(_expand_igammac),
    lambda sympy, a, x: sympy.uppergamma(a, x) / sympy.gamma(a),
)
BETAINC = composed(
    "Betainc",
    FLOATS,
    through_float64(lambda a, b, x: from_scipy("betainc", a, b, x)),
    lambda sympy, a, b, x: sympy.betainc_regularized(a, b, 0, x),
)


def _integral_form(sympy: Any, density: Any, shapes: list[Any], x: Any, by: By) -> Any:
    """SymPy has no closed form of these derivatives that it can evaluate."""
    t, *symbols = (sympy.Dummy(name, positive=True) for name in "tab"[: len(shapes) + 1])
    integrand = density(t, *symbols).diff(*(symbols[k] for k in by))
    return sympy.Integral(integrand.xreplace(dict(zip(symbols, shapes, strict=True))), (t, 0, x))


def _igamma_derivative_form(sympy: Any, a: Any, x: Any, *, by: By) -> Any:
    def density(t: Any, a: Any) -> Any:
        return t ** (a - 1) * sympy.exp(-t) / sympy.gamma(a)

    return _integral_form(sympy, density, [a], x, by)


def _betainc_derivative_form(sympy: Any, a: Any, b: Any, x: Any, *, by: By) -> Any:
    def density(t: Any, a: Any, b: Any) -> Any:
        return t ** (a - 1) * (1 - t) ** (b - 1) / sympy.beta(a, b).rewrite(sympy.gamma)

    return _integral_form(sympy, density, [a, b], x, by)


IGAMMA_DERIVATIVE = composed("IgammaDerivative", WIDE, igamma_by_shape, _igamma_derivative_form)
BETAINC_DERIVATIVE = composed(
    "BetaincDerivative", WIDE, betainc_by_shapes, _betainc_derivative_form
)
"""These two are derivatives by the shapes that the attribute `by` lists."""


@public
def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """Return P(a, x), the mass below x of the gamma distribution with the shape a.

    It has two orders of derivatives in a, and all in x.

    >>> print(tf.igamma(1.0, 1.0).eval())
    0.63212055
    """
    return IGAMMA(*operands(a, x), name=name)


@public
def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """Return 1 - igamma(a, x), with all its digits for large x.

    >>> print(tf.igammac(1.0, 50.0).eval())
    1.9287499e-22
    """
    return IGAMMAC(*operands(a, x), name=name)


@public
def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    """Return the mass below x of the beta distribution with the shapes a and b.

    It has two orders of derivatives in the shapes, and all in x.

    >>> print(tf.betainc(2.0, 1.0, 0.5).eval())
    0.25
    """
    return BETAINC(*operands(a, b, x), name=name)
