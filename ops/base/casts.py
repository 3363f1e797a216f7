"""Uses of `cast`: those that must lose no part or no value, and TensorFlow 1's short names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, nest
from autodiff.base.dtypes import DType
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.ops.base.arrays import DROPS_A_PART
from autodiff.ops.base.calling import published
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import equal

__all__ = ["to_complex64", "to_complex128", "to_double", "to_float", "to_int32", "to_int64"]


def implicit_cast(value: Any, dtype: DType) -> Tensor:
    """A `cast` that the user did not write, and that so may drop no imaginary part."""
    for part in [] if dtype.is_complex else nest.flatten(value):
        if part.dtype.is_complex if isinstance(part, TensorLike) else np.iscomplexobj(part):
            raise TypeError(f"Expected {dtype.name}, but got {part!r}. {DROPS_A_PART}.")
    return cast(value, dtype)


def checked_cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` in `dtype`. A float may be rounded, but a run raises if an integer would differ."""
    converted = implicit_cast(x, dtype)
    if dtype.is_inexact or np.can_cast(x.dtype.numpy, dtype.numpy):
        return converted
    is_kept = equal(cast(converted, x.dtype), x)
    if x.dtype.is_integer and dtype.is_integer:  # A round trip hides the wrapping of a sign.
        is_kept &= equal(converted < 0, x < 0)
    message = f"a value of {x.dtype.name} does not fit in {dtype.name}. To cut it, use tf.cast"
    return require(is_kept, converted, message)


def _cast_to(dtype: DType, function_name: str, op_name: str) -> Callable[..., Tensor]:
    def function(x: Any, name: str | None = op_name) -> Tensor:
        return cast(x, dtype, name)

    example = f">>> tf.{function_name}(1.5).dtype\n{dtype!r}\n"
    return published(function, function_name, f"Return the tensor as {dtype.name}.\n\n{example}")


to_float = _cast_to(dtypes.float32, "to_float", "ToFloat")
to_double = _cast_to(dtypes.float64, "to_double", "ToDouble")
to_int32 = _cast_to(dtypes.int32, "to_int32", "ToInt32")
to_int64 = _cast_to(dtypes.int64, "to_int64", "ToInt64")
to_complex64 = _cast_to(dtypes.complex64, "to_complex64", "ToComplex64")
to_complex128 = _cast_to(dtypes.complex128, "to_complex128", "ToComplex128")
