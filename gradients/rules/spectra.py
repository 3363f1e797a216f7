"""Rules for eigenvalues, singular values and their vectors.

Each solves the bordered system of `ops/linalg/bordered.py`, whose own rule is here too.
"""

from __future__ import annotations

from typing import NamedTuple

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.gradients.replay import REPLAYED
from autodiff.gradients.rules.triangles import hermitian_of_lower, onto_lower
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.complex_numbers import complex, conj, imag, real
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.linalg import bordered, eigensystems, spectra
from autodiff.ops.linalg.bordered import BORDERED, HERMITIAN_BORDERED, Eigensystem, dots
from autodiff.ops.linalg.gaps import UNDETERMINED, are_simple, least_gap, unit_of
from autodiff.ops.linalg.matrices import adjoint
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.reductions import reduce_sum


@gradient_of(UNDETERMINED)
def UndeterminedGrad(op: Operation, grad: Tensor) -> Grads:
    attributes = op.attributes | {"derivative": op.attributes["derivative"] + 1}
    return grad * UNDETERMINED(*op.inputs, **attributes), None


def _outer(left: Tensor, right: Tensor) -> Tensor:
    return matmul(left, right, adjoint_b=True)


def _through_gram(a: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """The cotangent of a, if that of aᴴa is left rightᴴ. Neither of those is ever formed."""
    return _outer(a @ left, right) + _outer(a @ right, left)


def _to_pairs(op: Operation, y: Tensor, n: Tensor) -> list[Tensor]:
    """What λ and v get, from the solution (y, n) of the adjoint of a bordered system."""
    x, m = op.outputs
    return [-dots(x, y), -(y * conj(m)[..., None, :] + x * conj(n)[..., None, :])]


def _system_of(op: Operation) -> Eigensystem:
    a, values, vectors, _, _, is_simple = op.inputs
    return Eigensystem(a, values, vectors, is_simple)


@gradient_of(HERMITIAN_BORDERED, adjoint=True)
def HermitianBorderedSolveGrad(op: Operation, x_grad: Tensor, m_grad: Tensor) -> Grads:
    a, x, gram = op.inputs[0], op.outputs[0], op.get_attr("gram")
    y, n = _system_of(op).solve(HERMITIAN_BORDERED, x_grad, m_grad, gram=gram)
    to_values, to_vectors = _to_pairs(op, y, n)
    return _through_gram(a, y, x) if gram else _outer(y, x), real(to_values), to_vectors, y, n, None


@gradient_of(BORDERED, adjoint=True)
def BorderedSolveGrad(op: Operation, x_grad: Tensor, m_grad: Tensor) -> Grads:
    x, is_adjoint = op.outputs[0], op.get_attr("adjoint")
    y, n = _system_of(op).solve(BORDERED, x_grad, m_grad, adjoint=not is_adjoint)
    to_values, to_vectors = _to_pairs(op, y, n)
    if is_adjoint:
        return _outer(x, y), conj(to_values), to_vectors, y, n, None
    return _outer(y, x), to_values, to_vectors, y, n, None


# Only the expansion of `BORDERED` uses it.
not_differentiable(bordered.EACH_BORDERED)


@gradient_of(spectra.HERMITIAN_FACTORS, adjoint=True)
@in_float32
def HermitianFactorsGrad(op: Operation, e_grad: Tensor, v_grad: Tensor | None = None) -> Grads:
    a = op.inputs[0]
    e_grad = cast(e_grad, a.dtype)
    if v_grad is None:
        _, v = spectra.HERMITIAN_FACTORS.build(a, compute_v=True).outputs
        return onto_lower(_outer(v * e_grad[..., None, :], v))
    e, v = op.outputs
    system = Eigensystem(hermitian_of_lower(a), e, v, are_simple(e))
    x, _ = system.solve(HERMITIAN_BORDERED, v_grad, e_grad, gram=False)
    return onto_lower(_outer(x, v))


@gradient_of(eigensystems.GENERAL_FACTORS, adjoint=True)
def GeneralFactorsGrad(op: Operation, e_grad: Tensor, v_grad: Tensor) -> Grads:
    (x,), (e, v) = op.inputs, op.outputs
    a = cast(x, v.dtype)
    system = Eigensystem(a, e, v, eigensystems.are_isolated(a, e, v, op.get_attr("noise")))
    grad = _outer(system.solve(BORDERED, v_grad, e_grad, adjoint=True)[0], v)
    return grad if x.dtype.is_complex else real(grad)


class _Side(NamedTuple):
    """The right singular vectors of a matrix a, as the eigenvectors of aᴴa, and their cotangent.

    The matrix is in units of its largest singular value.
    """

    system: Eigensystem
    grad: Tensor

    def to_matrix(self) -> Tensor:
        a, values, v, _ = self.system
        x, _ = self.system.solve(
            HERMITIAN_BORDERED, self.grad, zeros_like(values, a.dtype), gram=True
        )
        return _through_gram(a, x, v)

    def to_matrix_factor(self) -> Tensor:
        """The z for which `to_matrix` is u diag(s) zᴴ. That takes half as many products."""
        _, values, v, is_simple = self.system
        along = matmul(v, self.grad, adjoint_a=True)
        turning = cast(bordered.turning_rates(values, is_simple), v.dtype) * along
        rates = bordered.leaving_rates(values, v, is_simple)
        return v @ (turning + adjoint(turning) - along * rates) + self.grad * rates


def _side(a: Tensor, s: Tensor, v: Tensor, grad: Tensor, is_full: bool) -> _Side:
    """One extra column of a full basis may be simple. Several are not, and have only NaN to add."""
    if is_full:
        end = shape(s)[-1] + 1
        v, grad = v[..., :end], grad[..., :end] + reduce_sum(grad[..., end:], -1, keepdims=True)
    values, count = spectra.padded(s, shape(v)[-2]), shape(v)[-1]
    unit = unit_of(s)
    a /= cast(unit, a.dtype)[..., None]
    # The square of a singular value is smooth at 0, where the value itself is not.
    squares = REPLAYED((values[..., :count] / unit) ** 2, real(dots(image := a @ v, image)))
    return _Side(Eigensystem(a, squares, v, are_simple(values)[..., :count]), grad)


def _with_phase_grad(op: Operation, s_grad: Tensor, u_grad: Tensor, v_grad: Tensor) -> Tensor:
    """The cotangent of uᴴ a v. To keep that real, the longer vector of a pair turns its phase."""
    s, u, v = op.outputs
    if not u.dtype.is_complex:
        return s_grad
    left, right = (imag(dots(*side))[..., : shape(s)[-1]] for side in ((u, u_grad), (v, v_grad)))
    # Multiplied and not selected, so that a NaN stays.
    rates = cast(s > least_gap(s), s.dtype) / where_v2(s > least_gap(s), s, 1)
    return complex(s_grad, where_v2(spectra.is_wide(op.inputs[0]), -right, left) * rates)


@gradient_of(spectra.SINGULAR_FACTORS, adjoint=True)
@in_float32
def SingularFactorsGrad(op: Operation, s_grad: Tensor, *vector_grads: Tensor) -> Grads:
    a = op.inputs[0]
    if not vector_grads:
        _, u, v = spectra.SINGULAR_FACTORS.build(a, full_matrices=False, compute_uv=True).outputs
        return _outer(u * cast(s_grad, a.dtype)[..., None, :], v)
    (s, u, v), (u_grad, v_grad), is_full = op.outputs, vector_grads, op.get_attr("full_matrices")
    left, right = _side(adjoint(a), s, u, u_grad, is_full), _side(a, s, v, v_grad, is_full)
    unit, count = unit_of(s), shape(s)[-1]
    factors, unit = cast(s / unit / unit, a.dtype)[..., None, :], cast(unit, a.dtype)[..., None]
    u, v = u[..., :count], v[..., :count]
    stretching = u * _with_phase_grad(op, s_grad, u_grad, v_grad)[..., None, :]
    formula = _outer(stretching, v) + (adjoint(left.to_matrix()) + right.to_matrix()) / unit
    value = _outer(stretching + left.to_matrix_factor()[..., :count] * factors, v)
    value += _outer(u, right.to_matrix_factor()[..., :count] * factors)
    # The two are equal. The first is quicker, and the second has the derivatives.
    return REPLAYED(value, formula)
