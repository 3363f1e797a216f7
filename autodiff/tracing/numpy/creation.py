"""Functions that make a new array, or convert something into one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.ops.base import sources
from autodiff.ops.base.logic import where_v2
from autodiff.ops.linalg.diagonals import matrix_diag
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    BOOL,
    FLOAT64,
    INT64,
    array,
    common_dtype,
    dimensions,
    dtype_of,
    fresh,
    is_plain,
    plain,
    size_of,
    sizes_of,
    static_sizes,
    stretched_to,
    tensor,
    unsupported,
)
from autodiff.tracing.numpy.reshaping import diagonal, flat, moveaxis, transpose
from autodiff.tracing.plain import call_plainly
from autodiff.tracing.values import HELD, Scalar, TracedArray, known_array, new_array


def copied(value: Any, dtype: Any = None, order: Any = "K") -> Any:
    if is_plain(value):
        return call_plainly(np.array, (value, dtype), {"order": order})
    if order == "F":
        return transpose(copied(transpose(value), dtype, "C"))
    return fresh(tensor(value, dtype), *([] if order == "C" else [value]))


@implements(np.array, always=True)
def _array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: Any = None,
) -> Any:
    if type(object) is not TracedArray and is_plain(object):
        raise TypeError("NumPy does this itself")
    is_kept = type(object) is TracedArray and not copy and (dtype is None or object.dtype == dtype)
    if is_kept and order in ("C", "F"):
        laid = object if order == "C" else transpose(object)
        is_kept, is_doubtful = laid.is_contiguous, laid.skeleton() is None
        if not is_kept and is_doubtful:
            x = copied(object, dtype, order)
            x.cell.relate(object.cell.family(), "a conversion")
            return x
    unsupported(copy=copy is False and not is_kept)
    x = object if is_kept else copied(object, dtype, order or "K")
    return x[(*[None] * (ndmin - x.ndim), ...)] if ndmin > x.ndim else x


@implements(np.asarray, np.asanyarray, always=True)
def _asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Any:
    return _array(a, dtype, copy=copy, order=order)


implements(np.ascontiguousarray, always=True)(
    lambda a, dtype=None: _array(a, dtype, copy=None, order="C", ndmin=1)
)
implements(np.asfortranarray, always=True)(
    lambda a, dtype=None: _array(a, dtype, copy=None, order="F", ndmin=1)
)
implements(np.copy)(lambda a, order="K", subok=False: copied(a, None, order))


@implements(np.fromiter, always=True)
def _fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    items = list(iter) if count < 0 else [x for _, x in zip(range(count), iter, strict=False)]
    return copied(items, dtype)


@implements(np.astype, always=True)
def astype(
    x: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: Any = True,
    device: Any = None,
) -> Any:
    unsupported(casting=not np.can_cast(x.dtype, dtype, casting))
    if not isinstance(x, TracedArray):
        return Scalar(tensor(x, dtype)) if isinstance(x, Scalar) else x.astype(dtype)
    return _array(x, dtype, copy=copy or None, order=order)


def _scalar_type(dtype: np.dtype[Any]) -> Callable[[Any], Any]:
    return lambda value: (
        Scalar(x) if (x := tensor(value, dtype)).spec.rank == 0 else fresh(x, value)
    )


for _dtype in HELD:
    implements(_dtype.type)(_scalar_type(_dtype))


def _filled(sizes: list[Any], value: Any, dtype: Any, order: Any) -> Any:
    if None not in static_sizes(sizes) and is_plain(value):
        return known_array(np.full(sizes, plain(value), dtype, order))
    return copied(new_array(stretched_to(tensor(value, dtype), sizes)), None, order)


@implements(np.full)
def _full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Any:
    return _filled(sizes_of(shape), fill_value, dtype, order)


@implements(np.full_like)
def _full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    x = array(a)
    sizes = (
        sizes_of(shape)
        if shape is not None
        else dimensions(x.tensor)
        if None in x.sizes
        else list(x.sizes)
    )
    new = _filled(
        sizes, fill_value, x.dtype if dtype is None else dtype, "F" if order == "F" else "C"
    )
    if order in ("K", "A") and not x.is_in_order:
        blank = x.skeleton() if shape is None and new.is_known else None
        return (
            new_array(new.tensor, None)
            if blank is None
            else known_array(np.full_like(blank, plain(fill_value), dtype, order))
        )
    return new


def _constant_rules(number: int, function: Any, like: Any) -> None:
    """`empty` gives zeros, so that nothing depends on what the memory held."""

    @implements(function, always=True)
    def new(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
        unsupported(dtype=np.dtype(dtype) not in HELD)
        return _full(shape, number, np.dtype(dtype), order)

    @implements(like, always=True)
    def alike(a: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        unsupported(dtype=np.dtype(dtype or dtype_of(a)) not in HELD)
        return _full_like(a, number, dtype, *args, **kwargs)


_constant_rules(0, np.zeros, np.zeros_like)
_constant_rules(0, np.empty, np.empty_like)
implements(np.ndarray, always=True)(lambda shape, dtype=float: _full(shape, 0, np.dtype(dtype)))
_constant_rules(1, np.ones, np.ones_like)


@implements(np.arange)
def _arange(*ends: Any, step: Any = None, dtype: Any = None, device: Any = None) -> Any:
    start, stop, *steps = (0, *ends) if len(ends) == 1 else ends
    (step,) = steps or [1 if step is None else step]
    if common_dtype(start, stop, step).kind in "iu":
        given = sizes_of([start, stop, step])
        if all(type(x) is int for x in given):
            return known_array(np.arange(*given, dtype=dtype))
        count = np.maximum(-((start - stop) // step), 0)
    else:
        count = np.maximum(np.ceil((stop - start) / step), 0).astype(INT64)
        count = count if is_plain(count) or not count.trace.can_tell(count.tensor) else int(count)
    places = new_array(sources.range(size_of(count), dtype=dtypes.int64))
    values = start + places * ((start + step) - start)
    unsupported(dtype=dtype is not None and np.dtype(dtype).kind != values.dtype.kind == "f")
    return values.astype(dtype or values.dtype)


@implements(np.linspace)
def _linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: Any = 0,
    *,
    device: Any = None,
) -> Any:
    count, own = plain(num), common_dtype(start, stop, 1.0)
    first, last = np.broadcast_arrays(array(start).astype(own), array(stop).astype(own))
    gaps = count - bool(endpoint)
    step = (last - first) / gaps if gaps > 0 else np.nan
    places = np.arange(count, dtype=np.finfo(own).dtype).reshape(-1, *[1] * first.ndim)
    values = first + array(places) * (step if gaps > 0 else 0)
    if endpoint and count > 1:
        values[-1] = last
    if dtype is not None:
        values = (np.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    values = moveaxis(values, 0, axis)
    return (values, step) if retstep else values


def _diagonal_offsets(rows: Any, columns: Any) -> Any:
    down, across = (new_array(sources.range(n, dtype=dtypes.int64)) for n in (rows, columns))
    return across - down[:, None]


@implements(np.eye)
def _eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: Any = "C", *, device: Any = None
) -> Any:
    sizes = sizes_of([N, N if M is None else M, k])
    if all(type(x) is int for x in sizes):
        return known_array(np.eye(*sizes, dtype=dtype, order=order))
    return copied(_diagonal_offsets(*sizes[:2]) == k, dtype, order)


implements(np.identity)(lambda n, dtype=float: _eye(n, dtype=dtype or FLOAT64))


def _triangle(is_lower: bool) -> Callable[..., Any]:
    def rule(m: Any, k: Any = 0) -> Any:
        x = tensor(m)
        offsets = _diagonal_offsets(*(dimensions(x) * 2)[-2:])
        kept = tensor(offsets <= k if is_lower else offsets >= k, BOOL)
        return fresh(where_v2(kept, x, tensor(0, x.dtype.numpy)))

    return rule


implements(np.tril)(_triangle(True))
implements(np.triu)(_triangle(False))


@implements(np.diag, always=True)
def _diag(v: Any, k: Any = 0) -> Any:
    x = array(v)
    unsupported(v=x.ndim not in (1, 2))
    if x.ndim == 2:
        return diagonal(x, k)
    return (
        call_plainly(np.diag, (x, k), {})
        if x.is_known
        else fresh(matrix_diag(x.tensor, k=plain(k)))
    )


implements(np.diagflat)(lambda v, k=0: _diag(flat(array(v)), k))


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    unsupported(wrap=wrap, a=a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1))
    places = np.arange(min(plain(a.shape)))
    a[(places,) * a.ndim] = val if not array(val).ndim else np.resize(array(val), len(places))
