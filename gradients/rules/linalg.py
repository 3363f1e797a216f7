"""Rules for products, linear systems, determinants and norms."""

from __future__ import annotations

import math

from autodiff.gradients.registry import RULES, Grads, gradient_of, not_differentiable
from autodiff.gradients.rules.reductions import SumGrad, to_winners, with_kept_axes
from autodiff.gradients.widening import in_float32, in_float64
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.complex_numbers import PAIR, conj, imag, real, times_i
from autodiff.ops.base.elementwise import cast, sign
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.linalg import attempts, banded, decompositions, solving
from autodiff.ops.linalg.diagonals import matrix_band_part
from autodiff.ops.linalg.exponential import EXPONENTIAL_SLOPE, MATRIX_EXPONENTIAL
from autodiff.ops.linalg.matrices import matrix_transpose
from autodiff.ops.linalg.norms import (
    DIRECTION,
    LEADS,
    NORM,
    POLAR_POWER,
    by_parts,
    squared_magnitude,
)
from autodiff.ops.linalg.products import MATMUL, matmul
from autodiff.ops.linalg.solving import matrix_inverse
from autodiff.ops.linalg.tridiagonal import TRIDIAGONAL_SOLVE
from autodiff.ops.math.reductions import SUM_TO, reduce_max, reduce_sum
from autodiff.ops.math.transcendental import sqrt


@gradient_of(MATMUL)
def MatMulGrad(op: Operation, grad: Tensor) -> Grads:
    a, b = op.inputs
    flip_a, flip_b = op.get_attr("transpose_a"), op.get_attr("transpose_b")
    to_a = matmul(b, grad, flip_b, True) if flip_a else matmul(grad, b, False, not flip_b)
    to_b = matmul(grad, a, True, flip_a) if flip_b else matmul(a, grad, not flip_a, False)
    if a.spec.rank == b.spec.rank == 2:
        return to_a, to_b
    return SUM_TO(to_a, shape(a)), SUM_TO(to_b, shape(b))


def _along(a: Tensor, b: Tensor) -> Tensor:
    """The product of real numbers, and the inner product of complex ones as points of a plane."""
    return real(a) * real(b) + imag(a) * imag(b) if a.dtype.is_complex else a * b


# The rule of an inverse or a linear system solves the transposed system.
def _unbroadcast(op: Operation, *grads: Tensor) -> list[Tensor]:
    return [SUM_TO(grad, shape(x)) for grad, x in zip(grads, op.inputs, strict=True)]


def _to_matrix(op: Operation, to_rhs: Tensor) -> Tensor:
    """The cotangent of a system's matrix, from that of its right-hand side."""
    x = op.outputs[0]
    left, right = (x, to_rhs) if op.get_attr("adjoint") else (to_rhs, x)
    return -matmul(left, right, transpose_b=True)


@gradient_of(solving.MATRIX_INVERSE)
@in_float32
def MatrixInverseGrad(op: Operation, grad: Tensor) -> Grads:
    return _to_matrix(op, matmul(op.outputs[0], grad, transpose_a=True))


@gradient_of(solving.MATRIX_SOLVE)
@in_float32
def MatrixSolveGrad(op: Operation, grad: Tensor) -> Grads:
    to_rhs = solving.MATRIX_SOLVE(op.inputs[0], grad, adjoint=not op.get_attr("adjoint"))
    return _unbroadcast(op, _to_matrix(op, to_rhs), to_rhs)


@gradient_of(solving.MATRIX_TRIANGULAR_SOLVE)
@in_float32
def MatrixTriangularSolveGrad(op: Operation, grad: Tensor) -> Grads:
    lower, is_flipped = op.get_attr("lower"), op.get_attr("adjoint")
    to_rhs = solving.MATRIX_TRIANGULAR_SOLVE(
        op.inputs[0], grad, lower=lower, adjoint=not is_flipped
    )
    triangle = (-1, 0) if lower else (0, -1)
    return _unbroadcast(op, matrix_band_part(_to_matrix(op, to_rhs), *triangle), to_rhs)


@gradient_of(TRIDIAGONAL_SOLVE)
@in_float32
def TridiagonalSolveGrad(op: Operation, grad: Tensor) -> Grads:
    (diagonal, above, below, _), (x,) = op.inputs, op.outputs
    to_rhs = TRIDIAGONAL_SOLVE(diagonal, below, above, grad)
    products = to_rhs * x, to_rhs[..., :-1, :] * x[..., 1:, :], to_rhs[..., 1:, :] * x[..., :-1, :]
    return _unbroadcast(op, *(-reduce_sum(each, -1, keepdims=True) for each in products), to_rhs)


def AttemptGrad(op: Operation, grad: Tensor) -> Grads:
    """The usual op's rule, with an identity and no cotangent for each matrix that failed."""
    usual = next(known for tried, known in attempts.USUAL.items() if tried is op.definition)
    (matrix, *others), rule = op.inputs, RULES[usual.name]
    is_good = attempts.are_finite(op.outputs[0])[..., None, None]
    inputs = [where_v2(is_good, matrix, eye(shape(matrix)[-1], dtype=matrix.dtype))]
    inputs += [where_v2(is_good, x, 0) for x in others]
    assert rule is not None
    shares = rule.function(usual.build(*inputs, **op.attributes), where_v2(is_good, grad, 0))
    return _unbroadcast(op, *(shares if others else [shares]))


gradient_of(attempts.INVERSE_OR_NAN, attempts.SOLVE_OR_NAN)(AttemptGrad)
gradient_of(attempts.CHOLESKY_OR_NAN, adjoint=True)(AttemptGrad)

# Only the solvers' iterations use these.
not_differentiable(banded.BAND_FACTORS, banded.BAND_SOLVE, banded.SPARSE_SOLVE)


@gradient_of(solving.RIDGE_SOLVE, adjoint=True)
def RidgeSolveGrad(op: Operation, x_grad: Tensor, y_grad: Tensor) -> Grads:
    (a, _, _, penalty), (x, y) = op.inputs, op.outputs
    to_c, to_b = solving.RIDGE_SOLVE.build(a, y_grad, x_grad, penalty, **op.attributes).outputs
    to_a = -(matmul(to_b, x, adjoint_b=True) + matmul(y, to_c, adjoint_b=True))
    is_wide = shape(a)[-2] < shape(a)[-1]
    to_penalty = where_v2(is_wide, -reduce_sum(_along(to_b, y)), reduce_sum(_along(to_c, x)))
    return _unbroadcast(op, to_a, to_b, to_c, to_penalty)


# Of the determinants' rules, only that of the logarithm needs an inverse.
@gradient_of(decompositions.MATRIX_DETERMINANT)
@in_float64
def MatrixDeterminantGrad(op: Operation, grad: Tensor) -> Grads:
    return grad[..., None, None] * decompositions.COFACTORS(op.inputs[0])


@gradient_of(decompositions.COFACTORS)
def CofactorsGrad(op: Operation, grad: Tensor) -> Grads:
    return decompositions.COFACTOR_SLOPES(op.inputs[0], grad)


@gradient_of(decompositions.COFACTOR_SLOPES)
def CofactorSlopesGrad(op: Operation, grad: Tensor) -> Grads:
    # A higher derivative is linear in each direction, and their order does not matter.
    x, *directions = op.inputs
    others = [directions[:k] + directions[k + 1 :] for k in range(len(directions))]
    return [decompositions.COFACTOR_SLOPES(x, *rest, grad) for rest in [directions, *others]]


@gradient_of(decompositions.LOG_MATRIX_DETERMINANT, adjoint=True)
@in_float64
def LogMatrixDeterminantGrad(op: Operation, sign_grad: Tensor, grad: Tensor) -> Grads:
    """The outputs are exp(i y) and x, where x + iy is the logarithm of the determinant."""
    if sign_grad.dtype.is_complex:
        grad = PAIR(grad, _along(times_i(op.outputs[0]), sign_grad))
    return grad[..., None, None] * matrix_inverse(op.inputs[0], adjoint=True)


@gradient_of(MATRIX_EXPONENTIAL)
def MatrixExponentialGrad(op: Operation, grad: Tensor) -> Grads:
    return EXPONENTIAL_SLOPE(matrix_transpose(op.inputs[0]), grad)


def _block_triangle(diagonal: Tensor, corner: Tensor) -> Tensor:
    return concat([concat([diagonal, corner], -1), concat([zeros_like(corner), diagonal], -1)], -2)


@gradient_of(EXPONENTIAL_SLOPE)
@in_float32
def MatrixExponentialSlopeGrad(op: Operation, grad: Tensor) -> Grads:
    """The slope along e is the corner of the exponential of [[a, e], [0, a]], so move that a."""
    a, e = map(matrix_transpose, op.inputs)
    # The result is linear in e, but a large e would have `a` scaled down until it lost its digits.
    largest = stop_gradient(reduce_max(abs(e), [-2, -1], keepdims=True))
    scale, size = cast(where_v2(largest > 0, largest, 1), e.dtype), shape(a)[-1]
    moved = EXPONENTIAL_SLOPE(_block_triangle(a, e / scale), _block_triangle(grad, zeros_like(e)))
    return moved[..., :size, size:] * scale, EXPONENTIAL_SLOPE(a, grad)


# At the origin a norm has the subgradient 0 and no second derivative. Each slope below is 0 there,
# and itself has a slope of NaN there, so a higher order is never a quiet, wrong number.
def _if_largest(op: Operation) -> tuple[int, ...]:
    return (0,) if op.attributes["ord"] == math.inf else ()


def _each_element(op: Operation, counts: Tensor) -> Grads:
    return SumGrad(op, cast(counts, op.inputs[0].dtype))


def _times(factor: Tensor, x: Tensor) -> Tensor:
    return by_parts(lambda part: factor * part, x)


@gradient_of(NORM, footprint=_each_element, reduces=True, leaves_out=_if_largest)
@in_float32
def NormGrad(op: Operation, grad: Tensor) -> Grads:
    x, axes = op.inputs
    ord, norm = op.attributes["ord"], with_kept_axes(op, op.outputs[0])
    if ord == math.inf:
        winners = equal(abs(x), norm)
        chosen = cast(winners, x.dtype)
        slope = _flat_slope(x, norm) * chosen / reduce_sum(chosen, axes, keepdims=True)
        return to_winners(with_kept_axes(op, grad) * slope, winners, norm), None
    slope = (
        _flat_slope(x, norm) if ord == 1 else _round_slope(DIRECTION(x, axes, ord=ord), ord, norm)
    )
    return _times(with_kept_axes(op, grad), slope), None


def _flat_slope(x: Tensor, norm: Tensor) -> Tensor:
    # This factor is 1 wherever it matters. The root is there for its infinite slope at 0.
    return sign(x) * sign(sqrt(norm))


def _round_slope(direction: Tensor, ord: float, norm: Tensor) -> Tensor:
    if ord == 2:
        return direction
    if ord % 2 == 0 and direction.dtype.is_complex:
        return _times(squared_magnitude(direction) ** (ord / 2 - 1), direction)
    if ord % 2 == 0:
        return direction ** (ord - 1)
    if ord > 2 and direction.dtype.is_complex:
        return POLAR_POWER(direction, power=ord - 1, turns=1)
    size = abs(direction) + cast(equal(norm, 0), norm.dtype)
    return _times(size ** (ord - 1), sign(direction))


@gradient_of(POLAR_POWER, adjoint=True)
def PolarPowerGrad(op: Operation, grad: Tensor) -> Grads:
    """The op is z**((power + turns) / 2) * conj(z)**((power - turns) / 2)."""
    power, turns = op.attributes["power"], op.attributes["turns"]
    by_z, by_conjugate = (
        POLAR_POWER(*op.inputs, power=power - 1, turns=1 + k) for k in (-turns, turns)
    )
    return (power + turns) / 2 * by_z * grad + (power - turns) / 2 * by_conjugate * conj(grad)


not_differentiable(LEADS)


def _whole_vectors(op: Operation, counts: Tensor) -> Grads:
    """Each element of a direction depends on all of its vector."""
    x, axes = op.inputs
    return broadcast_to(reduce_sum(counts, axes, keepdims=True), shape(x)), None


@gradient_of(DIRECTION, footprint=_whole_vectors, adjoint=True)
def DirectionGrad(op: Operation, grad: Tensor) -> Grads:
    """(grad - slope * sum(direction * grad)) / norm, where `slope` is the norm's.

    If one element makes up most of the norm, its two terms all but cancel. The formula maps any
    multiple of `slope` to 0, so first take away the one that leaves that element no cotangent,
    or for a complex element only the part that turns it.
    """
    (x, axes), direction, ord = op.inputs, op.outputs[0], op.attributes["ord"]
    norm = NORM(x, axes, ord=ord, keep_dims=True)
    slope, scaled = _round_slope(direction, ord, norm), by_parts(lambda part: part / norm, grad)
    leads, ratio = LEADS(_along(slope, direction)), scaled / slope
    multiple = reduce_sum(where_v2(leads, real(ratio), 0), axes, keepdims=True)
    turning = _times(imag(ratio), times_i(slope)) if x.dtype.is_complex else 0
    rest = where_v2(leads, turning, scaled - _times(multiple, slope))
    return rest - _times(reduce_sum(_along(direction, rest), axes, keepdims=True), slope), None
