"""Functions that give a view of their argument, or that tell its shape and its dtype."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base.shaping import reshape as reshape_tensor
from autodiff.ops.linalg.diagonals import matrix_diag_part
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    array,
    axes_of,
    axis_of,
    broadcast,
    dimensions,
    dtype_of,
    plain,
    sizes_of,
    static_sizes,
    stretched_to,
    unsupported,
)
from autodiff.tracing.plain import Loan
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, Traced, TracedArray, known_array, new_array
from autodiff.tracing.views import Picked, ReadOnly, Reshape, Transpose


def _is_view(x: TracedArray, sizes: list[Any]) -> bool | None:
    """Whether NumPy's reshape gives a view. None if only the run can tell."""
    if x.ndim < 2 or x.is_contiguous:
        return True
    if (
        (blank := x.skeleton()) is None
        or None in static_sizes([1 if n == -1 else n for n in sizes if type(n) is int])
        or any(isinstance(n, Tensor) for n in sizes)
    ):
        return None
    return not blank.size or np.may_share_memory(blank, blank.reshape(sizes))


def _copied(x: TracedArray, sizes: list[Any]) -> TracedArray:
    step = Reshape(sizes)
    return (
        known_array(step.on_array(x.known()).copy())
        if x.is_known and step.is_static
        else new_array(step.read(x.tensor))
    )


@implements(np.reshape, always=True)
def reshape(
    a: Any, /, shape: Any = None, order: Any = "C", *, copy: Any = None, newshape: Any = None
) -> Any:
    x, sizes = array(a), sizes_of(newshape if shape is None else shape)
    unsupported(order=order not in ("C", "F"))
    if order == "F":
        given = [Scalar(n) if isinstance(n, Tensor) else n for n in reversed(sizes)]
        return transpose(reshape(transpose(x), given, copy=copy))
    is_view = not copy and _is_view(x, sizes)
    unsupported(copy=copy is False and not is_view)
    if is_view:
        return x.viewed(Reshape(sizes))
    new = _copied(x, sizes)
    new.cell.relate(x.cell.family() if is_view is None else [], "a reshape")
    return new


@implements(np.ravel, always=True)
def ravel(a: Any, order: Any = "C") -> Any:
    x = array(a)
    unsupported(order=order not in ("C", "F") and not x.is_contiguous)
    x = transpose(x) if order == "F" else x
    return reshape(x, -1, copy=None if x.is_contiguous or x.skeleton() is None else True)


def flat(x: Any) -> Any:
    """All its elements in a row, as a view whatever its layout."""
    step = Reshape([-1])
    step.is_static = x.is_contiguous
    return x.viewed(step)


@implements(np.transpose, always=True)
def transpose(a: Any, axes: Any = None) -> Any:
    x = array(a)
    order = list(range(x.ndim))[::-1] if axes is None else axes_of(axes, x.ndim)
    unsupported(axes=len(order) != x.ndim)
    return x[...] if order == sorted(order) else x.viewed(Transpose(order))


@implements(np.swapaxes, always=True)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    order = list(range(array(a).ndim))
    i, j = (axis_of(axis, len(order)) for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return transpose(a, order)


implements(np.matrix_transpose, np.linalg.matrix_transpose, always=True)(
    lambda x: swapaxes(x, -1, -2)
)


@implements(np.moveaxis, always=True)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    rank = array(a).ndim
    moved = dict(zip(axes_of(destination, rank), axes_of(source, rank), strict=True))
    others = (k for k in range(rank) if k not in moved.values())
    return transpose(a, [moved[k] if k in moved else next(others) for k in range(rank)])


@implements(np.squeeze, always=True)
def squeeze(a: Any, axis: Any = None) -> Any:
    if isinstance(a, Scalar | np.generic):
        return a
    x = array(a)
    dropped = [k for k in axes_of(axis, x.ndim) if axis is not None or x.shape[k] == 1]
    unsupported(axis=any(x.shape[k] != 1 for k in dropped))
    return x[(*(0 if k in dropped else slice(None) for k in range(x.ndim)), ...)]


@implements(np.expand_dims, always=True)
def expand_dims(a: Any, axis: Any) -> Any:
    x = array(a)
    rank = x.ndim + (len(axis) if type(axis) in (tuple, list) else 1)
    new = axes_of(axis, rank)
    return x[(*(None if k in new else slice(None) for k in range(rank)), ...)]


@implements(np.broadcast_to, always=True)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    return _broadcast(array, sizes_of(shape))


def _broadcast(value: Any, sizes: list[Any]) -> Any:
    is_static = None not in static_sizes(sizes)
    of_array = functools.partial(np.broadcast_to, shape=sizes) if is_static else None
    return array(value).viewed(ReadOnly(lambda x: stretched_to(x, sizes), of_array))


@implements(np.broadcast_arrays, always=True)
def _broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    arrays = list(map(array, args))
    sizes = dimensions(broadcast(*(x.tensor for x in arrays))[0])
    return tuple(
        x if x.sizes == static_sizes(sizes) and None not in x.sizes else _broadcast(x, sizes)
        for x in arrays
    )


@implements(np.diagonal, always=True)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    x, k = moveaxis(a, [axis1, axis2], [-2, -1]), plain(offset)
    x = x[..., max(-k, 0) :, max(k, 0) :]
    return x.viewed(ReadOnly(matrix_diag_part, lambda whole: np.diagonal(whole, 0, -2, -1)))


implements(np.linalg.diagonal, always=True)(lambda x, /, *, offset=0: diagonal(x, offset, -2, -1))


def rearranging(function: Callable[..., Any]) -> Callable[..., Any]:
    """The rule of a function that only picks elements of its first argument. NumPy says which."""

    def rule(a: Any, *args: Any, **kwargs: Any) -> Any:
        x = array(a)
        numbered = np.arange(math.prod(plain(x.shape))).reshape(plain(x.shape))
        places = function(numbered, *plain(args), **plain(kwargs))
        if np.may_share_memory(places, numbered):
            view = x.viewed(Picked(np.array(places)))
            view.is_writeable &= places.flags.writeable
            return view
        return new_array(gather(reshape_tensor(x.tensor, [-1]), places))

    return rule


@implements(np.lib.stride_tricks.sliding_window_view, always=True)
def _sliding_window_view(x: Any, *args: Any, **kwargs: Any) -> Any:
    return rearranging(np.lib.stride_tricks.sliding_window_view)(x, *args, **kwargs)


implements(np.resize)(rearranging(np.resize))
implements(np.delete)(rearranging(np.delete))

implements(np.shape)(lambda a: array(a).shape)
implements(np.ndim)(lambda a: array(a).ndim)
implements(np.size)(
    lambda a, axis=None: math.prod(array(a).shape[k] for k in axes_of(axis, array(a).ndim))
)
implements(np.isscalar)(lambda element: isinstance(element, Scalar))
implements(np.iterable)(lambda y: not isinstance(y, Scalar) and getattr(y, "ndim", 1) > 0)
implements(np.iscomplexobj)(lambda x: dtype_of(x).kind == "c")
implements(np.isrealobj)(lambda x: dtype_of(x).kind != "c")


@implements(np.result_type)
def _result_type(*given: Any) -> Any:
    return np.result_type(
        *(
            x.__class__() if isinstance(x, Scalar) else x.dtype if isinstance(x, Traced) else x
            for x in given
        )
    )


def _of_dtypes(function: Callable[..., Any]) -> Callable[..., Any]:
    """The rule of a function that does not look at the elements."""

    def rule(*args: Any, **kwargs: Any) -> Any:
        def blank(x: Tensor) -> Any:
            return np.zeros(plain(new_array(x).shape), x.dtype.numpy)

        given, named = Loan(current(), function, blank).lend((args, kwargs))
        return function(*given, **named)

    return rule


for _function in (
    np.can_cast,
    np.common_type,
    np.diag_indices_from,
    np.tril_indices_from,
    np.triu_indices_from,
    np.finfo,
    np.iinfo,
):
    implements(_function)(_of_dtypes(_function))


@implements(np.shares_memory, np.may_share_memory, always=True)
def _shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    if isinstance(a, TracedArray) and isinstance(b, TracedArray):
        current().use_once("it asks which arrays share memory")
        if b.cell in a.cell.family():
            current().refuse("Whether two views of one array share memory is not traced.")
    return False
