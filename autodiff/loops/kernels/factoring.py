"""Factors one small matrix, or solves systems with it, in float64 or complex128.

Each routine takes room to work in, the size of the matrix, the columns of a right-hand side, its
results and its inputs. It tells whether the matrix is clearly regular and the results finite.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.loops.expressions import (
    NOTHING,
    Literal,
    Number,
    Register,
    add,
    conjugate,
    equal,
    not_equal,
    pair,
    parts,
    real_part,
    select,
)
from autodiff.loops.functions import (
    LIBRARY,
    copysign,
    fabs,
    is_finite,
    is_normal,
    larger_part,
    lesser,
    maximum,
    minimum,
    sqrt,
)
from autodiff.loops.kernels.complex_math import magnitude
from autodiff.loops.kernels.panels import Matrix, Rows
from autodiff.loops.memory import Address, Element, Index, Size
from autodiff.loops.procedures import procedure
from autodiff.loops.writer import Writer

PANEL_COLUMNS = 32
"""So many right-hand sides are solved for at once."""
QUAD = 4
"""While a matrix is worked on, its rows are padded to whole vectors of so many floats."""
_MOST_GROWTH = 1e9
_MOST_GROWTH_OF_A_ROOT = 1e5
"""A matrix has the square of its Cholesky factor's."""
_MOST_CANCELLATION = 1e3
_NEAR_TIE = 1 - 1e-6
"""Between a pivot and a rival of this part of its size, rounding may have decided."""


def room(size: Size) -> Size:
    """How many numbers a routine works in: two triangles, the order, and a panel."""
    return size * (2 * (size + QUAD - 1) + 1 + PANEL_COLUMNS)


def _lanes(row: Address) -> int:
    """The loop language has no vectors of complex numbers."""
    return 1 if row.buffer.dtype.is_complex else QUAD


def _padded(writer: Writer, work: Address, count: Index) -> Index:
    return writer.variable((count + (_lanes(work) - 1)) & -_lanes(work))


def fail_unless(writer: Writer, condition: Number) -> None:
    with writer.when(~condition):
        writer.give(Literal(False, dtypes.bool))


def stored(writer: Writer, target: Element, value: Number) -> Number:
    """Store the value, and tell whether it is finite."""
    value = writer.compute(value)
    writer.assign(target, value)
    return is_finite(value)


def _load(writer: Writer, to: Rows, rows: Index, count: Index, element: Callable[..., Any]) -> None:
    with writer.loop(rows) as i:
        if _lanes(to.start) == QUAD:
            writer.assign(to.row(i + 1).vector(-QUAD, QUAD), Literal(0, dtypes.float64, QUAD))
        with writer.loop(count) as j:
            writer.assign(to.row(i)[j], element(i, j))


class _Blend(NamedTuple):
    """Some rows, and a weight for each."""

    rows: Address
    weights: Address
    length: Index
    row_step: Size
    weight_step: Size


@procedure(gives=NOTHING)
def _subtract(writer: Writer, row: Address, start: Index, end: Index, blend: _Blend) -> None:
    """Nearly all the work is here. Like `_divide`, it may spoil the quad that `start` lies in."""
    lanes = _lanes(row)
    writer.assign(start, start & -lanes)
    for length in (8 * lanes, 3 * lanes, lanes):
        offsets = [start + k for k in range(0, length, lanes)]
        with writer.repeat(start + length <= end):
            rests = {offset: writer.compute(row.vector(offset, lanes)) for offset in offsets}
            with writer.loop(blend.length) as k:
                weight = writer.compute(blend.weights[k * blend.weight_step])
                other = writer.pointer(row.buffer.dtype, blend.rows + k * blend.row_step)
                for offset, rest in rests.items():
                    writer.assign(rest, rest - weight * other.vector(offset, lanes))
            for offset, rest in rests.items():
                writer.assign(row.vector(offset, lanes), rest)
            writer.assign(start, start + length)


def _eliminate(writer: Writer, row: Address, start: Size, end: Size, blend: _Blend) -> None:
    with writer.when(blend.length > 0):
        writer.call(_subtract(row, start, end, blend))


def _divide(writer: Writer, row: Address, start: Index, end: Size, divisor: Number) -> None:
    lanes = _lanes(row)
    divisor, first = writer.compute(divisor), writer.variable(start & -lanes)
    with writer.span(first, end, lanes) as k:
        writer.assign(row.vector(k, lanes), row.vector(k, lanes) / divisor)


def _with_signs_of(x: Number, size: Number) -> Number:
    return pair(*(copysign(size, p) for p in parts(x))) if x.dtype.is_complex else copysign(size, x)


def taxicab_size(x: Number) -> Number:
    """LAPACK measures pivots so. It takes no root, and is never below the absolute value."""
    return add(*map(fabs, parts(x))) if x.dtype.is_complex else fabs(x)


@procedure(gives=dtypes.bool)
def _is_regular(writer: Writer, upper: Rows, n: Index, y: Address, most_growth: Number) -> bool:
    """Small pivots alone do not show that a triangle is nearly singular.

    This solves u' y = b, where b has the scale of u's columns and the signs that make y grow
    (Cline, Moler, Stewart and Wilkinson, "An estimate for the condition number of a matrix", 1979).
    NaN and infinity fail it too.
    """
    with writer.loop(n) as j:
        pivot = writer.compute(upper.row(j)[j])
        scale, total = writer.compute(larger_part(pivot)), writer.compute(0, pivot.dtype)
        with writer.loop(j) as k:
            above = writer.compute(upper.row(k)[j])
            writer.assign(total, total + above * y[k])
            writer.assign(scale, select(larger_part(above) > scale, larger_part(above), scale))
        writer.assign(y[j], (-total - _with_signs_of(total, scale)) / pivot)
        fail_unless(writer, (larger_part(y[j]) < most_growth) & is_normal(pivot))
    return True


@procedure(gives=NOTHING)
def _substitute(writer: Writer, x: Rows, triangle: Matrix, n: Index, is_lower: Number) -> None:
    """Solves in place for a panel. An upper triangle is a lower one read backwards."""
    step, first = (writer.variable(select(is_lower, *ends)) for ends in [(1, -1), (0, n - 1)])
    with writer.loop(n) as solved:
        i = writer.variable(first + solved * step)
        weights = triangle.at(i, first).address
        blend = _Blend(x.row(first), weights, solved, step * x.down, step * triangle.across)
        _eliminate(writer, x.row(i), 0, x.down, blend)
        _divide(writer, x.row(i), Index(), x.down, triangle.at(i, i))


def _solve_by(
    writer: Writer,
    triangles: Sequence[tuple[Matrix, Number | bool]],
    spare: Address,
    x: Matrix,
    shape: tuple[Index, Index],
    right_side: Callable[[Index, Index], Number],
    scale: Number | int = 1,
) -> Number:
    """Set x to `scale` times the solution. Each triangle comes with whether it is a lower one."""
    (n, columns), are_finite = shape, writer.compute(True)
    with writer.span(0, columns, PANEL_COLUMNS) as left:
        count = writer.index(lesser(PANEL_COLUMNS, columns - left))
        panel = Rows(spare, _padded(writer, spare, count))
        _load(writer, panel, n, count, lambda i, j: right_side(i, left + j))
        for triangle, is_lower in triangles:
            writer.call(_substitute(panel, triangle, n, is_lower))
        with writer.loops([n, count]) as (i, j):
            is_sound = stored(writer, x.at(i, left + j), scale * panel.row(i)[j])
            writer.assign(are_finite, are_finite & is_sound)
    return are_finite


class _Factors:
    """The rows of a matrix, in `order`, are lower upper. `lower` is stored by columns."""

    def __init__(self, writer: Writer, work: Address, n: Index) -> None:
        self._writer, self._n, width = writer, n, _padded(writer, work, n)
        self.lower, self.upper = Rows(work, width), Rows(work + n * width, width)
        self.order = work + 2 * n * width
        self.spare = self.order + n

    def solve(self, x: Matrix, columns: Index, b: Matrix | None, scale: Number | int = 1) -> Number:
        """With no `b`, the right side is the identity."""

        def right_side(i: Index, j: Index) -> Number:
            row = self._writer.variable(self.order[i])
            return equal(row, j) if b is None else b.at(row, j)

        triangles = [(Matrix(*self.lower, 1).transposed, True), (Matrix(*self.upper, 1), False)]
        shape = self._n, columns
        return _solve_by(self._writer, triangles, self.spare, x, shape, right_side, scale)

    def determinant(self, sign: Number) -> Number:
        """The routine fails if it leaves the range of normal numbers on the way."""
        product = self._writer.compute(sign, self.order.buffer.dtype)
        with self._writer.loop(self._n) as k:
            self._writer.assign(product, product * self.upper.row(k)[k])
            fail_unless(self._writer, is_normal(product))
        return product


def _pivot(writer: Writer, factors: _Factors, n: Index, k: Index, sign: Register) -> None:
    lower, upper, best = factors.lower, factors.upper, writer.variable(k)
    with writer.span(k + 1, n) as i:
        is_larger = taxicab_size(lower.row(k)[i]) > taxicab_size(lower.row(k)[best])
        writer.assign(best, select(is_larger, i, best))
    with writer.when(not_equal(best, k)):
        with writer.loop(n) as j:
            writer.swap(lower.row(j)[k], lower.row(j)[best])
            writer.swap(upper.row(k)[j], upper.row(best)[j])
        writer.swap(factors.order[k], factors.order[best])
        writer.assign(sign, -sign)


@procedure(gives=dtypes.float64)
def _factor_lu(writer: Writer, work: Address, n: Index, a: Matrix) -> Number:
    """Crout's order, with partial pivoting. Gives the sign of the order, or 0 for failure."""
    factors, sign = _Factors(writer, work, n), writer.compute(1.0)
    lower, upper, width = factors.lower, factors.upper, factors.lower.down
    _load(writer, lower, n, n, a.transposed.at)
    _load(writer, upper, n, n, a.at)
    with writer.loop(n) as k:
        writer.assign(factors.order[k], k)
    with writer.loop(n) as k:
        _eliminate(writer, lower.row(k), k, width, _Blend(work, upper.start + k, k, width, width))
        _pivot(writer, factors, n, k, sign)
        _eliminate(writer, upper.row(k), k, width, _Blend(upper.start, work + k, k, width, width))
        _divide(writer, lower.row(k), k, width, lower.row(k)[k])
    return select(_is_regular(upper, n, factors.spare, _MOST_GROWTH), sign, 0)


def _factored(writer: Writer, work: Address, n: Index, a: Matrix) -> tuple[_Factors, Register]:
    sign = writer.compute(_factor_lu(work, n, a))
    fail_unless(writer, not_equal(sign, 0))
    return _Factors(writer, work, n), sign


routine = procedure(gives=dtypes.bool)


@routine
def solve(
    writer: Writer, work: Address, n: Index, columns: Index, x: Matrix, a: Matrix, b: Matrix
) -> Number:
    return _factored(writer, work, n, a)[0].solve(x, columns, b)


@routine
def decompose(
    writer: Writer, work: Address, n: Index, _: Index, x: Matrix, order: Matrix, a: Matrix
) -> Number:
    """Packs both factors into x. The order shows here, so a near tie is left to LAPACK, unless it
    is in the first column, which holds no rounding."""
    factors, _sign = _factored(writer, work, n, a)
    with writer.loop(n) as k:
        pivot = writer.compute(factors.upper.row(k)[k])
        writer.assign(order.at(k, 0), factors.order[k])
        with writer.span(k, n) as j:
            writer.assign(x.at(k, j), factors.upper.row(k)[j])
        with writer.span(k + 1, n) as i:
            factor = factors.lower.row(k)[i]
            is_clear = taxicab_size(factor * pivot) < _NEAR_TIE * taxicab_size(pivot)
            fail_unless(writer, stored(writer, x.at(i, k), factor) & (is_clear | equal(k, 0)))
    return Literal(True, dtypes.bool)


@routine
def invert(writer: Writer, work: Address, n: Index, _: Index, x: Matrix, a: Matrix) -> Number:
    return _factored(writer, work, n, a)[0].solve(x, n, None)


@routine
def cofactors(writer: Writer, work: Address, n: Index, _: Index, x: Matrix, a: Matrix) -> Number:
    factors, sign = _factored(writer, work, n, a)
    return factors.solve(x.transposed, n, None, factors.determinant(sign))


def room_for_slopes(size: Size) -> Size:
    return room(size) + 2 * size * size


@routine
def cofactor_slopes(
    writer: Writer, work: Address, n: Index, _: Index, x: Matrix, a: Matrix, e: Matrix
) -> Number:
    """Along e, that is det(a) times the transpose of (trace(t) - t) a⁻¹, where t = a⁻¹ e."""
    factors, sign = _factored(writer, work, n, a)
    inverse, turned = (Matrix(work + room(n) + k * n * n, n, 1) for k in range(2))
    fail_unless(writer, factors.solve(inverse, n, None) & factors.solve(turned, n, e))
    of_a, of_inverse, of_e = tops = [writer.compute(0.0) for _ in range(3)]
    with writer.loops([n, n]) as (i, j):
        for top, matrix in zip(tops, (a, inverse, e), strict=True):
            writer.assign(top, maximum(top, larger_part(matrix.at(i, j))))
    least = minimum(of_inverse, Literal(1.0, dtypes.float64))
    may_underflow = (of_e > 0) & (of_e * least * least < 1e-200)
    fail_unless(writer, (of_a * of_inverse < _MOST_CANCELLATION) & ~may_underflow)
    scale, trace = factors.determinant(sign), writer.compute(0, work.buffer.dtype)
    with writer.loop(n) as k:
        writer.assign(trace, trace + turned.at(k, k))
    with writer.loops([n, n]) as (i, j):
        total = writer.compute(trace * inverse.at(i, j))
        with writer.loop(n) as k:
            writer.assign(total, total - turned.at(i, k) * inverse.at(k, j))
        fail_unless(writer, stored(writer, x.at(j, i), scale * total))
    return Literal(True, dtypes.bool)


@routine
def determinant(writer: Writer, work: Address, n: Index, _: Index, x: Matrix, a: Matrix) -> Number:
    factors, sign = _factored(writer, work, n, a)
    return stored(writer, x.start[0], factors.determinant(sign))


@routine
def sign_and_log(
    writer: Writer, work: Address, n: Index, _: Index, signs: Matrix, logs: Matrix, a: Matrix
) -> Number:
    factors, parity = _factored(writer, work, n, a)
    sign, total = writer.compute(parity, work.buffer.dtype), writer.compute(0.0)
    with writer.loop(n) as k:
        pivot = factors.upper.row(k)[k]
        length = writer.compute(magnitude(pivot))
        writer.assign(sign, sign * (pivot / length))
        writer.assign(total, total + LIBRARY["log"](length))
    return stored(writer, signs.start[0], sign) & stored(writer, logs.start[0], total)


@routine
def solve_triangle(
    writer: Writer,
    work: Address,
    n: Index,
    columns: Index,
    x: Matrix,
    a: Matrix,
    b: Matrix,
    is_lower: Number,
) -> Number:
    square = Rows(work, _padded(writer, work, n))
    _load(writer, square, n, n, a.at)
    with writer.loop(n) as k:
        fail_unless(writer, is_normal(square.row(k)[k]))
    return _solve_by(writer, [(Matrix(*square, 1), is_lower)], square.row(n), x, (n, columns), b.at)


def _conjugated(writer: Writer, blend: _Blend, spare: Address) -> _Blend:
    if not spare.buffer.dtype.is_complex:
        return blend
    with writer.loop(blend.length) as k:
        writer.assign(spare[k], conjugate(blend.weights[k * blend.weight_step]))
    return blend._replace(weights=spare, weight_step=1)


@routine
def cholesky(writer: Writer, work: Address, n: Index, _: Index, x: Matrix, a: Matrix) -> Number:
    upper = Rows(work, width := _padded(writer, work, n))
    _load(writer, upper, n, n, a.transposed.at)
    with writer.loop(n) as k:
        blend = _Blend(work, work + k, k, width, width)
        _eliminate(writer, upper.row(k), k, width, _conjugated(writer, blend, upper.row(n)))
        root = writer.compute(sqrt(real_part(upper.row(k)[k])))
        _divide(writer, upper.row(k), k, width, root)
        writer.assign(upper.row(k)[k], root)
    with writer.loops([n, n]) as (i, j):
        writer.assign(x.at(i, j), select(j <= i, writer.compute(upper.row(j)[i]), 0))
    return _is_regular(upper, n, upper.row(n), _MOST_GROWTH_OF_A_ROOT)
