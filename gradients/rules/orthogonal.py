"""The rule for the QR decomposition."""

from __future__ import annotations

import math

from autodiff.base import dtypes
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.rules.triangles import hermitian_of_lower
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast, minimum
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.diagonals import matrix_band_part, matrix_diag, matrix_diag_part
from autodiff.ops.linalg.gaps import rounding
from autodiff.ops.linalg.matrices import adjoint
from autodiff.ops.linalg.orthogonal import QR_FACTORS
from autodiff.ops.linalg.products import matmul
from autodiff.ops.linalg.solving import matrix_triangular_solve
from autodiff.ops.math.reductions import reduce_max, reduce_sum


def _thin(q: Tensor, grad: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """The first `count` columns of a full q, with the cotangent of the others moved onto them.

    One extra column is determined by those, up to its phase. Several have only NaN to add.
    """
    end = count + cast(equal(shape(q)[-1], count + 1), dtypes.int32)
    columns, single = q[..., :count], q[..., count:end]
    moved = single @ matmul(grad[..., count:end], columns, adjoint_a=True)
    return columns, grad[..., :count] - moved + reduce_sum(grad[..., end:], -1, keepdims=True)


@gradient_of(QR_FACTORS, adjoint=True)
@in_float32
def QrFactorsGrad(op: Operation, q_grad: Tensor, r_grad: Tensor) -> Grads:
    # The columns of a wide matrix past the first `count` do not affect q. Their part of r is qᴴ x.
    x, q = op.inputs[0], op.outputs[0]
    count = minimum(shape(x)[-2], shape(x)[-1])
    if op.get_attr("full_matrices"):
        q, q_grad = _thin(q, q_grad, count)
    r, r_grad = op.outputs[1][..., :count, :count], matrix_band_part(r_grad, 0, -1)[..., :count, :]
    r_grad, rest_grad = r_grad[..., :count], r_grad[..., count:]
    q_grad += matmul(x[..., count:], rest_grad, adjoint_b=True)
    # r multiplies and then divides, so any unit will do. In its own, the product stays in range.
    unit = cast(stop_gradient(reduce_max(abs(r), [-2, -1], keepdims=True)), r.dtype)
    r, q_grad = r / unit, q_grad / unit
    middle = matmul(r, r_grad, adjoint_b=True) - matmul(q_grad, q, adjoint_a=True)
    is_dependent = abs(matrix_diag_part(r)) <= rounding(r.dtype) * reduce_max(abs(r), -2)
    r += matrix_diag(where_v2(is_dependent, as_tensor(math.nan, r.dtype), 0))
    to_first = matrix_triangular_solve(
        r, adjoint(q_grad + q @ hermitian_of_lower(middle)), lower=False
    )
    return concat([adjoint(to_first), q @ rest_grad], -1)
