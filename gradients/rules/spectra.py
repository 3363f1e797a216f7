"""Rules for the eigenvalue, singular value and QR decompositions.

Eigenvectors turn into each other at a rate of one over the gap between their eigenvalues. Where a
gap is lost in rounding, the vectors are not determined, and that rate is NaN. It reaches the
gradient only if one of those vectors is used.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.rules.triangles import depths, mirrored_lower, onto_lower
from autodiff.gradients.widening import in_float32
from autodiff.graph.building import build_like
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import GATHER_ADD
from autodiff.ops.arrays.slicing import SLICE_ADD
from autodiff.ops.arrays.subscripts import STRIDED_SLICE_ADD
from autodiff.ops.base import sources
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import CAST, cast, minimum
from autodiff.ops.base.identities import ENSURE_SHAPE, stop_gradient
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, not_equal, where_v2
from autodiff.ops.base.shaping import RESHAPE, TRANSPOSE, shape
from autodiff.ops.linalg import spectra as ops
from autodiff.ops.linalg.diagonals import matrix_band_part, matrix_diag, matrix_diag_part
from autodiff.ops.linalg.matrices import matrix_transpose
from autodiff.ops.linalg.orthogonal import QR
from autodiff.ops.linalg.products import matmul
from autodiff.ops.linalg.solving import matrix_triangular_solve
from autodiff.ops.math.reductions import reduce_any, reduce_max, reduce_sum


def _skew(x: Tensor) -> Tensor:
    return x - matrix_transpose(x)


def _footprint(grad: Tensor) -> Tensor:
    """Zero where the cotangent is zero by construction: outside the slices that were taken.

    Its values cannot tell. In `v diag(e) vᵀ` the vectors of a double eigenvalue 0 get a cotangent
    of zero, yet leaving them out gives a wrong gradient.
    """
    chain = []
    while grad.op.definition in _ADDING_PARTS + _MOVING:
        chain.append(grad.op)
        grad = grad.op.inputs[0]
    is_zero = grad.op.definition is sources.FILL and grad.op.inputs[1].spec.entries == (0,)
    result = sources.zeros_like(grad) if is_zero else sources.ones_like(grad)
    for op in reversed(chain):
        others = list(op.inputs[1:])
        if op.definition in _ADDING_PARTS:
            others[0] = sources.ones_like(others[0])
        result = build_like(op, [result, *others]).outputs[0]
    return result


_ADDING_PARTS = (STRIDED_SLICE_ADD, SLICE_ADD, GATHER_ADD)
_MOVING = (TRANSPOSE, RESHAPE, ENSURE_SHAPE, CAST)


def _used_columns(grad: Tensor) -> Tensor:
    """A row that says which columns of a matrix have a cotangent."""
    return reduce_any(not_equal(_footprint(grad), 0), -2, keepdims=True)


def _either(is_used: Tensor) -> Tensor:
    return is_used | matrix_transpose(is_used)


@gradient_of(ops.SCALE_USED)
def ScaleUsedGrad(op: Operation, grad: Tensor) -> Grads:
    # Unmasked, so that forward mode gives NaN, and not 0, for a vector that is not determined.
    x, factor, _ = op.inputs
    return grad * factor, grad * x, None


def _rounding(largest: Tensor) -> Tensor:
    """What rounding the matrix, and decomposing it in float64, may do to a value."""
    eps = float(np.finfo(largest.dtype.numpy).eps)
    return largest * (4 * eps + 256 * float(np.finfo(np.float64).eps))


def _reciprocal(gaps: Tensor, values: Tensor, counts: Tensor) -> Tensor:
    """1 / gaps; NaN for a gap that is lost in the rounding of the values; 0 unless it counts."""
    least = _rounding(reduce_max(abs(values), -1)[..., None, None])
    spoiled = where_v2(counts & (abs(gaps) <= least), as_tensor(math.nan, gaps.dtype), 1)
    return where_v2(counts, spoiled / gaps, 0)


def _pairwise_reciprocal(values: Tensor, sign: int) -> Tensor:
    """1 / (values[j] + sign * values[i]) at [i, j], off the diagonal."""
    gaps = values[..., None, :] + sign * values[..., None]
    return _reciprocal(gaps, values, not_equal(depths(values), 0))


@gradient_of(ops.SELF_ADJOINT_EIG)
def SelfAdjointEigV2Grad(op: Operation, e_grad: Tensor, v_grad: Tensor | None = None) -> Grads:
    if v_grad is None:
        _, v = ops.self_adjoint_eig(op.inputs[0])
        return onto_lower(matmul(v * e_grad[..., None, :], v, transpose_b=True))
    e, v = op.outputs
    turning = _skew(matmul(v, v_grad, transpose_a=True)) / 2
    is_used = _either(_used_columns(v_grad))
    middle = matrix_diag(e_grad) + ops.SCALE_USED(turning, _pairwise_reciprocal(e, -1), is_used)
    return onto_lower(matmul(v @ middle, v, transpose_b=True))


class _Basis(NamedTuple):
    """Orthonormal columns that the matrix determines, and their cotangent."""

    columns: Tensor
    grad: Tensor
    is_used: Tensor


def _thin(basis: Tensor, grad: Tensor, count: Tensor, is_full: bool) -> _Basis:
    """The first `count` columns of a basis, with the cotangent of the others moved onto them.

    One extra column is determined by those, up to its sign. Several may be any basis of their span.
    """
    is_used = _used_columns(grad)
    if not is_full:
        return _Basis(basis, grad, is_used)
    end = count + cast(equal(shape(basis)[-1], count + 1), dtypes.int32)
    columns, single = basis[..., :count], basis[..., count:end]
    moved = single @ matmul(grad[..., count:end], columns, transpose_a=True)
    several = ops.SCALE_USED(grad[..., end:], as_tensor(math.nan, grad.dtype), is_used[..., end:])
    return _Basis(
        columns,
        grad[..., :count] - moved + reduce_sum(several, -1, keepdims=True),
        is_used[..., :count] | reduce_any(is_used[..., count:], -1, keepdims=True),
    )


def _smaller_size(x: Tensor) -> Tensor:
    return minimum(shape(x)[-2], shape(x)[-1])


@gradient_of(QR)
@in_float32
def QrGrad(op: Operation, q_grad: Tensor, r_grad: Tensor) -> Grads:
    # The columns of a wide matrix past the first `count` do not affect q. Their part of r is qᵀ x.
    x, count = op.inputs[0], _smaller_size(op.inputs[0])
    q, q_grad, _ = _thin(op.outputs[0], q_grad, count, op.get_attr("full_matrices"))
    r, r_grad = op.outputs[1][..., :count, :count], matrix_band_part(r_grad, 0, -1)[..., :count, :]
    r_grad, rest_grad = r_grad[..., :count], r_grad[..., count:]
    q_grad += matmul(x[..., count:], rest_grad, transpose_b=True)
    # r multiplies and then divides, so any unit will do. In its own, the product stays in range.
    unit = stop_gradient(reduce_max(abs(r), [-2, -1], keepdims=True))
    r, q_grad = r / unit, q_grad / unit
    middle = matmul(r, r_grad, transpose_b=True) - matmul(q_grad, q, transpose_a=True)
    is_dependent = abs(matrix_diag_part(r)) <= _rounding(reduce_max(abs(r), -2))
    r += matrix_diag(where_v2(is_dependent, as_tensor(math.nan, r.dtype), 0))
    to_first = matrix_triangular_solve(
        r, matrix_transpose(q_grad + q @ mirrored_lower(middle)), lower=False
    )
    return concat([matrix_transpose(to_first), q @ rest_grad], -1)


def _leaving_span(side: _Basis, s: Tensor) -> Tensor:
    """The part of the cotangent outside the span of the columns, over the singular values."""
    columns, grad, is_used = side
    outside = grad - columns @ matmul(columns, grad, transpose_a=True)
    has_outside = shape(columns)[-2] > shape(columns)[-1]
    return ops.SCALE_USED(outside, _reciprocal(s[..., None, :], s, has_outside), is_used)


@gradient_of(ops.SVD)
def SvdGrad(op: Operation, s_grad: Tensor, *vector_grads: Tensor) -> Grads:
    x, s = op.inputs[0], op.outputs[0]
    if not vector_grads:
        _, u, v = ops.svd(x)
        return matmul(u * s_grad[..., None, :], v, transpose_b=True)
    left, right = (
        _thin(basis, grad, _smaller_size(x), op.get_attr("full_matrices"))
        for basis, grad in zip(op.outputs[1:], vector_grads, strict=True)
    )
    a, b = (_skew(matmul(side.columns, side.grad, transpose_a=True)) / 2 for side in (left, right))
    is_used = _either(left.is_used | right.is_used)
    together = ops.SCALE_USED(a + b, _pairwise_reciprocal(s, -1), is_used)
    apart = ops.SCALE_USED(a - b, _pairwise_reciprocal(s, 1), is_used)
    along_v = left.columns @ (matrix_diag(s_grad) + together + apart) + _leaving_span(left, s)
    outside_v = matmul(left.columns, _leaving_span(right, s), transpose_b=True)
    return matmul(along_v, right.columns, transpose_b=True) + outside_v
