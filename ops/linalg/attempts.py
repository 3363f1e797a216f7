"""Factorisations that give NaN for a matrix that they cannot take, where the usual ones raise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.specs import Array
from autodiff.graph.batches import on_broadcast_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj_if
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.logic import is_finite
from autodiff.ops.linalg.decompositions import CHOLESKY
from autodiff.ops.linalg.solving import MATRIX_INVERSE, MATRIX_SOLVE
from autodiff.ops.math.reductions import reduce_all


def each_or_nan(function: Callable[..., Any], *arrays: Array) -> Array:
    """LAPACK fails a whole batch for one matrix, so then the matrices are taken one by one."""
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in arrays))
    dtype = np.result_type(arrays[0], np.float64)
    wide = [np.broadcast_to(x, batch + x.shape[-2:]).astype(dtype) for x in arrays]
    try:
        result: Array = function(*wide)
    except np.linalg.LinAlgError:
        result = np.full(wide[-1].shape, np.nan, dtype)
        for k in np.ndindex(batch):
            try:  # noqa: SIM105 (A kernel imports nothing at the top.)
                result[k] = function(*(x[k] for x in wide))
            except np.linalg.LinAlgError:
                pass
    result[np.isnan(result).any((-2, -1))] = np.nan
    return result.astype(arrays[0].dtype, copy=False)


def cholesky_or_nan(x: Array) -> Array:
    return each_or_nan(np.linalg.cholesky, x)


def inverse_or_nan(x: Array, *, adjoint: bool) -> Array:
    return each_or_nan(np.linalg.inv, x.mT if adjoint else x)


def solution_or_nan(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    return each_or_nan(np.linalg.solve, matrix.mT if adjoint else matrix, rhs)


def _or_nan(usual: Primitive, numpy: Callable[..., Array]) -> Primitive:
    """The native form is the usual one, which leaves every doubtful matrix to the NumPy form."""
    return Primitive(
        f"{usual.name}OrNan",
        usual.infer,
        numpy=numpy,
        native=usual.native,
        batching=on_broadcast_axes,
        sympy=usual.sympy,
        calls=usual.calls,
        any_size=True,
        fresh=True,
    )


CHOLESKY_OR_NAN = _or_nan(CHOLESKY, cholesky_or_nan)
INVERSE_OR_NAN = _or_nan(MATRIX_INVERSE, inverse_or_nan)
SOLVE_OR_NAN = _or_nan(MATRIX_SOLVE, solution_or_nan)
USUAL = {CHOLESKY_OR_NAN: CHOLESKY, INVERSE_OR_NAN: MATRIX_INVERSE, SOLVE_OR_NAN: MATRIX_SOLVE}


class Attempted(NamedTuple):
    result: Tensor
    succeeded: Tensor
    """A boolean for each matrix."""


def are_finite(matrices: Tensor) -> Tensor:
    return reduce_all(is_finite(matrices), [-2, -1])


@public
def try_cholesky(input: Any, name: str | None = None) -> Attempted:
    """Return what `cholesky` does, and for each matrix whether it is positive definite.

    The factor of one that is not is NaN, and passes no gradient back.

    >>> tf.linalg.try_cholesky([[[4.0]], [[-1.0]]]).succeeded.eval().tolist()
    [True, False]
    """
    with name_scope(name, "try_cholesky"):
        factor = CHOLESKY_OR_NAN(as_tensor(input))
        return Attempted(factor, are_finite(factor))


@public
def try_solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Attempted:
    """Return what `matrix_solve` does, and for each system whether it has a finite solution.

    The solution of a singular one is NaN, and passes no gradient back.

    >>> tf.linalg.try_solve([[[2.0]], [[0.0]]], [[1.0]]).succeeded.eval().tolist()
    [True, False]
    """
    with name_scope(name, "try_solve"):
        matrix, rhs = operands(matrix, rhs)
        solution = SOLVE_OR_NAN(conj_if(adjoint, matrix), rhs, adjoint=bool(adjoint))
        return Attempted(solution, are_finite(solution))
