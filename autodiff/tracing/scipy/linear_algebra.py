"""`scipy.linalg`. Its options to overwrite an argument are permissions, and are not taken up."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from autodiff.ops.linalg import exponential, principal, singular_functions, solving, tridiagonal
from autodiff.ops.linalg.lu import lu
from autodiff.tracing.dispatch import implements, traced_in
from autodiff.tracing.numpy import linear_algebra as numpys
from autodiff.tracing.numpy.linear_algebra import kept, matrices, solved_by
from autodiff.tracing.numpy.methods import as_python
from autodiff.tracing.numpy.operands import array, plain, result, tensor, unsupported
from autodiff.tracing.numpy.ordering import by_numpy
from autodiff.tracing.trace import current

_QR_MODES: dict[str, Any] = {"full": "complete", "economic": "reduced"}


def _rule(function: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        def checked(*args: Any, check_finite: bool = True, **kwargs: Any) -> Any:
            for x in traced_in(args) if check_finite else ():
                current().demand(tensor(np.isfinite(x)), "an array holds infinities or NaN")
            return rule(
                *args,
                **{name: x for name, x in kwargs.items() if not name.startswith("overwrite_")},
            )

        implements(function)(checked)
        return rule

    return register


def _triangle(a: Any, is_lower: bool) -> Any:
    return (np.tril if is_lower else np.triu)(array(a))


def _mirrored(a: Any, is_lower: bool, *, conjugates: bool = True) -> Any:
    other = (np.tril(array(a), -1) if is_lower else np.triu(array(a), 1)).mT
    return _triangle(a, is_lower) + (np.conj(other) if conjugates else other)


@_rule(linalg.solve)
def _solve(
    a: Any, b: Any, lower: bool = False, *, assume_a: Any = None, transposed: bool = False
) -> Any:
    kind = (assume_a or "gen")[:3]
    unsupported(assume_a=kind not in ("gen", "sym", "her", "pos"))
    x = array(a) if kind == "gen" else _mirrored(a, lower, conjugates=kind != "sym")
    if kind == "pos":
        numpys.cholesky(x)
    return np.linalg.solve(x.mT if transposed else x, array(b))


@_rule(linalg.solve_triangular)
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    x, way = array(a), {"N": 0, "T": 1, "C": 2}.get(trans, trans)
    x = np.where(np.eye(plain(x.shape[-1]), dtype=bool), 1, x) if unit_diagonal else x
    current().demand(tensor(np.diagonal(x, 0, -2, -1) != 0), "the matrix is singular")
    solver = functools.partial(solving.matrix_triangular_solve, lower=lower, adjoint=way > 0)
    return solved_by(solver, np.conj(x) if way == 1 else x, b)


@_rule(linalg.cholesky)
def _cholesky(a: Any, lower: bool = False) -> Any:
    return numpys.cholesky(a, upper=not lower)


@_rule(linalg.cho_factor)
def _cho_factor(a: Any, lower: bool = False) -> Any:
    """SciPy leaves the other triangle as it was."""
    return _cholesky(a, lower) + (np.triu(array(a), 1) if lower else np.tril(array(a), -1)), lower


@_rule(linalg.cho_solve)
def _cho_solve(c_and_lower: Any, b: Any) -> Any:
    factor, lower = c_and_lower
    first, second = ("N", "C") if lower else ("C", "N")
    return _solve_triangular(factor, _solve_triangular(factor, b, first, lower), second, lower)


def _order_of(swaps: Any) -> Any:
    order = np.arange(len(swaps))
    for row, other in enumerate(swaps):
        order[[row, other]] = order[[other, row]]
    return order


@_rule(linalg.lu_factor)
def _lu_factor(a: Any) -> Any:
    (x,) = matrices(a)
    unsupported(a=x.spec.rank != 2)
    packed, order = map(result, lu(x))
    swaps = by_numpy(lambda y: linalg.lu_factor(y)[1].astype(np.int32), a, np.int32, order.sizes)
    current().demand(
        tensor(by_numpy(_order_of, swaps, np.int64, order.sizes) == order), "two pivots tie"
    )
    return packed, swaps


@_rule(linalg.lu_solve)
def _lu_solve(lu_and_piv: Any, b: Any, trans: int = 0) -> Any:
    packed, swaps = lu_and_piv
    order = by_numpy(_order_of, swaps, np.int64, array(swaps).sizes)
    if not trans:
        return _solve_triangular(packed, _solve_triangular(packed, array(b)[order], 0, True, True))
    return _solve_triangular(packed, _solve_triangular(packed, b, trans), trans, True, True)[
        np.argsort(order, stable=True)
    ]


@_rule(linalg.solve_banded)
def _solve_banded(l_and_u: Any, ab: Any, b: Any) -> Any:
    (below, above), band = plain(l_and_u), array(ab)
    size = plain(band.shape[1])
    unsupported(ab=band.shape[0] != below + above + 1)
    if (below, above) == (1, 1):
        diagonals = np.stack([np.roll(band[0], -1), band[1], np.roll(band[2], 1)])
        x, y = matrices(diagonals, b)
        return kept(tridiagonal.tridiagonal_solve(x, y))
    terms = (
        np.diag(band[above - k, max(k, 0) : size + min(k, 0)], k)
        for k in range(-below, above + 1)
        if abs(k) < size
    )
    return np.linalg.solve(sum(terms), array(b))


def _of_matrices(function: Any, op: Any) -> None:
    def rule(a: Any) -> Any:
        found = kept(op(*matrices(a)))
        if function is not linalg.expm:  # SciPy gives complex numbers where ours gives NaN.
            current().demand(tensor(np.isfinite(found)), "the result is complex")
        return found

    implements(function)(rule)


_of_matrices(linalg.sqrtm, principal.matrix_square_root)
_of_matrices(linalg.logm, principal.logm)
implements(linalg.expm)(lambda A: result(exponential.expm(*matrices(A))))
_rule(linalg.inv)(lambda a: np.linalg.inv(array(a)))
_rule(linalg.det)(
    lambda a: np.linalg.det(array(a)).astype(np.result_type(array(a).dtype, np.float64))
)
_rule(linalg.svd)(
    lambda a, full_matrices=True, compute_uv=True: (
        tuple(y) if isinstance(y := numpys.svd(a, full_matrices, compute_uv), tuple) else y
    )
)
_rule(linalg.svdvals)(lambda a: numpys.svd(a, compute_uv=False))
_rule(linalg.pinv)(lambda a, *, rtol=None: numpys.pinv(a, rtol=rtol))
_rule(linalg.eigvalsh)(lambda a, *, lower=True: numpys.eigvalsh(a, "L" if lower else "U"))
_rule(linalg.polar)(lambda a: tuple(map(result, singular_functions.polar(*matrices(a)))))
_rule(linalg.qr)(lambda a, *, mode="full": tuple(np.linalg.qr(array(a), _QR_MODES[mode])))
_rule(linalg.lstsq)(lambda a, b: _lstsq(a, b))


@_rule(linalg.norm)
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    found, x = numpys.norm(a, ord, axis, keepdims), array(a)
    is_by_blas = (
        x.ndim == 1 and x.dtype.kind in "fc" and ord in (None, 2) and axis is None and not keepdims
    )
    return as_python(found) if is_by_blas else found


def _lstsq(a: Any, b: Any) -> Any:
    x, squares, rank, s = np.linalg.lstsq(array(a), array(b), np.finfo(float).eps)
    return x, squares[0] if array(b).ndim == 1 and len(squares) else squares, rank, s


@_rule(linalg.eigh)
def _eigh(a: Any, *, lower: bool = True, eigvals_only: bool = False) -> Any:
    """Its driver is not NumPy's, and gives other signs."""
    values, vectors = numpys.eigh(a, "L" if lower else "U")
    if eigvals_only:
        return values
    scipys = by_numpy(lambda x: linalg.eigh(x, lower=lower)[1], a, vectors.dtype, vectors.sizes)
    return values, vectors * numpys.turns(vectors, scipys)


@implements(linalg.block_diag)
def _block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(array(x)) for x in arrs]
    rows = [
        [x if i == j else np.zeros((len(x), y.shape[1]), x.dtype) for j, y in enumerate(blocks)]
        for i, x in enumerate(blocks)
    ]
    return np.block(rows)


def _of_entries(function: Any) -> None:
    """For a matrix whose entries are elements of some vectors, or zeros. SciPy says which."""

    def rule(*vectors: Any) -> Any:
        lines = [array(x) for x in vectors]
        unsupported(
            c=any(x.ndim != 1 for x in lines) or (len(lines) == 1 and lines[0].dtype.kind == "c")
        )
        ends = np.cumsum([1, *map(len, lines)])
        places = function(*map(np.arange, ends[:-1], ends[1:]))
        return np.concatenate([np.zeros(1, lines[0].dtype), *lines])[places]

    implements(function)(rule)


for _function in (linalg.toeplitz, linalg.circulant, linalg.hankel):
    _of_entries(_function)
