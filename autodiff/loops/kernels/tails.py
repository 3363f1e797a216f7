"""The quadrature of `ops/math/tails.py`, which says what is integrated."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from autodiff.base.dtypes import float64
from autodiff.loops.expressions import Number, equal
from autodiff.loops.functions import fabs, is_nan
from autodiff.loops.kernels.vector_math import exp, expm1, log1p
from autodiff.loops.procedures import procedure
from autodiff.loops.writer import Writer


def tail_rule() -> list[tuple[float, float]]:
    """The nodes and weights of Gauss and Legendre on [0, 1].

    NumPy's own weights lose digits towards the ends, which is where a tail has its mass.
    """
    count = 56
    nodes = np.polynomial.legendre.leggauss(count)[0]
    values = np.polynomial.legendre.legvander(nodes, count - 1)
    weights = 1 / (values * values * (2 * np.arange(count) + 1)).sum(1)
    return list(zip(((1 + nodes) / 2).tolist(), weights.tolist(), strict=True))


@procedure()
def tail_moment(
    writer: Writer,
    shape: Number,
    rate: Number,
    p: Number,
    end: Number,
    first: Number,
    second: Number,
) -> Number:
    with writer.when(is_nan(end)):
        writer.give(end)
    rule = tail_rule()
    nodes, terms = (writer.room(float64, len(rule)) for _ in range(2))
    for k, (node, weight) in enumerate(rule):
        writer.assign(nodes[k], node)
        writer.assign(terms[k], weight)
    one, other = (_logarithm(writer, kind) for kind in (first, second))
    # The terms are added afterwards, so that this loop vectorises.
    with writer.loop(len(rule), is_vector=True) as at:
        u = writer.compute(end * nodes[at])
        bend = writer.compute(log1p(p * expm1(u)))
        density = exp(shape * u - rate * (bend / p))
        writer.assign(terms[at], terms[at] * density * one(u, bend) * other(u, bend))
    total = writer.compute(0.0)
    with writer.loop(len(rule)) as at:
        writer.assign(total, total + terms[at])
    return total * fabs(end)


def _logarithm(writer: Writer, kind: Number) -> Callable[[Number, Number], Number]:
    """1, u - bend or -bend. A choice by `kind` inside the loop would keep it scalar."""
    of_one, of_u = (writer.compute(test, float64) for test in (equal(kind, 0), kind > 0))
    return lambda u, bend: of_one + of_u * u - (1 - of_one) * bend
