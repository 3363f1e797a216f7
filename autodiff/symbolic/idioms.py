"""Formulas that overflow or cancel as SymPy writes them, and the ops that do not.

Among them are products of gamma functions, whose factors overflow long before they do.
gamma(40) is beyond float32 and gamma(172) beyond float64, yet beta(200, 200) is an ordinary
float64. So each factor is held as a modest number times the exponential of another, in float64.
The logarithms are added, and only their sum goes through `exp`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import sympy

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.sources import ones_like, zeros_like
from autodiff.ops.math import rounding
from autodiff.ops.math.special import lgamma, lgamma_rise
from autodiff.ops.math.transcendental import EXPM1, LOG1P, exp, log, sigmoid, sin
from autodiff.ops.nn.activations import SOFTPLUS

Step = tuple[Callable[..., Tensor], Any]
"""How to build an expression, and the parts whose tensors that takes."""


def stable_step(expression: Any) -> Step | None:
    """None if the expression is no such formula."""
    if isinstance(expression, sympy.log) and len(expression.args) == 1:
        if (exponent := _exponent_beside(1, expression.args[0])) is not None:
            return _softplus, [exponent]
        if (rest := _beside(1, expression.args[0])) is not None:
            return LOG1P, [rest]
    if (exponent := _exponent_beside(-1, expression)) is not None:
        return EXPM1, [exponent]
    if (rest := _beside(1, expression)) is not None and isinstance(-rest, sympy.exp):
        return lambda x: -EXPM1(x), (-rest).args
    return _logistic_step(expression) if expression.is_Mul or expression.is_Pow else None


def _softplus(x: Tensor) -> Tensor:
    return LOG1P(exp(x)) if x.dtype.is_complex else SOFTPLUS(x)


def _beside(number: int, expression: Any) -> Any:
    """The u of number + u, or None."""
    if not expression.is_Add or len(expression.args) != 2 or number not in expression.args:
        return None
    return next((term for term in expression.args if term != number), None)


def _exponent_beside(number: int, expression: Any) -> Any:
    """The u of number + exp(u), or None."""
    rest = _beside(number, expression)
    return rest.args[0] if isinstance(rest, sympy.exp) else None


def _logistic_step(product: Any) -> Step | None:
    """exp(k u) / (1 + exp(u))**n is sigmoid(u)**k * sigmoid(-u)**(n - k)."""
    factors = list(sympy.Mul.make_args(product))
    for divisor in (x for x in factors if x.is_Pow and x.exp.is_Integer and x.exp < 0):
        if (u := _exponent_beside(1, divisor.base)) is None:
            continue
        n = -int(divisor.exp)
        k = next((k for k in range(1, n + 1) if sympy.exp(k * u) in factors), 0)
        others = [x for x in factors if x not in (divisor, sympy.exp(k * u))]
        rest = [sympy.Mul(*others, evaluate=False)] if others else []
        return functools.partial(_logistic_product, k, n - k), [u, *rest]
    return None


def _logistic_product(rising: int, falling: int, u: Tensor, *rest: Tensor) -> Tensor:
    powers = [(u, rising), (-u, falling)]
    factors = [sigmoid(x) if n == 1 else sigmoid(x) ** n for x, n in powers if n]
    return functools.reduce(operator.mul, [*rest, *factors])


class Scaled(NamedTuple):
    """The number factor * exp(logarithm). The factor has its sign, its zeros and its poles."""

    factor: Tensor
    logarithm: Tensor

    def times(self, other: Scaled) -> Scaled:
        return Scaled(self.factor * other.factor, self.logarithm + other.logarithm)

    def over(self, other: Scaled) -> Scaled:
        return Scaled(self.factor / other.factor, self.logarithm - other.logarithm)

    def to_the(self, power: Tensor) -> Scaled:
        return Scaled(self.factor**power, self.logarithm * power)

    def value(self) -> Tensor:
        return self.factor * exp(self.logarithm)

    def log(self) -> Tensor:
        return log(self.factor) + self.logarithm


def _alternating(whole: Tensor) -> Tensor:
    """(-1)**whole."""
    return 1 - 2 * (rounding.round(whole) % 2)


def _is_pole(x: Tensor) -> Tensor:
    return (x <= 0) & equal(x, rounding.round(x))


def _over_gamma(x: Tensor) -> Scaled:
    """1 / gamma(x). Reflection makes it smooth at its zeros, where `lgamma` is infinite."""
    is_left, nearest = x <= 0, rounding.round(x)
    wave = _alternating(nearest) * sin(math.pi * (x - nearest)) / math.pi
    size = lgamma(where_v2(is_left, 1 - x, x))
    return Scaled(where_v2(is_left, wave, 1), where_v2(is_left, size, -size))


def _gamma(x: Tensor) -> Scaled:
    factor, logarithm = _over_gamma(x)
    return Scaled(1 / factor, -logarithm)


def _ratio(above: Tensor, below: Tensor, step: Tensor) -> Scaled:
    """gamma(above) / gamma(below), where `step` is above - below without their rounding."""
    apart = _over_gamma(below).over(_over_gamma(above))
    return Scaled(
        where_v2(_is_pole(above) & _is_pole(below), _alternating(step), apart.factor),
        where_v2(abs(step) < below / 2, lgamma_rise(below, step), apart.logarithm),
    )


def _beta(x: Tensor, y: Tensor) -> Scaled:
    small, large = where_v2(x < y, x, y), where_v2(x < y, y, x)
    return _gamma(small).times(_ratio(large, x + y, -small))


def _binomial(n: Tensor, k: Tensor) -> Scaled:
    is_mirrored = (n > 0) & (2 * k > n)
    few, many = where_v2(is_mirrored, n - k, k), where_v2(is_mirrored, k, n - k)
    return _ratio(n + 1, many + 1, few).times(_over_gamma(few + 1))


_RELATIVES: dict[type, Callable[..., Scaled]] = {
    sympy.beta: _beta,
    sympy.binomial: _binomial,
    sympy.RisingFactorial: lambda x, k: _ratio(x + k, x, k),
    sympy.FallingFactorial: lambda x, k: _ratio(x + 1, x - k + 1, k),
    sympy.catalan: lambda n: _binomial(2 * n, n).times(_plain(1 / (n + 1))),
}
_OFFSETS = {sympy.gamma: 0, sympy.factorial: 1}
"""Each of these is gamma at its argument plus so much."""


def _plain(x: Tensor) -> Scaled:
    return Scaled(x, zeros_like(x))


def _power(base: Tensor, exponent: Tensor) -> Scaled:
    is_positive = base > 0
    return Scaled(
        where_v2(is_positive, 1, base**exponent), where_v2(is_positive, exponent * log(base), 0)
    )


def _base_and_power(factor: Any) -> tuple[Any, Any]:
    return factor.args if factor.is_Pow else (factor, sympy.S.One)


class Products:
    """Builds a product that has a gamma function, or a relative of it, among its factors.

    `build` gives the float64 tensor of an expression. Those in `given` are not looked into.
    """

    def __init__(self, build: Callable[[Any], Tensor], given: Collection[Any]) -> None:
        self._build, self._given = build, given

    def has_gammas(self, expression: Any) -> bool:
        factors = sympy.Mul.make_args(expression)
        bases = (_base_and_power(x)[0] for x in factors if x not in self._given)
        return any(type(x) in (*_RELATIVES, *_OFFSETS) and x not in self._given for x in bases)

    def scaled(self, expression: Any) -> Scaled:
        factors = list(sympy.Mul.make_args(expression))
        ratios = list(self._take_ratios(factors))
        return functools.reduce(Scaled.times, [*ratios, *map(self._factor, factors)])

    def _factor(self, factor: Any) -> Scaled:
        base, power = _base_and_power(factor)
        if self.has_gammas(factor):
            if power == -1 and type(base) in _OFFSETS:
                return _over_gamma(self._argument(base))
            return self._raised(self._relative(base), power)
        if factor not in self._given and isinstance(factor, sympy.exp):
            logarithm = self._build(factor.args[0])
            return Scaled(ones_like(logarithm), logarithm)
        if factor not in self._given and not (power.is_Number and abs(power) <= 2):
            return _power(self._build(base), self._build(power))
        return _plain(self._build(factor))

    def _raised(self, base: Scaled, power: Any) -> Scaled:
        return base if power == 1 else base.to_the(self._build(power))

    def _relative(self, function: Any) -> Scaled:
        if type(function) in _OFFSETS:
            return _gamma(self._argument(function))
        return _RELATIVES[type(function)](*map(self._build, function.args))

    def _argument(self, function: Any) -> Tensor:
        argument, offset = self._build(function.args[0]), _OFFSETS[type(function)]
        return argument + offset if offset else argument

    def _take_ratios(self, factors: list[Any]) -> Iterator[Scaled]:
        """Remove pairs of a gamma over a gamma, those with the simplest difference first."""
        # A difference would tear apart an expression for which a tensor was given.
        wholes = [x for x in self._given if x.is_Add or x.is_Mul]
        gammas = {
            x: _base_and_power(x)
            for x in factors
            if self.has_gammas(x) and type(_base_and_power(x)[0]) in _OFFSETS and not x.has(*wholes)
        }
        pairs = [
            (_difference(above, below), x, y)
            for x, (above, power) in gammas.items()
            for y, (below, other) in gammas.items()
            if power.is_positive and other == -power
        ]
        for step, x, y in sorted(pairs, key=lambda pair: sympy.count_ops(pair[0])):
            if x in factors and y in factors:
                factors.remove(x)
                factors.remove(y)
                (above, power), (below, _) = gammas[x], gammas[y]
                ratio = _ratio(self._argument(above), self._argument(below), self._build(step))
                yield self._raised(ratio, power)


def _difference(above: Any, below: Any) -> Any:
    first, second = (x.args[0] + _OFFSETS[type(x)] for x in (above, below))
    return first - second
