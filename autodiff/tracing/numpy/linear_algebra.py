"""`numpy.linalg`. Eigenvalues come in NumPy's order, and vectors with its phases."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.linalg import _linalg  # type: ignore[attr-defined, unused-ignore]

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.shaping import expand_dims, squeeze
from autodiff.ops.linalg import (
    decompositions,
    eigensystems,
    norms,
    orthogonal,
    singular_functions,
    solving,
    spectra,
)
from autodiff.ops.linalg.matrices import adjoint
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    array,
    axes_of,
    dimensions,
    dtype_of,
    fresh,
    inexact,
    is_given,
    plain,
    result,
    stretched_to,
    tensor,
    unsupported,
)
from autodiff.tracing.numpy.ordering import by_numpy
from autodiff.tracing.numpy.products import matmul
from autodiff.tracing.numpy.reshaping import moveaxis
from autodiff.tracing.trace import current
from autodiff.tracing.values import TracedArray


def matrices(*values: Any) -> list[Any]:
    dtype = np.result_type(*(inexact(dtype_of(x)) for x in values))
    unsupported(dtype=dtype == np.float16)
    return [tensor(x, dtype) for x in values]


def kept(x: Tensor) -> Any:
    """The result of an op that may raise."""
    return result(current().keep(x))


def solved_by(solver: Any, a: Any, b: Any) -> Any:
    x, y = matrices(a, b)
    is_vector = y.spec.rank == 1
    y = expand_dims(y, 1) if is_vector else y
    if x.shape.as_list()[:-2] != y.shape.as_list()[:-2]:
        batch = np.broadcast_shapes(*(plain(fresh(one).shape[:-2]) for one in (x, y)))
        x, y = (stretched_to(one, [*batch, *dimensions(one)[-2:]]) for one in (x, y))
    found = current().keep(solver(x, y))
    return result(squeeze(found, -1) if is_vector else found)


implements(np.linalg.solve)(lambda a, b: solved_by(solving.matrix_solve, a, b))
implements(np.linalg.inv)(lambda a: kept(solving.matrix_inverse(*matrices(a))))
implements(np.linalg.det)(lambda a: result(decompositions.matrix_determinant(*matrices(a))))
implements(np.linalg.slogdet)(
    lambda a: _linalg.SlogdetResult(*map(result, decompositions.slogdet(*matrices(a))))
)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    (x,) = matrices(a)
    return kept(
        adjoint(decompositions.cholesky(adjoint(x))) if upper else decompositions.cholesky(x)
    )


@implements(np.linalg.qr)
def _qr(a: Any, mode: str = "reduced") -> Any:
    (x,) = matrices(a)
    unsupported(mode=mode not in ("reduced", "r") and (mode != "complete" or x.dtype.is_complex))
    q, r = map(result, orthogonal.qr(x, full_matrices=mode == "complete"))
    return r if mode == "r" else _linalg.QRResult(q, r)


def turns(vectors: Any, numpys: Any) -> Any:
    """The phase that makes each column NumPy's. LAPACK makes one of its elements real."""
    sizes = np.where(numpys.imag == 0, abs(numpys), 0)
    current().demand(tensor(sizes.max(-2) > 0), "NumPy's phases follow no rule here")
    place = sizes.argmax(-2)[..., None, :]
    own, wanted = (np.take_along_axis(x, place, -2) for x in (vectors, numpys))
    return np.sign(wanted.real) * np.conj(own) / abs(own)


def _hermitian(a: Any, side: str) -> Any:
    (x,) = matrices(a)
    unsupported(UPLO=side not in ("L", "l", "U", "u"))
    return adjoint(x) if side.upper() == "U" else x


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    values, vectors = map(result, spectra.self_adjoint_eig(_hermitian(a, UPLO)))
    if vectors.dtype.kind == "c" or UPLO.upper() == "U":
        vectors = vectors * turns(
            vectors, by_numpy(lambda x: np.linalg.eigh(x, UPLO)[1], a, vectors.dtype, vectors.sizes)
        )
    return _linalg.EighResult(values.real.copy(), vectors)


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return result(spectra.self_adjoint_eigvals(_hermitian(a, UPLO))).real.copy()


def _in_numpys_order(a: Any, values: TracedArray, function: Any) -> tuple[Any, bool]:
    """The place of each of NumPy's eigenvalues among ours, and whether it gives real numbers."""
    numpys = by_numpy(lambda x: function(x).astype(values.dtype), a, values.dtype, values.sizes)
    order = abs(numpys[..., None] - result(stop_gradient(values.tensor))[..., None, :]).argmin(-1)
    is_real = (
        dtype_of(a).kind != "c"
        and np.linalg.eigvals(np.eye(1)).dtype.kind == "f"
        and bool((numpys.imag == 0).all())
    )
    return order, is_real


@implements(np.linalg.eigvals)
def _eigvals(a: Any) -> Any:
    values = result(eigensystems.eigvals(*matrices(a)))
    order, is_real = _in_numpys_order(a, values, np.linalg.eigvals)
    values = np.take_along_axis(values, order, -1)
    return values.real.copy() if is_real else values


@implements(np.linalg.eig)
def _eig(a: Any) -> Any:
    values, vectors = map(result, eigensystems.eig(*matrices(a)))
    order, is_real = _in_numpys_order(a, values, lambda x: np.linalg.eig(x)[0])
    current().demand(
        tensor(np.sort(order) == np.arange(order.shape[-1])), "an eigenvalue is repeated"
    )
    values, vectors = (
        np.take_along_axis(values, order, -1),
        np.take_along_axis(vectors, order[..., None, :], -1),
    )
    numpys = by_numpy(
        lambda x: np.linalg.eig(x)[1].astype(values.dtype), a, values.dtype, array(vectors).sizes
    )
    vectors = vectors * turns(vectors, numpys)
    return _linalg.EigResult(*(x.real.copy() if is_real else x for x in (values, vectors)))


@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    unsupported(hermitian=hermitian)
    (x,) = matrices(a)
    if not compute_uv:
        return result(spectra.svd(x, compute_uv=False))
    s, u, v = map(result, spectra.svd(x, full_matrices))
    if x.dtype.is_complex:
        unsupported(full_matrices=u.shape[-1] != v.shape[-1])
        is_wide = u.shape[-2] < v.shape[-2]
        side = u if is_wide else v

        def numpys(y: Any) -> Any:
            left, _, right = np.linalg.svd(y, False)
            return left if is_wide else right.mT.conj()

        phases = turns(side, by_numpy(numpys, a, side.dtype, side.sizes))
        u, v = u * phases, v * phases
    return _linalg.SVDResult(u, s, np.conj(v).mT.copy())


implements(np.linalg.svdvals)(lambda x, /: svd(x, compute_uv=False))


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Any:
    (x,) = matrices(a)
    unsupported(hermitian=hermitian)
    usual = max(plain(array(a).shape[-2:])) * np.finfo(x.dtype.numpy).eps if rtol is None else rtol
    return result(
        singular_functions.pinv(
            x, tensor(usual if rcond is None else rcond, x.dtype.real_dtype.numpy)
        )
    )


@implements(np.linalg.matrix_rank)
def _matrix_rank(A: Any, tol: Any = None) -> Any:
    s = svd(A, compute_uv=False)
    least = s.max(-1, keepdims=True) * max(plain(array(A).shape[-2:])) * np.finfo(s.dtype).eps
    return (s > (least if tol is None else array(tol)[..., None])).sum(-1)


@implements(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    x, y = map(fresh, matrices(a, b))
    unsupported(a=x.ndim != 2)
    (m, n), epsilon = plain(x.shape), np.finfo(x.dtype).eps
    least = epsilon * max(m, n) if rcond is None else rcond if rcond > 0 else epsilon / 2
    solution, s = matmul(pinv(x, least), y), svd(x, compute_uv=False)
    rank = (s > least * s.max()).sum().astype(np.int32)
    errors = y - matmul(x, solution)
    squares = np.atleast_1d(np.real(errors * np.conj(errors)).sum(0))
    return solution, squares[: (rank == n) * (m > n) * len(squares)], rank, s


def _vector_norm(x: Any, order: Any, axes: list[int]) -> Any:
    if order == 0:
        return (x != 0).sum(tuple(axes)).astype(np.finfo(x.dtype).dtype)
    if order == -math.inf:
        return abs(x).min(tuple(axes))
    if order is not None and order < 0:
        return (abs(x) ** order).sum(tuple(axes)) ** (1 / order)
    lines = moveaxis(x, axes, list(range(-len(axes), 0)))
    lines = lines.reshape(*lines.shape[: x.ndim - len(axes)], -1) if len(axes) != 1 else lines
    return np.real(result(norms.norm(lines.tensor, 2 if order is None else order, -1)))


def _matrix_norm(x: Any, order: Any, axes: list[int]) -> Any:
    x = moveaxis(x, axes, [-2, -1])
    if order in (None, "fro", "f"):
        return _vector_norm(x, None, [x.ndim - 2, x.ndim - 1])
    if order == "nuc":
        return svd(x, compute_uv=False).sum(-1)
    sums = {
        2: lambda: svd(x, compute_uv=False),
        1: lambda: abs(x).sum(-2),
        math.inf: lambda: abs(x).sum(-1),
    }
    return (np.max if order > 0 else np.min)(sums[abs(order)](), -1)


def _norm(function: Any, value: Any, order: Any, axis: Any, keepdims: bool) -> Any:
    x = array(value)
    axes = axes_of(axis, x.ndim)
    found = function(x.astype(inexact(x.dtype)), plain(order), axes)
    return result(tensor(np.expand_dims(found, tuple(axes)) if keepdims else found))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    count = len(axes_of(axis, array(x).ndim))
    unsupported(axis=count not in (1, 2) and (is_given(ord) or is_given(axis)))
    return _norm(_matrix_norm if count == 2 else _vector_norm, x, ord, axis, keepdims)


implements(np.linalg.vector_norm)(
    lambda x, /, *, axis=None, keepdims=False, ord=2: _norm(_vector_norm, x, ord, axis, keepdims)
)
implements(np.linalg.matrix_norm)(
    lambda x, /, *, keepdims=False, ord="fro": _norm(_matrix_norm, x, ord, (-2, -1), keepdims)
)


@implements(np.linalg.cond)
def _cond(x: Any, p: Any = None) -> Any:
    if p in (None, 2, -2):
        s = svd(x, compute_uv=False)
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    return norm(x, p, (-2, -1)) * norm(np.linalg.inv(x), p, (-2, -1))


@implements(np.linalg.tensorsolve)
def _tensorsolve(a: Any, b: Any) -> Any:
    x, y = array(a), array(b)
    return np.linalg.solve(x.reshape(y.size, y.size), y.ravel()).reshape(x.shape[y.ndim :])


@implements(np.linalg.multi_dot)
def _multi_dot(arrays: Any) -> Any:
    return functools.reduce(matmul, arrays)
