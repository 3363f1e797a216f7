"""Roots, exponentials, logarithms and trigonometry, element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base.dtypes import COMPLEX, FLOATS, INEXACT, DType
from autodiff.base.specs import Array
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import functions
from autodiff.loops.expressions import Number
from autodiff.loops.functions import COMPLEX_LIBRARY, LIBRARY
from autodiff.loops.kernels import complex_math, vector_math, waves
from autodiff.ops.base import branch_cuts
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import IMAG, REAL
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.elementwise import cast, minimum
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.pointwise import also_sparse, composed, pointwise, unary

__all__ = [
    "acos",
    "acosh",
    "angle",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log_sigmoid",
    "rsqrt",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


def _standard(name: str, ours: Callable[..., Number] | None = None, **more: Any) -> Primitive:
    """A function that NumPy, SymPy and the system's library all know by this name."""
    forms = f"np.{name}({{0}})", ours or LIBRARY[name], name
    return pointwise(name.capitalize(), INEXACT, *forms, for_complex=COMPLEX_LIBRARY[name], **more)


def _with_waves(primitive: Primitive, among: tuple[DType, ...], kernel: Any) -> Primitive:
    assert primitive.native is not None
    primitive.native = waves.with_whole_arrays(primitive.native, among, kernel)
    return primitive


SQRT = _standard("sqrt", functions.sqrt, cut=branch_cuts.of_log)
# For one number, the tables of the C library answer sooner than our series.
EXP = _with_waves(_standard("exp", vector_math.exp, for_scalars=LIBRARY["exp"]), COMPLEX, waves.exp)
LOG = _standard("log", vector_math.log, for_scalars=LIBRARY["log"], cut=branch_cuts.of_log)
SIN = _with_waves(_standard("sin"), FLOATS, waves.sin)
COS = _with_waves(_standard("cos"), FLOATS, waves.cos)
TANH = _standard("tanh", vector_math.tanh)
TAN = _standard("tan")
SINH = _standard("sinh")
COSH = _standard("cosh")
ASIN = _standard("asin", cut=branch_cuts.beyond_one)
ACOS = _standard("acos", cut=branch_cuts.beyond_one)
ATAN = _standard("atan", cut=branch_cuts.beyond_i)
ASINH = _standard("asinh", cut=branch_cuts.beyond_i)
ACOSH = _standard("acosh", cut=branch_cuts.of_acosh)
ATANH = _standard("atanh", cut=branch_cuts.beyond_one)
ATAN2 = pointwise(
    "Atan2",
    FLOATS,
    "np.arctan2({0}, {1})",
    LIBRARY["atan2"],
    "atan2",
    piece=lambda angle, y, x: angle < -3,
)
RSQRT = pointwise(
    "Rsqrt",
    INEXACT,
    "1 / np.sqrt({0})",
    lambda x: 1 / functions.sqrt(x),
    lambda sympy, x: 1 / sympy.sqrt(x),
    for_complex=lambda z: 1 / COMPLEX_LIBRARY["sqrt"](z),
    cut=branch_cuts.of_log,
)
EXPM1 = pointwise(
    "Expm1",
    INEXACT,
    "np.expm1({0})",
    vector_math.expm1,
    lambda sympy, x: sympy.exp(x) - 1,
    for_complex=complex_math.expm1,
)


def complex_log1p(z: Array) -> Any:
    # NumPy's real part is log(abs(1 + z)), which has no digits left near 0.
    result, x, y = np.array(np.log1p(z)), z.real, z.imag
    np.copyto(result.real, np.log1p(x * (2 + x) + y * y) / 2, where=np.abs(z) < 0.5)
    return result[()]


LOG1P = pointwise(
    "Log1p",
    INEXACT,
    complex_log1p,
    vector_math.log1p,
    lambda sympy, x: sympy.log(1 + x),
    for_complex=complex_math.log1p,
    cut=branch_cuts.of_log1p,
    spell=lambda x: None if x.dtype.is_complex else "np.log1p({0})",
)

HYPOT = pointwise(
    "Hypot",
    FLOATS,
    "np.hypot({0}, {1})",
    LIBRARY["hypot"],
    lambda sympy, x, y: sympy.sqrt(x**2 + y**2),
)
"""For rules in which x**2 + y**2 would overflow or underflow."""

RADIUS_UNIT = composed("RadiusUnit", FLOATS, HYPOT, lambda sympy, x, y: sympy.S.One)
"""A unit in which x and y can be squared. It is for the range of floats, so 1 in a formula."""

ONE_MINUS_SQUARE = composed(
    "OneMinusSquare", INEXACT, lambda x: (1 - x) * (1 + x), lambda sympy, x: 1 - x**2
)
"""The product keeps the digits of the value near 1, and its own rule those of the slope near 0."""

LOG_SIGMOID = composed(
    "LogSigmoid",
    FLOATS,
    lambda x: minimum(x, 0) - LOG1P(EXP(-abs(x))),
    lambda sympy, x: -sympy.log(1 + sympy.exp(-x)),
)


def to_the_left(x: Array) -> Any:
    """Whichever of x and -x has an exponential that cannot overflow."""
    return np.where(x.real < 0, x, -x) if x.dtype.kind == "c" else -np.abs(x)


def logistic(x: Array) -> Any:
    small = np.exp(to_the_left(x))
    return np.where(x.real < 0, small, 1) / (1 + small)


SIGMOID = pointwise(
    "Sigmoid",
    INEXACT,
    logistic,
    vector_math.logistic,
    lambda sympy, x: 1 / (1 + sympy.exp(-x)),
    for_complex=complex_math.logistic,
)


def squared_sech(x: Array) -> Any:
    # Fewer calls, though NumPy's cosh does not vectorise.
    if x.dtype.kind == "f" and (x.size < 512 or x.itemsize < 4):
        return np.square(np.reciprocal(np.cosh(x)))
    left = to_the_left(x)
    small = np.exp(left + left)
    return 4 * small / np.square(1 + small)


SECH_SQUARED = pointwise(
    "SechSquared",
    INEXACT,
    squared_sech,
    vector_math.sech_squared,
    lambda sympy, x: 1 / sympy.cosh(x) ** 2,
    for_complex=complex_math.sech_squared,
)
"""The slope of tanh. Written as 1 - tanh(x)**2 it would lose every digit for large x."""

sqrt = also_sparse(unary(SQRT, "Return the square root.", "sqrt(4.0)", "2.0"))
exp = unary(EXP, "Return e to the power x.", "exp(0.0)", "1.0")
log = unary(LOG, "Return the natural logarithm.", "log(1.0)", "0.0")
sin = unary(SIN, "Return the sine.", "sin(0.0)", "0.0")
cos = unary(COS, "Return the cosine.", "cos(0.0)", "1.0")
tanh = also_sparse(unary(TANH, "Return the hyperbolic tangent.", "tanh(0.0)", "0.0"))
sigmoid = unary(SIGMOID, "Return 1 / (1 + exp(-x)).", "sigmoid(0.0)", "0.5")
rsqrt = unary(RSQRT, "Return 1 / sqrt(x).", "rsqrt(4.0)", "0.5")
expm1 = unary(EXPM1, "Return exp(x) - 1, with all its digits near 0.", "expm1(1e-20)", "1e-20")
log1p = unary(LOG1P, "Return log(1 + x), with all its digits near 0.", "log1p(1e-20)", "1e-20")
log_sigmoid = unary(
    LOG_SIGMOID, "Return log(sigmoid(x)), without overflow.", "log_sigmoid(-1000.0)", "-1000.0"
)
tan = unary(TAN, "Return the tangent.", "tan(0.0)", "0.0")
sinh = unary(SINH, "Return the hyperbolic sine.", "sinh(0.0)", "0.0")
cosh = unary(COSH, "Return the hyperbolic cosine.", "cosh(0.0)", "1.0")
asin = unary(ASIN, "Return the inverse sine.", "asin(0.0)", "0.0")
acos = unary(ACOS, "Return the inverse cosine.", "acos(1.0)", "0.0")
atan = unary(ATAN, "Return the inverse tangent.", "atan(0.0)", "0.0")
asinh = unary(ASINH, "Return the inverse of sinh.", "asinh(0.0)", "0.0")
acosh = unary(ACOSH, "Return the inverse of cosh.", "acosh(1.0)", "0.0")
atanh = unary(ATANH, "Return the inverse of tanh.", "atanh(1.0)", "inf")


@public
def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """Return the angle of the point (x, y), in [-pi, pi]. The gradient at the origin is NaN.

    >>> print(tf.atan2(0.0, -1.0).eval())
    3.1415927
    """
    return ATAN2(*operands(y, x), name=name)


ANGLE = Composite(
    "Angle",
    lambda z: ATAN2(IMAG(z), REAL(z)),
    sympy=lambda sympy, z: sympy.arg(z),
    elementwise=True,
)


@public
def angle(input: Any, name: str | None = None) -> Tensor:
    """Return the angle of a complex number, in [-pi, pi]. For a real one it is 0 or pi.

    >>> print(tf.angle(2j).eval())
    1.5707963267948966
    """
    x = as_tensor(input)
    if x.dtype.is_complex:
        return ANGLE(x, name=name)
    return where_v2(x < 0, cast(np.pi, x.dtype), 0, name or "Angle")
