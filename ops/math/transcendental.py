"""Roots, exponentials, logarithms and trigonometry, element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base.dtypes import FLOATS
from autodiff.base.specs import Array
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import functions
from autodiff.loops.expressions import Number
from autodiff.loops.functions import LIBRARY
from autodiff.loops.kernels import vector_math
from autodiff.loops.kernels.waves import with_whole_arrays
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.elementwise import minimum
from autodiff.ops.base.pointwise import also_sparse, composed, pointwise, unary

__all__ = [
    "acos",
    "acosh",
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
    element = ours or LIBRARY[name]
    return pointwise(name.capitalize(), FLOATS, f"np.{name}({{0}})", element, name, **more)


def _wave(name: str) -> Primitive:
    primitive = _standard(name)
    assert primitive.native is not None
    primitive.native = with_whole_arrays(primitive.native, is_cos=name == "cos")
    return primitive


SQRT = _standard("sqrt", functions.sqrt)
# For one number, the tables of the C library answer sooner than our series.
EXP = _standard("exp", vector_math.exp, for_scalars=LIBRARY["exp"])
LOG = _standard("log", vector_math.log, for_scalars=LIBRARY["log"])
SIN = _wave("sin")
COS = _wave("cos")
TANH = _standard("tanh", vector_math.tanh)
TAN = _standard("tan")
SINH = _standard("sinh")
COSH = _standard("cosh")
ASIN = _standard("asin")
ACOS = _standard("acos")
ATAN = _standard("atan")
ASINH = _standard("asinh")
ACOSH = _standard("acosh")
ATANH = _standard("atanh")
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
    FLOATS,
    "1 / np.sqrt({0})",
    lambda x: 1 / functions.sqrt(x),
    lambda sympy, x: 1 / sympy.sqrt(x),
)
EXPM1 = pointwise(
    "Expm1", FLOATS, "np.expm1({0})", vector_math.expm1, lambda sympy, x: sympy.exp(x) - 1
)
LOG1P = pointwise(
    "Log1p", FLOATS, "np.log1p({0})", vector_math.log1p, lambda sympy, x: sympy.log(1 + x)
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
    "OneMinusSquare", FLOATS, lambda x: (1 - x) * (1 + x), lambda sympy, x: 1 - x**2
)
"""The product keeps the digits of the value near 1, and its own rule those of the slope near 0."""

LOG_SIGMOID = composed(
    "LogSigmoid",
    FLOATS,
    lambda x: minimum(x, 0) - LOG1P(EXP(-abs(x))),
    lambda sympy, x: -sympy.log(1 + sympy.exp(-x)),
)


def logistic(x: Array) -> Any:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


SIGMOID = pointwise(
    "Sigmoid", FLOATS, logistic, vector_math.logistic, lambda sympy, x: 1 / (1 + sympy.exp(-x))
)


def squared_sech(x: Array) -> Any:
    if x.size < 512 or x.itemsize < 4:  # Fewer calls, though NumPy's cosh does not vectorise.
        return np.square(np.reciprocal(np.cosh(x)))
    small = np.exp(-2 * np.abs(x))
    return 4 * small / np.square(1 + small)


SECH_SQUARED = pointwise(
    "SechSquared",
    FLOATS,
    squared_sech,
    vector_math.sech_squared,
    lambda sympy, x: 1 / sympy.cosh(x) ** 2,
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
