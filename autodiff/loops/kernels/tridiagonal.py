"""Solves one tridiagonal system by elimination with partial pivoting, in double precision.

The routine is called as those of `factoring` are. Each diagonal is a matrix of one column.
"""

from __future__ import annotations

from autodiff.base import dtypes
from autodiff.loops.expressions import Literal, Number, select
from autodiff.loops.functions import is_normal
from autodiff.loops.kernels.factoring import fail_unless, routine, stored, taxicab_size
from autodiff.loops.kernels.panels import Matrix, Rows
from autodiff.loops.memory import Address, Index, Size
from autodiff.loops.writer import Writer

_BANDS = 3
"""A swap of rows gives the upper factor a second diagonal above its own."""
_LEAST_PIVOT = 1e-13
"""Below this part of the element that it came from, rounding decides whether a pivot is zero."""


def room(size: Size, columns: Size) -> Size:
    """The rows of the upper factor, each with its right-hand sides, and two rows of zeros."""
    return (size + _BANDS - 1) * (_BANDS + columns)


def _eliminate(writer: Writer, rows: Rows, k: Index, given: list[Number], b: Matrix) -> None:
    """Row k is in place. The larger of it and the given next row clears the other's first entry."""
    own, following = rows.row(k), rows.row(k + 1)
    is_swapped = writer.compute(taxicab_size(given[0]) > taxicab_size(own[0]))

    def ordered(mine: Number, theirs: Number) -> list[Number]:
        mine, theirs = writer.compute(mine), writer.compute(theirs)
        pairs = (theirs, mine), (mine, theirs)
        return [writer.compute(select(is_swapped, *pair)) for pair in pairs]

    leads, others = zip(*(ordered(own[j], given[j]) for j in range(_BANDS)), strict=True)
    factor = writer.compute(others[0] / leads[0])
    for j, lead in enumerate(leads):
        writer.assign(own[j], lead)
        writer.assign(following[j], others[j + 1] - factor * leads[j + 1] if j < _BANDS - 1 else 0)
    with writer.loop(rows.down - _BANDS, independent=True) as column:
        lead, other = ordered(own[_BANDS + column], b.at(k + 1, column))
        writer.assign(own[_BANDS + column], lead)
        writer.assign(following[_BANDS + column], other - factor * lead)


def _substitute(writer: Writer, rows: Rows, n: Index, x: Matrix, diagonal: Matrix) -> None:
    with writer.loop(2 * rows.down) as j:
        writer.assign(rows.row(n)[j], 0)
    with writer.loop(n) as step:
        k = n - 1 - step
        pivot, near, far = (writer.compute(rows.row(k)[j]) for j in range(_BANDS))
        least = _LEAST_PIVOT * taxicab_size(diagonal.at(k, 0))
        fail_unless(writer, is_normal(pivot) & (taxicab_size(pivot) > least))
        with writer.loop(rows.down - _BANDS) as j:
            own, second, third = (rows.row(k + i)[_BANDS + j] for i in range(_BANDS))
            writer.assign(own, (own - near * second - far * third) / pivot)
            fail_unless(writer, stored(writer, x.at(k, j), own))


@routine
def solve_tridiagonal(
    writer: Writer,
    work: Address,
    n: Index,
    columns: Index,
    x: Matrix,
    diagonal: Matrix,
    above: Matrix,
    below: Matrix,
    b: Matrix,
) -> Number:
    rows = Rows(work, columns + _BANDS)

    def to_the_right(k: Size) -> Number:
        entry = writer.compute(0, above.at(k, 0).dtype)
        with writer.when(n > k + 1):
            writer.assign(entry, above.at(k, 0))
        return entry

    for j, number in enumerate([diagonal.at(0, 0), to_the_right(0), Literal(0, work.buffer.dtype)]):
        writer.assign(work[j], number)
    with writer.loop(columns) as column:
        writer.assign(work[_BANDS + column], b.at(0, column))
    with writer.loop(n - 1) as k:
        given = [below.at(k, 0), diagonal.at(k + 1, 0), to_the_right(k + 1)]
        _eliminate(writer, rows, k, [writer.compute(y, work.buffer.dtype) for y in given], b)
    _substitute(writer, rows, n, x, diagonal)
    return Literal(True, dtypes.bool)
