"""Series with fixed coefficients. These are found exactly, and rounded once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from autodiff.base.specs import Array, Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.expressions import Number
from autodiff.loops.grids import Grid
from autodiff.loops.mapping import mapped
from autodiff.loops.writer import Writer
from autodiff.ops.math.scipy_calls import infer_wide

Coefficients = Sequence[Fraction | int]
"""Of a polynomial or a power series, from the constant term up."""


def by_horners_rule(x: Array, *, coefficients: tuple[float, ...]) -> Any:
    total = np.full(np.shape(x), coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total *= x
        total += coefficient
    return total


def _native_polynomial(
    writer: Writer, result: Spec, x: Grid, *, coefficients: tuple[float, ...]
) -> Grid:
    def element(number: Number) -> Number:
        argument, total = writer.compute(number), writer.compute(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = writer.compute(total * argument + coefficient)
        return total

    return mapped(writer, result, element, [x])


POLYNOMIAL = Primitive(
    "Polynomial",
    infer_wide,
    numpy=by_horners_rule,
    native=_native_polynomial,
    any_size=True,
    weight=64,
    calls=32,
    # One loop around several of these takes the C compiler three times as long.
    fuses=lambda dtype: False,
    elementwise=True,
    fresh=True,
)
"""One op, however long the series. Only for the expansion of an op that has a gradient rule."""


def polynomial(coefficients: Iterable[Fraction | float], x: Tensor) -> Tensor:
    return POLYNOMIAL(x, coefficients=tuple(map(float, coefficients)))


def rising(start: Fraction | int, count: int) -> Fraction:
    """start (start + 1) ..., with so many factors."""
    return Fraction(math.prod(start + k for k in range(count)))


def differentiated(series: Coefficients, rate: int, power: int) -> list[Fraction | int]:
    """p' + rate * x**power * p: what becomes of p in the derivative of p times an exponential."""
    result: list[Fraction | int] = [*[0] * power, *(rate * term for term in series)]
    for k, term in enumerate(series[1:]):
        result[k] += (k + 1) * term
    return result


def damped_derivative(series: Coefficients, rate: int, power: int, order: int) -> Coefficients:
    """`differentiated` so many times, less the terms that the end of the series has spoilt."""
    for _ in range(order):
        series = differentiated(series, rate, power)[: len(series) - 1]
    return series


def asymptotic_derivative(
    series: Coefficients, lead: Fraction | int, step: int, order: int
) -> Coefficients:
    """For the terms in x**-(lead + step * k). Those of the result have `order` more powers."""
    return [(-1) ** order * rising(lead + step * k, order) * term for k, term in enumerate(series)]
