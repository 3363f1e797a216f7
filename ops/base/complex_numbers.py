"""Complex numbers from their parts, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import COMPLEX, NUMBERS, DType
from autodiff.base.specs import Array
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions
from autodiff.loops.kernels import complex_math
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.pointwise import pointwise

__all__ = ["complex", "conj", "imag", "real"]


def from_parts(real: Array, imag: Array) -> Any:
    # `real + 1j * imag` would turn an infinite part into NaN, and lose the sign of a zero.
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result[()]


PAIR = pointwise(
    "Complex",
    (dtypes.float32, dtypes.float64),
    from_parts,
    expressions.pair,
    lambda sympy, real, imag: real + sympy.I * imag,
    result=dtypes.complex_of,
)
CONJ = pointwise("Conj", COMPLEX, "np.conj({0})", expressions.conjugate, "conjugate")


def _measure(name: str, among: tuple[DType, ...], *forms: Any, **traits: Any) -> Primitive:
    return pointwise(name, among, *forms, result=lambda dtype: dtype.real_dtype, **traits)


REAL = _measure("Real", COMPLEX, "{0}.real.copy()", expressions.real_part, "re")
IMAG = _measure("Imag", NUMBERS, "{0}.imag.copy()", expressions.imaginary_part, "im")
COMPLEX_ABS = _measure(
    "ComplexAbs", COMPLEX, "np.abs({0})", complex_math.magnitude, "Abs", piece=lambda _, z: z == 0
)
COMPLEX_SIGN = pointwise(
    "ComplexSign", COMPLEX, "np.sign({0})", complex_math.sign, "sign", piece=lambda _, z: z == 0
)


@public
def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    """Return the complex numbers with these parts: complex64 for float32, or else complex128.

    >>> print(tf.complex(1.0, -2.0).eval())
    (1-2j)
    """
    return PAIR(*operands(real, imag), name=name)


def _as_number(value: Any, function: str) -> Tensor:
    x = as_tensor(value)
    if not x.dtype.is_numeric:
        raise TypeError(f"{function} takes numbers, not {x!r}.")
    return x


@public
def real(input: Any, name: str | None = None) -> Tensor:
    """Return the real part. A real tensor is returned as it is.

    >>> print(tf.real(1 - 2j).eval())
    1.0
    """
    x = _as_number(input, "real")
    return REAL(x, name=name) if x.dtype.is_complex else x


@public
def imag(input: Any, name: str | None = None) -> Tensor:
    """Return the imaginary part, which for a real tensor is zero.

    >>> print(tf.imag(1 - 2j).eval())
    -2.0
    """
    return IMAG(_as_number(input, "imag"), name=name)


@public
def conj(x: Any, name: str | None = None) -> Tensor:
    """Return the complex conjugate. A real tensor is returned as it is.

    >>> print(tf.conj(1 - 2j).eval())
    (1+2j)
    """
    return conj_if(True, _as_number(x, "conj"), name)


def conj_if(is_wanted: Any, x: Tensor, name: str | None = None) -> Tensor:
    """For the flags `conjugate` and `adjoint`, which mean nothing for any other dtype."""
    return CONJ(x, name=name) if is_wanted and x.dtype.is_complex else x


def times_i(z: Tensor) -> Tensor:
    """A quarter turn, which unlike a product keeps infinities and the signs of zeros."""
    return PAIR(-IMAG(z), REAL(z))


def scaled_parts(z: Tensor, factor: Tensor) -> Tensor:
    """A product with real numbers, in half the steps of a complex one."""
    return PAIR(REAL(z) * factor, IMAG(z) * factor)
