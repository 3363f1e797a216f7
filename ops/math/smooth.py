"""The declaration that special functions of one argument share.

The chain rule through an identity such as erfcx' = 2x erfcx - 2 / sqrt(pi) cancels in the tails,
and more so at each order. So a function comes with a second op, its derivative of any order, which
is computed directly. The rule of each is the next.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from autodiff.base.dtypes import FLOATS
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.pointwise import composed
from autodiff.ops.math.scipy_calls import WIDE, from_scipy, through_float64


class Smooth(NamedTuple):
    value: Composite
    derivative: Composite
    """In float64, with an attribute `order` from 1 up."""


def smooth(
    name: str,
    value: str | Callable[[Tensor], Tensor],
    derivative: Callable[[Tensor, int], Tensor],
    form: Callable[[Any, Any], Any],
) -> Smooth:
    """`value` may name a routine of SciPy. It and `derivative(x, order)` work in float64."""

    def expand(x: Tensor) -> Tensor:
        return from_scipy(value, x) if isinstance(value, str) else value(x)

    def derivative_form(sympy: Any, x: Any, *, order: int) -> Any:
        point = sympy.Dummy(real=True)
        formula = form(sympy, point).diff(point, order)
        return formula.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero).xreplace({point: x})

    return Smooth(
        composed(name, FLOATS, through_float64(expand), form),
        composed(
            f"{name}Derivative", WIDE, lambda x, *, order: derivative(x, order), derivative_form
        ),
    )
