"""From what a user feeds to an array of the tensor's dtype, checked against its shape."""

from __future__ import annotations

from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.origins import Origin
from autodiff.base.shapes import Dimension
from autodiff.base.specs import HIGHEST_RANK, Array, Spec, check_rank, compatible, describe_shape
from autodiff.graph.bundles import Bundle
from autodiff.graph.tensor import Tensor, TensorLike, origin_of
from autodiff.ops.base.arrays import DROPS_A_PART, regular, to_array


class Feed(NamedTuple):
    """What checking needs of a fed tensor, without its graph."""

    name: str
    spec: Spec
    origin: Origin

    @staticmethod
    def of(tensor: Tensor) -> Feed:
        return Feed(tensor.name, tensor.spec, origin_of(tensor.op))

    def array(self, value: Any) -> Array:
        """The value in rows, since the order of a sum, and so its rounding, follows the layout."""
        spec = self.spec
        is_clean = (
            type(value) is np.ndarray
            and value.dtype is spec.dtype.numpy
            and spec.dtype is not dtypes.string
            and (flags := value.flags).aligned
            and flags.c_contiguous
            and value.ndim <= HIGHEST_RANK
        )
        array: Array = value if is_clean else self._converted(value)
        if array.shape != spec.shape and not compatible(array.shape, spec.shape):
            raise ValueError(
                f"Cannot feed value of shape {array.shape} for Tensor '{self.name}', which has "
                f"shape {describe_shape(spec.shape)}.\n  in {self.origin}"
            )
        return array

    def _converted(self, value: Any) -> Array:
        dtype = self.spec.dtype
        try:
            array = _regular(value)
            check_rank(array.shape)
            if dtype is dtypes.string:
                return to_array(value, dtype)
            return _cast(array if array.dtype.kind in "biufc" else _numbers(array), dtype)
        except (TypeError, ValueError, OverflowError) as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(
                f"Cannot feed Tensor '{self.name}', of {self.spec}: {error}\n  in {self.origin}"
            ) from None


def _regular(value: Any) -> Array:
    if isinstance(value, TensorLike | Bundle):
        raise TypeError("a feed must be a value, such as an array, and not a tensor")
    return regular(value)


def _numbers(array: Array) -> Array:
    """Numbers from objects, such as a table's columns of mixed types, or a column of lists."""
    if array.dtype.kind not in "OSTU":
        raise TypeError(f"expected numbers, but got {array.dtype}")
    if array.size:
        array = _regular(array.tolist())
    if array.dtype.kind in "biufc":
        return array
    return np.array([*map(_number, array.ravel().tolist())]).reshape(array.shape)


def _number(item: Any) -> complex:
    item = item.value if isinstance(item, Dimension) else item
    if isinstance(item, complex | np.complexfloating):
        return complex(item)
    if isinstance(item, int) and item.bit_length() < 64:
        return item
    if item is None:
        raise ValueError("expected numbers, but got None")
    if isinstance(item, str | bytes):
        raise TypeError("expected numbers, but got text")
    if not isinstance(item, Real | Decimal | np.bool_):
        raise TypeError(f"expected numbers, but got a value of type {type(item).__name__}")
    return float(item)


def _cast(array: Array, dtype: dtypes.DType) -> Array:
    if array.dtype.kind == "c" and not dtype.is_complex:
        raise TypeError(f"the value is complex. {DROPS_A_PART}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype.numpy, order="C")
    if dtype.is_integer and not np.array_equal(
        converted, np.trunc(array) if array.dtype.kind == "f" else array
    ):
        raise TypeError(f"a value does not fit in {dtype.name}")
    return converted
