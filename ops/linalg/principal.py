"""The principal square root and logarithm of general matrices, by the Schur form.

Each op takes directions after the matrix, and is then the derivative along each of them. That of f
at a along e is at the top right of f([[a, e], [0, a]]), which needs no eigenvectors and no gaps.
The methods are in N. J. Higham, "Functions of Matrices" (2008), chapters 3, 6 and 11.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from autodiff.base.specs import Array, Spec, merge_shapes
from autodiff.graph.batches import on_last_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.branch_cuts import along_negative_reals
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.linalg.matrices import infer_square, nan_unless_finite

__all__ = ["matrix_square_root"]


def triangular_root(t: Array) -> Any:
    """The roots of the two halves of the diagonal, and a Sylvester equation for the corner."""
    from scipy.linalg.lapack import ztrsyl

    if len(t) == 1:
        return np.sqrt(t + 0)  # The sum turns -0 into 0, so that the root of -1 is i.
    root, half = np.zeros_like(t), len(t) // 2
    root[:half, :half] = first = triangular_root(t[:half, :half])
    root[half:, half:] = second = triangular_root(t[half:, half:])
    corner, scale, is_singular = ztrsyl(first, second, t[:half, half:])
    root[:half, half:] = corner = corner / scale
    if is_singular:
        residual = first @ corner + corner @ second - t[:half, half:]
        if np.abs(residual).max() > 1e-8 * np.abs(t).max():
            root[:] = np.nan
    return root


def triangular_logarithm(t: Array) -> Any:
    """Takes roots until the matrix is I + x for a small x, and integrates x / (I + s x) over s."""
    from scipy.linalg import solve_triangular

    identity, root, factor = np.eye(len(t)), t, 1.0
    while np.linalg.norm(root - identity, 1) > 0.25:  # Then 8 nodes are exact to rounding.
        root, factor = triangular_root(root), 2 * factor
    x = root - identity
    result = np.zeros_like(t)
    for node, weight in zip(*np.polynomial.legendre.leggauss(8), strict=True):
        term = solve_triangular(identity + (node + 1) / 2 * x, x, check_finite=False)
        result += factor * weight / 2 * term
    np.fill_diagonal(result, np.log(np.diagonal(t) + 0))
    return result


def slope_by_blocks(function: Callable[[Array], Any], t: Array, directions: list[Array]) -> Any:
    if not directions:
        return function(t)
    # The result is linear in a direction, so that can take the size of the matrix.
    last, size = directions[-1], len(t)
    scale = np.abs(last).max() / np.abs(t).max()
    if not 0 < scale < np.inf:
        return last * 0 * scale
    blocks = np.block([[t, last / scale], [np.zeros_like(t), t]])
    others = [np.kron(np.eye(2), direction) for direction in directions[:-1]]
    return slope_by_blocks(function, blocks, others)[:size, size:] * scale


def schur_form(x: Array) -> Any:
    """The real form comes first if it can, since there a real eigenvalue is exactly real."""
    from scipy.linalg import rsf2csf, schur

    t, q = schur(x, "complex") if x.imag.any() else rsf2csf(*schur(x.real))
    if (x == x.conj().T).all():  # Rounding must not take an eigenvalue across the branch cut.
        t = np.diag(np.diagonal(t).real)
    return np.triu(t).astype(np.complex128), q


def principal_value(function: Any, noise: float, x: Array, directions: list[Array]) -> Any:
    """For one matrix. With a positive `noise`, a negative eigenvalue that near 0 counts as 0."""
    t, q = schur_form(x)
    values, is_real = np.diagonal(t), x.dtype.kind == "f"
    least = noise * np.abs(values).max()
    is_negative = (values.imag == 0) & (values.real < -least)
    if (is_real and is_negative.any()) or not (noise or values.all()):
        return np.nan
    result = q @ slope_by_blocks(function, t, [q.conj().T @ e @ q for e in directions]) @ q.conj().T
    return result.real if is_real else result


def principal_values(function: Any, noise: float, x: Array, *directions: Array) -> Any:
    def each(wide: Array, *others: Array) -> Any:
        result = np.empty(wide.shape, wide.dtype)
        for k in np.ndindex(wide.shape[:-2]) if wide.size else ():
            result[k] = principal_value(function, noise, wide[k], [e[k] for e in others])
        return result

    return nan_unless_finite(each, x, *directions)


def square_roots(x: Array, *directions: Array) -> Any:
    # A singular matrix may have a root, but that has no derivative.
    noise = 0 if directions else 4 * x.shape[-1] * float(np.finfo(x.dtype).eps)
    return principal_values(triangular_root, noise, x, *directions)


def logarithms(x: Array, *directions: Array) -> Any:
    return principal_values(triangular_logarithm, 0, x, *directions)


def _infer(*inputs: Spec) -> Spec:
    return infer_square(inputs[0].like(reduce(merge_shapes, (x.shape for x in inputs))))


def _sides(result: Array, x: Array, *directions: Array) -> Any:
    """Changes when an eigenvalue of one of the matrices crosses the branch cut."""
    wide = np.where(np.isfinite(x), x, 0).astype(np.complex128)
    forms = (schur_form(wide[k])[0] for k in np.ndindex(x.shape[:-2]) if x.size)
    return np.array([along_negative_reals(np.diagonal(t) + 0).sum() for t in forms])


def _declared(name: str, kernel: Callable[..., Any]) -> Primitive:
    return Primitive(
        name, _infer, numpy=kernel, calls=200, fresh=True, cut=_sides, batching=on_last_axes
    )


MATRIX_SQUARE_ROOT = _declared("MatrixSquareRoot", square_roots)
MATRIX_LOGARITHM = _declared("MatrixLogarithm", logarithms)


@public
def matrix_square_root(input: Any, name: str | None = None) -> Tensor:
    """Return the square root of each matrix: the one whose eigenvalues lie to the right of 0.

    It is NaN if there is none, and for a real matrix with a negative eigenvalue.

    >>> tf.linalg.sqrtm([[4.0, 4.0], [0.0, 4.0]]).eval().tolist()
    [[2.0, 1.0], [0.0, 2.0]]
    """
    return MATRIX_SQUARE_ROOT(as_tensor(input), name=name)


@public
def logm(input: Any, name: str | None = None) -> Tensor:
    """Return the logarithm of each matrix: the one whose eigenvalues are within π of the real line.

    It is NaN for a singular matrix, and for a real one with a negative eigenvalue.

    >>> tf.linalg.logm([[1.0, 3.0], [0.0, 1.0]]).eval().tolist()
    [[0.0, 3.0], [0.0, 0.0]]
    """
    return MATRIX_LOGARITHM(as_tensor(input), name=name)
