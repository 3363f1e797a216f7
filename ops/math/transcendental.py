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
from autodiff.ops.base.pointwise import also_sparse, composed, example, pointwise, unary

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
    return pointwise(
        name.capitalize(),
        FLOATS,
        f"np.{name}({{0}})",
        ours or LIBRARY[name],
        lambda sympy, x: getattr(sympy, name)(x),
        **more,
    )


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


def _inverse(name: str) -> Primitive:
    """The inverse of the function of this name."""
    return pointwise(
        f"A{name}",
        FLOATS,
        f"np.arc{name}({{0}})",
        LIBRARY[f"a{name}"],
        lambda sympy, x: getattr(sympy, f"a{name}")(x),
    )


ASIN = _inverse("sin")
ACOS = _inverse("cos")
ATAN = _inverse("tan")
ASINH = _inverse("sinh")
ACOSH = _inverse("cosh")
ATANH = _inverse("tanh")
ATAN2 = pointwise(
    "Atan2",
    FLOATS,
    "np.arctan2({0}, {1})",
    LIBRARY["atan2"],
    lambda sympy, y, x: sympy.atan2(y, x),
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

sqrt = also_sparse(unary(SQRT, "sqrt", example("Return the square root.", "tf.sqrt(4.0)", "2.0")))
exp = unary(EXP, "exp", example("Return e to the power x.", "tf.exp(0.0)", "1.0"))
log = unary(LOG, "log", example("Return the natural logarithm.", "tf.log(1.0)", "0.0"))
sin = unary(SIN, "sin", example("Return the sine.", "tf.sin(0.0)", "0.0"))
cos = unary(COS, "cos", example("Return the cosine.", "tf.cos(0.0)", "1.0"))
tanh = also_sparse(
    unary(TANH, "tanh", example("Return the hyperbolic tangent.", "tf.tanh(0.0)", "0.0"))
)
sigmoid = unary(SIGMOID, "sigmoid", example("Return 1 / (1 + exp(-x)).", "tf.sigmoid(0.0)", "0.5"))
rsqrt = unary(RSQRT, "rsqrt", example("Return 1 / sqrt(x).", "tf.rsqrt(4.0)", "0.5"))
expm1 = unary(
    EXPM1,
    "expm1",
    example("Return exp(x) - 1, with all its digits near 0.", "tf.expm1(1e-20)", "1e-20"),
)
log1p = unary(
    LOG1P,
    "log1p",
    example("Return log(1 + x), with all its digits near 0.", "tf.log1p(1e-20)", "1e-20"),
)
log_sigmoid = unary(
    LOG_SIGMOID,
    "log_sigmoid",
    example("Return log(sigmoid(x)), without overflow.", "tf.log_sigmoid(-1000.0)", "-1000.0"),
)
tan = unary(TAN, "tan", example("Return the tangent.", "tf.tan(0.0)", "0.0"))
sinh = unary(SINH, "sinh", example("Return the hyperbolic sine.", "tf.sinh(0.0)", "0.0"))
cosh = unary(COSH, "cosh", example("Return the hyperbolic cosine.", "tf.cosh(0.0)", "1.0"))
asin = unary(ASIN, "asin", example("Return the inverse sine.", "tf.asin(0.0)", "0.0"))
acos = unary(ACOS, "acos", example("Return the inverse cosine.", "tf.acos(1.0)", "0.0"))
atan = unary(ATAN, "atan", example("Return the inverse tangent.", "tf.atan(0.0)", "0.0"))
asinh = unary(ASINH, "asinh", example("Return the inverse of sinh.", "tf.asinh(0.0)", "0.0"))
acosh = unary(ACOSH, "acosh", example("Return the inverse of cosh.", "tf.acosh(1.0)", "0.0"))
atanh = unary(ATANH, "atanh", example("Return the inverse of tanh.", "tf.atanh(1.0)", "inf"))


@public
def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """Return the angle of the point (x, y), in [-pi, pi]. The gradient at the origin is NaN.

    >>> print(tf.atan2(0.0, -1.0).eval())
    3.1415927
    """
    return ATAN2(*operands(y, x), name=name)
