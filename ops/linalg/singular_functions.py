"""The polar decomposition and the pseudoinverse.

Their values come from the SVD, but they are smooth where singular values meet and the SVD is not.
So each op takes the matrix beside its factors. Its rule solves a matrix equation, gives the whole
derivative to the matrix, and none to the factors. The ops for those equations are built likewise.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import not_equal, where_v2
from autodiff.ops.base.shaping import rank, shape, transpose
from autodiff.ops.linalg.gaps import least_gap
from autodiff.ops.linalg.matrices import adjoint, batched, matrix_sizes, matrix_transpose
from autodiff.ops.linalg.products import matmul
from autodiff.ops.linalg.spectra import SINGULAR_FACTORS, is_wide
from autodiff.ops.math.reductions import reduce_max


def hermitian_part(x: Tensor) -> Tensor:
    return (x + adjoint(x)) / 2


def into_basis(v: Tensor, x: Tensor) -> Tensor:
    return matmul(v, x, adjoint_a=True) @ v


def out_of_basis(v: Tensor, x: Tensor) -> Tensor:
    return matmul(v @ x, v, adjoint_b=True)


def weighted_outer(left: Tensor, weights: Tensor, right: Tensor) -> Tensor:
    """left diag(weights) rightᴴ, for real weights."""
    return matmul(left * cast(weights, left.dtype)[..., None, :], right, adjoint_b=True)


def _like_first(x: Spec, *_: Spec, **__: Any) -> Spec:
    return batched(x, *matrix_sizes(x, dtypes.INEXACT))


def _transposed(x: Spec, *_: Spec) -> Spec:
    batch, rows, columns = matrix_sizes(x, dtypes.INEXACT)
    return batched(x, batch, columns, rows)


def _declared(name: str, expand: Callable[..., Tensor], infer: Any = _like_first) -> Composite:
    return Composite(name, expand, infer=infer, batching=on_last_axes)


def _as_tall(op: Composite, function: Callable[..., Tensor], a: Tensor) -> Tensor:
    """The op, which commutes with transposing, from a function that builds it for a tall `a`."""
    (result,) = op.checked_outputs([a.spec], {}, None)
    _, rows, columns = matrix_sizes(a.spec, dtypes.INEXACT)
    if rows is None or columns is None:
        last, swap = rank(a) - 1, cast(is_wide(a), dtypes.int32)
        order = concat([sources.range(last - 1), [last - 1 + swap, last - swap]], 0)
        return with_shape(transpose(function(transpose(a, order)), order), result.shape)
    return matrix_transpose(function(matrix_transpose(a))) if rows < columns else function(a)


def _factors(a: Tensor) -> list[Tensor]:
    return list(SINGULAR_FACTORS.build(a, full_matrices=False, compute_uv=True).outputs)


def _expand_lyapunov(_: Tensor, s: Tensor, v: Tensor, c: Tensor, *, skew: bool) -> Tensor:
    sums, inside = s[..., None] + s[..., None, :], into_basis(v, c)
    rates = where_v2(sums > least_gap(s)[..., None], 1 / sums, math.nan)
    if skew and not v.dtype.is_complex:
        rates = where_v2(eye(shape(s)[-1], dtype=dtypes.bool), 0, rates)
    # Rounding errors of the wrong symmetry would be divided by a small value.
    part = inside - hermitian_part(inside) if skew else hermitian_part(inside)
    return out_of_basis(v, part * cast(rates, v.dtype))


LYAPUNOV = _declared("LyapunovSolve", _expand_lyapunov)
"""From p = v diag(s) vᴴ, s, v and c, the x for which p x + x p is the Hermitian part of c, or with
`skew` the rest of c."""

POLAR_FACTOR = _declared("PolarFactor", lambda a, s, u, v: matmul(u, v, adjoint_b=True))


class Polar(NamedTuple):
    u: Tensor
    p: Tensor


@public
def polar(a: Any, name: str | None = None) -> Polar:
    """Return u with orthonormal columns or rows, and a positive semidefinite p, with a = u p.

    Equal singular values are no obstacle to the derivatives. Below full rank those are NaN.

    >>> u, p = tf.linalg.polar([[0.0, -2.0], [3.0, 0.0]])
    >>> (u.eval() + 0).tolist(), (p.eval() + 0).tolist()
    ([[0.0, -1.0], [1.0, 0.0]], [[3.0, 0.0], [0.0, 2.0]])
    """
    with name_scope(name, "polar"):
        a = as_tensor(a)
        u = _as_tall(POLAR_FACTOR, lambda x: POLAR_FACTOR(x, *_factors(x)), a)
        return Polar(u, hermitian_part(matmul(u, a, adjoint_a=True)))


def _expand_projector_slope(
    _: Tensor, __: Tensor, values: Tensor, v: Tensor, is_kept: Tensor, c: Tensor
) -> Tensor:
    crosses = not_equal(is_kept[..., None], is_kept[..., None, :])
    rates = where_v2(crosses, 1 / abs(values[..., None] - values[..., None, :]), 0)
    return out_of_basis(v, hermitian_part(into_basis(v, c)) * cast(rates, v.dtype))


PROJECTOR = _declared(
    "SpectralProjector", lambda g, values, v, is_kept: weighted_outer(v, is_kept, v)
)
"""From g = v diag(values) vᴴ, the projector onto the eigenvectors of its largest values."""

PROJECTOR_SLOPE = _declared("SpectralProjectorSlope", _expand_projector_slope)
"""From g, that projector, the same factors and c, its derivative along the Hermitian part of c."""

PSEUDOINVERSE = _declared(
    "Pseudoinverse",
    lambda a, s, u, v, is_kept: weighted_outer(v, where_v2(is_kept, 1 / s, 0), u),
    _transposed,
)


@public
def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """Return the Moore-Penrose pseudoinverse of each matrix.

    Singular values up to `rcond` times the largest count as 0. The default is ten times the larger
    size times the dtype's epsilon. The derivatives are those at which the same number of them do.
    The rank of `a` is always checked, so `validate_args` changes nothing.

    >>> tf.linalg.pinv([[2.0, 0.0], [0.0, 0.0]]).eval().tolist()
    [[0.5, 0.0], [0.0, 0.0]]
    """

    def of_tall(x: Tensor) -> Tensor:
        s, u, v = _factors(x)
        by_size = 10 * float(np.finfo(s.dtype.numpy).eps) * cast(shape(x)[-2], s.dtype)
        ratio = by_size if rcond is None else as_tensor(rcond, s.dtype)
        cutoff = broadcast_to(ratio, shape(s)[:-1]) * reduce_max(s, -1)
        return PSEUDOINVERSE(x, s, u, v, s > cutoff[..., None])

    with name_scope(name, "pinv") as scope:
        a = as_tensor(a)
        return identity(_as_tall(PSEUDOINVERSE, of_tall, a), scope)
