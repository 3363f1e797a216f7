"""`a[key]` and `a[key] = value`. Integers and slices give a view, and arrays a gather."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.scattering import gather_nd, tensor_scatter_nd_update
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import reshape, transpose
from autodiff.ops.base.sources import range as counting
from autodiff.tracing import nests
from autodiff.tracing.dispatch import implements
from autodiff.tracing.errors import NotStageable
from autodiff.tracing.integers import LARGEST, Span
from autodiff.tracing.numpy.operands import (
    BOOL,
    INT64,
    array,
    axis_of,
    broadcast,
    delivered,
    dimensions,
    dtype_of,
    is_nested,
    is_plain,
    plain,
    result,
    steadied,
    tensor,
    unsupported,
)
from autodiff.tracing.plain import call_plainly
from autodiff.tracing.trace import current
from autodiff.tracing.values import HELD, Scalar, Traced, TracedArray, is_python_number, new_array
from autodiff.tracing.views import Subscript, Transpose, stretched

_WHOLE = slice(None)


class Unsigned:
    """Read from a table of unsigned integers in a staged loop. No tensor wraps around as they do,
    so it serves only as an index, and any other use makes Python run the loop."""

    def __init__(self, index: Any) -> None:
        self._index = index

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotStageable("it computes with unsigned integers")

    __getattr__ = __array__ = __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = _refuse


def as_index(item: Any) -> Any:
    return vars(item)["_index"] if type(item) is Unsigned else item


def _is_integer(item: Any) -> bool:
    is_number = isinstance(item, int | np.integer) and not isinstance(item, bool)
    return is_number


def _items(key: Any, rank: int) -> list[Any]:
    """With arrays for lists, and slices for the ellipsis, which stays only if it spans no axis."""
    given = nests.mapped(as_index, key if type(key) is tuple else (key,))
    items = [
        x if x is None or x is ... or type(x) is slice or _is_integer(x) else _index_array(x)
        for x in given
    ]
    used = sum(x.ndim if _is_mask(x) else x is not None and x is not ... for x in items)
    if used > rank or sum(x is ... for x in items) > 1:
        raise IndexError("too many indices")
    spare: list[Any] = [_WHOLE] * (rank - used)
    if not any(x is ... for x in items):
        return items + spare
    return [y for x in items for y in ((spare or [x]) if x is ... else [x])]


def _index_array(item: Any) -> Any:
    x = array(np.zeros(0, INT64) if is_nested(item) and not item else item)
    if x.dtype.kind not in "iub" or (x.dtype == BOOL and not x.ndim):
        raise IndexError("an index must hold integers, or be a mask with axes")
    return x


def _is_mask(item: Any) -> bool:
    return isinstance(item, TracedArray) and item.dtype == BOOL


def _span(number: Any) -> Span | None:
    return (
        number.span
        if isinstance(number, Scalar)
        else None
        if isinstance(number, Traced)
        else Span.of_constant(int(number))
    )


def _position(index: Any, size: Any) -> Any:
    """An integer index, which is checked even if nothing uses what it picks."""
    if not isinstance(index, Traced):
        if type(size) is int:
            return range(size)[index]
        current().demand(size > (index if index >= 0 else ~index), "an index is out of bounds")
        return int(index)
    place, span = tensor(index, INT64), _span(index)
    if not (span and type(size) is int and span.is_within(-size, size - 1)):
        current().demand_once(
            (place, size), lambda: (place < size) & (place >= -size), "an index is out of bounds"
        )
    return place


def _bound(value: Any) -> Any:
    if not isinstance(value, Traced):
        return None if value is None else operator.index(value)
    if value.dtype.kind not in "iu":
        raise TypeError("slice indices must be integers")
    is_fixed = value.is_known or current().is_steady(value.tensor)
    return operator.index(value) if is_fixed else tensor(value, INT64)


def _length(cut: slice, size: Any) -> int | None:
    """That of a slice with traced ends, where they are a fixed distance apart and inside."""
    if (
        cut.start is None
        or cut.stop is None
        or type(size) is not int
        or not (cut.step is None or (type(cut.step) is int and cut.step > 0))
    ):
        return None
    start, stop = _span(cut.start), _span(cut.stop)
    if not (start and stop) or (distance := stop.plus(start.times(-1))).terms:
        return None
    if not (start.is_within(0, size) and stop.is_within(0, size)):
        return None
    return len(range(0, distance.offset, cut.step or 1))


def _subscript(items: list[Any], sizes: list[Any]) -> Subscript:
    key: list[Any] = []
    lengths: list[int | None] = []
    axes = iter(sizes)
    for item in items:
        if item is None:
            key.append(None)
            lengths.append(1)
        elif type(item) is slice:
            key.append(slice(*map(_bound, (item.start, item.stop, item.step))))
            lengths.append(_length(item, next(axes)))
        elif item is not ...:
            key.append(_position(item, next(axes)))
    return Subscript(tuple(key), tuple(lengths))


def _sizes(x: TracedArray) -> list[Any]:
    return dimensions(x.tensor) if None in x.sizes else list(x.sizes)


def positions(index: Any, size: Any) -> Tensor:
    """An array of indices along one axis, checked, and counted from its start."""
    if is_plain(index) and type(size) is int:
        given = np.asarray(plain(index), INT64)
        if given.size and not (-size <= given.min() and given.max() < size):
            raise IndexError("an index is out of bounds")
        return tensor(np.where(given < 0, given + size, given))
    place = tensor(index, INT64)
    current().demand_once(
        (place, size), lambda: (place < size) & (place >= -size), "an index is out of bounds"
    )
    return where_v2(place < 0, place + size, place)


def true_places(mask: Any) -> list[Tensor]:
    """For each axis, the indices of the elements that are true."""
    x = array(mask)
    if x.is_known:
        return list(map(tensor, np.nonzero(x.known())))
    found = steadied(where_v2(tensor(x, BOOL)))
    return [found[:, axis] for axis in range(x.ndim)]


def _demand_shape(mask: TracedArray, sizes: list[Any]) -> None:
    for own, size in zip(_sizes(mask), sizes, strict=True):
        if type(own) is type(size) is int and own != size:
            raise IndexError("the mask has another shape")
        if Tensor in (type(own), type(size)):
            current().demand(equal(own, size), "the mask has another shape")


class Picks(NamedTuple):
    """A subscript with arrays in it."""

    view: TracedArray
    """What the rest of it leaves."""
    axes: list[int]
    """Those of the view that the arrays index."""
    indices: list[Tensor]
    first: int
    """The axis of the result at which those of the indices begin."""

    @classmethod
    def of(cls, x: TracedArray, items: list[Any]) -> Picks:
        sizes, basic, axes, indices = iter(_sizes(x)), list[Any](), list[int](), list[Tensor]()
        for item in items:
            if item is None or item is ... or type(item) is slice:
                basic += [] if item is ... else [item]
                _ = next(sizes) if type(item) is slice else None
                continue
            if _is_mask(item):
                _demand_shape(item, [next(sizes) for _ in range(item.ndim)])
            own = true_places(item) if _is_mask(item) else [positions(item, next(sizes))]
            axes += range(len(basic), len(basic) + len(own))
            basic += [_WHOLE] * len(own)
            indices += own
        places = [k for k, x in enumerate(items) if not (x is None or x is ... or type(x) is slice)]
        are_adjacent = places[-1] - places[0] < len(places)
        view = x.viewed(_subscript(basic, _sizes(x)))
        return cls(view, axes, indices, axes[0] if are_adjacent else 0)

    def _in_front(self) -> TracedArray:
        order = self.axes + [k for k in range(self.view.ndim) if k not in self.axes]
        return self.view if order == sorted(order) else self.view.viewed(Transpose(order))

    def _order(self, rank: int) -> list[int]:
        """From the axes of a gather at the front to those of the result."""
        count = max(len(x.shape) for x in self.indices)
        return [*range(count, count + self.first), *range(count), *range(count + self.first, rank)]

    def _tuples(self) -> Tensor:
        return stack(broadcast(*self.indices), -1)

    def _is_open_mesh(self) -> bool:
        """Whether each index runs along an axis of its own, in order, as those of `np.ix_` do."""
        count = len(self.axes)
        shapes = (x.spec.shape or () for x in self.indices)
        are_lines = all(
            len(x) == count and {1} >= {*x[:k], *x[k + 1 :]} for k, x in enumerate(shapes)
        )
        return are_lines and self.axes == list(range(self.first, self.first + count))

    def read(self) -> Tensor:
        if len(self.axes) == 1:
            return gather(self.view.tensor, self.indices[0], axis=self.axes[0])
        if self._is_open_mesh():
            found = self.view.tensor
            for axis, index in zip(self.axes, self.indices, strict=True):
                found = gather(found, reshape(index, [-1]), axis=axis)
            return found
        found = gather_nd(self._in_front().tensor, self._tuples())
        return transpose(found, self._order(len(found.shape))) if self.first else found

    def write(
        self, value: Tensor, scatter: Callable[..., Tensor] = tensor_scatter_nd_update
    ) -> None:
        target, part = self._in_front(), stretched(value, self.read())
        part = (
            transpose(part, np.argsort(self._order(len(part.shape))).tolist())
            if self.first
            else part
        )
        target.assign(scatter(target.tensor, self._tuples(), part))


def _has_arrays(items: list[Any]) -> bool:
    return any(isinstance(item, TracedArray) for item in items)


def _is_element(items: list[Any]) -> bool:
    return all(map(_is_integer, items))


def picks_of(x: TracedArray, key: Any) -> Picks:
    """For any subscript, with a new first axis so that there is an array in it."""
    items = _items(key, x.ndim)
    return Picks.of(x, items) if _has_arrays(items) else Picks.of(x[None], [array(0), *items])


@implements(operator.getitem, always=True)
def get_item(value: Any, key: Any) -> Any:
    if is_python_number(value):
        raise TypeError("a number has no items")
    x = array(value)
    items = _items(key, x.ndim)
    if x.dtype.kind == "u" and x.dtype not in HELD and current().is_staging and not is_plain(items):
        return Unsigned(
            get_item(
                x.known().astype(INT64, casting="safe" if x.known().max() > LARGEST else "unsafe"),
                key,
            )
        )
    if x.is_known and is_plain(key) and (_has_arrays(items) or _is_element(items)):
        return call_plainly(operator.getitem, (x, key), {})
    if _has_arrays(items):
        picks = Picks.of(x, items)
        found = picks.read()
        return (
            Scalar(found)
            if found.spec.rank == 0
            else new_array(found, None if picks.first or not x.is_in_order else ())
        )
    view = x.viewed(_subscript(items, _sizes(x)))
    return Scalar(view.tensor) if _is_element(items) else view


@implements(operator.setitem)
def set_item(x: Any, key: Any, value: Any) -> None:
    if not isinstance(x, TracedArray) or (
        is_python_number(value) and dtype_of(value).kind == "c" != x.dtype.kind
    ):
        raise TypeError("it does not take this assignment")
    items, new = _items(key, x.ndim), tensor(value, x.dtype)
    if _is_element(items) and new.spec.rank:
        raise ValueError("an element cannot take an array")
    if not _has_arrays(items):
        x.assign(new, _subscript(items, _sizes(x)))
    elif (
        _is_mask(mask := items[0])
        and new.spec.rank == 0
        and all(one is _WHOLE for one in items[1:])
    ):
        _demand_shape(mask, _sizes(x)[: mask.ndim])
        x.assign(where_v2(mask.tensor[(..., *[None] * (x.ndim - mask.ndim))], new, x.tensor))
    else:
        Picks.of(x, items).write(new)


def _in_mode(indices: Any, size: Any, mode: str) -> Any:
    index = array(indices)
    index = index.astype(INT64) if index.dtype == BOOL else index
    return {
        "raise": lambda: index,
        "wrap": lambda: index % size,
        "clip": lambda: np.clip(index, 0, size - 1),
    }[mode]()


@implements(np.take)
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    x = array(a).ravel() if axis is None else array(a)
    along = axis_of(axis or 0, x.ndim)
    return delivered(tensor(x[(*[_WHOLE] * along, _in_mode(indices, x.shape[along], mode))]), out)


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    index = array(_in_mode(ind, a.size, mode)).ravel()
    a.flat[index] = np.resize(array(v), index.shape)


def _along(x: TracedArray, indices: Any, axis: int) -> tuple[Any, ...]:
    unsupported(indices=array(indices).ndim != x.ndim)
    lines = [result(counting(size, dtype=dtypes.int64)) for size in _sizes(x)]
    key = [line[(_WHOLE, *[None] * (x.ndim - 1 - k))] for k, line in enumerate(lines)]
    key[axis_of(axis, x.ndim)] = indices
    return tuple(key)


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    x = arr.ravel() if axis is None else arr
    return x[_along(x, indices, axis or 0)]


@implements(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    x = arr.flat if axis is None else arr
    x[_along(x, indices, axis or 0)] = values


@implements(np.nonzero)
def nonzero(a: Any) -> Any:
    unsupported(a=not array(a).ndim)
    return tuple(map(result, true_places(a)))


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    return take(a, nonzero(condition)[0], axis, out)


@implements(np.place)
def _place(arr: Any, mask: Any, vals: Any) -> None:
    put(arr, nonzero(array(mask).ravel())[0], vals)
