"""The LU factorisations with which the solvers take large sparse systems, in float64.

A band is stored as LAPACK has it: `band[j, lower + upper + i - j]` is the element in row i and
column j, and the first `lower` places of each column are room for pivoting. A singular matrix gives
a solution that is not finite. Each row of a right-hand side is a system of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array, Spec
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import select
from autodiff.loops.functions import fabs, lesser
from autodiff.loops.grids import Attempt, Grid, Stored
from autodiff.loops.kernels import lapack
from autodiff.loops.memory import Index
from autodiff.loops.writer import Writer

_MOST_WORK_IN_A_COLUMN = 40 * 40
"""For a wider band, LAPACK's blocks save more than the call through Python costs."""


def band_factors(band: Array, *, lower: int, upper: int) -> Any:
    from scipy.linalg.lapack import dgbtrf

    factors, pivots, _ = dgbtrf(band.T, lower, upper)
    return factors.T, pivots.astype(np.int64)


def _native_factors(
    writer: Writer, results: Sequence[Spec], given: Grid, *, lower: int, upper: int
) -> list[Grid] | Attempt:
    if lower * upper > _MOST_WORK_IN_A_COLUMN:
        return Attempt(lapack.outputs_for(writer, results), lapack.not_done())
    band = writer.fill(writer.allocate(results[0], addressable=True), given)
    pivots, size, middle = (
        writer.allocate(results[1], addressable=True),
        band.shape[0],
        lower + upper,
    )
    reach = writer.variable(0)  # The last column that the swaps so far have filled.
    with writer.loop(size) as j:
        below = writer.index(lesser(size - 1 - j, lower))
        pivot = _largest_below(writer, band, j, middle, below)
        writer.assign(pivots[[j]], j + pivot)
        end = writer.index(lesser(j + pivot + upper, size - 1))
        writer.assign(reach, select(end > reach, end, reach))
        with writer.loop(reach - j + 1) as c:
            column = band.address((j + c) * band.shape[1] + middle - c)
            writer.swap(column[0], column[pivot])
        divisor = writer.compute(band[[j, middle]])
        with writer.loop(below, independent=True) as r:
            writer.assign(band[[j, middle + 1 + r]], band[[j, middle + 1 + r]] / divisor)
        with writer.span(1, reach - j + 1) as c:
            factor = writer.compute(band[[j + c, middle - c]])
            with writer.loop(below, independent=True) as r:
                target = band[[j + c, middle - c + 1 + r]]
                writer.assign(target, target - band[[j, middle + 1 + r]] * factor)
    return [band, pivots]


def _largest_below(writer: Writer, band: Stored, j: Index, middle: int, below: Index) -> Index:
    best = writer.variable(0)
    with writer.span(1, below + 1) as r:
        is_larger = fabs(band[[j, middle + r]]) > fabs(band[[j, middle + best]])
        writer.assign(best, select(is_larger, r, best))
    return best


BAND_FACTORS = Primitive(
    "BandFactors",
    lambda band, **_: [band.without_entries(), Spec(dtypes.int64, band.shape and band.shape[:1])],
    numpy=band_factors,
    native=_native_factors,
    calls=10,
    fresh=True,
)
"""The factors in the band's own form, and the row that each step swapped its own with."""


def band_solutions(factors: Array, pivots: Array, rhs: Array, *, lower: int, upper: int) -> Any:
    from scipy.linalg.lapack import dgbtrs

    return dgbtrs(factors.T, lower, upper, rhs.T, pivots.astype(np.int32))[0].T


def _native_solutions(
    writer: Writer, result: Spec, band: Grid, pivots: Grid, rhs: Grid, *, lower: int, upper: int
) -> Grid:
    x, middle = writer.fill(writer.allocate(result, addressable=True), rhs), lower + upper
    band, (count, size) = writer.reusable(band), x.shape
    with writer.loop(count) as k:
        with writer.loop(size) as j:
            writer.swap(x.address(k * size)[j], x.address(k * size)[writer.index(pivots[[j]])])
            known = writer.compute(x[[k, j]])
            with writer.loop(writer.index(lesser(size - 1 - j, lower)), independent=True) as r:
                target = x[[k, j + 1 + r]]
                writer.assign(target, target - band[[j, middle + 1 + r]] * known)
        with writer.loop(size) as step:
            j = size - 1 - step
            known = writer.compute(x[[k, j]] / band[[j, middle]])
            writer.assign(x[[k, j]], known)
            above = writer.index(lesser(j, middle))
            with writer.loop(above, independent=True) as r:
                target = x[[k, j - above + r]]
                writer.assign(target, target - band[[j, middle - above + r]] * known)
    return x


BAND_SOLVE = Primitive(
    "BandSolve",
    lambda factors, pivots, rhs, **_: rhs.without_entries(),
    numpy=band_solutions,
    native=_native_solutions,
    calls=10,
    fresh=True,
)


def sparse_solutions(values: Array, rows: Array, columns: Array, rhs: Array) -> Any:
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    matrix = csc_array((values, (rows, columns)), (rhs.shape[1],) * 2)
    try:
        return splu(matrix).solve(rhs.T).T
    except RuntimeError:
        return np.full(rhs.shape, np.nan)


SPARSE_SOLVE = Primitive(
    "SparseSolve",
    lambda values, rows, columns, rhs: rhs.without_entries(),
    numpy=sparse_solutions,
    calls=200,
    fresh=True,
)
"""By SuperLU, for a matrix that no order makes a narrow band. Entries at one place add up."""
