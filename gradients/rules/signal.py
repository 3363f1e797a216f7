"""Rules for the Fourier and cosine transforms. Each is linear, and its rule is its adjoint."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.complex_numbers import scaled_parts
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.signal.cosine import INVERSE_KINDS, with_ends_scaled
from autodiff.ops.signal.transforms import COSINE, FOURIER, FOURIER_OF_REAL, FOURIER_TO_REAL


@gradient_of(FOURIER, adjoint=True)
def FourierGrad(op: Operation, grad: Tensor) -> Grads:
    axes, backward, scaled = map(op.get_attr, ["axes", "backward", "scaled"])
    return FOURIER(grad, axes=tuple(axes), backward=not backward, scaled=scaled)


def _with_pairs_scaled(terms: Tensor, length: Tensor, factor: float) -> Tensor:
    """Scale each term of half a spectrum that also stands for its conjugate in the other half.

    The first has none, and neither has Nyquist's, which only an even length has.
    """
    twice = 2 * sources.range(shape(terms)[-1])
    is_single = equal(twice, 0) | equal(twice, length)
    return scaled_parts(terms, where_v2(is_single, 1, as_tensor(factor, terms.dtype.real_dtype)))


@gradient_of(FOURIER_OF_REAL, adjoint=True)
def FourierOfRealGrad(op: Operation, grad: Tensor) -> Grads:
    length = shape(op.inputs[0])[-1]
    return FOURIER_TO_REAL(_with_pairs_scaled(grad, length, 0.5), length, **op.attributes)


@gradient_of(FOURIER_TO_REAL, adjoint=True)
def FourierToRealGrad(op: Operation, grad: Tensor) -> Grads:
    return _with_pairs_scaled(FOURIER_OF_REAL(grad, **op.attributes), op.inputs[1], 2), None


@gradient_of(COSINE, adjoint=True)
def CosineTransformGrad(op: Operation, grad: Tensor) -> Grads:
    kind = op.attributes["kind"]
    other = INVERSE_KINDS[kind]
    return with_ends_scaled(COSINE(with_ends_scaled(grad, other, 2), kind=other), kind, 0.5)
