"""Sorting, searching, quantiles and interpolation."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.ops.arrays import interpolation, sorting
from autodiff.ops.base.identities import stop_gradient, with_shape
from autodiff.ops.outside.callbacks import py_func
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    BOOL,
    FLOAT64,
    INT64,
    array,
    axes_of,
    axis_of,
    converted,
    dtype_of,
    fresh,
    inexact,
    is_given,
    plain,
    result,
    tensor,
    tensors,
    unsupported,
)
from autodiff.tracing.numpy.reshaping import flat, moveaxis
from autodiff.tracing.trace import current
from autodiff.tracing.values import TracedArray


def _lines(a: Any, axis: Any) -> tuple[TracedArray, int]:
    x = flat(array(a)) if axis is None else array(a)
    return x, axis_of(axis or 0, x.ndim)


def by_numpy(function: Any, x: Any, dtype: Any, sizes: Any) -> Any:
    """What NumPy itself gives in each run, as a constant, where only it can tell the order."""
    found = py_func(
        function, [stop_gradient(tensor(x))], dtypes.as_dtype(np.dtype(dtype)), stateful=False
    )
    return result(with_shape(found, sizes))


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    unsupported(order=order is not None)
    x, along = _lines(a, axis)
    return fresh(
        converted(sorting.sort(tensor(x, INT64 if x.dtype == BOOL else None), along), x.dtype), x
    )


@implements(np.argsort)
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Any:
    """NumPy's usual sort puts equal elements in an order of its own."""
    unsupported(order=order is not None)
    x, along = _lines(a, axis)
    if not (stable or kind in ("stable", "mergesort")):
        return by_numpy(lambda y: np.argsort(y, along, kind), x, INT64, x.sizes)
    return fresh(
        converted(
            sorting.argsort(tensor(x, INT64 if x.dtype == BOOL else None), along, stable=True),
            INT64,
        )
    )


@implements(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    (x, along), places = _lines(a, axis), plain(kth)
    return by_numpy(lambda y: np.argpartition(y, places, along), x, INT64, x.sizes)


@implements(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    (x, along), places = _lines(a, axis), plain(kth)

    def sources(y: Any) -> Any:
        ranks = np.argsort(np.argsort(np.partition(y, places, along), along), along)
        return np.take_along_axis(np.argsort(y, along), ranks, along)

    return np.take_along_axis(x, by_numpy(sources, x, INT64, x.sizes), along)


@implements(np.lexsort)
def _lexsort(keys: Any, axis: Any = -1) -> Any:
    x, along = array(keys), plain(axis)
    return by_numpy(lambda y: np.lexsort(y, along), x, INT64, x.sizes[1:])


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    line, sought = tensors(a if sorter is None else array(a)[sorter], flat(array(v)))
    unsupported(a=line.spec.rank != 1)
    return result(sorting.searchsorted(line, sought, side, dtypes.int64)).reshape(array(v).shape)[
        ()
    ]


@implements(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = array(bins), "left" if right else "right"
    if np.all(edges[:-1] <= edges[1:]):
        return searchsorted(edges, x, side)
    current().demand(tensor(edges[:-1] >= edges[1:]), "bins must be monotonic")
    return len(edges) - searchsorted(edges[::-1], x, side)


@implements(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    if dtype_of(fp).kind == "c":

        def of(part: Any) -> Any:
            values, first, last = (y if y is None else part(array(y)) for y in (fp, left, right))
            return _interp(x, xp, values, first, last, period)

        return of(np.real) + 1j * of(np.imag)
    if period is not None:
        x, xp = array(x) % abs(period), array(xp) % abs(period)
        order = argsort(xp, stable=True)
        xp, fp = xp[order], array(fp)[order]
        xp = np.concatenate([xp[-1:] - abs(period), xp, xp[:1] + abs(period)])
        fp, left, right = np.concatenate([fp[-1:], fp, fp[:1]]), None, None
    given: list[Any] = [None if y is None else tensor(y, FLOAT64) for y in (x, xp, fp, left, right)]
    current().demand(given[1][:-1] <= given[1][1:], "xp must not decrease")
    return result(interpolation.interp(*given))


def _quantile(a: Any, q: Any, axis: Any, keepdims: Any, *, skips_nan: bool) -> Any:
    given = array(a)
    axes = axes_of(axis, given.ndim)
    x = moveaxis(given.astype(inexact(given.dtype)), axes, list(range(-len(axes), 0)))
    x = sort(x.reshape(*x.shape[: x.ndim - len(axes)], -1))
    count = (~np.isnan(x)).sum(-1, keepdims=True) if skips_nan else x.shape[-1]
    shares = array(q)
    current().demand(tensor((shares >= 0) & (shares <= 1)), "a quantile must lie between 0 and 1")
    place = np.broadcast_to(flat(shares) * (count - 1), (*x.shape[:-1], shares.size))
    below = np.clip(np.floor(place).astype(INT64), 0, np.maximum(count - 2, 0))
    low, high = (
        np.take_along_axis(x, k, -1)
        for k in (below, np.minimum(below + 1, np.maximum(count - 1, 0)))
    )
    weight = (place - below).astype(
        x.dtype if type(q) in (int, float) else np.result_type(x.dtype, shares.dtype)
    )
    found = (
        np.where(weight == 0, low, np.where(weight == 1, high, low + (high - low) * weight))
        if not shares.is_differentiated
        else low + (high - low) * weight
    )
    found = found if skips_nan else np.where(np.isnan(x[..., -1:]), np.nan, found)
    found = (
        moveaxis(found, -1, 0).reshape(*shares.shape, *x.shape[:-1])
        if shares.ndim + x.ndim > 1
        else found.reshape(())
    )
    kept = tuple(shares.ndim + k for k in axes) if is_given(keepdims) and keepdims else ()
    return result(tensor(np.expand_dims(found, kept)))


def _quantile_rules(prefix: str) -> None:
    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: Any = False,
    ) -> Any:
        unsupported(out=out is not None, method=method != "linear")
        return _quantile(a, q, axis, keepdims, skips_nan=bool(prefix))

    def percentile(a: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
        return quantile(a, (q if type(q) in (int, float) else array(q)) / 100, *args, **kwargs)

    def median(
        a: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        keepdims: Any = False,
    ) -> Any:
        return quantile(a, 0.5, axis, out, keepdims=keepdims)

    for rule in (quantile, percentile, median):
        implements(getattr(np, prefix + rule.__name__))(rule)


_quantile_rules("")
_quantile_rules("nan")


@implements(np.unique)
def _unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    unsupported(axis=axis is not None, sorted=not sorted)
    given = array(ar)
    order = argsort(given, None, stable=True)
    x = flat(given)[order]
    is_new = np.ones_like(x, BOOL)
    is_new[1:] = (x[1:] != x[:-1]) & ~(equal_nan & np.isnan(x[:-1]))
    (starts,) = np.nonzero(is_new)
    inverse = np.zeros_like(order)
    inverse[order] = np.cumsum(is_new) - 1
    counts = np.concatenate([starts[1:], array([x.size])])[: starts.size] - starts
    wanted = [
        (return_index, order[starts]),
        (return_inverse, inverse.reshape(given.shape)),
        (return_counts, counts),
    ]
    more = [y for is_wanted, y in wanted if is_wanted]
    return (x[starts], *more) if more else x[starts]


@implements(np.isin)
def _isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    found = (array(element)[..., None] == flat(array(test_elements))).any(-1)
    return array(~found if invert else found)
