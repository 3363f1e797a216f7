"""Which eigenvalues are simple, and the op that spoils the derivatives of the others.

Eigenvectors turn into each other at a rate of one over the gap between their eigenvalues. Where a
gap is lost in rounding, the vectors are not determined. The rule of a decomposition holds those
still, and `undetermined` then gives them a slope of NaN. That op is elementwise, so the builder's
masks see to it that the NaN reaches a derivative only through an element that is used.
"""

from __future__ import annotations

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.sources import ones_like, zeros_like
from autodiff.ops.math.reductions import reduce_max


def rounding(dtype: DType) -> float:
    """The relative error from rounding a matrix to the dtype, and decomposing it in float64."""
    return 4 * float(np.finfo(dtype.numpy).eps) + 256 * float(np.finfo(np.float64).eps)


def least_gap(values: Tensor) -> Tensor:
    """What rounding may do to each of a matrix's values."""
    return rounding(values.dtype) * reduce_max(abs(values), -1, keepdims=True)


def are_simple(values: Tensor) -> Tensor:
    """For sorted values, whether each differs from both neighbours by more than rounding."""
    apart = abs(values[..., 1:] - values[..., :-1]) > least_gap(values)
    end = ones_like(values[..., :1], dtypes.bool)
    return concat([end, apart], -1) & concat([apart, end], -1)


def unit_of(values: Tensor) -> Tensor:
    """A constant for each matrix, in units of which the squares of its values stay in range."""
    largest = stop_gradient(reduce_max(values, -1, keepdims=True))
    return where_v2(largest > 0, largest, 1)


def _expand_undetermined(x: Tensor, is_lost: Tensor, *, derivative: int, lost_from: int) -> Tensor:
    if derivative == 0:
        return x
    slope = ones_like(x) if derivative == 1 else zeros_like(x)
    if derivative < lost_from:
        return slope
    # As a constant, the NaN would look to the checker like one of the user's.
    return where_v2(is_lost, zeros_like(x) / 0, slope)


UNDETERMINED = Composite(
    "Undetermined",
    _expand_undetermined,
    infer=lambda x, *_, **__: x.like(x.shape),
    elementwise=True,
)
"""A derivative of the identity, with NaN where `is_lost` if its order is `lost_from` or more."""


def undetermined(x: Tensor, is_lost: Tensor, from_order: int = 1) -> Tensor:
    """`x`, whose derivatives from this order on are NaN where `is_lost`."""
    return UNDETERMINED(x, is_lost, derivative=0, lost_from=from_order)
