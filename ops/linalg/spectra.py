"""The eigenvalues of Hermitian matrices and the singular values of any, with their vectors.

Each is a composite: LAPACK's decomposition, then the vectors' phases (`phases.py`), and then the
marks on what is not determined (`gaps.py`).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.dtypes import INEXACT
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import lapack
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros
from autodiff.ops.linalg.gaps import are_simple, least_gap, undetermined
from autodiff.ops.linalg.matrices import (
    Size,
    batched,
    in_float64,
    matrix_sizes,
    nan_unless_finite,
    square_size,
)
from autodiff.ops.linalg.phases import turns, with_phases

__all__ = ["self_adjoint_eig", "self_adjoint_eigvals", "svd"]


def _real(x: Spec) -> Spec:
    return Spec(x.dtype.real_dtype, x.shape)


def _infer_eig(x: Spec, *, compute_v: bool) -> list[Spec]:
    batch, size = square_size(x)
    values, vectors = batched(x, batch, size), batched(x, batch, size, size)
    return [values, vectors] if compute_v else [values]


def _infer_real_eig(x: Spec, *, compute_v: bool) -> list[Spec]:
    values, *vectors = _infer_eig(x, compute_v=compute_v)
    return [_real(values), *vectors]


def eigendecomposition(x: Array, *, compute_v: bool) -> Any:
    if not np.isfinite(np.tril(x)).all():
        raise ValueError("the matrix holds NaN or infinity, so it has no eigenvalues")
    return in_float64(np.linalg.eigh if compute_v else np.linalg.eigvalsh, x)


def _are_apart(values: Array, **ends: Any) -> Array:
    """Sorted values have a kink where two of them meet."""
    largest = np.abs(values).max(axis=-1, keepdims=True, initial=0)
    apart: Array = np.abs(np.diff(values, **ends)) > 1e-14 * largest
    return apart


HERMITIAN_FACTORS = Primitive(
    "HermitianFactors",
    _infer_real_eig,
    numpy=eigendecomposition,
    native=lapack.eigh,
    any_size=True,
    calls=25,
    fresh=True,
    can_fail=True,
    piece=lambda values, *_: _are_apart(values),
    batching=on_last_axes,
)
"""Its derivatives hold for a function of simple values and vectors that ignores their phases."""


def _expand_eig(x: Tensor, *, compute_v: bool) -> list[Tensor]:
    values, *vectors = HERMITIAN_FACTORS.build(x, compute_v=compute_v).outputs
    is_lost = ~are_simple(values)
    return [
        undetermined(cast(values, x.dtype), is_lost, from_order=2),
        *(undetermined(with_phases(v), is_lost[..., None, :]) for v in vectors),
    ]


SELF_ADJOINT_EIG = Composite(
    "SelfAdjointEigV2", _expand_eig, infer=_infer_eig, batching=on_last_axes
)


@public
def self_adjoint_eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues of Hermitian matrices, rising, and their eigenvectors as columns.

    Both have the dtype of the matrix. Only the lower triangle is read, so the gradient is zero
    above the diagonal. The gradient through an eigenvector is NaN if its eigenvalue is equal,
    within rounding, to another. `linalg.matrix_function` has no such limit.

    >>> values, vectors = tf.self_adjoint_eig([[3.0, 0.0], [0.0, 1.0]])
    >>> values.eval().tolist(), abs(vectors).eval().tolist()
    ([1.0, 3.0], [[0.0, 1.0], [1.0, 0.0]])
    """
    values, vectors = SELF_ADJOINT_EIG.build(as_tensor(tensor), compute_v=True, name=name).outputs
    return values, vectors


@public
def self_adjoint_eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """Return the eigenvalues of Hermitian matrices, rising. Only the lower triangle is read.

    >>> tf.self_adjoint_eigvals([[2.0, 1.0], [1.0, 2.0]]).eval().tolist()
    [1.0, 3.0]
    """
    return SELF_ADJOINT_EIG(as_tensor(tensor), compute_v=False, name=name)


def smaller_size(rows: Size, columns: Size) -> Size:
    return None if rows is None or columns is None else min(rows, columns)


def _infer_svd(x: Spec, *, full_matrices: bool, compute_uv: bool) -> list[Spec]:
    batch, rows, columns = matrix_sizes(x, INEXACT)
    count = smaller_size(rows, columns)
    sides = [batched(x, batch, n, n if full_matrices else count) for n in (rows, columns)]
    return [_real(batched(x, batch, count)), *(sides if compute_uv else [])]


def singular_factors(x: Array, *, full_matrices: bool, compute_uv: bool) -> Any:
    if not compute_uv:
        return nan_unless_finite(np.linalg.svdvals, x)
    u, s, vh = nan_unless_finite(lambda a: np.linalg.svd(a, full_matrices), x)
    return s, u, vh.conj().mT


SINGULAR_FACTORS = Primitive(
    "SingularFactors",
    _infer_svd,
    numpy=singular_factors,
    native=lapack.svd,
    any_size=True,
    calls=20,
    fresh=True,
    piece=lambda values, *_: _are_apart(values, append=0.0),
    batching=on_last_axes,
)
"""As for `HERMITIAN_FACTORS`. A left vector and its right one may have any phase in common."""


def is_wide(x: Tensor) -> Tensor:
    return shape(x)[-2] < shape(x)[-1]


def padded(s: Tensor, count: Tensor) -> Tensor:
    """The singular values, and zeros for the vectors that have none, up to this many in all."""
    return concat([s, zeros(concat([shape(s)[:-1], [count - shape(s)[-1]]], 0), s.dtype)], -1)


def _lost_columns(x: Tensor, s: Tensor) -> list[Tensor]:
    """Which columns of a full u, and of a full v, are not determined."""
    lost = []
    for size, is_led in ((shape(x)[-2], ~is_wide(x)), (shape(x)[-1], is_wide(x))):
        values = padded(s, size)
        lost.append(~are_simple(values))
        if x.dtype.is_complex:
            # One side takes its phase from the other, through a singular value that is not 0.
            is_null = concat(
                [s <= least_gap(s), zeros(shape(values[..., shape(s)[-1] :]), bool)], -1
            )
            lost[-1] |= is_led & is_null
    return lost


def _with_common_phases(x: Tensor, count: Tensor, *sides: Tensor) -> list[Tensor]:
    """The shorter vector of each pair decides, since it is the one that a value of 0 determines."""
    if not x.dtype.is_complex:
        return list(sides)
    left, right = own = list(map(turns, sides))
    common = where_v2(is_wide(x), left[..., :count], right[..., :count])
    return [w * concat([common, turn[..., count:]], -1) for w, turn in zip(sides, own, strict=True)]


def _expand_svd(x: Tensor, **attributes: Any) -> list[Tensor]:
    s, *sides = SINGULAR_FACTORS.build(x, **attributes).outputs
    count, lost = shape(s)[-1], _lost_columns(x, s)
    values = undetermined(s, lost[0][..., :count] | lost[1][..., :count], from_order=2)
    if not sides:
        return [values]
    pairs = zip(_with_common_phases(x, count, *sides), lost, strict=True)
    return [values, *(undetermined(w, is_lost[..., None, : shape(w)[-1]]) for w, is_lost in pairs)]


SVD = Composite("Svd", _expand_svd, infer=_infer_svd, batching=on_last_axes)


@public
def svd(
    tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """Return the singular values s, falling, and u and v, for which the matrix is u diag(s) vᴴ.

    Without `compute_uv`, return s alone. With `full_matrices`, u and v are square. The gradient
    through a singular vector is NaN where it is not determined: if its singular value is equal,
    within rounding, to another, and for the extra columns if there are several.

    >>> tf.svd([[3.0, 0.0], [0.0, -4.0]], compute_uv=False).eval().tolist()
    [4.0, 3.0]
    """
    outputs = SVD.build(
        as_tensor(tensor), full_matrices=bool(full_matrices), compute_uv=bool(compute_uv), name=name
    ).outputs
    return tuple(outputs) if compute_uv else outputs[0]
