"""`at`, `reduce`, `accumulate`, `reduceat` and `outer`."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from autodiff.ops.arrays.scattering import tensor_scatter_nd_add
from autodiff.ops.arrays.segments import (
    unsorted_segment_max,
    unsorted_segment_min,
    unsorted_segment_prod,
)
from autodiff.ops.math.reductions import reduce_logsumexp
from autodiff.ops.math.running_logsumexp import cumulative_logsumexp
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.indexing import picks_of
from autodiff.tracing.numpy.operands import (
    array,
    axes_of,
    axis_of,
    common_dtype,
    delivered,
    dtype_of,
    inexact,
    plain,
    result,
    tensor,
    unsupported,
)
from autodiff.tracing.numpy.reshaping import flat, moveaxis
from autodiff.tracing.numpy.ufuncs import FORMS
from autodiff.tracing.values import UfuncMethod

_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
}
_REDUCTIONS |= {np.logical_and: np.all, np.logical_or: np.any}
_SEGMENTS: dict[np.ufunc, Any] = {
    np.multiply: unsorted_segment_prod,
    np.maximum: unsorted_segment_max,
    np.minimum: unsorted_segment_min,
}


def _reduce(ufunc: np.ufunc, a: Any, /, axis: Any = 0, dtype: Any = None, **options: Any) -> Any:
    x = array(a)
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](x, axis=axis, **options | ({"dtype": dtype} if dtype else {}))
    x = x.astype(dtype or x.dtype)
    if ufunc is np.logaddexp:
        return result(
            reduce_logsumexp(tensor(x, inexact(x.dtype)), axes_of(axis, x.ndim), **options)
        )
    unsupported(**dict.fromkeys(options, True))
    return functools.reduce(ufunc, moveaxis(x, axis_of(axis, x.ndim), 0)).copy()


def _accumulate(
    ufunc: np.ufunc, a: Any, /, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    if out is not None:
        return delivered(tensor(_accumulate(ufunc, a, axis, dtype)), out)
    x = array(a)
    along = axis_of(axis, x.ndim)
    if ufunc in (np.add, np.multiply):
        return (np.cumsum if ufunc is np.add else np.cumprod)(x, along, dtype)
    x = moveaxis(x.astype(dtype or x.dtype), along, 0)
    if ufunc is np.logaddexp:
        x = result(cumulative_logsumexp(tensor(x, inexact(x.dtype))))
    elif ufunc in (np.maximum, np.minimum, np.fmax, np.fmin, np.logical_and, np.logical_or):
        x = x.astype(ufunc.resolve_dtypes((x.dtype, x.dtype, None))[-1])
        for reach in (2**k for k in range((len(x) - 1).bit_length())):
            x[reach:] = ufunc(x[:-reach], x[reach:])
    else:
        x = np.stack(list(itertools.accumulate(x, ufunc)))
    return moveaxis(x, 0, along)


def _reduceat(ufunc: np.ufunc, a: Any, /, indices: Any, axis: Any = 0, dtype: Any = None) -> Any:
    x, starts = moveaxis(a, axis, 0), list(plain(indices))
    unsupported(indices=not all(0 <= start < len(x) for start in starts))
    pairs = zip(starts, [*starts[1:], len(x)], strict=True)
    return np.stack([_reduce(ufunc, x[i : max(j, i + 1)], 0, dtype) for i, j in pairs], axis)


def _outer(ufunc: np.ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    return ufunc(array(a)[(..., *[None] * array(b).ndim)], array(b), **options)


def _at(ufunc: np.ufunc, a: Any, indices: Any, b: Any, /) -> None:
    unsupported(b=common_dtype(a, b) != a.dtype and not (dtype_of(b).kind == a.dtype.kind == "f"))
    value = tensor(b, a.dtype)
    if ufunc in (np.add, np.subtract):
        return picks_of(a, indices).write(
            value if ufunc is np.add else -value, tensor_scatter_nd_add
        )
    places = array(np.arange(plain(a.size)).reshape(plain(a.shape)))[indices]
    every = np.concatenate([array(np.arange(plain(a.size))), flat(array(places))])
    values = np.concatenate([flat(a), flat(np.broadcast_to(result(value), array(places).shape))])
    a[...] = result(_SEGMENTS[ufunc](tensor(values), tensor(every), plain(a.size))).reshape(a.shape)
    return None


for _ufunc in [x for x in FORMS if (x.nin, x.nout) == (2, 1)]:
    for _rule in (_reduce, _accumulate, _reduceat, _outer):
        implements(UfuncMethod(_ufunc, _rule.__name__[1:]))(functools.partial(_rule, _ufunc))
for _ufunc in (np.add, np.subtract, *_SEGMENTS):
    implements(UfuncMethod(_ufunc, "at"))(functools.partial(_at, _ufunc))
