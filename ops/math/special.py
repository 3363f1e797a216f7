"""The error function, and the logarithms of the gamma and beta functions with their derivatives."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import FLOATS
from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.loops.functions import LIBRARY
from autodiff.loops.kernels import gammas
from autodiff.loops.kernels.erf import erf as vector_erf
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity
from autodiff.ops.base.logic import is_inf, not_equal, where_v2
from autodiff.ops.base.pointwise import also_sparse, composed, pointwise, unary
from autodiff.ops.math.guarded import power_term
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.transcendental import exp

__all__ = ["digamma", "erf", "erfc", "lbeta", "lgamma", "polygamma"]


def error_function(x: Array) -> Any:
    from scipy import special

    return special.erf(x).astype(x.dtype)


def error_function_complement(x: Array) -> Any:
    from scipy import special

    if x.itemsize < 8:
        return special.erfc(x).astype(x.dtype)
    # Rounding x**2 costs SciPy's tail hundreds of units. The square of a short head is exact.
    tail = np.clip(x, 1, 28)
    head = np.floor(tail * 2**20) / 2**20
    far = special.erfcx(tail) * np.exp((head - tail) * (head + tail)) * np.exp(-head * head)
    return np.where(x > 1, far, special.erfc(x))


def log_gamma(x: Array) -> Any:
    from scipy import special

    # Close to 0, SciPy overflows on the way to a modest result.
    near_zero = np.abs(x, dtype=np.float64) < 1e-300
    result = np.where(near_zero, -np.log(np.abs(x)), special.gammaln(x))
    # Beside the root at 1, only its complex form keeps the digits of a small result.
    near_root = np.abs(x - 1) < 0.1
    result[near_root] = special.loggamma(np.asarray(x, np.complex128)[near_root]).real
    return np.where(np.isinf(x), np.inf, result).astype(x.dtype)


ERF = pointwise("Erf", FLOATS, error_function, vector_erf, "erf", for_scalars=LIBRARY["erf"])
ERFC = pointwise("Erfc", FLOATS, error_function_complement, LIBRARY["erfc"], "erfc")
LGAMMA = pointwise(
    "Lgamma",
    FLOATS,
    log_gamma,
    LIBRARY["lgamma"],
    lambda sympy, x: sympy.log(sympy.Abs(sympy.gamma(x))),
)


def polygamma_of_positive(n: Array, x: Array) -> Any:
    from scipy import special

    if not n.any():
        return special.digamma(x)
    return np.where((x == np.inf) & (n > 0), 0, special.polygamma(n, x))


def polygamma_anywhere(order: Array, argument: Array) -> Any:
    n, x = np.broadcast_arrays(order.astype(np.float64), argument.astype(np.float64))
    exists = (n >= 0) & (n <= 170) & (n == np.floor(n))
    result = np.full(x.shape, np.nan)
    right, left = exists & (x >= 0), exists & (x < 0)
    result[right] = polygamma_of_positive(n[right], np.abs(x[right]))
    # By reflection, since the recurrence would take a step for each pole that it passes.
    n, x, sign = n[left], x[left], 2 * (n[left] % 2) - 1
    below, above, mirrored = (
        polygamma_of_positive(n, point) for point in (x - np.floor(x), np.ceil(x) - x, 1 - x)
    )
    result[left] = below + sign * above - sign * mirrored
    return result.astype(argument.dtype)


POLYGAMMA = pointwise("Polygamma", FLOATS, polygamma_anywhere, gammas.polygamma, "polygamma")
DIGAMMA = composed(
    "Digamma", FLOATS, lambda x: POLYGAMMA(*operands(0, x)), lambda sympy, x: sympy.polygamma(0, x)
)


def _expand_polygamma_term(scale: Tensor, order: Tensor, x: Tensor) -> Tensor:
    value = POLYGAMMA(order, x)
    # Where it overflows beside 0, it is the term of its pole to rounding.
    is_pole = is_inf(value) & (abs(x) < 2.0**-10) & not_equal(x, 0)
    residue = (2 * (order % 2) - 1) * exp(LGAMMA(order + 1))
    return where_v2(is_pole, power_term(scale, residue, x, -order - 1), scale * value)


POLYGAMMA_TERM = composed(
    "PolygammaTerm",
    FLOATS,
    _expand_polygamma_term,
    lambda sympy, scale, order, x: scale * sympy.polygamma(order, x),
    factors=(0,),
)
"""A cotangent times a polygamma, which alone may overflow."""

erf = also_sparse(unary(ERF, "Return the error function.", "erf(np.inf)", "1.0"))
erfc = unary(ERFC, "Return 1 - erf(x), with all its digits for large x.", "erfc(0.0)", "1.0")
lgamma = unary(LGAMMA, "Return log(abs(gamma(x))).", "lgamma(2.0)", "0.0")
digamma = unary(DIGAMMA, "Return the derivative of lgamma.", "digamma(1.0)", "-0.5772157")


@public
def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """Return derivative number `a` of digamma, or NaN unless `a` is whole and from 0 to 170.

    >>> print(tf.polygamma(1.0, 1.0).eval())
    1.644934
    """
    x, a = operands(x, a)
    return POLYGAMMA(a, x, name=name)


# Differences of `lgamma` and its derivatives at nearby points, which would all but cancel. The
# recurrence takes x up to where Stirling's series is exact to rounding. Each term of both is a
# derivative of z log z, and the rise of such a term over a step has a form that does not cancel.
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
