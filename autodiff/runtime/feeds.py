"""From what a user feeds to an array of the tensor's dtype, checked against its shape."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from autodiff.graph import dtypes
from autodiff.graph.origins import Origin
from autodiff.graph.specs import Array, Spec, compatible, describe_shape
from autodiff.graph.tensor import Bundle, Tensor, TensorLike
from autodiff.ops.conversion import to_array


class Feed(NamedTuple):
    """What checking needs of a fed tensor, without its graph."""

    name: str
    spec: Spec
    origin: Origin

    @staticmethod
    def of(tensor: Tensor) -> Feed:
        return Feed(tensor.name, tensor.spec, tensor.op.origin)

    def array(self, value: Any) -> Array:
        spec = self.spec
        is_clean = (
            type(value) is np.ndarray and value.dtype is spec.dtype.numpy and value.flags.aligned
        )
        array: Array = (
            value if is_clean and spec.dtype is not dtypes.string else self._converted(value)
        )
        if array.shape != spec.shape and not compatible(array.shape, spec.shape):
            raise ValueError(
                f"Cannot feed value of shape {array.shape} for Tensor '{self.name}', which has "
                f"shape {describe_shape(spec.shape)}.\n  in {self.origin}"
            )
        return array

    def _converted(self, value: Any) -> Array:
        dtype = self.spec.dtype
        try:
            if isinstance(value, TensorLike | Bundle):
                raise TypeError("a feed must be a value, such as an array, and not a tensor")
            if dtype is dtypes.string:
                return to_array(value, dtype)
            array = np.asarray(value)
            if array.dtype.kind not in "biuf":
                array = to_array(value, dtypes.float64 if dtype.is_floating else dtypes.int64)
            with np.errstate(all="ignore"):
                converted = array.astype(dtype.numpy, order="C")
            if dtype.is_integer and not np.array_equal(
                converted, np.trunc(array) if array.dtype.kind == "f" else array
            ):
                raise TypeError(f"a value does not fit in {dtype.name}")
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"Cannot feed Tensor '{self.name}', of {self.spec}: {error}\n  in {self.origin}"
            ) from None
        return converted
