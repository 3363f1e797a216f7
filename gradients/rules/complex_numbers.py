"""Rules for the parts of complex numbers. None of these ops is holomorphic.

The cotangent of x + iy is d/dx + i d/dy.
"""

from __future__ import annotations

from autodiff.gradients.flat_paths import zero_slope
from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import complex_numbers as ops
from autodiff.ops.base.complex_numbers import PAIR, conj, imag, real, scaled_parts, times_i
from autodiff.ops.base.conversion import operands


@gradient_of(PAIR, slope=Slope.CONSTANT, adjoint=True)
def ComplexGrad(op: Operation, grad: Tensor) -> Grads:
    return real(grad), imag(grad)


@gradient_of(ops.REAL, slope=Slope.CONSTANT, adjoint=True)
def RealGrad(op: Operation, grad: Tensor) -> Grads:
    return PAIR(*operands(grad, 0))


@gradient_of(ops.IMAG, slope=Slope.CONSTANT, adjoint=True)
def ImagGrad(op: Operation, grad: Tensor) -> Grads:
    (x,) = op.inputs
    return PAIR(*operands(0, grad)) if x.dtype.is_complex else zero_slope(x, x)


@gradient_of(ops.CONJ, slope=Slope.CONSTANT, adjoint=True)
def ConjGrad(op: Operation, grad: Tensor) -> Grads:
    return conj(grad)


@gradient_of(ops.COMPLEX_ABS, slope=Slope.SMOOTH, adjoint=True)
def ComplexAbsGrad(op: Operation, grad: Tensor) -> Grads:
    return scaled_parts(ops.COMPLEX_SIGN(op.inputs[0]), grad)


@gradient_of(ops.COMPLEX_SIGN, adjoint=True)
def ComplexSignGrad(op: Operation, grad: Tensor) -> Grads:
    """A sign moves only along the unit circle, at one over the distance from 0."""
    (z,), (sign,) = op.inputs, op.outputs
    return scaled_parts(times_i(sign), imag(conj(sign) * grad) / abs(z))
