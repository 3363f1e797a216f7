"""The linear system that gives the derivatives of an eigenvalue λ and its unit vector v.

    (λ - A) x + v m = b
              vᴴ x = c

It has one solution if λ is simple, whatever the other eigenvalues are. With b = dA v and c = 0,
x is dv and m is dλ. Each op here solves it for all eigenvalues at once, a column for each. It uses
the other eigenvectors to do so quickly, but its rule is that of a linear system in A, λ and v
alone. So no order of derivative ever differentiates the other vectors.

The inputs are A, the eigenvalues, the vectors, b, c, and whether each eigenvalue is simple. The
column of one that is not gets a finite x, in which its vector does not turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.expressions import Literal, equal
from autodiff.loops.expressions import cast as cast_number
from autodiff.loops.grids import Attempt, Grid, Lazy
from autodiff.loops.kernels import lapack
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.base.complex_numbers import conj
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.attempts import INVERSE_OR_NAN
from autodiff.ops.linalg.diagonals import matrix_diag, matrix_diag_part
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.reductions import reduce_all, reduce_sum

_LARGEST_INVERSE = 1e4
"""A solution through the inverse of the eigenvectors loses about this factor of its accuracy."""


class Eigensystem(NamedTuple):
    matrix: Tensor
    values: Tensor
    vectors: Tensor
    is_simple: Tensor

    def solve(self, op: Composite, b: Tensor, c: Tensor, **attributes: Any) -> list[Tensor]:
        """The x and the m."""
        inputs = self.matrix, self.values, self.vectors, b, c, self.is_simple
        return list(op.build(*inputs, **attributes).outputs)


def dots(left: Tensor, right: Tensor) -> Tensor:
    """The inner product of each column with its partner."""
    return reduce_sum(conj(left) * right, -2)


def turning_rates(values: Tensor, is_simple: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at [i, j], off the diagonal and in the simple columns."""
    counts = is_simple[..., None, :] & ~eye(shape(values)[-1], dtype=dtypes.bool)
    return where_v2(counts, 1 / (values[..., None, :] - values[..., None]), 0)


def leaving_rates(values: Tensor, vectors: Tensor, is_simple: Tensor) -> Tensor:
    """A row with the rate of turning out of the vectors' span, where the eigenvalues are 0."""
    has_outside = shape(vectors)[-2] > shape(vectors)[-1]
    return cast(where_v2(is_simple & has_outside, 1 / values, 0), vectors.dtype)[..., None, :]


def _infer(matrix: Spec, values: Spec, vectors: Spec, *_: Spec, **__: bool) -> list[Spec]:
    return [vectors.like(vectors.shape), vectors.like(values.shape)]


def _expand_hermitian(
    _: Tensor, values: Tensor, v: Tensor, b: Tensor, c: Tensor, is_simple: Tensor, *, gram: bool
) -> list[Tensor]:
    along = matmul(v, b, adjoint_a=True)
    inside = cast(turning_rates(values, is_simple), v.dtype) * along + matrix_diag(c)
    if not gram:
        return [v @ inside, matrix_diag_part(along)]
    rates = leaving_rates(values, v, is_simple)
    return [v @ (inside - along * rates) + b * rates, matrix_diag_part(along)]


HERMITIAN_BORDERED = Composite(
    "HermitianBorderedSolve", _expand_hermitian, infer=_infer, batching=on_last_axes
)
"""With `gram`, A is aᴴa for the first input a, and vectors of the eigenvalue 0 may be missing."""


def solve_each_bordered(
    a: Array, values: Array, v: Array, b: Array, c: Array, is_wanted: Array, *, adjoint: bool
) -> Any:
    if adjoint:
        a, values = a.conj().mT, values.conj()
    x, m, size = np.zeros(b.shape, b.dtype), np.zeros(c.shape, b.dtype), a.shape[-1]
    system = np.zeros((size + 1, size + 1), b.dtype)
    for place in map(tuple, np.argwhere(is_wanted)):
        column = (*place[:-1], slice(None), place[-1])
        system[:size, :size] = values[place] * np.eye(size) - a[place[:-1]]
        system[:size, size], system[size, :size] = v[column], v[column].conj()
        try:
            solution = np.linalg.solve(system, np.append(b[column], c[place]))
        except np.linalg.LinAlgError:
            solution = np.full(size + 1, np.nan)
        x[column], m[place] = solution[:size], solution[size]
    return x, m


def _if_none_wanted(writer: Writer, results: Sequence[Spec], *inputs: Grid, **_: bool) -> Attempt:
    """It is seldom that any column is wanted, and then NumPy solves for it."""
    outputs, is_wanted = lapack.outputs_for(writer, results), inputs[-1]
    for output in outputs:
        writer.fill(output, Lazy(output.spec, lambda _: Literal(0, results[0].dtype)))
    counts = Lazy(
        Spec(dtypes.float64, is_wanted.shape),
        lambda place: cast_number(is_wanted[place], dtypes.float64),
        is_wanted,
    )
    return Attempt(outputs, equal(lapack.total(writer, counts, lambda count: count), 0))


EACH_BORDERED = Primitive(
    "EachBorderedSolve",
    _infer,
    numpy=solve_each_bordered,
    native=_if_none_wanted,
    any_size=True,
    calls=5,
    fresh=True,
    batching=on_last_axes,
)
"""Factors the system of each column that the last input marks. The other columns are zero."""


def _through_inverse(
    v: Tensor, inverse: Tensor, rates: Tensor, b: Tensor, c: Tensor, adjoint: bool
) -> list[Tensor]:
    if adjoint:
        m = dots(v, b)
        along = matmul(v, b - v * m[..., None, :], adjoint_a=True)
        return [matmul(inverse, conj(rates) * along + matrix_diag(c), adjoint_a=True), m]
    along = inverse @ b
    x = v @ (rates * along)
    return [x + v * (c - dots(v, x))[..., None, :], matrix_diag_part(along)]


def _expand_general(
    a: Tensor, values: Tensor, v: Tensor, b: Tensor, c: Tensor, is_simple: Tensor, *, adjoint: bool
) -> list[Tensor]:
    # Near a defective eigenvalue the vectors are no basis, yet the simple ones have derivatives.
    inverse = INVERSE_OR_NAN(v, adjoint=False)
    is_basis = reduce_all(abs(inverse) < _LARGEST_INVERSE, [-2, -1])[..., None]
    x, m = _through_inverse(v, inverse, turning_rates(values, is_simple), b, c, adjoint)
    is_wanted = is_simple & ~is_basis
    slow_x, slow_m = EACH_BORDERED.build(a, values, v, b, c, is_wanted, adjoint=adjoint).outputs
    # A NaN on the right-hand side comes from a vector that is used and not determined.
    return [
        where_v2(is_basis[..., None], x, slow_x + 0 * (b + c[..., None, :])),
        where_v2(is_basis, m, slow_m),
    ]


BORDERED = Composite("BorderedSolve", _expand_general, infer=_infer, batching=on_last_axes)
"""For any complex A. With `adjoint`, the system has the conjugate transpose of λ - A."""
