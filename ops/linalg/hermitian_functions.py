"""A real function of a Hermitian matrix, and its derivatives along Hermitian directions.

In the basis of the eigenvectors, with f[...] for the divided differences at the eigenvalues, the
first derivative along e is f[i, j] e[i, j]. The second, along d and e, is the sum over k of
f[i, k, j] (d[i, k] e[k, j] + e[i, k] d[k, j]). These are the formulas of Daleckii and Krein. They
hold for any basis of a repeated eigenvalue, and divide by no gap.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.linalg.matrices import adjoint
from autodiff.ops.linalg.singular_functions import into_basis, out_of_basis, weighted_outer
from autodiff.ops.math.reductions import reduce_sum

HIGHEST_ORDER = 2


class RealFunction(Protocol):
    """A function of a real number and of some parameters. It holds no tensor."""

    @property
    def parameter_count(self) -> int: ...

    def differences(self, points: Tensor, parameters: Sequence[Tensor], order: int) -> Tensor:
        """Its divided differences among the points, with `order` more axes than those."""

    def by_parameter(self, position: int) -> RealFunction:
        """Its derivative by one of the parameters."""


def _expand(_: Tensor, values: Tensor, v: Tensor, *rest: Tensor, function: RealFunction) -> Tensor:
    parameters, directions = rest[: function.parameter_count], rest[function.parameter_count :]
    table = function.differences(values, parameters, len(directions))
    if not directions:
        return weighted_outer(v, table, v)
    table, turned = cast(table, v.dtype), [into_basis(v, e) for e in directions]
    if len(turned) == 1:
        return out_of_basis(v, table * turned[0])
    half = reduce_sum(table * turned[0][..., None] * turned[1][..., None, :, :], -2)
    return out_of_basis(v, half + adjoint(half))


MATRIX_FUNCTION = Composite(
    "MatrixFunction", _expand, infer=lambda a, *_, **__: a.like(a.shape), batching=on_last_axes
)
"""Its inputs are the matrix, its eigenvalues and eigenvectors, the parameters, and the directions.
Each parameter has the axes of the batch, and then one of size 1. The rule gives the matrix all of
the derivative, and its factors none."""
