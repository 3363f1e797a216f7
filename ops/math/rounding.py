"""Rounding to whole numbers, which keep their float dtype."""

from __future__ import annotations

from typing import Any

from autodiff.base.dtypes import FLOATS, INEXACT, DType, float64
from autodiff.graph.tensor import Tensor
from autodiff.loops import functions
from autodiff.loops.expressions import pair, parts
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.pointwise import composed, pointwise, staircase, unary

__all__ = ["ceil", "floor", "rint", "round"]


def _nearest_even(sympy: Any, x: Any, *, T: DType = float64) -> Any:
    if T.is_complex:
        return _nearest_even(sympy, sympy.re(x)) + sympy.I * _nearest_even(sympy, sympy.im(x))
    return sympy.ceiling((2 * x - 1) / 4) + sympy.floor((2 * x + 1) / 4)


FLOOR = pointwise("Floor", FLOATS, "np.floor({0})", functions.floor, "floor", piece=staircase)
CEIL = pointwise("Ceil", FLOATS, "np.ceil({0})", functions.ceil, "ceiling", piece=staircase)
RINT = pointwise(
    "Rint",
    INEXACT,
    "np.rint({0})",
    functions.rint,
    _nearest_even,
    for_complex=lambda z: pair(*map(functions.rint, parts(z))),
    piece=staircase,
)
ROUND = composed("Round", INEXACT, RINT, _nearest_even)

floor = unary(FLOOR, "Return x rounded down.", "floor(-1.5)", "-2.0")
ceil = unary(CEIL, "Return x rounded up.", "ceil(-1.5)", "-1.0")
rint = unary(RINT, "Return the nearest whole number, the even one at a tie.", "rint(2.5)", "2.0")


@public
def round(x: Any, name: str | None = None) -> Tensor:
    """Return what `rint` does, and integers as they are.

    >>> tf.round([0.5, 1.5, 1.7]).eval().tolist()
    [0.0, 2.0, 2.0]
    """
    x = as_tensor(x)
    return x if x.dtype.is_integer else ROUND(x, name=name)
