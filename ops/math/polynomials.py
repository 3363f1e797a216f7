"""Polynomials whose coefficients are tensors."""

from __future__ import annotations

from typing import Any

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.identities import identity
from autodiff.ops.base.sources import zeros_like

__all__ = ["polyval"]


@public
def polyval(coeffs: Any, x: Any, name: str | None = None) -> Tensor:
    """Return the polynomial at x. `coeffs` is a list, highest power first, and all broadcast.

    >>> tf.math.polyval([1.0, 0.0, -2.0], [0.0, 3.0]).eval().tolist()
    [-2.0, 7.0]
    """
    if not isinstance(coeffs, list | tuple):
        raise ValueError(
            f"polyval takes a list of coefficients, not {type(coeffs).__name__}. "
            "Split a tensor with tf.unstack."
        )
    x, *coefficients = operands(x, *coeffs)
    if len(coefficients) < 2:  # The result still has the shape of x.
        return identity(
            sum(coefficients, zeros_like(x) if not coeffs else 0 * x), name or "polyval"
        )
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return identity(total, name or "polyval")
