"""Roots, exponentials, logarithms and trigonometry, element by element."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.graph.dtypes import FLOATS
from autodiff.graph.primitives import Primitive
from autodiff.graph.specs import Array
from autodiff.ops.pointwise import example, pointwise, unary

__all__ = ["cos", "exp", "log", "sigmoid", "sin", "sqrt", "tanh"]


def _standard(name: str) -> Primitive:
    """A function that NumPy, C and SymPy all know by this name."""
    return pointwise(
        name.capitalize(),
        FLOATS,
        f"np.{name}({{0}})",
        f"{name}{{f}}({{0}})",
        lambda sympy, x: getattr(sympy, name)(x),
    )


SQRT = _standard("sqrt")
EXP = _standard("exp")
LOG = _standard("log")
SIN = _standard("sin")
COS = _standard("cos")
TANH = _standard("tanh")


def logistic(x: Array) -> Any:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


_LOGISTIC = "".join(
    f"""\
static inline {real} logistic{f}({real} x) {{
    {real} small = exp{f}(-fabs{f}(x));
    return (x < 0 ? small : 1) / (1 + small);
}}
static inline {real} sech_squared{f}({real} x) {{
    {real} small = exp{f}(-2 * fabs{f}(x));
    return 4 * small / ((1 + small) * (1 + small));
}}
"""
    for real, f in [("float", "f"), ("double", "")]
)

SIGMOID = pointwise(
    "Sigmoid",
    FLOATS,
    logistic,
    "logistic{f}({0})",
    lambda sympy, x: 1 / (1 + sympy.exp(-x)),
    support=[_LOGISTIC],
)

SECH_SQUARED = pointwise(
    "SechSquared",
    FLOATS,
    "np.square(1 / np.cosh({0}))",
    "sech_squared{f}({0})",
    lambda sympy, x: 1 / sympy.cosh(x) ** 2,
    support=[_LOGISTIC],
)
"""The slope of tanh. Written as 1 - tanh(x)**2 it would lose every digit for large x."""

sqrt = unary(SQRT, "sqrt", example("Return the square root.", "tf.sqrt(4.0)", "2.0"))
exp = unary(EXP, "exp", example("Return e to the power x.", "tf.exp(0.0)", "1.0"))
log = unary(LOG, "log", example("Return the natural logarithm.", "tf.log(1.0)", "0.0"))
sin = unary(SIN, "sin", example("Return the sine.", "tf.sin(0.0)", "0.0"))
cos = unary(COS, "cos", example("Return the cosine.", "tf.cos(0.0)", "1.0"))
tanh = unary(TANH, "tanh", example("Return the hyperbolic tangent.", "tf.tanh(0.0)", "0.0"))
sigmoid = unary(SIGMOID, "sigmoid", example("Return 1 / (1 + exp(-x)).", "tf.sigmoid(0.0)", "0.5"))
