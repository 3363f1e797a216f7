"""The exponential of one small matrix, and its derivative along a direction, in float64.

A matrix is held as real *planes*: its real part, and its imaginary part if it has one. For the
derivative, the planes of a tangent follow those, and go through the same steps by the product rule.
The routines are called as those of `factoring` are.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.loops import expressions
from autodiff.loops.expressions import NOTHING, Literal, Number, Register, add, equal, select
from autodiff.loops.kernels.factoring import QUAD, fail_unless, routine, stored, taxicab_size
from autodiff.loops.kernels.panels import Matrix
from autodiff.loops.memory import Address, Index, Size
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer

_POWERS, _MOST_NORM_FOR_SERIES = 4, 0.5
"""The series has 16 terms, from 4 powers. At this norm the rest is under 1e-19, and its slope
under 1e-18."""
_MOST_NORM = 1e15
_MOST_SUMS = 8
"""So many vectors of a product stay in registers beside its factors, on any processor."""


def room(size: Size, orders: int) -> Size:
    """The powers, two sums, and a diagonal, counted in numbers of the matrix's own kind."""
    width = size + QUAD - 1
    return width * (width * (_POWERS + 2) * orders + 1)


class _Planes(NamedTuple):
    """Square planes, one after another, padded with zeros to whole quads."""

    start: Address
    width: Index

    def at(self, plane: int, row: Size, column: Size) -> Address:
        return self.start + (plane * self.width + row) * self.width + column


def _terms(parts: int, orders: int) -> list[tuple[int, int, int, int]]:
    """The plane of a product that each pair of planes goes into, and the sign that it has there."""
    planes = enumerate(itertools.product(range(orders), range(parts)))
    return [
        (left, right, (m + n) * parts + (p + q) % 2, -1 if p and q else 1)
        for (left, (m, p)), (right, (n, q)) in itertools.product(planes, repeat=2)
        if m + n < orders
    ]


@procedure(Style.TILED, gives=NOTHING)
def _subtract_product(
    writer: Writer, total: _Planes, a: Address, b: Address, n: Index, *, parts: int, orders: int
) -> None:
    planes, height = range(parts * orders), min(QUAD, _MOST_SUMS // (parts * orders))
    first, second = _Planes(a, total.width), _Planes(b, total.width)
    with writer.span(0, n, height) as top, writer.span(0, n, QUAD) as j:
        tile = [[total.at(p, top + i, j).vector(0, QUAD) for p in planes] for i in range(height)]
        sums = [list(map(writer.compute, row)) for row in tile]
        with writer.loop(n) as k:
            vectors = [writer.compute(second.at(p, k, j).vector(0, QUAD)) for p in planes]
            for i, row in enumerate(sums):
                weights = [writer.compute(first.at(p, top + i, k)[0]) for p in planes]
                for left, right, p, sign in _terms(parts, orders):
                    term = weights[left] * vectors[right]
                    writer.assign(row[p], row[p] - term if sign > 0 else row[p] + term)
        for target, value in zip(itertools.chain(*tile), itertools.chain(*sums), strict=True):
            writer.assign(target, value)


def _parts(x: Number) -> Sequence[Number]:
    return expressions.parts(x) if x.dtype.is_complex else [x]


def _halvings(writer: Writer, a: Matrix, n: Index) -> tuple[Index, Register]:
    """How often the matrix must be halved for its series, and the factor that does it."""
    count, scale = writer.variable(0), writer.compute(1.0)
    with writer.loop(n) as i:
        norm = writer.compute(0.0)
        with writer.loop(n) as j:
            writer.assign(norm, norm + taxicab_size(a.at(i, j)))
        fail_unless(writer, norm < _MOST_NORM)
        with writer.repeat(norm * scale > _MOST_NORM_FOR_SERIES):
            writer.assign(scale, scale / 2)
            writer.assign(count, count + 1)
    return count, scale


class _Exponential:
    """Halves the matrix, sums Taylor's series, and squares the sum as often.

    A slow mode beside a fast one is halved until it is lost in 1 + a. So the sum is kept as
    `ones - rest`, where `ones` is diagonal. Each 1 there joins the rest once its element has
    decayed, which keeps the digits of small results too.
    """

    def __init__(self, writer: Writer, work: Address, n: Index, given: Sequence[Matrix]) -> None:
        """`given` is the matrix, and a direction if the derivative is wanted."""
        self._writer, self._n, self._given = writer, n, given
        self._parts, self._orders = len(_parts(given[0].start[0])), len(given)
        width = writer.variable((n + (QUAD - 1)) & -QUAD)
        self._length = writer.variable(width * width * (self._parts * self._orders))
        *self._powers, self._rest, self._spare, ones = (
            _Planes(work + k * self._length, width) for k in range(_POWERS + 3)
        )
        self._ones = ones.start

    def write_to(self, x: Matrix) -> Number:
        squarings, scale = _halvings(self._writer, self._given[0], self._n)
        self._load(scale)
        self._sum_series()
        with self._writer.loop(squarings):
            self._square()
        self._store(x)
        return Literal(True, dtypes.bool)

    def _subtract_product(self, total: _Planes, a: _Planes, b: _Planes) -> None:
        kind = {"parts": self._parts, "orders": self._orders}
        self._writer.call(_subtract_product(total, a.start, b.start, self._n, **kind))

    def _load(self, scale: Number) -> None:
        """The tangent is halved later, as it is squared, so that a small one cannot underflow."""
        writer, first = self._writer, self._powers[0]
        with writer.span(0, self._length, QUAD) as k:
            for power in self._powers:
                writer.assign(power.start.vector(k, QUAD), Literal(0, dtypes.float64, QUAD))
        with writer.span(0, self._n, QUAD) as k:
            writer.assign(self._ones.vector(k, QUAD), Literal(1, dtypes.float64, QUAD))
        with writer.loops([self._n] * 2) as (i, j):
            value, *tangents = (_parts(x.at(i, j)) for x in self._given)
            numbers = itertools.chain([scale * part for part in value], *tangents)
            for plane, number in enumerate(numbers):
                writer.assign(first.at(plane, i, j)[0], -number)

    def _sum_series(self) -> None:
        """From -a in the first power, to 1 - exp(a) in the rest (Paterson and Stockmeyer)."""
        writer, powers, sums = self._writer, self._powers, (self._rest, self._spare)
        for lower, higher in itertools.pairwise(powers):
            self._subtract_product(higher, powers[0], lower)
        for block in reversed(range(_POWERS)):
            total, inner = sums[block % 2], sums[1 - block % 2]
            weights = [1 / math.factorial(_POWERS * block + k + 1) for k in range(_POWERS)]
            with writer.span(0, self._length, QUAD) as k:
                terms = [x.start.vector(k, QUAD) * w for x, w in zip(powers, weights, strict=True)]
                writer.assign(total.start.vector(k, QUAD), functools.reduce(add, reversed(terms)))
            if block < _POWERS - 1:
                self._subtract_product(total, powers[-1], inner)

    def _square(self) -> None:
        writer, rest, ones = self._writer, self._rest, self._ones
        with writer.loop(self._n) as i, writer.span(0, self._n, QUAD) as j:
            both_ones = writer.compute(ones[i] + ones.vector(j, QUAD))
            for plane in range(self._parts * self._orders):
                own, copy = (x.at(plane, i, j).vector(0, QUAD) for x in (rest, self._spare))
                writer.assign(copy, own if plane < self._parts else own * 0.5)
                writer.assign(own, both_ones * copy)
        self._subtract_product(rest, self._spare, self._spare)
        with writer.loop(self._n) as k, writer.when((diagonal := rest.at(0, k, k)[0]) > 0.5):
            writer.assign(diagonal, diagonal - ones[k])
            writer.assign(ones[k], 0)

    def _store(self, x: Matrix) -> None:
        first = self._parts * (self._orders - 1)
        with self._writer.loops([self._n] * 2) as (i, j):
            numbers = [self._rest.at(first + p, i, j)[0] for p in range(self._parts)]
            rest = expressions.pair(*numbers) if self._parts == 2 else numbers[0]
            one = 0 if first else select(equal(i, j), self._ones[i], 0)
            fail_unless(self._writer, stored(self._writer, x.at(i, j), one - rest))


@routine
def exponential(writer: Writer, work: Address, n: Index, _: Index, x: Matrix, a: Matrix) -> Number:
    return _Exponential(writer, work, n, [a]).write_to(x)


@routine
def exponential_slope(
    writer: Writer, work: Address, n: Index, _: Index, x: Matrix, a: Matrix, e: Matrix
) -> Number:
    return _Exponential(writer, work, n, [a, e]).write_to(x)
