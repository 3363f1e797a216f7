"""`matrix_function`: any elementwise function, applied to the eigenvalues of a matrix."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.base.origins import user_line
from autodiff.gradients.rules.triangles import hermitian_of_lower
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import times_i
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.linalg.hermitian_functions import MATRIX_FUNCTION
from autodiff.ops.linalg.spectra import HERMITIAN_FACTORS
from autodiff.transforms.divided_differences import Formula
from autodiff.transforms.elementwise import recorded

_SAME_FOR_ALL = (
    "matrix_function treats all eigenvalues alike, so a tensor that f uses must be a scalar or "
    "have a last axis of size 1"
)


@public
def matrix_function(f: Callable[[Tensor], Any], a: Any, name: str | None = None) -> Tensor:
    """Return v diag(f(e)) vᴴ, for the eigenvalues e and eigenvectors v of Hermitian matrices.

    `f` gets the real eigenvalues, must be elementwise, and may give complex numbers. Gradients
    reach the tensors that it uses. Those by `a` exist up to the second order, and are right where
    eigenvalues are equal or close. Only the lower triangle of `a` is read.

    >>> a = tf.eye(2)
    >>> tf.gradients(tf.linalg.matrix_function(tf.sqrt, a)[1, 0], a)[0].eval().tolist()
    [[0.0, 0.0], [0.5, 0.0]]
    """
    with name_scope(name, "matrix_function") as scope:
        a = as_tensor(a)
        values, vectors = HERMITIAN_FACTORS.build(a, compute_v=True).outputs
        argument = identity(values)
        result = as_tensor(f(argument))
        if not result.dtype.is_inexact:
            raise TypeError(
                f"The f of matrix_function must give floats or complex numbers, not {result!r}."
            )
        function, captures = recorded(argument, result)
        inputs = _in_one_batch(hermitian_of_lower(a), values, vectors, captures)
        is_complex = a.dtype.is_complex or result.dtype.is_complex
        dtype = dtypes.complex_of(result.dtype) if is_complex else result.dtype

        def part(is_imaginary: bool) -> Tensor:
            return cast(MATRIX_FUNCTION(*inputs, function=Formula(function, is_imaginary)), dtype)

        total = part(False) + times_i(part(True)) if result.dtype.is_complex else part(False)
        return identity(total, scope)


def _in_one_batch(
    a: Tensor, values: Tensor, vectors: Tensor, captures: list[Tensor]
) -> list[Tensor]:
    """The op's inputs. What `f` uses may have more axes in front than the matrix has."""
    captures = list(map(_same_for_all, captures))
    for tensor in captures:
        values = values + zeros_like(tensor, values.dtype)
    batch, size = shape(values)[:-1], shape(values)[-1]
    matrices = [broadcast_to(x, concat([batch, [size, size]], 0)) for x in (a, vectors)]
    parameters = [broadcast_to(x, concat([batch, [1]], 0)) for x in captures]
    return [matrices[0], values, matrices[1], *parameters]


def _same_for_all(x: Tensor) -> Tensor:
    last = None if x.spec.shape is None else (1, *x.spec.shape)[-1]
    if last is None:
        x = broadcast_to(x, concat([shape(x)[:-1], concat([[1], shape(x)], 0)[-1:]], 0))
        return require(equal(shape(x)[-1], 1), x[..., :1], _SAME_FOR_ALL)
    if last != 1:
        raise ValueError(f"{_SAME_FOR_ALL}, unlike {x!r}.\n  at {user_line()}")
    return x
