"""Elementwise functions that are no ufuncs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autodiff.ops.base import complex_numbers
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.math import bessel, rounding, transcendental
from autodiff.ops.math.polynomials import polyval
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    BOOL,
    array,
    delivered,
    dtype_of,
    fresh,
    inexact,
    is_given,
    is_plain,
    plain,
    result,
    tensor,
    tensors,
    unsupported,
)
from autodiff.tracing.plain import call_plainly
from autodiff.tracing.values import Scalar, TracedArray
from autodiff.tracing.views import Part

_SINC_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(12))]


@implements(np.where)
def _where(condition: Any, /, *sides: Any) -> Any:
    if not sides:
        return np.nonzero(array(condition))
    x, y = tensors(*sides)
    return fresh(where_v2(tensor(condition, BOOL), x, y), condition, *sides)


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    low, high = (x if is_given(x) else y for x, y in [(a_min, min), (a_max, max)])
    x = array(a)
    x = np.maximum(x, low) if is_given(low) else x
    x = np.minimum(x, high) if is_given(high) else x
    return delivered(tensor(x), out, a)


@implements(np.round, np.around)
def rounded(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    x, places = tensor(a), plain(decimals)
    unsupported(decimals=places < 0 and not x.dtype.is_inexact)

    def of_real(x: Any) -> Any:
        scale = 10.0 ** abs(places)
        return rounding.rint(x * scale) / scale if places >= 0 else rounding.rint(x / scale) * scale

    if x.dtype.is_complex:
        x = complex_numbers.PAIR(of_real(complex_numbers.real(x)), of_real(complex_numbers.imag(x)))
    return delivered(of_real(x) if x.dtype.is_floating else x, out, a)


def part_of(value: Any, is_imaginary: bool) -> Any:
    if not isinstance(value, TracedArray | Scalar):
        return (
            call_plainly(np.imag if is_imaginary else np.real, [value], {})
            if is_plain(value)
            else part_of(array(value), is_imaginary)
        )
    if isinstance(value, Scalar):
        x = (complex_numbers.imag if is_imaginary else complex_numbers.real)(value.tensor)
        return Scalar(x, value.is_python)
    if value.dtype.kind == "c":
        return value.viewed(Part(is_imaginary))
    return fresh(zeros_like(value.tensor)) if is_imaginary else value


implements(np.real, always=True)(lambda val: part_of(val, False))
implements(np.imag, always=True)(lambda val: part_of(val, True))


@implements(np.angle)
def _angle(z: Any, deg: bool = False) -> Any:
    x = array(z)
    turn = np.arctan2(x.imag, x.real) if x.dtype.kind == "c" else np.arctan2(0, np.copysign(1, x))
    return turn * (180 / math.pi) if deg else turn


@implements(np.sinc)
def _sinc(x: Any) -> Any:
    """Near 0 the quotient would lose its derivatives to cancellation."""
    angle = math.pi * tensor(x, inexact(dtype_of(x)))
    series = polyval(_SINC_SERIES, angle * angle)
    return result(where_v2(abs(angle) < 1, series, transcendental.sin(angle) / angle), x)


@implements(np.i0)
def _i0(x: Any) -> Any:
    return fresh(bessel.bessel_i0(tensor(x, inexact(dtype_of(x)))), x)


@implements(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    unsupported(copy=not copy, x=dtype_of(x).kind == "c")
    new = array(x)
    if new.dtype.kind == "f":
        limits = np.finfo(new.dtype)
        for is_bad, given, usual in [
            (np.isnan(new), nan, 0),
            (new == np.inf, posinf, limits.max),
            (new == -np.inf, neginf, limits.min),
        ]:
            new = np.where(is_bad, usual if given is None else given, new)
    return result(tensor(new, dtype_of(x)), x)


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y = (result(one) for one in tensors(a, b, 1.0)[:2])
    is_close = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return is_close | (np.isnan(x) & np.isnan(y)) if equal_nan else is_close


@implements(np.allclose)
def _allclose(*args: Any, **kwargs: Any) -> Any:
    return Scalar(tensor(np.all(_isclose(*args, **kwargs))), True)


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = array(a1), array(a2)
    if x.shape != y.shape:
        return False
    return Scalar(tensor(np.all((x == y) | (equal_nan & np.isnan(x) & np.isnan(y)))), True)


@implements(np.array_equiv)
def _array_equiv(a1: Any, a2: Any) -> Any:
    x, y = np.broadcast_arrays(array(a1), array(a2))
    return _array_equal(x, y)


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    np.positive(src, out=dst, where=where, casting=casting) if dtype_of(
        src
    ) != BOOL else np.logical_or(src, False, out=dst, where=where)


@implements(np.putmask)
def _putmask(a: Any, /, mask: Any, values: Any) -> None:
    filling = np.resize(array(values), a.shape)
    a[...] = np.where(array(mask).reshape(a.shape), filling, a)


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    *choices, chosen = tensors(*choicelist, default)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        unsupported(condlist=dtype_of(condition) != BOOL)
        chosen = where_v2(tensor(condition), choice, chosen)
    return fresh(chosen)


@implements(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    unsupported(out=out is not None, mode=mode != "raise")
    index, *options = np.broadcast_arrays(array(a), *map(array, choices))
    return np.take_along_axis(np.stack(options), np.where(index < 0, len(options), index)[None], 0)[
        0
    ]
