"""The derivatives of the logarithm of the gamma function, and their rises over a short step.

The recurrence takes x up to where Stirling's series is exact to rounding. All is in float64.
"""

from __future__ import annotations

import math

from autodiff.base.dtypes import float64, int64
from autodiff.loops.expressions import Literal, Number, Register, cast, equal, select
from autodiff.loops.functions import LIBRARY, ceil, fabs, floor
from autodiff.loops.procedures import procedure
from autodiff.loops.writer import Writer

STIRLING = (
    *(1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160, -691 / 1307674368000),
    *(1 / 74724249600, -3617 / 10670622842880000, 43867 / 5109094217170944000),
    -174611 / 802857662698291200000,
)
"""B(2k) / (2k)!"""
_HIGHEST_ORDER = 170
"""170! is the last factorial that a float64 holds."""
_expm1, _lgamma, _log, _log1p, _pow, _gamma = (
    LIBRARY[name] for name in ("expm1", "lgamma", "log", "log1p", "pow", "tgamma")
)


def _is_odd(n: Number) -> Number:
    return cast(n, int64) % 2 > 0


@procedure()
def _of_positive(writer: Writer, n: Number, x: Register) -> Number:
    steps, series, factorial = map(writer.compute, (0.0, 0.5, 1.0))
    with writer.repeat(x < n + 12):
        writer.assign(steps, steps + select(n > 0, _pow(x, -n - 1), 1 / x))
        writer.assign(x, x + 1)
    rising = writer.compute((n + 1) / x)
    for k, coefficient in enumerate(STIRLING):
        writer.assign(series, series + coefficient * rising)
        writer.assign(rising, rising * ((n + (2 * k + 2)) / x * ((n + (2 * k + 3)) / x)))
    with writer.when(equal(n, 0)):
        writer.give(_log(x) - series / x - steps)
    with writer.loop(writer.variable(n)) as before:
        writer.assign(factorial, factorial * cast(before + 1, float64))
    return select(_is_odd(n), factorial, -factorial) * (steps + _pow(x, -n) * (1 / n + series / x))


@procedure(gives=float64)
def polygamma(writer: Writer, order: Number, argument: Number) -> Number:
    n, x = writer.compute(order, float64), writer.compute(argument, float64)
    with writer.when(~((n >= 0) & (n <= _HIGHEST_ORDER) & equal(n, floor(n)))):
        writer.give(Literal(math.nan, float64))
    with writer.when(x >= 0):
        writer.give(_of_positive(n, fabs(x)))
    sign = writer.compute(select(_is_odd(n), 1.0, -1.0))
    below, above, mirrored = (_of_positive(n, y) for y in (x - floor(x), ceil(x) - x, 1 - x))
    return below + sign * above - sign * mirrored


@procedure()
def _rise_of_term(writer: Writer, j: Number, z: Number, step: Number) -> Number:
    growth = writer.compute(_log1p(step / z))
    with writer.when(j < 0):
        writer.give(select(fabs(growth) < 1e-17, step, z * growth) + step * (_log(z + step) - 1))
    return select(j > 0, _gamma(j) * _pow(z, -j) * _expm1(-j * growth), -growth)


@procedure(gives=float64)
def polygamma_rise(writer: Writer, order: Number, start: Number, length: Number) -> Number:
    order, x, step = (writer.compute(number, float64) for number in (order, start, length))
    with writer.when(~((fabs(step) < x / 2) & (x < math.inf))):
        of_derivative = polygamma(order, x + step) - polygamma(order, x)
        writer.give(select(order < 0, _lgamma(x + step) - _lgamma(x), of_derivative))
    n, total = writer.compute(order + 1), writer.compute(0.0)
    with writer.repeat(x < 2 * n + 20):
        writer.assign(total, total + _rise_of_term(n, x, step))
        writer.assign(x, x + 1)
    writer.assign(total, total + (_rise_of_term(n - 1, x, step) + _rise_of_term(n, x, step) / 2))
    for k, coefficient in enumerate(STIRLING[:8]):
        writer.assign(total, total + coefficient * _rise_of_term(n + (2 * k + 1), x, step))
    return select(_is_odd(n), -total, total)
