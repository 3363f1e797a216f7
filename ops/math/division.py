"""Division that rounds to a whole number, and what it leaves over."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.dtypes import NUMBERS
from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.loops.mapping import IntegerCheck
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.elementwise import REAL_DIV
from autodiff.ops.base.pointwise import binary, example, pointwise, staircase

__all__ = ["div", "floor_div", "floordiv", "floormod", "mod", "truncatediv", "truncatemod"]

NONZERO_DIVISOR = IntegerCheck("{1} != 0", "integer division by zero")


def checked_divisor(x: Array, y: Array) -> Array:
    if y.dtype.kind != "f" and not y.all() and x.size:
        raise ZeroDivisionError("integer division by zero")
    return y


def floor_divide(x: Array, y: Array) -> Any:
    return np.floor(x / y) if x.dtype.kind == "f" else x // checked_divisor(x, y)


def floor_mod(x: Array, y: Array) -> Any:
    return np.mod(x, checked_divisor(x, y))


def truncate_divide(x: Array, y: Array) -> Any:
    if x.dtype.kind == "f":
        return np.trunc(x / y)
    return (x - np.fmod(x, checked_divisor(x, y))) // y


def truncate_mod(x: Array, y: Array) -> Any:
    return np.fmod(x, checked_divisor(x, y))


# The least integer over -1 traps in C, so -1 goes its own way.
_FLOOR_DIVISION = """\
static inline int64_t floor_divide(int64_t x, int64_t y) {
    return y == -1 ? -x : x / y - (x % y != 0 && (x < 0) != (y < 0));
}
"""
_FLOOR_MOD = """\
static inline double floor_mod(double x, double y) {
    double rest = fmod(x, y);
    return rest == 0 ? copysign(0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}
"""


def _quotient(remainder: Array, x: Array, y: Array) -> Any:
    return np.rint((x - remainder) / y)


FLOOR_DIV = pointwise(
    "FloorDiv",
    NUMBERS,
    floor_divide,
    "floor{f}({0} / {1})",
    lambda sympy, x, y: sympy.floor(x / y),
    c_integer="floor_divide({0}, {1})",
    support=[_FLOOR_DIVISION],
    check=NONZERO_DIVISOR,
    piece=staircase,
)
FLOOR_MOD = pointwise(
    "FloorMod",
    NUMBERS,
    floor_mod,
    "floor_mod({0}, {1})",
    lambda sympy, x, y: x - y * sympy.floor(x / y),
    c_integer="{0} - {1} * floor_divide({0}, {1})",
    support=[_FLOOR_DIVISION, _FLOOR_MOD],
    check=NONZERO_DIVISOR,
    piece=_quotient,
)
TRUNCATE_DIV = pointwise(
    "TruncateDiv",
    NUMBERS,
    truncate_divide,
    "trunc{f}({0} / {1})",
    lambda sympy, x, y: sympy.sign(x / y) * sympy.floor(sympy.Abs(x / y)),
    c_integer="{1} == -1 ? -{0} : {0} / {1}",
    check=NONZERO_DIVISOR,
    piece=staircase,
)
TRUNCATE_MOD = pointwise(
    "TruncateMod",
    NUMBERS,
    truncate_mod,
    "fmod{f}({0}, {1})",
    lambda sympy, x, y: x - y * sympy.sign(x / y) * sympy.floor(sympy.Abs(x / y)),
    c_integer="{1} == -1 ? 0 : {0} % {1}",
    check=NONZERO_DIVISOR,
    piece=_quotient,
)

floordiv = binary(
    FLOOR_DIV, "floordiv", example("Return x / y rounded down.", "tf.floordiv(-5, 2)", "-3")
)
truncatediv = binary(
    TRUNCATE_DIV,
    "truncatediv",
    example("Return x / y rounded toward 0.", "tf.truncatediv(-5, 2)", "-2"),
)
mod = binary(
    FLOOR_MOD, "mod", example("Return the remainder, with the sign of y.", "tf.mod(-5, 3)", "1")
)
floor_div, floormod = floordiv, mod
truncatemod = binary(
    TRUNCATE_MOD,
    "truncatemod",
    example("Return the remainder, with the sign of x.", "tf.truncatemod(-5, 3)", "-2"),
)


@public
def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return x / y as Python 2 did: rounded down for integers.

    >>> print(tf.div(-5, 2).eval(), tf.div(-5.0, 2).eval())
    -3 -2.5
    """
    x, y = operands(x, y)
    return (REAL_DIV if x.dtype.is_floating else FLOOR_DIV)(x, y, name=name or "div")
