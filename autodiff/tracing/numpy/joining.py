"""Functions that put arrays together, repeat them or pad them."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.ops.arrays import padding, reordering, selecting
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base import joining
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    INT64,
    array,
    axis_of,
    delivered,
    dtype_of,
    fresh,
    is_nested,
    plain,
    result,
    steadied,
    tensor,
    tensors,
    unsupported,
)
from autodiff.tracing.numpy.reshaping import flat, moveaxis
from autodiff.tracing.values import TracedArray


def _alike(arrays: Any, dtype: Any, casting: Any) -> list[Any]:
    unsupported(arrays=not is_nested(arrays))
    own = np.result_type(*map(dtype_of, arrays)) if dtype is None else dtype
    unsupported(casting=not all(np.can_cast(dtype_of(x), own, casting) for x in arrays))
    return tensors(*arrays, dtype=own)


@implements(np.concatenate)
def _concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if isinstance(arrays, TracedArray):  # Its rows, of which there may be very many.
        if axis is None:
            return delivered(tensor(flat(arrays), dtype), out)
        k = axis_of(axis, arrays.ndim - 1)
        sizes = list(arrays.shape[1:])
        sizes[k] *= arrays.shape[0]
        return delivered(tensor(moveaxis(arrays, 0, k).reshape(sizes), dtype), out)
    given = [flat(array(x)) for x in arrays] if axis is None else arrays
    parts = _alike(given, dtype, casting)
    return delivered(joining.concat(parts, axis_of(axis or 0, len(parts[0].shape))), out, *arrays)


@implements(np.stack)
def _stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if isinstance(arrays, TracedArray):
        return delivered(tensor(moveaxis(arrays, 0, axis), dtype), out)
    parts = _alike(arrays, dtype, casting)
    return delivered(joining.stack(parts, axis_of(axis, len(parts[0].shape) + 1)), out, *arrays)


def _with_axes(arrays: Any, keys: dict[int, tuple[Any, ...]]) -> Any:
    """Each array under the subscript for its rank."""
    if isinstance(arrays, TracedArray):
        return arrays[(slice(None), *keys.get(arrays.ndim - 1, ()))]
    unsupported(arrays=not is_nested(arrays))
    return [x[keys.get(x.ndim, ...)] for x in map(array, arrays)]


@implements(np.hstack)
def _hstack(tup: Any, **options: Any) -> Any:
    parts = _with_axes(tup, {0: (None,)})
    return _concatenate(parts, int(parts[0].ndim > 1), **options)


@implements(np.vstack)
def _vstack(tup: Any, **options: Any) -> Any:
    return _concatenate(_with_axes(tup, {0: (None, None), 1: (None,)}), 0, **options)


@implements(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return _concatenate(_with_axes(tup, {0: (None, None), 1: (..., None)}), 1)


@implements(np.dstack)
def _dstack(tup: Any) -> Any:
    return _concatenate(_with_axes(tup, {0: (None,) * 3, 1: (None, ..., None), 2: (..., None)}), 2)


@implements(np.block)
def _block(arrays: Any) -> Any:
    def depth(x: Any) -> int:
        unsupported(arrays=type(x) is tuple or (type(x) is list and len(set(map(depth, x))) != 1))
        return 1 + depth(x[0]) if type(x) is list else 0

    def rank(x: Any) -> int:
        return max(map(rank, x)) if type(x) is list else array(x).ndim

    def built(x: Any, whole: int) -> Any:
        if type(x) is list:
            return _concatenate([built(one, whole) for one in x], -depth(x))
        return array(x)[(*[None] * (whole - array(x).ndim), ...)]

    return built(arrays, max(depth(arrays), rank(arrays))).copy()


def joined_by_index(axis: int, key: Any) -> Any:
    """`np.r_[key]` along axis 0, and `np.c_[key]` along axis 1."""
    items = key if type(key) is tuple else (key,)
    unsupported(key=any(type(x) is str for x in items))
    parts = [np.r_[plain(x)] if type(x) is slice else x for x in items]
    return (_column_stack if axis else lambda given: _concatenate(_with_axes(given, {0: (None,)})))(
        list(map(result, tensors(*parts)))
    )


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    x, counts = array(A), np.atleast_1d(plain(reps)).tolist()
    x = x[(*[None] * (len(counts) - x.ndim), ...)]
    return fresh(joining.tile(x.tensor, [1] * (x.ndim - len(counts)) + counts))


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    x = flat(array(a)) if axis is None else array(a)
    unsupported(repeats=dtype_of(repeats).kind not in "iub")
    return fresh(
        steadied(selecting.repeat(x.tensor, tensor(repeats, INT64), axis_of(axis or 0, x.ndim)))
    )


@implements(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    x = array(a)
    if axis is None:
        return _roll(flat(x), shift, 0).reshape(x.shape)
    rolled = x.tensor
    for places, along in zip(
        *(flat(y) for y in np.broadcast_arrays(array(shift), array(axis))), strict=True
    ):
        rolled = reordering.roll(rolled, tensor(places, INT64), axis_of(along, x.ndim))
    return fresh(rolled, x)


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    x = tensor(array)
    widths = np.broadcast_to(plain(pad_width), (len(x.shape), 2))
    unsupported(pad_width=widths.dtype.kind != "i" or (widths < 0).any())
    if (
        mode == "constant"
        and tensor(value := options.get("constant_values", 0)).spec.rank == 0
        and len(options) <= ("constant_values" in options)
    ):
        return fresh(padding.pad(x, widths, constant_values=tensor(value, x.dtype.numpy)))
    for axis, pair in enumerate(widths):
        x = _padded_along(x, axis, pair, mode, **options)
    return fresh(x)


def _padded_along(x: Any, axis: int, widths: Any, mode: Any, constant_values: Any = 0) -> Any:
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        return gather(x, np.pad(np.arange(plain(fresh(x).shape[axis])), widths, mode), axis=axis)
    unsupported(mode=mode != "constant")
    values = np.broadcast_to(array(constant_values), (len(x.shape), 2))[axis]
    for side in (0, 1):
        amounts = np.zeros((len(x.shape), 2), INT64)
        amounts[axis, side] = widths[side]
        x = padding.pad(x, amounts, constant_values=tensor(values[side], x.dtype.numpy))
    return x


@implements(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    x, new = array(arr), array(values)
    old_places = np.arange(plain(x.size)).reshape(plain(x.shape))
    new_places = old_places.size + np.arange(plain(new.size)).reshape(plain(new.shape))
    places = np.insert(old_places, plain(obj), new_places, plain(axis))
    return _concatenate([x, new.astype(x.dtype)], None)[places]


@implements(np.meshgrid)
def _meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    unsupported(copy=not copy, indexing=indexing not in ("xy", "ij"))
    axes = [1 - k if k < 2 <= len(xi) and indexing == "xy" else k for k in range(len(xi))]
    lines = [
        array(x).reshape([-1 if k == axis else 1 for k in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    ]
    return tuple(x.copy() for x in (lines if sparse else np.broadcast_arrays(*lines)))
