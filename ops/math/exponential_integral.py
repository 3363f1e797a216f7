"""The exponential integral Ei."""

from __future__ import annotations

import math

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.pointwise import unary
from autodiff.ops.math.series import polynomial
from autodiff.ops.math.smooth import smooth
from autodiff.ops.math.transcendental import exp


def _derivative(x: Tensor, order: int) -> Tensor:
    """By the product rule on exp(x) / x. The exponential alone overflows before that does."""
    factor = polynomial([(-1) ** k * math.perm(order - 1, k) for k in range(order)], 1 / x) / x
    root = exp(x / 2)
    return where_v2(equal(root, math.inf), root, root * factor * root)


EXPINT = smooth("Expint", "expi", _derivative, lambda sympy, x: sympy.Ei(x))

expint = unary(
    EXPINT.value,
    "Return Ei(x), the principal value of the integral of exp(t) / t up to x.",
    "math.special.expint(1.0)",
    "1.8951178",
)
