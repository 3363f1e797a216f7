"""`scipy.stats`: densities and distribution functions, frozen or not."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from scipy import linalg, special, stats

from autodiff.tracing.dispatch import apply, implements
from autodiff.tracing.numpy.operands import array, result, tensor, unsupported
from autodiff.tracing.scipy.densities import CONTINUOUS, DISCRETE, Family
from autodiff.tracing.trace import current

_METHODS = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", "ppf")


def _floats(value: Any) -> Any:
    return array(value).astype(float)


def _parameters(distribution: Any, args: Any, kwargs: Any) -> tuple[list[Any], Any, Any]:
    shapes = [name.strip() for name in (distribution.shapes or "").split(",") if name]
    names = [*shapes, "loc", *(["scale"] if distribution.name in CONTINUOUS else [])]
    given = dict(zip(names[: len(args)], args, strict=True), **kwargs)
    unsupported(arguments=len(given) < len(args) + len(kwargs) or not given.keys() <= set(names))
    return (
        [_floats(given[name]) for name in shapes],
        _floats(given.get("loc", 0)),
        _floats(given.get("scale", 1)),
    )


def _log_density(family: Family, z: Any, shapes: list[Any], *, is_discrete: bool) -> Any:
    low, high = family.support(*shapes)
    is_outside = (z <= low) | (z >= high) if family.is_open else (z < low) | (z > high)
    return np.where(
        is_outside | (is_discrete & (z > np.floor(z))), -math.inf, family.log_density(z, *shapes)
    )


def _tail(family: Family, method: str, z: Any, shapes: list[Any], *, is_discrete: bool) -> Any:
    side, z = method.removeprefix("log"), np.floor(z) if is_discrete else z
    inside, ends = getattr(family, side)(z, *shapes), (0.0, 1.0) if side == "cdf" else (1.0, 0.0)
    if side != method:
        other = getattr(family, "sf" if side == "cdf" else "cdf")(z, *shapes)
        own, ends = getattr(family, f"log_{side}"), tuple(0.0 if x else -math.inf for x in ends)  # type: ignore[assignment]
        inside = (
            own(z, *shapes) if own else np.where(inside < 0.5, np.log(inside), np.log1p(-other))
        )
    low, high = family.support(*shapes)
    return np.where(
        z < low if is_discrete else z <= low, ends[0], np.where(z >= high, ends[1], inside)
    )


def _evaluated(method: str, distribution: Any, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, is_discrete = distribution.name, distribution.name in DISCRETE
    if (
        type(distribution) is not type(getattr(stats, name, None))
        or name not in CONTINUOUS | DISCRETE
    ):
        raise TypeError(f"stats.{name} is not among the traced distributions")
    family, (shapes, loc, scale) = (
        (CONTINUOUS | DISCRETE)[name],
        _parameters(distribution, args, kwargs),
    )
    z = (_floats(x) - loc) / scale
    if method == "ppf":
        unsupported(q=family.ppf is None)
        q = _floats(x)
        y = np.where((q >= 0) & (q <= 1), loc + scale * family.ppf(q, *shapes), math.nan)  # type: ignore[misc]
    elif method.endswith(("pdf", "pmf")):
        y = _log_density(family, z, shapes, is_discrete=is_discrete) - np.log(scale)
        y = y if method.startswith("log") else np.exp(y)
    else:
        y = _tail(family, method, z, shapes, is_discrete=is_discrete)
    return result(
        tensor(np.where(family.is_valid(*shapes) & (scale > 0) & ~np.isnan(z), y, math.nan))
    )


class Frozen:
    """A distribution with traced parameters."""

    def __init__(self, distribution: Any, /, *args: Any, **kwargs: Any) -> None:
        self.dist, self.args, self.kwds = distribution, args, kwargs

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *given, **named: current().hooks.call(
            getattr(self.dist, name), *given, *self.args, **named, **self.kwds
        )


def _of_frozen(method: str, frozen: Any, x: Any) -> Any:
    distribution, args, kwargs = (
        current().hooks.attribute(frozen, name) for name in ("dist", "args", "kwds")
    )
    return _evaluated(method, distribution, x, *args, **kwargs)


def _mean_and_factor(mean: Any, cov: Any) -> tuple[Any, Any]:
    spread = _floats(cov)
    centre = _floats(np.zeros(len(spread) if spread.ndim else 1) if mean is None else mean).reshape(
        -1
    )
    spread = spread if spread.ndim == 2 else np.diag(np.broadcast_to(spread, centre.shape))
    return centre, np.linalg.cholesky(spread)


def _log_normal(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    centre, factor = _mean_and_factor(mean, cov)
    points = _floats(x)
    points = points[..., None] if len(centre) == 1 and points.ndim < 2 else points
    unsupported(x=points.shape[-1] != len(centre))
    z = apply(
        linalg.solve_triangular,
        factor,
        (points - centre).reshape(-1, len(centre)).T,
        lower=True,
        check_finite=False,
    )
    found = (
        -(z * z).sum(0) / 2
        - np.log(np.diagonal(factor)).sum()
        - len(centre) * math.log(2 * math.pi) / 2
    )
    return found.reshape(points.shape[:-1]).squeeze()[()]


def _log_dirichlet(x: Any, alpha: Any) -> Any:
    shares, a = _floats(x), _floats(alpha)
    if len(shares) < len(a):
        shares = np.concatenate([shares, 1 - shares.sum(0, keepdims=True)])
    for holds in (a > 0, shares >= 0, abs(shares.sum(0) - 1) <= 1e-9):
        current().demand(tensor(holds), "the arguments are outside the support")
    found = (
        special.xlogy(a - 1, shares.T).sum(-1) - special.gammaln(a).sum() + special.gammaln(a.sum())
    )
    return array(found).squeeze()[()]


def _multivariate(distribution: Any, log_density: Any, example: Any, *fields: str) -> None:
    def of_frozen(frozen: Any, x: Any) -> Any:
        return log_density(x, *(current().hooks.attribute(frozen, name) for name in fields))

    def of_class(_: Any, /, *args: Any, **kwargs: Any) -> Any:
        return log_density(*args, **kwargs)

    for kind, rule in [(type(distribution), of_class), (type(distribution(example)), of_frozen)]:
        implements(kind.logpdf, always=rule is of_frozen)(rule)
        implements(kind.pdf, always=rule is of_frozen)(
            lambda *args, rule=rule, **kwargs: np.exp(rule(*args, **kwargs))
        )
    implements(type(distribution).__call__)(Frozen)


_multivariate(stats.multivariate_normal, _log_normal, [0.0], "mean", "cov")
_multivariate(stats.dirichlet, _log_dirichlet, [1.0, 1.0], "alpha")
for _example in (stats.norm(), stats.poisson(1)):
    implements(type(_example.dist).__call__)(Frozen)
    for _method in [x for x in _METHODS if hasattr(type(_example), x)]:
        implements(getattr(type(_example.dist), _method))(functools.partial(_evaluated, _method))
        implements(getattr(type(_example), _method), always=True)(
            functools.partial(_of_frozen, _method)
        )
