"""TensorFlow 1's short names for four casts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import published
from autodiff.ops.base.elementwise import cast

__all__ = ["to_double", "to_float", "to_int32", "to_int64"]


def _cast_to(dtype: DType, function_name: str, op_name: str) -> Callable[..., Tensor]:
    def function(x: Any, name: str | None = op_name) -> Tensor:
        return cast(x, dtype, name)

    example = f">>> tf.{function_name}(1.5).dtype\n{dtype!r}\n"
    return published(function, function_name, f"Return the tensor as {dtype.name}.\n\n{example}")


to_float = _cast_to(dtypes.float32, "to_float", "ToFloat")
to_double = _cast_to(dtypes.float64, "to_double", "ToDouble")
to_int32 = _cast_to(dtypes.int32, "to_int32", "ToInt32")
to_int64 = _cast_to(dtypes.int64, "to_int64", "ToInt64")
