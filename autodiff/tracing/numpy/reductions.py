"""Sums, products, extremes and moments, whole and running."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import elementwise, logic
from autodiff.ops.base.logic import where_v2
from autodiff.ops.linalg import norms
from autodiff.ops.math import cumulative, extremes, reductions
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    BOOL,
    INT64,
    NO_VALUE,
    array,
    axes_of,
    axis_of,
    converted,
    delivered,
    dimensions,
    dtype_of,
    inexact,
    is_given,
    plain,
    result,
    stretched_to,
    tensor,
    unsupported,
)
from autodiff.tracing.numpy.reshaping import flat
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar


def _is_set(flag: Any) -> bool:
    return is_given(flag) and bool(flag)


def _is_masked(where: Any) -> bool:
    return is_given(where) and where is not True


def accumulator(value: Any, dtype: Any) -> np.dtype[Any]:
    own = dtype_of(value)
    return (
        np.dtype(dtype)
        if dtype is not None
        else {"b": INT64, "i": INT64, "u": np.dtype(np.uint64)}.get(own.kind, own)
    )


def _masked(x: Tensor, where: Any, neutral: Any) -> Tensor:
    if not _is_masked(where):
        return x
    unsupported(where=dtype_of(where) != BOOL)
    return where_v2(stretched_to(tensor(where), dimensions(x)), x, tensor(neutral, x.dtype.numpy))


def _total(reduce: Any, join: Any, neutral: int) -> Callable[..., Any]:
    def rule(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        x = _masked(
            tensor(a, accumulator(a, dtype or (out is not None and out.dtype) or None)),
            where,
            neutral,
        )
        y = reduce(x, axes_of(axis, len(x.shape)), _is_set(keepdims))
        return delivered(
            join(y, tensor(initial, y.dtype.numpy)) if is_given(initial) else y, out, a
        )

    return rule


total = implements(np.sum)(_total(reductions.reduce_sum, elementwise.add, 0))
product = implements(np.prod)(_total(reductions.reduce_prod, elementwise.multiply, 1))


def _demand_elements(x: Tensor, axes: list[int]) -> None:
    for size in (dimensions(x)[axis] for axis in axes):
        if isinstance(size, Tensor):
            current().demand(size > 0, "there are no elements to choose among")
        elif size == 0:
            raise ValueError("there are no elements to choose among")


def _extreme(reduce: Any, of_booleans: Any, join: Any) -> Callable[..., Any]:
    def rule(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = NO_VALUE,
        where: Any = True,
    ) -> Any:
        unsupported(where=_is_masked(where) and not is_given(initial))
        x = _masked(tensor(a), where, initial)
        axes = axes_of(axis, len(x.shape))
        _demand_elements(x, [] if is_given(initial) else axes)
        y = (of_booleans if x.dtype.is_bool else reduce)(x, axes, _is_set(keepdims))
        return delivered(
            join(y, tensor(initial, y.dtype.numpy)) if is_given(initial) else y, out, a
        )

    return rule


largest = implements(np.max, np.amax)(
    _extreme(reductions.reduce_max, reductions.reduce_any, elementwise.maximum)
)
smallest = implements(np.min, np.amin)(
    _extreme(reductions.reduce_min, reductions.reduce_all, elementwise.minimum)
)


def _truth(reduce: Any, neutral: bool) -> Callable[..., Any]:
    def rule(
        a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
    ) -> Any:
        x = _masked(tensor(a, BOOL), where, neutral)
        return delivered(reduce(x, axes_of(axis, len(x.shape)), _is_set(keepdims)), out, a)

    return rule


implements(np.all)(_truth(reductions.reduce_all, True))
implements(np.any)(_truth(reductions.reduce_any, False))


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return total(result(tensor(a, BOOL)), axis, keepdims=keepdims)


def _place_of(find: Any) -> Callable[..., Any]:
    def rule(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        given = array(a)
        x = (flat(given) if axis is None else given).tensor
        along = axis_of(axis or 0, len(x.shape))
        _demand_elements(x, [along])
        found = find(converted(x, INT64) if x.dtype.is_bool else x, along, output_type=dtypes.int64)
        if x.dtype.is_floating:  # NumPy takes the first NaN.
            is_nan = logic.is_nan(x)
            first = extremes.argmax(converted(is_nan, np.int32), along, output_type=dtypes.int64)
            found = where_v2(reductions.reduce_any(is_nan, along), first, found)
        places = result(found)
        if _is_set(keepdims):
            places = np.expand_dims(places, tuple(axes_of(axis, given.ndim)))
        return delivered(places.tensor, out)

    return rule


implements(np.argmax)(_place_of(extremes.argmax))
implements(np.argmin)(_place_of(extremes.argmin))


def _count(x: Any, axis: Any, keepdims: Any, where: Any, dtype: Any) -> Any:
    if _is_masked(where):
        return total(np.broadcast_to(array(where), x.shape), axis, keepdims=keepdims).astype(
            np.finfo(dtype).dtype
        )
    count = math.prod(x.shape[k] for k in axes_of(axis, x.ndim))
    return Scalar(tensor(count, float), True) if isinstance(count, Scalar) else count


@implements(np.mean)
def _mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    x, own = array(a), np.dtype(dtype or inexact(dtype_of(a)))
    wide = np.promote_types(own, np.float32)
    mean = total(x, axis, wide, keepdims=keepdims, where=where) / _count(
        x, axis, keepdims, where, wide
    )
    return delivered(tensor(mean, own), out, x)


def _spread(reduce: Any, power: float) -> Callable[..., Any]:
    def rule(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: Any = None,
    ) -> Any:
        x = array(a).astype(dtype or inexact(dtype_of(a)))
        lost, count = (
            correction if is_given(correction) else ddof,
            _count(x, axis, keepdims, where, x.dtype),
        )
        if _is_masked(where) or is_given(mean):
            centre = mean if is_given(mean) else _mean(x, axis, keepdims=True, where=where)
            squares = np.real((x - centre) * np.conj(x - centre))
            spread = _mean(squares, axis, keepdims=keepdims, where=where) ** power
        else:
            spread = result(reduce(x.tensor, axes_of(axis, x.ndim), _is_set(keepdims)))
        factor = (
            1
            if type(lost) is int and not lost
            else np.divide(count, np.maximum(count - lost, 0)) ** power
        )
        return delivered(tensor(spread * factor, spread.dtype), out, x)

    return rule


implements(np.var)(_spread(norms.reduce_variance, 1))
implements(np.std)(_spread(norms.reduce_std, 0.5))


@implements(np.ptp)
def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return np.subtract(
        largest(a, axis, keepdims=keepdims), smallest(a, axis, keepdims=keepdims), out=out
    )


def _running(scan: Any, neutral: int) -> Callable[..., Any]:
    def rule(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
    ) -> Any:
        x = flat(array(a)) if axis is None or not array(a).ndim else array(a)
        along = axis_of(axis or 0, x.ndim)
        y = result(scan(tensor(x, accumulator(x, dtype)), along))
        if include_initial:
            y = np.pad(y, [(int(k == along), 0) for k in range(x.ndim)], constant_values=neutral)
        return delivered(y.tensor, out, x)

    return rule


implements(np.cumsum, getattr(np, "cumulative_sum", np.cumsum))(_running(cumulative.cumsum, 0))
implements(np.cumprod, getattr(np, "cumulative_prod", np.cumprod))(_running(cumulative.cumprod, 1))


@implements(np.ediff1d)
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    x = flat(array(ary))
    parts = [y for y in (to_begin, x[1:] - x[:-1], to_end) if y is not None]
    return np.concatenate(parts, None, dtype=x.dtype)


@implements(np.apply_along_axis, always=True)
def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lines = np.moveaxis(array(arr), axis, -1)
    others, along = plain(lines.shape[:-1]), axis_of(axis, lines.ndim)
    found = [array(func1d(lines[place], *args, **kwargs)).copy() for place in np.ndindex(others)]
    whole = np.stack([x.astype(found[0].dtype) for x in found]).reshape(others + found[0].shape)
    return np.moveaxis(whole, range(len(others), whole.ndim), range(along, along + found[0].ndim))


def _with_filling(function: Any, filling: Any) -> Callable[..., Any]:
    def rule(a: Any, *args: Any, **kwargs: Any) -> Any:
        x = array(a)
        return function(
            np.where(np.isnan(x), filling, x) if x.dtype.kind in "fc" else x, *args, **kwargs
        )

    return rule


def _over_numbers(function: Any) -> Callable[..., Any]:
    def rule(a: Any, *args: Any, where: Any = True, **kwargs: Any) -> Any:
        x = array(a)
        return function(
            np.where(np.isnan(x), x.dtype.type(0), x),
            *args,
            where=~np.isnan(x) & (where if is_given(where) else True),
            **kwargs,
        )

    return rule


def _nan_extreme(
    function: Any, filling: float, a: Any, axis: Any = None, *, keepdims: Any = False
) -> Any:
    found, x = _with_filling(function, filling)(a, axis, keepdims=keepdims), array(a)
    if x.dtype.kind != "f":
        return found
    is_empty = tensor(np.isnan(x).all(axis, keepdims=_is_set(keepdims)))
    if found.dtype.kind == "f":
        return result(where_v2(is_empty, tensor(np.nan, x.dtype), found.tensor))
    current().demand(logic.logical_not(is_empty), "all elements are NaN")
    return found


for _name, _filling in [("sum", 0), ("prod", 1), ("cumsum", 0), ("cumprod", 1)]:
    implements(getattr(np, f"nan{_name}"))(_with_filling(getattr(np, _name), _filling))
for _name in ("mean", "var", "std"):
    implements(getattr(np, f"nan{_name}"))(_over_numbers(getattr(np, _name)))
for _name in ("max", "min", "argmax", "argmin"):
    _end = -math.inf if "max" in _name else math.inf
    implements(getattr(np, f"nan{_name}"))(
        functools.partial(_nan_extreme, getattr(np, _name), _end)
    )
