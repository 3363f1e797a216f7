"""The cast behind a conversion that the user did not spell out, which must lose no value."""

from __future__ import annotations

import numpy as np

from autodiff.base.dtypes import DType
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import equal


def checked_cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` in `dtype`. A float may be rounded, but a run raises if an integer would differ."""
    converted = cast(x, dtype)
    if dtype.is_floating or np.can_cast(x.dtype.numpy, dtype.numpy):
        return converted
    is_kept = equal(cast(converted, x.dtype), x)
    if x.dtype.is_integer and dtype.is_integer:  # A round trip hides the wrapping of a sign.
        is_kept &= equal(converted < 0, x < 0)
    message = f"a value of {x.dtype.name} does not fit in {dtype.name}. To cut it, use tf.cast"
    return require(is_kept, converted, message)
