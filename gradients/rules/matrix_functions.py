"""Rules for functions of whole matrices. None of them divides by a gap that may close."""

from __future__ import annotations

from collections.abc import Sequence

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.building import build_like
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.base.complex_numbers import conj, real
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.linalg import principal
from autodiff.ops.linalg import singular_functions as ops
from autodiff.ops.linalg.gaps import unit_of
from autodiff.ops.linalg.hermitian_functions import HIGHEST_ORDER, MATRIX_FUNCTION
from autodiff.ops.linalg.matrices import adjoint, matrix_transpose
from autodiff.ops.linalg.products import matmul
from autodiff.ops.linalg.singular_functions import hermitian_part
from autodiff.ops.math.reductions import reduce_sum


def _swapped_in(grad: Tensor, directions: Sequence[Tensor]) -> list[list[Tensor]]:
    """The directions for the cotangent of a matrix, and then for that of each direction.

    The trace of g times a derivative of f does not change if g trades places with a direction.
    """
    others = [[*directions[:k], *directions[k + 1 :]] for k in range(len(directions))]
    return [[*rest, grad] for rest in [directions, *others]]


@gradient_of(principal.MATRIX_SQUARE_ROOT, principal.MATRIX_LOGARITHM)
def PrincipalValueGrad(op: Operation, grad: Tensor) -> Grads:
    a, *directions = op.inputs
    each = _swapped_in(matrix_transpose(grad), directions)
    return [matrix_transpose(build_like(op, [a, *along]).outputs[0]) for along in each]


@gradient_of(MATRIX_FUNCTION, adjoint=True, takes_wanted=True)
def MatrixFunctionGrad(op: Operation, grad: Tensor, *, wanted: Sequence[bool]) -> Grads:
    function, grad = op.attributes["function"], hermitian_part(grad)
    end = 3 + function.parameter_count
    fixed, directions = op.inputs[:end], op.inputs[end:]
    if wanted[0] and len(directions) == HIGHEST_ORDER:
        raise LookupError(
            f"matrix_function has derivatives by its matrix up to order {HIGHEST_ORDER}, and this "
            f"is one more, of the {origin_of(op)}\nlinalg.expm, sqrtm, logm and polar have all."
        )

    def to_parameter(position: int) -> Tensor:
        slope = MATRIX_FUNCTION(*op.inputs, function=function.by_parameter(position))
        total = reduce_sum(real(conj(grad) * slope), [-2, -1])
        return cast(total[..., None], fixed[3 + position].dtype)

    to_matrix, *to_directions = (
        MATRIX_FUNCTION(*fixed, *along, function=function)
        for along in _swapped_in(grad, directions)
    )
    to_parameters = [to_parameter(k - 3) if wanted[k] else None for k in range(3, end)]
    return [to_matrix, None, None, *to_parameters, *to_directions]


@gradient_of(ops.LYAPUNOV, adjoint=True)
def LyapunovSolveGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.outputs[0], ops.LYAPUNOV(*op.inputs[:3], grad, **op.attributes)
    return -(matmul(y, x, adjoint_b=True) + matmul(x, y, adjoint_a=True)), None, None, y


@gradient_of(ops.POLAR_FACTOR, adjoint=True)
@in_float32
def PolarFactorGrad(op: Operation, grad: Tensor) -> Grads:
    """u turns within its span by a skew matrix, and if it is tall it leaves that span too."""
    (a, s, _, v), u = op.inputs, op.outputs[0]
    p, along = hermitian_part(matmul(u, a, adjoint_a=True)), matmul(u, grad, adjoint_a=True)
    turning = 2 * ops.LYAPUNOV(p, s, v, along, skew=True)
    # A square matrix needs no inverse, and may have none.
    is_tall, identity = (
        shape(a)[-2] > shape(a)[-1],
        zeros_like(p) + eye(shape(p)[-1], dtype=p.dtype),
    )
    inverse = 2 * ops.LYAPUNOV(p, where_v2(is_tall, s, 1), v, identity, skew=False)
    return u @ turning + where_v2(is_tall, (grad - u @ along) @ inverse, 0), None, None, None


def _commutator(x: Tensor, y: Tensor) -> Tensor:
    return x @ y - y @ x


@gradient_of(ops.PROJECTOR, adjoint=True)
def SpectralProjectorGrad(op: Operation, grad: Tensor) -> Grads:
    g, *factors = op.inputs
    return ops.PROJECTOR_SLOPE(g, op.outputs[0], *factors, grad), None, None, None


@gradient_of(ops.PROJECTOR_SLOPE, adjoint=True)
def SpectralProjectorSlopeGrad(op: Operation, grad: Tensor) -> Grads:
    """From the equations that determine the slope z: [g, z] = [p, c] and p z + z p = z."""
    (g, p, *factors, c), z, grad = op.inputs, op.outputs[0], hermitian_part(grad)
    y = ops.PROJECTOR_SLOPE(g, p, *factors, grad)
    first, second = _commutator(p, y), p @ grad + grad @ p - grad
    to_p = _commutator(first, hermitian_part(c)) - (second @ z + z @ second)
    return _commutator(z, first), to_p, None, None, None, y


@gradient_of(ops.PSEUDOINVERSE, adjoint=True)
@in_float32
def PseudoinverseGrad(op: Operation, grad: Tensor) -> Grads:
    """The result inverts a p, where p projects onto the kept vectors. That has a constant rank,
    however large the dropped values are, so the formula of Golub and Pereyra holds for it."""
    (a, s, _, v, is_kept), unit = op.inputs, unit_of(op.inputs[1])
    factors, unit = ((s / unit) ** 2, v, is_kept), cast(unit, a.dtype)[..., None]
    a, x = a / unit, op.outputs[0] * unit
    g = matmul(a, a, adjoint_a=True)
    p = ops.PROJECTOR(g, *factors)
    inner = matmul(x, grad, adjoint_b=True)
    off_range = (adjoint(grad) - a @ inner) @ matmul(x, x, adjoint_b=True)
    to_kept = off_range + matmul(x, inner - inner @ p - adjoint(inner), adjoint_a=True)
    to_g = ops.PROJECTOR_SLOPE(g, p, *factors, matmul(a, to_kept, adjoint_a=True))
    return (to_kept @ p + 2 * a @ to_g) / unit / unit, None, None, None, None
