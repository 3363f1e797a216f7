"""The gamma and beta densities and distribution functions, differentiated by their shapes.

Each is a rational factor times a Poisson or binomial term, or times an integral of such terms. The
factor holds all that is singular as a shape goes to 0, so no poles have to cancel. A derivative of
a term is that term times a polynomial in logarithms, and so a sum of moments.

`by` lists the shapes to differentiate by, in order: (0, 1) is once by a and once by b.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from autodiff.base.dtypes import float64
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import maximum, minimum
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.math import log_terms
from autodiff.ops.math.guarded import log_power_term, power_term
from autodiff.ops.math.log_terms import LOG_BINOMIAL, LOG_POISSON, ways_derivative
from autodiff.ops.math.special import digamma, lgamma, lgamma_rise, polygamma
from autodiff.ops.math.tails import GAMMA_START, tail_from
from autodiff.ops.math.transcendental import exp, log, log1p

By = tuple[int, ...]
MOST_SHAPE_ORDER = 2
_LARGEST_SHAPE = 1e20
"""The quadrature loses as many units as the root of the shape. Beyond this, few digits are left."""
_LEAST_DISTANCE = 1e-280
"""From an end of the beta distribution. The quadrature divides by it."""


class _Term(NamedTuple):
    scores: Callable[[], Sequence[Tensor]]
    """The derivative of its logarithm by each shape, less the part that the moments have."""
    curvature: Callable[[By], Tensor]
    """A second derivative of its logarithm."""
    moment: Callable[[By], Tensor]
    """The term or its integral, times the remaining part of each of these scores."""

    def derivative(self, by: By) -> Tensor:
        if not by:
            return self.moment(())
        scores = self.scores()
        if len(by) == 1:
            return scores[by[0]] * self.moment(()) + self.moment(by)
        one, other = (scores[k] for k in by)
        crossed = one * self.moment(by[1:]) + other * self.moment(by[:1])
        return (one * other + self.curvature(by)) * self.moment(()) + crossed + self.moment(by)


def _product_rule(factor: Mapping[By, Any], term: _Term, by: By) -> Tensor:
    """`factor` has those of its derivatives that are not zero."""
    parts: list[Tensor] = []
    for chosen in itertools.product([True, False], repeat=len(by)):
        own = tuple(itertools.compress(by, chosen))
        rest = tuple(k for k, is_own in zip(by, chosen, strict=True) if not is_own)
        if own in factor:
            parts.append(factor[own] * term.derivative(rest))
    return sum(parts[1:], parts[0])


def _either(condition: Tensor, chosen: float, otherwise: float) -> Tensor:
    return where_v2(condition, as_tensor(chosen, float64), otherwise)


def only_where(is_defined: Tensor, x: Tensor) -> Tensor:
    """NaN elsewhere. As a factor, the NaN reaches every derivative too."""
    return x * _either(is_defined, 1, math.nan)


def _poisson_curvature(a: Tensor) -> Callable[[By], Tensor]:
    return lambda by: -polygamma(1, a + 1)


def _binomial_curvature(a: Tensor, b: Tensor) -> Callable[[By], Tensor]:
    def curvature(by: By) -> Tensor:
        if by[0] != by[1]:
            return polygamma(1, a + b + 1)
        return ways_derivative(b, a, 2) if by[0] else ways_derivative(a, b, 2)

    return curvature


def _power_moment(scale: Tensor, base: Tensor, power: Tensor, logs: int) -> Tensor:
    if logs:
        return log_power_term(scale, 1, base, power, logs)
    return power_term(scale, 1, base, power)


def gamma_density(a: Tensor, x: Tensor, by: By) -> Tensor:
    """Near 0 it holds a plain power of x, whose derivatives are right at 0 too."""
    is_near = x < 1
    logarithm = where_v2(is_near, -x - lgamma(a + 1), LOG_POISSON(a, x) - log(x))
    base, power = where_v2(is_near, x, 1), where_v2(is_near, a - 1, 0)
    term = _Term(
        lambda: [where_v2(is_near, 0, log(x)) - digamma(a + 1)],
        _poisson_curvature(a),
        lambda by: _power_moment(exp(logarithm), base, power, len(by)),
    )
    density = where_v2(equal(x, math.inf), 0, _product_rule({(): a, (0,): 1}, term, by))
    return only_where((a >= 0) & (x >= 0), density)


def _binomial_over_variance(a: Tensor, b: Tensor, x: Tensor) -> _Term:
    """The binomial term over x (1 - x). Near an end it holds a plain power of the distance."""
    is_left = x <= 0.5
    distance = where_v2(is_left, x, 1 - x)
    own, other = where_v2(is_left, a, b), where_v2(is_left, b, a)
    # In this unit the power and the rest are both in range. Any other would give the same product.
    unit = stop_gradient(a + b + 1)
    is_near = unit * distance < 1
    ways = lgamma_rise(other + 1, own) - lgamma(own + 1)
    near = (other - 1) * log1p(-distance) + ways - (own - 1) * log(unit)
    scale = exp(where_v2(is_near, near, LOG_BINOMIAL(a, b, x) - log(x) - log1p(-x)))
    base, power = where_v2(is_near, unit * distance, 1), where_v2(is_near, own - 1, 0)
    is_own = [is_left, ~is_left]

    def scores() -> list[Tensor]:
        sides = zip(is_own, [log(x), log1p(-x)], [(a, b), (b, a)], strict=True)
        return [
            where_v2(is_near & is_here, -log(unit), logarithm) + ways_derivative(*shapes, 1)
            for is_here, logarithm, shapes in sides
        ]

    def moment(by: By) -> Tensor:
        result = _power_moment(scale, base, power, len(by))
        for k in set(by):
            result = where_v2(is_own[k], result, 0)
        return result

    return _Term(scores, _binomial_curvature(a, b), moment)


def beta_density(a: Tensor, b: Tensor, x: Tensor, by: By) -> Tensor:
    total = a + b
    of_a, of_b = a / total, b / total
    # This is a * b / total, in a form whose slope by the larger shape does not cancel.
    smaller, larger = where_v2(a < b, a, b), where_v2(a < b, b, a)
    factor: dict[By, Tensor] = {(): smaller / (1 + smaller / larger)}
    if by:
        factor |= {(0,): of_b * of_b, (1,): of_a * of_a, (0, 1): 2 * of_a * of_b / total}
        factor |= {(0, 0): -2 * of_b * of_b / total, (1, 1): -2 * of_a * of_a / total}
    density = _product_rule(factor, _binomial_over_variance(a, b, x), by)
    return only_where((a >= 0) & (b >= 0) & (x >= 0) & (x <= 1), density)


def igamma_by_shape(a: Tensor, x: Tensor, by: By) -> Tensor:
    """From the smaller tail. The lower is one Poisson term and the tail for a + 1, which falls
    quickly however small a is."""
    is_lower = x <= a + 1
    tail = tail_from(where_v2(is_lower, a + 1, a), x, GAMMA_START, ~is_lower)

    def moment(by: By) -> Tensor:
        integral = tail.moment(*[1.0] * len(by))
        return where_v2(is_lower, x * integral + float(not by), integral)

    term = _Term(lambda: [log_terms.poisson_score(a, x)], _poisson_curvature(a), moment)
    factor = {(): where_v2(is_lower, 1, -a), (0,): _either(is_lower, 0, -1)}
    size = exp(LOG_POISSON(a, x))
    is_flat = equal(size, 0) | equal(x, math.inf)
    result = where_v2(is_flat, 0, size * _product_rule(factor, term, by))
    return only_where((a >= 0) & (x >= 0) & (is_flat | (a <= _LARGEST_SHAPE)), result)


def _beta_tail(a: Tensor, b: Tensor, x: Tensor, is_lower: Tensor) -> Callable[[By], Tensor]:
    """The moments of the lower tail for a + 1, or of the upper one for b + 1."""
    is_left = x <= 0.5
    distance, is_upward = where_v2(is_left, x, 1 - x), is_left ^ is_lower
    own, start = where_v2(is_left, a, b), maximum(distance, _LEAST_DISTANCE)
    tail = tail_from(where_v2(is_upward, own, own + 1), (a + b + 1) * distance, start, is_upward)
    logarithms = [_either(is_left, 1, -1), _either(is_left, -1, 1)]
    return lambda by: where_v2(is_lower, x, 1 - x) * tail.moment(*(logarithms[k] for k in by))


def betainc_by_shapes(a: Tensor, b: Tensor, x: Tensor, by: By) -> Tensor:
    """As `igamma_by_shape`, where either tail is one term and a tail for a larger shape."""
    total, is_lower = a + b, x * (b + 1) <= (1 - x) * (a + 1)
    rest = _Term(
        lambda: log_terms.binomial_scores(a, b, x),
        _binomial_curvature(a, b),
        _beta_tail(a, b, x, is_lower),
    )
    first = rest._replace(moment=lambda by: as_tensor(float(not by), float64))
    weight = where_v2(is_lower, b, -a)
    of_rest = {(): weight, (0,): _either(is_lower, 0, -1), (1,): _either(is_lower, 1, 0)}
    of_a, of_b = a / total / total, b / total / total
    of_first = {(): weight / total, (0,): -of_b, (1,): of_a, (0, 1): (of_b - of_a) / total}
    of_first |= {(0, 0): 2 * of_b / total, (1, 1): -2 * of_a / total}
    size = exp(LOG_BINOMIAL(a, b, x))
    relative = _product_rule(of_first, first, by) + _product_rule(of_rest, rest, by)
    result = where_v2(equal(size, 0), 0, size * relative)
    has_digits = equal(size, 0) | (minimum(a, b) <= _LARGEST_SHAPE)
    return only_where((a >= 0) & (b >= 0) & (x >= 0) & (x <= 1) & has_digits, result)
