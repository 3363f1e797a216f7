"""Division that rounds to a whole number, and what it leaves over."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.dtypes import REALS, int64
from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.loops.expressions import Number, both, cast, equal, not_equal, select
from autodiff.loops.functions import LIBRARY, copysign, floor
from autodiff.loops.mapping import IntegerCheck
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.elementwise import REAL_DIV
from autodiff.ops.base.pointwise import binary, pointwise, staircase

__all__ = ["div", "floor_div", "floordiv", "floormod", "mod", "truncatediv", "truncatemod"]

NONZERO_DIVISOR = IntegerCheck(lambda x, y: not_equal(y, 0), "integer division by zero")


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


def _is_minus_one(y: Number) -> Number:
    """The least integer over -1 traps, so -1 goes its own way."""
    return equal(cast(y, int64), -1)


def _floor_quotient(x: Number, y: Number) -> Number:
    is_rounded_up = both(not_equal(x % y, 0), (x < 0) ^ (y < 0))
    return select(_is_minus_one(y), -x, x // y - cast(is_rounded_up, x.dtype))


@procedure(Style.INLINE)
def _floor_mod(writer: Writer, x: Number, y: Number) -> Number:
    rest = writer.compute(LIBRARY["fmod"](x, y))
    return select(equal(rest, 0), copysign(0, y), select((rest < 0) ^ (y < 0), rest + y, rest))


def _quotient(remainder: Array, x: Array, y: Array) -> Any:
    return np.rint((x - remainder) / y)


FLOOR_DIV = pointwise(
    "FloorDiv",
    REALS,
    floor_divide,
    lambda x, y: floor(x / y),
    lambda sympy, x, y: sympy.floor(x / y),
    for_integers=_floor_quotient,
    check=NONZERO_DIVISOR,
    piece=staircase,
)
FLOOR_MOD = pointwise(
    "FloorMod",
    REALS,
    floor_mod,
    _floor_mod,
    lambda sympy, x, y: x - y * sympy.floor(x / y),
    for_integers=lambda x, y: x - y * _floor_quotient(x, y),
    check=NONZERO_DIVISOR,
    piece=_quotient,
)
TRUNCATE_DIV = pointwise(
    "TruncateDiv",
    REALS,
    truncate_divide,
    lambda x, y: LIBRARY["trunc"](x / y),
    lambda sympy, x, y: sympy.sign(x / y) * sympy.floor(sympy.Abs(x / y)),
    for_integers=lambda x, y: select(_is_minus_one(y), -x, x // y),
    check=NONZERO_DIVISOR,
    piece=staircase,
)
TRUNCATE_MOD = pointwise(
    "TruncateMod",
    REALS,
    truncate_mod,
    LIBRARY["fmod"],
    lambda sympy, x, y: x - y * sympy.sign(x / y) * sympy.floor(sympy.Abs(x / y)),
    for_integers=lambda x, y: select(_is_minus_one(y), 0, x % y),
    check=NONZERO_DIVISOR,
    piece=_quotient,
)

floordiv = binary(FLOOR_DIV, "Return x / y rounded down.", "floordiv(-5, 2)", "-3")
truncatediv = binary(TRUNCATE_DIV, "Return x / y rounded toward 0.", "truncatediv(-5, 2)", "-2")
mod = binary(FLOOR_MOD, "Return the remainder, with the sign of y.", "mod(-5, 3)", "1")
floor_div, floormod = floordiv, mod
truncatemod = binary(
    TRUNCATE_MOD, "Return the remainder, with the sign of x.", "truncatemod(-5, 3)", "-2"
)


@public
def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return x / y as Python 2 did: rounded down for integers.

    >>> print(tf.div(-5, 2).eval(), tf.div(-5.0, 2).eval())
    -3 -2.5
    """
    x, y = operands(x, y)
    return (REAL_DIV if x.dtype.is_inexact else FLOOR_DIV)(x, y, name=name or "div")
