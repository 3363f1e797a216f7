"""The eigenvalues of symmetric matrices and the singular values of any, with their vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import lapack
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.logic import where_v2
from autodiff.ops.linalg.matrices import (
    Size,
    batched,
    in_float64,
    matrix_sizes,
    nan_unless_finite,
    square_size,
)

__all__ = ["self_adjoint_eig", "self_adjoint_eigvals", "svd"]


def _infer_eig(x: Spec, *, compute_v: bool) -> list[Spec]:
    batch, size = square_size(x)
    values, vectors = batched(x, batch, size), batched(x, batch, size, size)
    return [values, vectors] if compute_v else [values]


def eigendecomposition(x: Array, *, compute_v: bool) -> Any:
    if not np.isfinite(np.tril(x)).all():
        raise ValueError("the matrix holds NaN or infinity, so it has no eigenvalues")
    return in_float64(np.linalg.eigh if compute_v else np.linalg.eigvalsh, x)


def _are_apart(values: Array, **ends: Any) -> Array:
    """Sorted values have a kink where two of them meet."""
    largest = np.abs(values).max(axis=-1, keepdims=True, initial=0)
    apart: Array = np.abs(np.diff(values, **ends)) > 1e-14 * largest
    return apart


SELF_ADJOINT_EIG = Primitive(
    "SelfAdjointEigV2",
    _infer_eig,
    numpy=eigendecomposition,
    native=lapack.eigh,
    any_size=True,
    calls=25,
    fresh=True,
    can_fail=True,
    piece=lambda values, *_: _are_apart(values),
    batching=on_last_axes,
)


@public
def self_adjoint_eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues of symmetric matrices, rising, and their eigenvectors as columns.

    Only the lower triangle is read, so the gradient is zero above the diagonal. The gradient
    through an eigenvector is NaN if its eigenvalue is equal, within rounding, to another.

    >>> values, vectors = tf.self_adjoint_eig([[3.0, 0.0], [0.0, 1.0]])
    >>> values.eval().tolist(), abs(vectors).eval().tolist()
    ([1.0, 3.0], [[0.0, 1.0], [1.0, 0.0]])
    """
    values, vectors = SELF_ADJOINT_EIG.build(as_tensor(tensor), compute_v=True, name=name).outputs
    return values, vectors


@public
def self_adjoint_eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """Return the eigenvalues of symmetric matrices, rising. Only the lower triangle is read.

    >>> tf.self_adjoint_eigvals([[2.0, 1.0], [1.0, 2.0]]).eval().tolist()
    [1.0, 3.0]
    """
    return SELF_ADJOINT_EIG(as_tensor(tensor), compute_v=False, name=name)


def smaller_size(rows: Size, columns: Size) -> Size:
    return None if rows is None or columns is None else min(rows, columns)


def _infer_svd(x: Spec, *, full_matrices: bool, compute_uv: bool) -> list[Spec]:
    batch, rows, columns = matrix_sizes(x)
    count = smaller_size(rows, columns)
    sides = [batched(x, batch, n, n if full_matrices else count) for n in (rows, columns)]
    return [batched(x, batch, count), *(sides if compute_uv else [])]


def singular_factors(x: Array, *, full_matrices: bool, compute_uv: bool) -> Any:
    if not compute_uv:
        return nan_unless_finite(np.linalg.svdvals, x)
    u, s, vt = nan_unless_finite(lambda a: np.linalg.svd(a, full_matrices), x)
    return s, u, vt.mT


SVD = Primitive(
    "Svd",
    _infer_svd,
    numpy=singular_factors,
    native=lapack.svd,
    any_size=True,
    calls=20,
    fresh=True,
    piece=lambda values, *_: _are_apart(values, append=0.0),
    batching=on_last_axes,
)


@public
def svd(
    tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """Return the singular values s, falling, and u and v, for which the matrix is u diag(s) vᵀ.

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


SCALE_USED = Composite(
    "ScaleUsed", lambda x, factor, is_used: where_v2(is_used, x * factor, 0), elementwise=True
)
"""`x * factor` for an `x` that is zero where it is not used. It stays zero if the factor is NaN."""
