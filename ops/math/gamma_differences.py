"""Differences of `lgamma` and its derivatives at nearby points, which would all but cancel.

The recurrence takes x up to where Stirling's series is exact to rounding. Each term of both is a
derivative of z log z, and the rise of such a term over a step has a form that does not cancel.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import FLOATS
from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import gammas
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.pointwise import pointwise
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.special import lgamma, log_gamma, polygamma_anywhere

__all__ = ["lbeta"]


def rise_of_term(j: int, z: Array, step: Array) -> Any:
    """The rise of (j - 1)! / z**j. Its integrals -log z and z log z - z stand at j = 0 and -1."""
    import math

    growth = np.log1p(step / z)
    if j < 0:
        return np.where(np.abs(growth) < 1e-17, step, z * growth) + step * (np.log(z + step) - 1)
    return math.factorial(j - 1) * z**-j * np.expm1(-j * growth) if j else -growth


def rise_over_short_step(n: int, x: Array, step: Array) -> Any:
    """For derivative number n of lgamma."""
    from scipy import special

    total = np.zeros(x.shape)
    while (low := x < 2 * n + 20).any():
        total[low] += rise_of_term(n, x[low], step[low])
        x = x + low
    total += rise_of_term(n - 1, x, step) + rise_of_term(n, x, step) / 2
    for k in range(2, 18, 2):
        coefficient = (-1) ** (k // 2 + 1) * 2 * special.zeta(k) / (2 * np.pi) ** k  # B(k) / k!
        total += coefficient * rise_of_term(n + k - 1, x, step)
    return -total if n % 2 else total


def polygamma_rise(order: Array, start: Array, length: Array) -> Any:
    orders, x, step = np.broadcast_arrays(*(a.astype(np.float64) for a in (order, start, length)))
    result, is_short = np.empty(x.shape), (np.abs(step) < x / 2) & (x < np.inf)
    for n in np.unique(orders):
        near, far = (orders == n) & is_short, (orders == n) & ~is_short
        result[near] = rise_over_short_step(int(n) + 1, x[near], step[near])
        ends = np.stack([x[far] + step[far], x[far]])
        result[far] = np.subtract(*(log_gamma(ends) if n < 0 else polygamma_anywhere(n, ends)))
    return result.astype(start.dtype)


POLYGAMMA_RISE = pointwise(
    "PolygammaRise",
    FLOATS,
    polygamma_rise,
    gammas.polygamma_rise,
    lambda sympy, n, x, step: sympy.polygamma(n, x + step) - sympy.polygamma(n, x),
)
"""polygamma(order, x + step) - polygamma(order, x), where an order of -1 stands for `lgamma`."""


def lgamma_rise(x: Tensor, step: Tensor) -> Tensor:
    """lgamma(x + step) - lgamma(x), with all its digits where the step is short."""
    return POLYGAMMA_RISE(*operands(-1, x, step))


@public
def lbeta(x: Any, name: str | None = None) -> Tensor:
    """Return log(abs(beta(x))), where the last axis holds the arguments of the beta function.

    >>> tf.lbeta([[1.0, 1.0]]).eval().tolist()
    [0.0]
    """
    x = as_tensor(x)
    if not x.dtype.is_floating:
        raise TypeError(f"lbeta takes floats, not {x.dtype.name}. Convert them with tf.cast.")
    wide = cast(x, dtypes.float64)  # The terms can be far larger than their sum.
    # If one argument is most of the sum, its lgamma and that of the sum would all but cancel.
    leads = wide > 0.75 * reduce_sum(abs(wide), -1, keepdims=True)
    leader = reduce_sum(where_v2(leads, wide, 0), -1)
    rest = reduce_sum(where_v2(leads, 0, wide), -1)
    of_sum = where_v2(leader > 0, lgamma_rise(leader, rest), lgamma(rest))
    result = reduce_sum(where_v2(leads, 0, lgamma(wide)), -1) - of_sum
    return identity(cast(result, x.dtype), name or "lbeta")
