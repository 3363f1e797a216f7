"""The standard forms of distributions, for x inside the support and for valid shapes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.special import betainc, betaln, gammainc, gammaincc, gammaln, xlog1py, xlogy

Formula = Callable[..., Any]
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def _are_positive(*shapes: Any) -> Any:
    return functools.reduce(operator.and_, [x > 0 for x in shapes], True)


class Family(NamedTuple):
    log_density: Formula
    cdf: Formula
    sf: Formula
    support: Formula = lambda *shapes: (-math.inf, math.inf)
    is_valid: Formula = _are_positive
    log_cdf: Formula | None = None
    log_sf: Formula | None = None
    ppf: Formula | None = None
    is_open: bool = False
    """Its density is 0 at the ends of the support, where the formula has no value."""


def _positive(*shapes: Any) -> tuple[float, float]:
    return 0, math.inf


def _unit(*shapes: Any) -> tuple[float, float]:
    return 0, 1


def _symmetric(
    log_density: Formula, cdf: Formula, log_cdf: Formula | None = None, **more: Any
) -> Family:
    log_sf = log_cdf and (lambda x, *shapes: log_cdf(-x, *shapes))
    return Family(
        log_density,
        cdf,
        lambda x, *shapes: cdf(-x, *shapes),
        log_cdf=log_cdf,
        log_sf=log_sf,
        **more,
    )


def _by_log_sf(log_density: Formula, log_sf: Formula, ppf: Formula) -> Family:
    cdf, sf = (lambda *given, f=f: f(log_sf(*given)) for f in (lambda y: -np.expm1(y), np.exp))
    return Family(log_density, cdf, sf, _positive, log_sf=log_sf, ppf=ppf)


def _log_t(x: Any, df: Any) -> Any:
    return -betaln(df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(x * x / df)


def _t_cdf(x: Any, df: Any) -> Any:
    """Both forms are singular at 0, so near it a Gauss rule integrates the density."""
    tail = betainc(df / 2, 0.5, df / (df + x * x)) / 2
    nodes, weights = np.polynomial.legendre.leggauss(8)
    near = 0.5 + x / 2 * sum(
        w * np.exp(_log_t(x * (t + 1) / 2, df))
        for t, w in zip(nodes.tolist(), weights.tolist(), strict=True)
    )
    return np.where(x * x < 0.01 * np.minimum(df, 1), near, np.where(x < 0, tail, 1 - tail))


def _log_gamma(x: Any, a: Any) -> Any:
    return xlogy(a - 1, x) - x - gammaln(a)


def _log_binomial(k: Any, n: Any, p: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) + xlogy(k, p) + xlog1py(n - k, -p)


def _is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


CONTINUOUS = {
    "norm": _symmetric(
        lambda x: -x * x / 2 - _LOG_ROOT_TWO_PI, special.ndtr, special.log_ndtr, ppf=special.ndtri
    ),
    "t": _symmetric(_log_t, _t_cdf),
    "cauchy": _symmetric(
        lambda x: -np.log1p(x * x) - math.log(math.pi),
        lambda x: np.arctan2(1, -x) / math.pi,
        ppf=lambda q: np.tan(math.pi * (q - 0.5)),
    ),
    "laplace": _symmetric(
        lambda x: -abs(x) - math.log(2),
        lambda x: np.where(x > 0, 1 - np.exp(-x) / 2, np.exp(x) / 2),
        lambda x: np.where(x > 0, np.log1p(-np.exp(-x) / 2), x - math.log(2)),
    ),
    "logistic": _symmetric(
        lambda x: special.log_expit(x) + special.log_expit(-x),
        special.expit,
        special.log_expit,
        ppf=special.logit,
    ),
    "uniform": Family(
        lambda x: np.zeros_like(x), lambda x: x, lambda x: 1 - x, _unit, ppf=lambda q: q
    ),
    "expon": _by_log_sf(np.negative, np.negative, lambda q: -np.log1p(-q)),
    "weibull_min": _by_log_sf(
        lambda x, c: np.log(c) + xlogy(c - 1, x) - x**c,
        lambda x, c: -(x**c),
        lambda q, c: (-np.log1p(-q)) ** (1 / c),
    ),
    "halfnorm": Family(
        lambda x: math.log(2) - x * x / 2 - _LOG_ROOT_TWO_PI,
        lambda x: special.erf(x / math.sqrt(2)),
        lambda x: 2 * special.ndtr(-x),
        _positive,
    ),
    "lognorm": Family(
        lambda x, s: -((np.log(x) / s) ** 2) / 2 - np.log(s * x) - _LOG_ROOT_TWO_PI,
        lambda x, s: special.ndtr(np.log(x) / s),
        lambda x, s: special.ndtr(-np.log(x) / s),
        _positive,
        log_cdf=lambda x, s: special.log_ndtr(np.log(x) / s),
        log_sf=lambda x, s: special.log_ndtr(-np.log(x) / s),
        ppf=lambda q, s: np.exp(s * special.ndtri(q)),
        is_open=True,
    ),
    "gamma": Family(
        _log_gamma, lambda x, a: gammainc(a, x), lambda x, a: gammaincc(a, x), _positive
    ),
    "chi2": Family(
        lambda x, df: _log_gamma(x / 2, df / 2) - math.log(2),
        lambda x, df: gammainc(df / 2, x / 2),
        lambda x, df: gammaincc(df / 2, x / 2),
        _positive,
    ),
    "invgamma": Family(
        lambda x, a: -(a + 1) * np.log(x) - 1 / x - gammaln(a),
        lambda x, a: gammaincc(a, 1 / x),
        lambda x, a: gammainc(a, 1 / x),
        _positive,
        is_open=True,
    ),
    "beta": Family(
        lambda x, a, b: xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b),
        lambda x, a, b: betainc(a, b, x),
        lambda x, a, b: betainc(b, a, 1 - x),
        _unit,
    ),
    "gumbel_r": Family(
        lambda x: -x - np.exp(-x),
        lambda x: np.exp(-np.exp(-x)),
        lambda x: -np.expm1(-np.exp(-x)),
        log_cdf=lambda x: -np.exp(-x),
        ppf=lambda q: -np.log(-np.log(q)),
    ),
}
DISCRETE = {
    "poisson": Family(
        lambda k, mu: xlogy(k, mu) - gammaln(k + 1) - mu,
        lambda k, mu: gammaincc(k + 1, mu),
        lambda k, mu: gammainc(k + 1, mu),
        _positive,
        lambda mu: mu >= 0,
    ),
    "binom": Family(
        _log_binomial,
        lambda k, n, p: betainc(n - k, k + 1, 1 - p),
        lambda k, n, p: betainc(k + 1, n - k, p),
        lambda n, p: (0, n),
        lambda n, p: (n >= 0) & (n == np.floor(n)) & _is_probability(p),
    ),
    "bernoulli": Family(
        lambda k, p: xlogy(k, p) + xlog1py(1 - k, -p),
        lambda k, p: 1 - p,
        lambda k, p: p,
        _unit,
        _is_probability,
    ),
    "nbinom": Family(
        lambda k, n, p: (
            gammaln(n + k) - gammaln(k + 1) - gammaln(n) + n * np.log(p) + xlog1py(k, -p)
        ),
        lambda k, n, p: betainc(n, k + 1, p),
        lambda k, n, p: betainc(k + 1, n, 1 - p),
        _positive,
        lambda n, p: (n > 0) & (p > 0) & (p <= 1),
    ),
}
