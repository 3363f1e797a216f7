"""The logarithm of a sum of exponentials, which neither overflows nor loses small terms."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from autodiff.base.dtypes import FLOATS
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import public
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.math.reductions import MAX, SUM, reduce, reduced_spec, widened, without_kept_axes
from autodiff.ops.math.transcendental import exp, log1p

__all__ = ["reduce_logsumexp"]


class Shifted(NamedTuple):
    largest: Tensor
    is_masked: Tensor
    """Whether a row is -inf throughout."""
    weights: Tensor
    """exp(x - largest), and zeros for a masked row."""


def shifted(x: Tensor, axes: Tensor) -> Shifted:
    # As in `less_largest` of the softmax, the path through the largest restores digits of 1 - p.
    largest = MAX(x, axes, keep_dims=True)
    is_masked = equal(largest, -math.inf)
    return Shifted(largest, is_masked, exp(x - where_v2(is_masked, 0, largest)))


def _expand(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    wide = widened(x)
    largest, _, weights = shifted(wide, axes)
    # The largest term is exactly 1. Kept out of the sum, it cannot round the small ones away.
    is_largest = equal(wide, largest)
    ties = SUM(cast(is_largest, wide.dtype), axes, keep_dims=True) - 1
    others = SUM(where_v2(is_largest, 0, weights), axes, keep_dims=True)
    result = largest + log1p(ties + others)
    return cast(result if keep_dims else without_kept_axes(result, axes), x.dtype)


LOG_SUM_EXP = Composite(
    "ReduceLogSumExp",
    _expand,
    infer=lambda x, axes, *, keep_dims: reduced_spec(x, axes, keep_dims, FLOATS),
    sympy=formulas.log_sum_exp,
)


@public
def reduce_logsumexp(
    input_tensor: Any, axis: Any = None, keepdims: bool | None = None, name: str | None = None
) -> Tensor:
    """Return log(sum(exp(x))) over the given axes. A row of only -inf has a gradient of zero.

    >>> tf.reduce_logsumexp([[1000.0, -np.inf], [-np.inf, -np.inf]], 1).eval().tolist()
    [1000.0, -inf]
    """
    return reduce(LOG_SUM_EXP, input_tensor, axis, keepdims, name)
