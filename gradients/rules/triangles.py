"""What the rules of ops that read one triangle of a Hermitian matrix share."""

from __future__ import annotations

from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.complex_numbers import real
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.matrices import adjoint


def depths(x: Tensor) -> Tensor:
    """How far below the diagonal each element lies, in a square matrix as wide as `x`."""
    places = sources.range(shape(x)[-1])
    return places[:, None] - places


def onto_lower(grad: Tensor) -> Tensor:
    """From the cotangent of a Hermitian matrix to that of the lower triangle that stands for it."""
    below = depths(grad)
    on_diagonal = cast(real(grad), grad.dtype)
    return where_v2(below > 0, grad + adjoint(grad), where_v2(below < 0, 0, on_diagonal))


def hermitian_of_lower(x: Tensor) -> Tensor:
    """The Hermitian matrix that a lower triangle stands for. Its diagonal is real."""
    below = depths(x)
    return where_v2(below > 0, x, where_v2(below < 0, adjoint(x), cast(real(x), x.dtype)))
