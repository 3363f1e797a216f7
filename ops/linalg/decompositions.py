"""The Cholesky decomposition and determinants, by LAPACK."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import solving as native_solving
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import from_parts
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity
from autodiff.ops.linalg.matrices import (
    batched,
    in_float64,
    infer_alike,
    infer_square,
    nan_unless_finite,
    square_size,
)

__all__ = ["cholesky", "matrix_determinant"]


def cholesky_factor(x: Array) -> Any:
    try:
        factor = in_float64(np.linalg.cholesky, x)
        if not np.isnan(factor).any():  # Not every LAPACK notices a NaN.
            return factor
    except np.linalg.LinAlgError:
        pass
    raise ValueError("the matrix is not positive definite")


def _cholesky_form(sympy: Any, x: Array, *, T: DType) -> Array:
    def if_complex(function: Any, values: Array) -> Any:
        return formulas.each(function, values)[()] if T.is_complex else values

    factor = np.zeros(x.shape, object)
    for i, j in zip(*np.tril_indices(formulas.small_size(x)), strict=True):
        mirrored = if_complex(sympy.conjugate, factor[..., j, :j])
        rest = x[..., i, j] - (factor[..., i, :j] * mirrored).sum(-1)
        if i == j:
            factor[..., i, j] = formulas.each(sympy.sqrt, if_complex(sympy.re, rest))[()]
        else:
            factor[..., i, j] = rest / factor[..., j, j]
    return factor


CHOLESKY = Primitive(
    "Cholesky",
    infer_square,
    numpy=cholesky_factor,
    native=native_solving.cholesky,
    any_size=True,
    calls=17,
    fresh=True,
    can_fail=True,
    sympy=_cholesky_form,
    batching=on_last_axes,
)


@public
def cholesky(input: Any, name: str | None = None) -> Tensor:
    """Return the lower triangular L for which each positive definite matrix is L Lᴴ.

    Only the lower triangle is read, and only the real part of the diagonal. The gradient is zero
    for the rest.

    >>> tf.cholesky([[4.0, 2.0], [2.0, 10.0]]).eval().tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    return CHOLESKY(as_tensor(input), name=name)


def _infer_determinant(x: Spec) -> Spec:
    return batched(x, square_size(x)[0])


def falsely_zero(x: Array, result: Array) -> Any:
    """Some LAPACKs take a NaN pivot for a zero one."""
    return (result == 0) & ~np.isfinite(x).all((-2, -1))


def determinants(x: Array) -> Any:
    result = in_float64(np.linalg.det, x)
    return np.where(falsely_zero(x, result), np.nan, result)


MATRIX_DETERMINANT = Primitive(
    "MatrixDeterminant",
    _infer_determinant,
    numpy=determinants,
    native=native_solving.determinant,
    any_size=True,
    calls=15,
    fresh=True,
    sympy=lambda sympy, x: formulas.determinant(x),
    batching=on_last_axes,
)


@public
def matrix_determinant(input: Any, name: str | None = None) -> Tensor:
    """Return the determinant of each matrix. A singular one has derivatives of every order too.

    >>> x = tf.constant([[1.0, 2.0], [2.0, 4.0]])
    >>> tf.gradients(tf.matrix_determinant(x), x)[0].eval().tolist()
    [[4.0, -2.0], [-2.0, 1.0]]
    """
    return MATRIX_DETERMINANT(as_tensor(input), name=name)


def products_without(s: Array, count: int) -> Any:
    """At [i, j, ...], the product of all values but those; 0 if an index comes twice."""
    places: Any = np.indices(s.shape[-1:] * count, sparse=True)
    is_zero, every = s == 0, (..., *[None] * count)
    logs = np.log(np.where(is_zero, 1, s))
    is_kept: Any = sum(is_zero[..., i] for i in places) == is_zero.sum(-1)[every]
    for k in range(count):
        for earlier in places[:k]:
            is_kept = is_kept & (earlier != places[k])
    return np.where(is_kept, np.exp(logs.sum(-1)[every] - sum(logs[..., i] for i in places)), 0)


def cofactors_by_svd(x: Array, *directions: Array) -> Any:
    """Turns the matrix into a diagonal one, for which Leibniz's formula has few terms."""
    from itertools import permutations

    u, s, vt = np.linalg.svd(x)
    u, vt = u.conj(), vt.conj()  # A unitary matrix's cofactors, but for its determinant.
    turned = [u.mT @ direction @ vt.mT for direction in directions]
    indices = list(range(len(directions) + 1))
    weights, total = products_without(s, len(indices)), np.zeros(x.shape, x.dtype)
    for order in permutations(indices):
        factors: list[Any] = [weights, [..., *indices]]
        for k, direction in enumerate(turned, 1):
            factors += [direction, [..., k, order[k]]]
        sign = (-1) ** sum(a > b for k, a in enumerate(order) for b in order[k:])
        if order[0]:
            total += sign * np.einsum(*factors, [..., 0, order[0]])
        else:
            total += sign * np.einsum(*factors, [..., 0])[..., None] * np.eye(x.shape[-1])
    return np.sign(np.linalg.det(u) * np.linalg.det(vt)).conj()[..., None, None] * (u @ total @ vt)


def times_power_of_two(x: Array, exponent: Array) -> Any:
    if x.dtype.kind != "c":
        return np.ldexp(x, exponent)
    return from_parts(np.ldexp(x.real, exponent), np.ldexp(x.imag, exponent))


def cofactors_of_balanced(x: Array, *directions: Array) -> Any:
    """An SVD's errors are relative to the largest element, so first give all rows and columns
    one size. Powers of two do that exactly."""

    def largest(matrix: Array, taken: Any, axes: Any) -> Any:
        least = -(2**20)
        top = np.where(
            matrix == 0, least, np.frexp(np.maximum(abs(matrix.real), abs(matrix.imag)))[1] - taken
        )
        top = top.max(axes, keepdims=True, initial=least)
        return np.where(top == least, 0, top)

    rows = largest(x, 0, -1)
    columns = largest(x, rows, -2)
    both = rows + columns
    sizes = [largest(direction, both, (-2, -1)) for direction in directions]
    scaled = [
        times_power_of_two(d, -both - size) for d, size in zip(directions, sizes, strict=True)
    ]
    total = rows.sum(-2, keepdims=True) + columns.sum(-1, keepdims=True) + sum(sizes)
    return times_power_of_two(cofactors_by_svd(times_power_of_two(x, -both), *scaled), total - both)


def cofactors_in_float64(x: Array, *directions: Array) -> Any:
    if not directions:
        # Both factors come from one LU decomposition, so a tiny pivot's error cancels (G. W.
        # Stewart, "On the adjugate matrix", 1998). That does not hold for the higher orders.
        determinant = np.linalg.det(x)[..., None, None]
        if (np.abs(determinant) >= np.finfo(np.float64).tiny).all():
            result = determinant * np.linalg.inv(x).mT
            if np.isfinite(result).all():
                return result
    return cofactors_of_balanced(x, *directions)


def cofactor_matrices(x: Array, *directions: Array) -> Any:
    return nan_unless_finite(cofactors_in_float64, x, *directions)


COFACTORS = Primitive(
    "Cofactors",
    infer_square,
    numpy=cofactor_matrices,
    native=native_solving.cofactors,
    any_size=True,
    calls=30,
    fresh=True,
    sympy=lambda sympy, x: formulas.cofactors(x),
    batching=on_last_axes,
)
"""The determinant's gradient."""

COFACTOR_SLOPES = Primitive(
    "CofactorSlopes",
    infer_alike,
    numpy=cofactor_matrices,
    native=native_solving.cofactor_slopes,
    any_size=True,
    calls=150,
    fresh=True,
    sympy=lambda sympy, *inputs: formulas.cofactors(*inputs),
    batching=on_last_axes,
)
"""The cofactors, differentiated once along each of the inputs after the first."""


def signs_and_logs(x: Array) -> Any:
    signs, logs = in_float64(np.linalg.slogdet, x)
    is_nan = np.isnan(logs) | falsely_zero(x, signs)
    return np.where(is_nan, np.nan, signs), np.where(is_nan, np.nan, logs)


def _signs_and_logs_form(sympy: Any, x: Array) -> Any:
    values = formulas.determinant(x)
    return formulas.each(sympy.sign, values), formulas.each(lambda d: sympy.log(abs(d)), values)


LOG_MATRIX_DETERMINANT = Primitive(
    "LogMatrixDeterminant",
    lambda x: [sign := _infer_determinant(x), sign._replace(dtype=x.dtype.real_dtype)],
    numpy=signs_and_logs,
    native=native_solving.sign_and_log,
    any_size=True,
    calls=21,
    fresh=True,
    sympy=_signs_and_logs_form,
    batching=on_last_axes,
)


class LogMatrixDeterminant(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


@public
def slogdet(input: Any, name: str | None = None) -> LogMatrixDeterminant:
    """Return the sign of each determinant, and the logarithm of its absolute value.

    For a singular matrix they are 0 and -inf, and running the gradient raises. Both have the
    input's dtype, as in TensorFlow. The sign of a complex number is on the unit circle.

    >>> [float(part.eval()) for part in tf.linalg.slogdet([[0.0, 1.0], [1.0, 0.0]])]
    [-1.0, 0.0]
    """
    sign, log = LOG_MATRIX_DETERMINANT.build(as_tensor(input), name=name).outputs
    return LogMatrixDeterminant(sign, cast(log, sign.dtype))


@public
def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """Return the logarithm of the absolute value of each determinant, which does not overflow.

    >>> print(tf.linalg.logdet([[1e30, 0.0], [0.0, 1e30]]).eval().round())
    138.0
    """
    with name_scope(name, "logdet") as scope:
        return identity(slogdet(matrix).log_abs_determinant, scope)
