"""Draws from the gamma distribution, by its inverse distribution function.

With rejection, one rounding could make the two back ends keep different draws. This way a draw is
also a smooth function of its shape, so its gradient is the slope that differences find.
"""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import float64
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, convert_to_tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.pointwise import composed
from autodiff.ops.base.shaping import shape as shape_of
from autodiff.ops.math.incomplete import LARGE_SHAPE
from autodiff.ops.math.scipy_calls import from_scipy, through_float64
from autodiff.ops.math.series import polynomial
from autodiff.ops.math.transcendental import sqrt
from autodiff.ops.random.random import RANDOM_BITS, new_key

__all__ = ["random_gamma"]

_DIGITS = 52
"""With one digit to spare, the middle of each interval is a float64, and none is 0 or 1."""


_CORNISH_FISHER = (
    ((0, 1), 1),
    ((-1, 0, 1), 3),
    ((0, -7, 0, 1), 36),
    ((16, 0, -7, 0, -3), 810),
    ((0, -433, 0, 256, 0, 9), 38880),
    ((1472, 0, -923, 0, -243, 0, 12), 204120),
)
"""The quantile less alpha is a series in falling powers of the deviation, from the first. Its
coefficients are these polynomials in the normal quantile, over these divisors."""


def _for_large_shape(alpha: Tensor, mass: Tensor) -> Tensor:
    """Exact to rounding for every mass that is drawn, also where SciPy's `igamma` is not."""
    normal, deviation = from_scipy("ndtri", mass), sqrt(alpha)
    terms = [polynomial(row, normal) / divisor for row, divisor in _CORNISH_FISHER]
    return alpha + deviation * reduce(lambda total, term: total / deviation + term, terms[::-1])


def _expand_quantile(alpha: Tensor, mass: Tensor) -> Tensor:
    is_large = (alpha > LARGE_SHAPE) & (alpha < math.inf)
    usual = from_scipy("gammaincinv", where_v2((alpha > 0) & ~is_large, alpha, math.nan), mass)
    return where_v2(is_large, _for_large_shape(alpha, mass), usual)


GAMMA_QUANTILE = composed("GammaQuantile", dtypes.FLOATS, through_float64(_expand_quantile), None)


def _expand_gamma(shape: Tensor, alpha: Tensor, beta: Tensor, key: Tensor) -> Tensor:
    specs.with_rank(shape.spec, 1, "the shape")
    bits = RANDOM_BITS(concat([shape, shape_of(alpha + beta, out_type=shape.dtype)], 0), key)
    mass = (cast(bits // 2 ** (63 - _DIGITS), float64) + 0.5) * 2.0**-_DIGITS
    rate = cast(beta, float64)
    draws = GAMMA_QUANTILE(cast(alpha, float64), mass) / where_v2(rate < 0, math.nan, rate)
    return cast(maximum(draws, float(np.finfo(alpha.dtype.numpy).tiny)), alpha.dtype)


RANDOM_GAMMA = Composite("RandomGamma", _expand_gamma)


@public
def random_gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `shape` draws for each broadcast pair of a shape `alpha` and a rate `beta`.

    Both get gradients. A draw is at least the dtype's least normal number, so it has a logarithm.

    >>> draws = tf.random_gamma([10000], [2.0, 6.0], beta=2, seed=1)
    >>> draws.shape.as_list(), draws.eval().mean(0).round().tolist()
    ([10000, 2], [1.0, 3.0])
    """
    dtype = dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise TypeError(f"Gamma draws are floats, not {dtype.name}.")
    alpha, beta = (convert_to_tensor(x, dtype) for x in (alpha, 1 if beta is None else beta))
    return RANDOM_GAMMA(as_indices(shape), alpha, beta, new_key(seed), name=name or "random_gamma")
