"""Tridiagonal systems, in time linear in their size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_broadcast_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import solving as native_solving
from autodiff.loops.sizing import larger
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj_if
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import rank, shape
from autodiff.ops.linalg.diagonals import matrix_diag_part
from autodiff.ops.linalg.matrices import (
    agreed,
    batched,
    in_float64,
    matrix_sizes,
    matrix_transpose,
    square_size,
)


def _infer(*given: Spec) -> Spec:
    specs.same_dtype(*given)
    batches, (size, above, below, rows), (*_, columns) = zip(*map(matrix_sizes, given), strict=True)
    size = agreed(size, rows, "the rows of the matrix and of the right-hand side")
    places = None if size is None else larger(size - 1, 0)
    for length in above, below:
        agreed(places, length, "the places and the elements beside the main diagonal")
    return batched(given[0], specs.broadcast_shapes(*batches), size, columns)


def solved_end_to_end(diagonal: Array, above: Array, below: Array, rhs: Array) -> Any:
    """Systems in a row, with zeros between them, are one system. A last equation x = 0 ends it,
    since SciPy wants two. All is NaN if any of them is singular."""
    from scipy.linalg.lapack import get_lapack_funcs

    zeros, columns = np.zeros_like(diagonal[..., :1, :]), rhs.shape[-1]
    above, below = (np.concatenate([x, zeros], -2).ravel() for x in (above, below))
    sides = np.concatenate([rhs.reshape(-1, columns), np.zeros((1, columns))])
    *_, x, failure = get_lapack_funcs("gtsv", (rhs,))(below, np.append(diagonal, 1), above, sides)
    return np.full_like(rhs, np.nan) if failure else x[:-1].reshape(rhs.shape)


def solved_apart(*given: Array) -> Any:
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in given))
    systems = [np.broadcast_to(x, batch + x.shape[-2:]) for x in given]
    result = solved_end_to_end(*systems) if systems[-1].size else systems[-1].copy()
    if not np.isfinite(result).all():  # One system may have spoiled the others.
        for k in np.ndindex(batch):
            result[k] = solved_end_to_end(*(x[k] for x in systems))
    return result


def tridiagonal_solutions(diagonal: Array, above: Array, below: Array, rhs: Array) -> Any:
    return in_float64(solved_apart, diagonal, above, below, rhs)


def _form(sympy: Any, diagonal: Array, above: Array, below: Array, rhs: Array) -> Array:
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in (diagonal, above, below)))
    k = np.arange(diagonal.shape[-2])
    matrix = np.zeros((*batch, len(k), len(k)), object)
    for values, rows, columns in (diagonal, k, k), (above, k[:-1], k[1:]), (below, k[1:], k[:-1]):
        matrix[..., rows, columns] = values[..., 0]
    return formulas.solution(sympy, matrix, rhs, adjoint=False)


TRIDIAGONAL_SOLVE = Primitive(
    "TridiagonalSolve",
    _infer,
    numpy=tridiagonal_solutions,
    native=native_solving.tridiagonal_solve,
    any_size=True,
    calls=40,
    fresh=True,
    sympy=_form,
    batching=on_broadcast_axes,
)
"""It takes the main diagonal and the shorter ones above and below it, each as a matrix of one
column, and then the right-hand sides."""


def _from_compact(rows: Tensor) -> list[Tensor]:
    what = "the rows of diagonals in the compact format, and the three diagonals,"
    agreed(matrix_sizes(rows.spec)[1], 3, what)
    rows = require(equal(shape(rows)[-2], 3), rows, f"{what} must be as many")
    return [rows[..., 1, :], rows[..., 0, :-1], rows[..., 2, 1:]]


def _from_matrix(matrix: Tensor) -> list[Tensor]:
    square_size(matrix.spec)
    matrix = require(
        equal(shape(matrix)[-2], shape(matrix)[-1]), matrix, "the matrix must be square"
    )
    return list(map(matrix_diag_part, [matrix, matrix[..., :-1, 1:], matrix[..., 1:, :-1]]))


def _from_sequence(above: Tensor, diagonal: Tensor, below: Tensor) -> list[Tensor]:
    """An outer diagonal may be as long as the main one. The op refuses any other length."""

    def spare(x: Tensor) -> Tensor:
        return cast(equal(shape(x)[-1], shape(diagonal)[-1]), dtypes.int32)

    return [diagonal, above[..., : shape(above)[-1] - spare(above)], below[..., spare(below) :]]


_FORMATS: dict[str, Callable[..., list[Tensor]]] = {
    "compact": _from_compact,
    "matrix": _from_matrix,
    "sequence": _from_sequence,
}


def _listed(diagonals: Any, diagonals_format: str) -> list[Any]:
    if diagonals_format not in _FORMATS:
        raise ValueError(
            f"diagonals_format is 'compact', 'matrix' or 'sequence', not {diagonals_format!r}."
        )
    if diagonals_format != "sequence":
        return [diagonals]
    if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
        raise ValueError(f"The sequence format takes a list of three diagonals, not {diagonals!r}.")
    return list(diagonals)


def _as_columns(rhs: Tensor, diagonal: Tensor, is_transposed: bool) -> Tensor:
    message = "rhs must have the rank of the matrices, or for vectors a known rank of one less"
    if None not in (rhs.spec.rank, diagonal.spec.rank) and rhs.spec.rank != len(diagonal.shape) + 1:
        raise ValueError(f"{message}, but is {rhs!r} for a diagonal of shape {diagonal.shape}.")
    rhs = require(equal(rank(rhs), rank(diagonal) + 1), rhs, message)
    return matrix_transpose(rhs) if is_transposed else rhs


@public
def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    """Return the solution of each tridiagonal system, or NaN for a singular one, in linear time.

    The diagonals above, on and below the main one are the rows of a "compact" [..., 3, M], a
    "sequence" of three [..., M], or those of a "matrix" [..., M, M]. The last element above and the
    first below are not read, and a sequence may leave them out. `rhs` is [..., M] or [..., M, K],
    and with `transpose_rhs` [..., K, M]. `partial_pivoting` is only a hint: it is always done.

    >>> tf.linalg.tridiagonal_solve([[1.0, 0], [2, 1], [0, 1]], [3.0, 2]).eval().tolist()
    [1.0, 1.0]
    """
    if perturb_singular:
        raise ValueError(
            "tridiagonal_solve does not support perturb_singular. Add a small number to the main "
            "diagonal instead."
        )
    with name_scope(name, "tridiagonal_solve") as scope:
        *given, rhs = operands(*_listed(diagonals, diagonals_format), rhs)
        three, rhs = _FORMATS[diagonals_format](*given), conj_if(conjugate_rhs, rhs)
        is_vector = rhs.spec.rank is not None and rhs.spec.rank == three[0].spec.rank
        columns = rhs[..., None] if is_vector else _as_columns(rhs, three[0], transpose_rhs)
        x = TRIDIAGONAL_SOLVE(*(diagonal[..., None] for diagonal in three), columns)
        return identity(x[..., 0] if is_vector else x, scope)
