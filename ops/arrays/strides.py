"""`strided_slice`: a subscript that is given as three vectors and five bit masks."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.subscripts import slice_update, subscript
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, required_integer
from autodiff.ops.base.effects import require
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.sources import ones_like

__all__ = ["strided_slice", "tensor_strided_slice_update"]


def key_from_masks(begin: Any, end: Any, strides: Any, masks: Any, forward: Any) -> Any:
    """The subscript. `forward(index, stride)` gives the index of a shrunk axis, once checked."""
    key: list[Any] = []
    for k, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        no_start, no_stop, is_ellipsis, is_new, shrinks = (mask >> k & 1 for mask in masks)
        if is_ellipsis or is_new:
            key.append(... if is_ellipsis else None)
        elif shrinks:
            key.append(forward(start, step))
        else:
            key.append(slice(None if no_start else start, None if no_stop else stop, step))
    return tuple(key)


def forward_index(index: Any, stride: Any) -> Any:
    if stride <= 0:
        raise ValueError("an axis that shrinks must have a positive stride")
    return index


def _forward_index_in_graph(index: Any, stride: Any) -> Any:
    if not isinstance(stride, Tensor):
        return forward_index(index, stride)
    message = "an axis that shrinks must have a positive stride"
    return require(stride > 0, as_tensor(index), message)


def slice_by_masks(x: Array, begin: Array, end: Array, strides: Array, *, masks: Any) -> Any:
    return x[key_from_masks(begin.tolist(), end.tolist(), strides.tolist(), masks, forward_index)]


def _common_length(*vectors: Spec) -> int | None:
    for vector in vectors:
        specs.same_dtype(vector, among=dtypes.INDICES)
    lengths = {specs.with_rank(v, 1, "each of begin, end and strides")[0] for v in vectors} - {None}
    if len(lengths) > 1:
        raise ValueError("begin, end and strides must have one length")
    return lengths.pop() if lengths else None


def _infer_by_masks(x: Spec, *vectors: Spec, masks: tuple[int, ...]) -> Spec:
    _common_length(*vectors)
    return x.like(None)


SLICE_BY_MASKS = Primitive(
    "StridedSliceByMasks",
    _infer_by_masks,
    numpy=slice_by_masks,
    can_fail=True,
    symbolic_inputs=(0,),
)
"""For vectors of unknown length, from which no subscript can be written while building."""


def _items(given: Any, vector: Tensor, length: int) -> list[Any]:
    """The elements: as numbers if the user gave numbers, so that static shapes follow."""
    if isinstance(given, list | tuple):
        return list(given)
    if isinstance(given, np.ndarray):
        return list(given.tolist())
    vector = with_shape(vector, (length,))
    return [vector[k] for k in range(length)]


@public
def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """Return `input_[begin[0]:end[0]:strides[0], ...]`.

    Bit k of a mask changes entry k: it drops its start or its stop, or makes it `...`, `None` or
    the single index `begin[k]`.

    >>> tf.strided_slice([[1, 2], [3, 4]], [1, 0], [2, 2], shrink_axis_mask=1).eval().tolist()
    [3, 4]
    """
    if var is not None:
        raise ValueError("strided_slice takes no `var`. Write to a variable with scatter_update.")
    masks = _checked(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    vectors, key = _vectors_and_key(begin, end, strides, masks)
    if key is None:
        return SLICE_BY_MASKS(as_tensor(input_), *vectors, masks=masks, name=name)
    return subscript(input_, key, name or "StridedSlice")


@public
def tensor_strided_slice_update(
    input: Any,
    begin: Any,
    end: Any,
    strides: Any,
    value: Any,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
) -> Tensor:
    """Return `input` with `value` in the part that `strided_slice` gives. The value broadcasts.

    >>> tf.tensor_strided_slice_update([1, 2, 3], [0], [3], [2], [8, 9]).eval().tolist()
    [8, 2, 9]
    """
    masks = _checked(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    _, key = _vectors_and_key(begin, end, strides, masks)
    if key is None:
        raise ValueError("To update a slice, the length of begin, end or strides must be known.")
    return slice_update(input, key, value, name)


def _checked(*given: Any) -> tuple[int, ...]:
    masks = tuple(required_integer(mask, "A mask of strided_slice") for mask in given)
    if masks[2].bit_count() > 1:
        raise ValueError("ellipsis_mask may have only one bit set.")
    return masks


def _vectors_and_key(begin: Any, end: Any, strides: Any, masks: Any) -> tuple[list[Tensor], Any]:
    """The three as tensors, and the subscript, or None if their length is not known."""
    starts, stops = as_indices(begin), as_indices(end)
    steps = ones_like(starts) if strides is None else as_indices(strides)
    length = _common_length(starts.spec, stops.spec, steps.spec)
    if length is None:
        return [starts, stops, steps], None
    return [starts, stops, steps], key_from_masks(
        _items(begin, starts, length),
        _items(end, stops, length),
        _items([1] * length if strides is None else strides, steps, length),
        masks,
        _forward_index_in_graph,
    )
