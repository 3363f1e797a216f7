"""The error function, and the logarithm of the gamma function with all its derivatives."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.dtypes import FLOATS
from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.loops.functions import LIBRARY
from autodiff.loops.kernels import gammas
from autodiff.loops.kernels.erf import erf as vector_erf
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.logic import is_inf, not_equal, where_v2
from autodiff.ops.base.pointwise import also_sparse, composed, pointwise, unary
from autodiff.ops.math.guarded import power_term
from autodiff.ops.math.transcendental import exp

__all__ = ["digamma", "erf", "erfc", "lgamma", "polygamma"]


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
