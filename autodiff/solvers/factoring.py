"""Direct solves with the Jacobian of a function, dense or by its sparsity pattern."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.gradients.registry import has_users_rule, is_transparent
from autodiff.graph import analysis
from autodiff.graph.definitions import Node
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import add_rows, gather
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import IDENTITY, with_shape
from autodiff.ops.base.joining import concat, tile
from autodiff.ops.base.logic import is_finite, where_v2
from autodiff.ops.base.shaping import RESHAPE, reshape, shape, size, transpose
from autodiff.ops.base.sources import PLACEHOLDER_WITH_DEFAULT, ones_like, zeros
from autodiff.ops.linalg.attempts import INVERSE_OR_NAN
from autodiff.ops.linalg.banded import BAND_FACTORS, BAND_SOLVE, SPARSE_SOLVE
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.reductions import reduce_sum
from autodiff.transforms.closures import Closed
from autodiff.transforms.colouring import Colouring
from autodiff.transforms.dependence import find_pattern
from autodiff.transforms.jacobians import jacobian
from autodiff.transforms.patterns import Pattern
from autodiff.transforms.sparse import colouring_for, entries

_MOST_UNKNOWNS_ALWAYS_DENSE = 32
_MOST_DENSE_UNKNOWNS = 4000
_LEAST_ZEROS_FOR_AN_ENTRY = 8
_WIDEST_BAND = 400
"""Of the diagonals on both sides together. Beyond it, a general sparse factorisation is faster."""

Solve = Callable[[Tensor], Tensor]
"""From right-hand sides, as the rows of a float64 matrix, to their solutions."""


class Jacobian(Protocol):
    def solver(self, shift: Tensor) -> Solve:
        """For the matrix `I ⊗ shift - J ⊗ I`. If that is singular, no solution is finite."""

    def finite(self) -> Jacobian:
        """With 0 for any slope that is not finite, for a method that needs only a rough matrix."""


@dataclass(frozen=True, eq=False)
class Structure:
    """How to find and factor the Jacobian of a function's result by its first input."""

    pattern: Pattern | None = None
    colouring: Colouring | None = None
    is_diagonal: bool = False

    def at(self, function: Closed, inputs: Sequence[Tensor], *, transposed: bool) -> Jacobian:
        if self.is_diagonal:
            (slopes,) = function.pullback([0])(*inputs, ones_like(inputs[0]))
            return _Diagonal(cast(slopes, dtypes.float64))
        x = IDENTITY(inputs[0])
        (y,) = function(x, *inputs[1:])
        if self.pattern is None or self.colouring is None:
            matrix = cast(jacobian(y, x, unconnected_gradients="zero"), dtypes.float64)
            return _Dense(transpose(matrix) if transposed else matrix)
        values = cast(entries(y, x, self.pattern, self.colouring), dtypes.float64)
        places = self.pattern.tocoo()
        rows, columns = (places.col, places.row) if transposed else (places.row, places.col)
        return _Sparse(values, rows, columns, self.pattern.shape[0])


def structure_of(y: Tensor, x: Tensor) -> Structure | None:
    """None for a Jacobian that is too large to factor."""
    count = x.spec.size
    if count != 1 and all(map(_keeps_places, analysis.between([x], [y], _carries_values))):
        return Structure(is_diagonal=True)
    if count is None or count <= _MOST_UNKNOWNS_ALWAYS_DENSE:
        return Structure()
    try:
        pattern = find_pattern(y, x)
    except ValueError:  # It is too dense to hold.
        pattern = None
    if pattern is not None and pattern.nnz * _LEAST_ZEROS_FOR_AN_ENTRY <= count * count:
        return Structure(pattern, colouring_for(y, x, pattern))
    return Structure() if count <= _MOST_DENSE_UNKNOWNS else None


def _carries_values(node: Node) -> bool:
    return not analysis.op_of(node).definition.reads_only_shape


def _keeps_places(node: Node) -> bool:
    """Such ops never make fewer elements. So if as many come out, none has been broadcast."""
    op = analysis.op_of(node)
    is_own = op.definition.elementwise and not has_users_rule(op)
    return is_own or is_transparent(op) or op.definition in (RESHAPE, PLACEHOLDER_WITH_DEFAULT)


def plain_solver(matrix: Jacobian) -> Callable[[Tensor], Tensor]:
    """From a vector b to the x for which J x is b."""
    solve = matrix.solver(zeros([1, 1], dtypes.float64))
    return lambda b: cast(-solve(cast(b, dtypes.float64)[None])[0], b.dtype)


@dataclass
class _Diagonal:
    slopes: Tensor

    def finite(self) -> Jacobian:
        return _Diagonal(_finite(self.slopes))

    def solver(self, shift: Tensor) -> Solve:
        width = shift.spec.static_shape[0]
        blocks = shift - self.slopes[:, None, None] * np.eye(width)
        inverses = 1 / blocks if width == 1 else INVERSE_OR_NAN(blocks, adjoint=False)

        def solve(rhs: Tensor) -> Tensor:
            rows = reshape(rhs, [shape(rhs)[0], size(self.slopes), 1, width])
            return with_shape(reshape(reduce_sum(inverses * rows, -1), shape(rhs)), rhs.spec.shape)

        return solve


def _finite(x: Tensor) -> Tensor:
    return where_v2(is_finite(x), x, 0)


@dataclass
class _Dense:
    matrix: Tensor

    def finite(self) -> Jacobian:
        return _Dense(_finite(self.matrix))

    def solver(self, shift: Tensor) -> Solve:
        count, (width, _) = shape(self.matrix)[0], shift.spec.static_shape
        outer, inner = eye(count, dtype=dtypes.float64), np.eye(width)
        blocks = (
            outer[:, None, :, None] * shift[:, None]
            - self.matrix[:, None, :, None] * inner[:, None]
        )
        inverse = INVERSE_OR_NAN(reshape(blocks, [count * width, count * width]), adjoint=False)
        return lambda rhs: matmul(rhs, inverse, transpose_b=True)


@dataclass
class _Sparse:
    values: Tensor
    rows: Array
    columns: Array
    count: int

    def finite(self) -> Jacobian:
        return replace(self, values=_finite(self.values))

    def solver(self, shift: Tensor) -> Solve:
        width, own = shift.spec.static_shape[0], np.arange(self.count)
        within = np.arange(width)
        in_shift = np.broadcast_arrays(
            own[:, None, None] * width + within[:, None], own[:, None, None] * width + within
        )
        rows, columns = (
            np.concatenate([(x[:, None].astype(np.int64) * width + within).ravel(), y.ravel()])
            for x, y in zip((self.rows, self.columns), in_shift, strict=True)
        )
        repeated = reshape(tile(-self.values[:, None], [1, width]), [-1])
        values = concat([repeated, tile(reshape(shift, [-1]), [self.count])], 0)
        return _sparse_solver(values, rows, columns, self.count * width)


def _sparse_solver(values: Tensor, rows: Array, columns: Array, count: int) -> Solve:
    order = _narrowest_order(rows, columns, count)
    places = np.argsort(order)
    offsets = places[rows] - places[columns]
    lower, upper = int(offsets.max()), int(-offsets.min())
    if lower + upper > _WIDEST_BAND:
        return lambda rhs: SPARSE_SOLVE(values, as_tensor(rows), as_tensor(columns), rhs)
    width = 2 * lower + upper + 1
    in_band = as_tensor(places[columns] * width + lower + upper + offsets)
    band = reshape(
        add_rows(zeros([count * width], dtypes.float64), values, in_band), [count, width]
    )
    factors, pivots = BAND_FACTORS.build(band, lower=lower, upper=upper).outputs

    def solve(rhs: Tensor) -> Tensor:
        found = BAND_SOLVE(factors, pivots, gather(rhs, order, axis=1), lower=lower, upper=upper)
        return gather(found, places, axis=1)

    return solve


def _narrowest_order(rows: Array, columns: Array, count: int) -> Array:
    """The unknowns in their own order or in Cuthill and McKee's, whichever has fewer diagonals."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    def width(order: Array) -> int:
        places = np.argsort(order)
        return int(np.ptp(places[rows] - places[columns]))

    links = csr_matrix((np.ones(len(rows)), (rows, columns)), (count, count))
    return min(np.arange(count), reverse_cuthill_mckee(links).astype(np.int64), key=width)
