"""Logarithms of the terms of the Poisson and binomial distributions, for real counts.

For large counts, the powers and the factorials in a term all but cancel. Stirling's series takes
the large parts out of both, as in Loader's method for binomial probabilities.
"""

from __future__ import annotations

import math
from typing import Any

from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels.gammas import STIRLING
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.pointwise import composed
from autodiff.ops.math.scipy_calls import WIDE
from autodiff.ops.math.series import polynomial
from autodiff.ops.math.special import POLYGAMMA_RISE, digamma, lgamma
from autodiff.ops.math.transcendental import log, log1p

_STIRLING_FROM = 8
_NEAR, _NEAR_TERMS = 0.25, 14
"""Within this of 0, so many terms of the series of atanh are exact to rounding."""


def _deviance(count: Tensor, mean: Tensor) -> Tensor:
    """mean - count - count * log(mean / count), which has a double root where the two meet."""
    gap = mean - count
    ratio = gap / (mean + count)
    odd_terms = polynomial([1 / (2 * k + 3) for k in range(_NEAR_TERMS)], ratio * ratio) * ratio**3
    near = gap * ratio - 2 * count * odd_terms
    return where_v2(abs(ratio) < _NEAR, near, gap - count * log(mean / count))


def _expand_log_poisson(count: Tensor, mean: Tensor) -> Tensor:
    stirling = [term * math.factorial(2 * k) for k, term in enumerate(STIRLING)]
    correction = polynomial(stirling, 1 / (count * count)) / count
    large = -_deviance(count, mean) - correction - log(2 * math.pi * count) / 2
    return where_v2(count < _STIRLING_FROM, count * log(mean) - mean - lgamma(count + 1), large)


def _expand_log_binomial(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    total = a + b
    return LOG_POISSON(a, total * x) + LOG_POISSON(b, total * (1 - x)) - LOG_POISSON(total, total)


def _log_binomial_form(sympy: Any, a: Any, b: Any, x: Any) -> Any:
    ways = sympy.loggamma(a + b + 1) - sympy.loggamma(a + 1) - sympy.loggamma(b + 1)
    return a * sympy.log(x) + b * sympy.log(1 - x) + ways


LOG_POISSON = composed(
    "LogPoisson",
    WIDE,
    _expand_log_poisson,
    lambda sympy, count, mean: count * sympy.log(mean) - mean - sympy.loggamma(count + 1),
)
LOG_BINOMIAL = composed("LogBinomial", WIDE, _expand_log_binomial, _log_binomial_form)
"""Of a successes and b failures, where a success has the probability x."""


def poisson_score(count: Tensor, mean: Tensor) -> Tensor:
    """The derivative of `LOG_POISSON` by the count."""
    return log(mean) - digamma(count + 1)


def ways_derivative(own: Tensor, other: Tensor, order: int) -> Tensor:
    """A derivative by one count of the logarithm of the binomial coefficient."""
    return POLYGAMMA_RISE(*operands(order - 1, own + 1, other))


def binomial_scores(a: Tensor, b: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The derivatives of `LOG_BINOMIAL` by a and by b."""
    return log(x) + ways_derivative(a, b, 1), log1p(-x) + ways_derivative(b, a, 1)
