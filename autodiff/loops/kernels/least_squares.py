"""The native form of least squares. It takes the steps of the NumPy form, in double precision."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Number, cast, conjugate, equal, select
from autodiff.loops.functions import larger_part
from autodiff.loops.grids import Attempt, Grid, Lazy
from autodiff.loops.kernels import lapack, solving
from autodiff.loops.kernels.products import flipped, multiply
from autodiff.loops.mapping import mapped
from autodiff.loops.memory import Place, as_index
from autodiff.loops.writer import Writer


def _conjugated(writer: Writer, x: Grid) -> Grid:
    return mapped(writer, x.spec, conjugate, [x]) if x.dtype.is_complex else x


def _adjoint(writer: Writer, x: Grid) -> Grid:
    return flipped(_conjugated(writer, x))


class _Tall:
    """Solves for a matrix that has no more columns than rows."""

    def __init__(self, writer: Writer, batch: Sequence[int], penalty: Grid) -> None:
        self._writer, self._batch = writer, batch
        self._penalty = writer.compute(penalty[()], dtypes.float64)
        self._rounding = float(np.finfo(penalty.dtype.numpy).eps)
        self.is_done = writer.compute(True)

    def _need(self, condition: Number) -> None:
        self._writer.assign(self.is_done, self.is_done & condition)

    def _result(self, found: Grid | Attempt) -> Grid:
        if not isinstance(found, Attempt):
            return self._writer.reusable(found)
        self._need(found.is_done)
        return found.results[0]

    def _product(self, a: Grid, b: Grid, batch: Sequence[int] | None = None) -> Grid:
        shape = (*(self._batch if batch is None else batch), a.shape[-2], b.shape[-1])
        found = multiply(
            self._writer, a.spec.like(shape), a, b, transpose_a=False, transpose_b=False
        )
        return self._result(found)

    def _each(self, function: Callable[..., Number], *grids: Grid) -> Grid:
        """The first grid has the shape of the result."""
        return mapped(self._writer, grids[0].spec, function, grids)

    def by_cholesky(self, a: Grid, b: Grid, c: Grid) -> tuple[Grid, Grid]:
        writer = self._writer
        gram = self._product(_adjoint(writer, a), a, a.shape[:-2])

        def penalized(place: Place) -> Number:
            return gram[place] + select(equal(as_index(place[-2]), place[-1]), self._penalty, 0)

        factor = self._result(solving.cholesky(writer, gram.spec, Lazy(gram.spec, penalized)))
        x = self._each(operator.sub, self._product(_adjoint(writer, a), b), c)
        for triangle, lower in [(factor, True), (_adjoint(writer, factor), False)]:
            x = self._result(
                solving.triangular_solve(writer, x.spec, triangle, x, lower=lower, adjoint=False)
            )
        return x, self._each(lambda fit, b: b - fit, self._product(a, x), b)

    def by_svd(self, a: Grid, b: Grid, c: Grid) -> tuple[Grid, Grid]:
        writer, penalty, (*batch, rows, columns) = self._writer, self._penalty, a.shape
        u, vt = (lapack.scratch(writer, *batch, n, columns, like=a.dtype) for n in (rows, columns))
        values = lapack.scratch(writer, *batch, columns)
        self._need(lapack.call(writer, "svd_s", [u, values, vt], [a]))
        s = values.viewed(values.spec.like((*batch, columns, 1)))
        height, width = (cast(size, dtypes.float64) for size in (rows, columns))
        cutoff = self._rounding * width + float(np.finfo(np.float64).eps) * height

        def is_lost(place: Place) -> Number:
            return (s[place] <= cutoff * s[[*place[:-2], 0, 0]]) & equal(penalty, 0)

        def inverse(s: Number) -> Number:
            return 1 / (s + select(equal(penalty, 0), 0, penalty / s))

        def to_x(from_b: Number, from_c: Number, s: Number, is_lost: Number) -> Number:
            return select(is_lost, unsolved, inverse(s) * from_b - from_c / (s * s + penalty))

        def to_fit(from_b: Number, from_c: Number, s: Number, is_lost: Number) -> Number:
            return select(is_lost, 0, inverse(s)) * (s * from_b - from_c)

        def size(x: Number) -> Number:
            return cast(larger_part(x), x.dtype)

        unsolved = writer.compute(select(equal(lapack.total(writer, c, size), 0), 0.0, np.nan))
        lost = Lazy(Spec(dtypes.bool, s.shape), is_lost)
        parts = self._product(_adjoint(writer, u), b), self._product(vt, c), s, lost
        self._need(lapack.all_finite(writer, parts[0]))
        fit = self._product(u, self._each(to_fit, *parts))
        x = self._product(_adjoint(writer, vt), self._each(to_x, *parts))
        return x, self._each(lambda fit, b: b - fit, fit, b)


def ridge_solve(
    writer: Writer, results: Sequence[Spec], a: Grid, b: Grid, c: Grid, penalty: Grid, *, fast: bool
) -> Attempt:
    x, y = outputs = lapack.outputs_for(writer, results)
    wide = (writer.stored(lapack.in_float64(given)) for given in (a, b, c))
    a, b, c = (writer.stretched(given, (*x.shape[:-2], *given.shape[-2:])) for given in wide)

    def solve(targets: Sequence[Grid], *system: Grid) -> Number:
        solver = _Tall(writer, x.shape[:-2], penalty)
        found = solver.by_cholesky(*system) if fast else solver.by_svd(*system)
        for target, grid in zip(targets, found, strict=True):
            writer.fill(target, grid)
        return solver.is_done

    def if_wide() -> Number:
        is_done = solve([y, x], _adjoint(writer, a), mapped(writer, c.spec, operator.neg, [c]), b)
        writer.fill(y, mapped(writer, y.spec, operator.neg, [y]))
        return is_done

    def either() -> Number:
        excess = a.shape[-1] - a.shape[-2]
        return lapack.if_positive(writer, [excess], if_wide, lambda: solve(outputs, a, b, c))

    return Attempt(outputs, lapack.if_positive(writer, [a.size, b.size], either))
