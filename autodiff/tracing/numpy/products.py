"""Products of vectors and matrices, `einsum`, and convolutions."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base.complex_numbers import conj
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import expand_dims, squeeze
from autodiff.ops.linalg import einsum, products
from autodiff.ops.math.reductions import reduce_sum
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    BOOL,
    INT64,
    array,
    axes_of,
    broadcast,
    converted,
    delivered,
    dimensions,
    dtype_of,
    fresh,
    plain,
    result,
    tensor,
    tensors,
    unsupported,
)
from autodiff.tracing.numpy.reshaping import diagonal, flat, moveaxis
from autodiff.tracing.trace import current
from autodiff.tracing.values import TracedArray, new_array

_MOST_TAPS_TO_UNROLL = 32


def _factors(*values: Any) -> tuple[list[Tensor], np.dtype[Any]]:
    dtype = np.result_type(*map(dtype_of, values))
    return tensors(*values, dtype=INT64 if dtype == BOOL else dtype), dtype


def _inner(x: Tensor, y: Tensor) -> Tensor:
    """Over their last axes, which do not broadcast."""
    m, n = dimensions(x)[-1], dimensions(y)[-1]
    if type(m) is type(n) is int and m != n:
        raise ValueError("the lengths differ")
    if Tensor in (type(m), type(n)):
        current().demand(equal(m, n), "the lengths differ")
    return reduce_sum(x * y, -1)


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, /, out: Any = None) -> Any:
    (x, y), dtype = _factors(a, b)
    match len(x.shape), len(y.shape):
        case (0, _) | (_, 0):
            raise ValueError("a scalar has no matrix product")
        case (1, 1):
            product = _inner(x, y)
        case (1, _):
            product = squeeze(products.matmul(expand_dims(x, 0), y), -2)
        case (_, 1):
            product = squeeze(products.matmul(x, expand_dims(y, 1)), -1)
        case _:
            product = products.matmul(x, y)
    return delivered(converted(product, dtype), out)


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    x, y = array(a), array(b)
    if not (x.ndim and y.ndim):
        return np.multiply(x, y, out=out)
    return (
        matmul(x, y, out)
        if y.ndim < 3 or x.ndim == 1
        else delivered(tensor(_tensordot(x, y, (-1, -2))), out)
    )


@implements(np.tensordot, np.linalg.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    (x, y), dtype = _factors(a, b)
    given = plain(axes)
    left, right = (list(range(-given, 0)), list(range(given))) if np.ndim(given) == 0 else given
    own = [axes_of(left, len(x.shape)), axes_of(right, len(y.shape))]
    return fresh(converted(products.tensordot(x, y, own), dtype))


@implements(np.inner)
def _inner_product(a: Any, b: Any, /) -> Any:
    x, y = array(a), array(b)
    return (
        x * y
        if not (x.ndim and y.ndim)
        else dot(x, y)
        if y.ndim == 1
        else _tensordot(x, y, (-1, -1))
    )


@implements(np.vecdot, np.linalg.vecdot)
def _vecdot(a: Any, b: Any, /, *, axis: Any = -1) -> Any:
    (x, y), dtype = _factors(moveaxis(a, axis, -1), moveaxis(b, axis, -1))
    return result(converted(_inner(conj(x), y), dtype))


implements(np.vdot)(lambda a, b, /: _vecdot(flat(array(a)), flat(array(b))))
implements(getattr(np, "matvec", None))(lambda a, b, /: matmul(a, array(b)[..., None])[..., 0])
implements(getattr(np, "vecmat", None))(
    lambda a, b, /: matmul(np.conj(array(a))[..., None, :], b)[..., 0, :]
)


@implements(np.outer)
def _outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(flat(array(a))[:, None], flat(array(b)), out=out)


@implements(np.cross)
def _cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Any:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    u, v = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if u.shape[-1] == v.shape[-1] == 2:
        return array(u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0])
    return moveaxis(fresh(products.cross(*broadcast(*tensors(u, v)))), -1, axisc)


implements(np.linalg.cross)(lambda x1, x2, /, *, axis=-1: _cross(x1, x2, axis=axis))


@implements(np.trace)
def trace(
    a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None, out: Any = None
) -> Any:
    return np.sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)


implements(np.linalg.trace)(lambda x, /, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))


def _equation(operands: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    if type(operands[0]) is str:
        return operands[0], operands[1:]
    letters = string.ascii_uppercase + string.ascii_lowercase
    terms = [
        "".join("..." if k is ... else letters[k] for k in one)
        for one in plain([*operands[1::2], *operands[-1:] * (len(operands) % 2)])
    ]
    count = len(operands) // 2
    return "->".join([",".join(terms[:count]), *terms[count:]]), operands[: 2 * count : 2]


@implements(np.einsum)
def _einsum(
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    optimize: Any = False,
    order: Any = "K",
    casting: Any = "safe",
) -> Any:
    equation, values = _equation(operands)
    factors, own = _factors(*values) if dtype is None else (tensors(*values, dtype=dtype), dtype)
    product = converted(einsum.einsum(equation, *factors), own)
    if out is not None or product.spec.rank == 0:
        return delivered(product, out)
    new = new_array(product, None)
    if len(values) == 1 and isinstance(values[0], TracedArray):  # NumPy may give a view.
        new.cell.relate(values[0].cell.family(), "einsum")
    return new


def correlated(signal: TracedArray, taps: TracedArray) -> Any:
    """Each sum of the taps times a window that lies wholly inside the signal, over all axes."""
    lengths, sizes = plain(signal.shape), plain(taps.shape)
    counts = [n - m + 1 for n, m in zip(lengths, sizes, strict=True)]
    if taps.size <= _MOST_TAPS_TO_UNROLL:
        windows = (
            signal[tuple(slice(k, k + n) for k, n in zip(place, counts, strict=True))] * taps[place]
            for place in np.ndindex(sizes)
        )
        return sum(windows, next(windows))
    (x, y), dtype = _factors(signal, taps)
    for axis in range(len(sizes)):
        x = gather(x, np.add.outer(np.arange(counts[axis]), np.arange(sizes[axis])), axis=2 * axis)
    return result(
        converted(
            products.tensordot(x, y, [list(range(1, len(x.shape), 2)), list(range(len(sizes)))]),
            dtype,
        )
    )


def convolved(a: Any, v: Any, mode: Any) -> Any:
    """As in SciPy, "same" gives the shape of `a`."""
    x, y = array(a), array(v)
    unsupported(
        mode=mode not in ("full", "same", "valid"), v=x.ndim != y.ndim or not (x.size and y.size)
    )
    lengths, sizes = plain(x.shape), plain(y.shape)
    if y.size > x.size:
        x, y = y, x
    if mode != "valid":
        x = np.pad(x, [(m - 1, m - 1) for m in plain(y.shape)])
    unsupported(mode=any(m > n for n, m in zip(x.shape, y.shape, strict=True)))
    if mode == "same":
        starts = [(m - 1) // 2 for m in sizes]
        x = x[
            tuple(slice(k, k + n + m - 1) for k, n, m in zip(starts, lengths, y.shape, strict=True))
        ]
    return correlated(x, y[(slice(None, None, -1),) * y.ndim])


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    x, y = sorted((np.atleast_1d(array(one)) for one in (a, v)), key=lambda one: -len(one))
    unsupported(a=x.ndim != 1)
    return convolved(x, y, mode)


@implements(np.polymul)
def _polymul(a1: Any, a2: Any) -> Any:
    for x in (a1, a2):
        current().demand(tensor(flat(array(x))[0] != 0), "NumPy drops leading zeros")
    return _convolve(a1, a2)


@implements(np.correlate)
def _correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    x, y = array(a), np.conj(array(v))
    return (
        _convolve(x, y[::-1], mode)
        if len(x) >= len(y)
        else _convolve(x[::-1], y, mode)[::-1].copy()
    )
