"""Pieces for the SymPy forms of ops on whole arrays. The arrays hold expressions, as objects."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import specs
from autodiff.base.specs import Array

_LARGEST_MATRIX = 5
_MOST_PRODUCTS = 10_000

FOR_UFUNC = {
    "add": "Add",
    "multiply": "Mul",
    "maximum": "Max",
    "minimum": "Min",
    "logical_and": "And",
    "logical_or": "Or",
}
"""SymPy's names for NumPy's ufuncs. These take any number of arguments."""


def each(function: Callable[..., Any], *arrays: Any) -> Array:
    """The function of the broadcast elements at each place."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def along(function: Callable[..., Any], x: Array, axes: Any, keep_dims: bool) -> Array:
    """The function of the elements along some axes, which it takes as separate arguments."""
    reduced = specs.normal_axes(np.ravel(axes).tolist(), x.ndim)
    moved = np.moveaxis(x, reduced, range(x.ndim - len(reduced), x.ndim))
    result = np.empty(moved.shape[: x.ndim - len(reduced)], object)
    for place in np.ndindex(result.shape):
        result[place] = function(*moved[(*place, ...)].flat)
    return np.expand_dims(result, reduced) if keep_dims else result


def reducing(ufunc: str) -> Callable[..., Array]:
    """The form of a reduction by the NumPy ufunc of this name."""
    name = FOR_UFUNC[ufunc]
    return lambda sympy, x, axes, *, keep_dims: along(getattr(sympy, name), x, axes, keep_dims)


def log_sum_exp(sympy: Any, x: Array, axes: Any, *, keep_dims: bool) -> Array:
    totals = along(sympy.Add, each(sympy.exp, x), axes, keep_dims)
    # For a row that is masked with -inf, SymPy's log(0) would be a complex infinity.
    return each(lambda total: -sympy.oo if total == 0 else sympy.log(total), totals)


def product(
    sympy: Any, a: Array, b: Array, transpose_a: bool = False, transpose_b: bool = False
) -> Array:
    left, right = a.mT if transpose_a else a, b if transpose_b else b.mT
    factors = left[..., :, None, :], right[..., None, :, :]
    if np.broadcast(*factors).size > _MOST_PRODUCTS:
        raise OverflowError(f"a matrix product has more than {_MOST_PRODUCTS:,} terms")
    return along(sympy.Add, np.multiply(*factors), -1, False)


def small_size(matrices: Array) -> int:
    size: int = matrices.shape[-1]
    if size > _LARGEST_MATRIX:
        raise OverflowError(f"a matrix has {size} rows, and the limit is {_LARGEST_MATRIX}")
    return size


def determinant(x: Array, *directions: Array) -> Any:
    """By cofactor expansion, which never divides. With directions, its derivative along them."""
    size, total = small_size(x), np.zeros(x.shape[:-2], object)
    for rows in itertools.permutations(range(size), len(directions)):
        mixed = x.copy()
        for row, direction in zip(rows, directions, strict=True):
            mixed[..., row, :] = direction[..., row, :]
        terms = (mixed[..., 0, j] * _cofactor([mixed], 0, j) for j in range(size))
        total = total + (sum(terms) if size else 1)
    return np.asarray(total, object)


def _cofactor(matrices: Sequence[Array], row: int, column: int) -> Any:
    minors = (np.delete(np.delete(x, row, -2), column, -1) for x in matrices)
    return determinant(*minors) * (-1) ** (row + column)


def cofactors(x: Array, *directions: Array) -> Array:
    result = np.empty(x.shape, object)
    for row, column in np.ndindex(x.shape[-2:]):
        result[..., row, column] = _cofactor([x, *directions], row, column)
    return result


def solution(sympy: Any, matrix: Array, rhs: Array | None = None, *, adjoint: bool) -> Array:
    """By Cramer's rule. With no right-hand side, the inverse."""
    divisor = determinant(matrix)[..., None, None]
    if any(value == 0 for value in divisor.flat):
        raise ValueError("the matrix is not invertible: it is singular")
    adjugate = cofactors(matrix) if adjoint else cofactors(matrix).mT
    quotient: Array = (adjugate if rhs is None else product(sympy, adjugate, rhs)) / each(
        sympy.S, divisor
    )
    return quotient
