"""Python's subscripts, `x[1:, i, None]`, as ops that read and write.

An op's `key` attribute is the subscript with `Given(k)` in place of each tensor, and the tensors
are its last inputs. So the NumPy form is the subscript as the user wrote it.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.shapes import Dimension
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import HOOKS, Tensor, TensorLike
from autodiff.loops.functions import is_within, unsigned_less
from autodiff.loops.grids import Grid, Lazy, Stored
from autodiff.loops.memory import Place, Size
from autodiff.loops.sizing import if_negative, larger, smaller
from autodiff.loops.statements import Step
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.scattering import SCATTER_ADD, SCATTER_UPDATE, tuples_within
from autodiff.ops.base.arrays import brief
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import same_shape_shortcut, shape, squeeze

__all__ = ["slice_add", "slice_update"]


@dataclass(frozen=True)
class Given:
    position: int


Bound = int | Given | None


@dataclass(frozen=True)
class Cut:
    start: Bound = None
    stop: Bound = None
    step: Bound = None

    @property
    def bounds(self) -> tuple[Bound, Bound, Bound]:
        return self.start, self.stop, self.step


Entry = Bound | Cut | EllipsisType
Key = tuple[Entry, ...]


def full_key(key: Key, rank: int) -> list[Bound | Cut]:
    """The key with an entry for every axis, and no ellipsis."""
    spare = rank - sum(entry is not None and entry is not ... for entry in key)
    if spare < 0:
        raise ValueError(f"{rank - spare} indices are too many for rank {rank}")
    entries = key if ... in key else (*key, ...)
    return [e for entry in entries for e in ([Cut()] * spare if entry is ... else [entry])]


def _known(bound: Bound, given: Sequence[Spec]) -> Bound:
    integers = given[bound.position].integers if isinstance(bound, Given) else None
    return bound if integers is None else integers[0]


def _first_and_count(start: Any, stop: Any, step: int, size: Any) -> tuple[Any, Any]:
    """Of `range(size)[start:stop:step]`, for numbers, named sizes, or those of a `Writer`."""
    least = 0 if step > 0 else -1

    def place(bound: Any) -> Any:
        return larger(smaller(if_negative(bound, bound + size, bound), size + least), least)

    ends = (0, size) if step > 0 else (size - 1, -1)
    first, last = (
        end if x is None else place(x) for x, end in zip((start, stop), ends, strict=True)
    )
    distance = larger(last - first if step > 0 else first - last, 0)
    return first, distance if abs(step) == 1 else (distance + (abs(step) - 1)) // abs(step)


def _length(cut: Cut, size: int | None, given: Sequence[Spec]) -> int | None:
    start, stop, step = (_known(bound, given) for bound in cut.bounds)
    if step == 0:
        raise ValueError("a slice's step cannot be 0")
    if (
        size is None
        or isinstance(start, Given)
        or isinstance(stop, Given)
        or not isinstance(step, int | None)
    ):
        return None
    length: int = _first_and_count(start, stop, step or 1, size)[1]
    return length


def _infer(x: Spec, *given: Spec, key: Key) -> Spec:
    for index in given:
        specs.same_dtype(index, among=dtypes.INTEGERS)
    if x.shape is None:
        return x.like(None)
    sizes: list[int | None] = []
    axes = iter(enumerate(x.shape))
    for entry in full_key(key, len(x.shape)):
        if entry is None:
            sizes.append(1)
            continue
        axis, size = next(axes)
        if isinstance(entry, Cut):
            sizes.append(_length(entry, size, given))
            continue
        known = _known(entry, given)
        if isinstance(known, int) and size is not None and not -size <= known < size:
            raise ValueError(f"index {known} is out of bounds for axis {axis} with size {size}")
    return x.like(tuple(sizes))


def _source(key: Key, first_given: int) -> str:
    def text(entry: Entry) -> str:
        if isinstance(entry, Cut):
            bounds = ["" if bound is None else text(bound) for bound in entry.bounds]
            return ":".join(bounds).removesuffix(":")
        if isinstance(entry, Given):
            return f"{{{first_given + entry.position}}}"
        return "..." if entry is ... else repr(entry)

    return ", ".join(map(text, key)) or "()"


def _window(writer: Writer, x: Grid, given: Sequence[Grid], key: Key) -> Callable[[Place], Place]:
    """From a place in the result to the place in `x`. Indices are checked here and now."""

    def number(bound: Bound) -> Any:
        known = _known(bound, [index.spec for index in given])
        return writer.index(given[known.position][()]) if isinstance(known, Given) else known

    starts: list[Size] = []
    moves: dict[int, tuple[int, int]] = {}
    result_axis = 0
    for entry in full_key(key, len(x.shape)):
        axis = len(starts)
        if isinstance(entry, Cut):
            start, step = number(entry.start), 1 if entry.step is None else number(entry.step)
            moves[axis] = result_axis, step
            down, up = (_first_and_count(start, None, way, x.shape[axis])[0] for way in (-1, 1))
            starts.append(writer.index(if_negative(step, down, up)))
        elif entry is not None:
            starts.append(_wrapped(writer, number(entry), axis, x.shape[axis]))
        result_axis += entry is None or isinstance(entry, Cut)
    return lambda place: [
        start + place[moves[axis][0]] * moves[axis][1] if axis in moves else start
        for axis, start in enumerate(starts)
    ]


def _wrapped(writer: Writer, index: Size, axis: int, size: Size) -> Size:
    if isinstance(index, int):  # The shape rule has checked it.
        return index + size if index < 0 else index
    place = writer.variable(index)
    with writer.when(~unsigned_less(index, size)):  # The usual index costs one comparison.
        message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
        writer.require(is_within(index, -size, 0), message, index, size)
        writer.assign(place, index + size)
    return place


def _bounds_of_cuts(first_given: int) -> Callable[..., list[int]]:
    def positions(*, key: Key) -> list[int]:
        bounds = [bound for cut in key if isinstance(cut, Cut) for bound in cut.bounds]
        return [first_given + bound.position for bound in bounds if isinstance(bound, Given)]

    return positions


def _native(writer: Writer, result: Spec, x: Grid, *given: Grid, key: Key) -> Grid:
    window = _window(writer, x, given, key)
    return Lazy(result, lambda place: x[window(place)], x)


def _whole(result: Spec, x: Spec, *given: Spec, key: Key) -> int | None:
    forward = all(
        entry is ... or (isinstance(entry, Cut) and entry.step in (None, 1)) for entry in key
    )
    return same_shape_shortcut(result, x) if forward else None


def _whole_axes(x: Spec, *given: Spec, key: Key) -> int:
    entries = reversed(full_key(key, len(x.shape or ())))
    return len(list(itertools.takewhile(lambda entry: entry == Cut(), entries)))


def _batched(batch: Batch, x: Tensor, *given: Tensor, key: Key) -> Blocks:
    entries = full_key(key, x.spec.rank or 0)
    own = [
        place
        for place, entry in enumerate(entries)
        if isinstance(entry, Given) and batch.varies(given[entry.position])
    ]
    if not own:
        return batch.again(batch.block(x), *map(batch.shared, given), key=(Cut(), *key))
    return batch.through(functools.partial(_gathered_first, entries, own[0]), x, *given)


def _gathered_first(entries: list[Bound | Cut], place: int, x: Tensor, *given: Tensor) -> Tensor:
    """The subscript, with a gather for one of its indices, which can differ among elements."""

    def item(entry: Bound | Cut) -> Any:
        if isinstance(entry, Cut):
            return slice(*map(item, entry.bounds))
        return given[entry.position] if isinstance(entry, Given) else entry

    axis = sum(entry is not None for entry in entries[:place])
    index = cast(item(entries[place]), dtypes.int64)
    wrapped = index + shape(x, out_type=dtypes.int64)[axis]
    part = gather(x, where_v2((index < 0) & (wrapped >= 0), wrapped, index), axis=axis)
    rest = entries[:place] + entries[place + 1 :]
    return part if all(entry == Cut() for entry in rest) else part[tuple(map(item, rest))]


STRIDED_SLICE = Primitive(
    "StridedSlice",
    _infer,
    batching=_batched,
    numpy="",
    spell=lambda *_, key: f"{{0}}[{_source(key, 1)}]",
    native=_native,
    constant_inputs=_bounds_of_cuts(1),
    shortcut=_whole,
    selects=_whole_axes,
    moves=(0,),
    can_fail=lambda x, *given: bool(given),
    any_size=True,
    size_inputs=slice(1, None),
)


def add_in_place(total: Array, key: Any, part: Array) -> Array:
    total = np.asarray(total)
    total[key] += part
    return total


def set_in_place(x: Array, key: Any, part: Array) -> Array:
    x = np.asarray(x)
    x[key] = np.asarray(part)[()]  # An array of strings would store a 0-d array as an element.
    return x


def write_through(
    writer: Writer, x: Grid, part: Grid, window: Callable[[Place], Place], step: Step = operator.add
) -> Grid:
    """Join each element of `part` to the element of `x` that the window shows it."""
    assert isinstance(x, Stored)
    if part.size:
        with writer.each(part.shape) as place:
            target = x[window(place)]
            writer.assign(target, step(target, part[place]))
    return x


def _scattered(scatter: Primitive, key: Key, x: Tensor, part: Tensor, *given: Tensor) -> Tensor:
    """A write, at tuples of indices, which can differ among elements."""
    entries = full_key(key, x.spec.rank or 0)
    while entries[-1] == Cut():
        entries.pop()
    sizes = [shape(x)[axis] for axis in range(sum(entry is not None for entry in entries))]
    places = [STRIDED_SLICE(line, *given, key=tuple(entries)) for line in tuples_within(sizes)]
    return scatter(x, stack(places, -1), part, batch_dims=0)


def _write(
    name: str, kernel: Any, step: Step, among: tuple[dtypes.DType, ...], scatter: Primitive
) -> Primitive:
    """Declare a write to `x[key]` of a part that has just that shape."""

    def infer(x: Spec, part: Spec, *given: Spec, key: Key) -> Spec:
        specs.merge_shapes(_infer(x, *given, key=key).shape, part.shape)
        return Spec(specs.same_dtype(x, part, among=among), x.shape)

    def batched(batch: Batch, x: Tensor, part: Tensor, *given: Tensor, key: Key) -> Blocks:
        if any(map(batch.varies, given)):
            return batch.through(functools.partial(_scattered, scatter, key), x, part, *given)
        blocks = batch.block(x), batch.block(part)
        return batch.again(*blocks, *map(batch.shared, given), key=(Cut(), *key))

    return Primitive(
        name,
        infer,
        numpy=kernel,
        batching=batched,
        spell=lambda *_, key: f"{{kernel}}({{0}}, np.s_[{_source(key, 2)}], {{1}})",
        native=lambda writer, result, x, part, *given, key: write_through(
            writer, x, part, _window(writer, x, given, key), step
        ),
        constant_inputs=_bounds_of_cuts(2),
        updates=True,
        can_fail=lambda x, part, *given: bool(given),
        symbolic_inputs=(0, 1),
        any_size=True,
        size_inputs=slice(2, None),
    )


STRIDED_SLICE_ADD = _write(
    "StridedSliceAdd", add_in_place, operator.add, dtypes.NUMBERS, SCATTER_ADD
)
"""`total[key] += part`."""
SLICE_UPDATE = _write(
    "TensorStridedSliceUpdate", set_in_place, lambda old, new: new, dtypes.ALL, SCATTER_UPDATE
)
"""`x[key] = part`."""


def _is_never_an_index(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


@public
def subscript(tensor: Any, key: Any, name: str | None = "strided_slice") -> Tensor:
    """`tensor[key]`, where integers, slices, None, `...` and a lone mask work as in NumPy."""
    if isinstance(key, bool) or getattr(key, "dtype", None) == np.bool_:
        return HOOKS.boolean_mask(tensor, key)
    entries, given = _parsed(key)
    return STRIDED_SLICE(as_tensor(tensor), *given, key=entries, name=name)


@public
def slice_update(tensor: Any, key: Any, value: Any, name: str | None = None) -> Tensor:
    """Return `tensor` as it would be after `tensor[key] = value`. The value broadcasts.

    The key holds integers, scalar integer tensors, slices of those, None and `...`.

    >>> tf.slice_update([[1, 2, 3], [4, 5, 6]], np.s_[0, 1:], 0).eval().tolist()
    [[1, 0, 0], [4, 5, 6]]
    """
    return _written(SLICE_UPDATE, tensor, key, value, name)


@public
def slice_add(tensor: Any, key: Any, value: Any, name: str | None = None) -> Tensor:
    """Return `tensor` as it would be after `tensor[key] += value`. The value broadcasts.

    >>> tf.slice_add([1, 2, 3], np.s_[1:], 10).eval().tolist()
    [1, 12, 13]
    """
    return _written(STRIDED_SLICE_ADD, tensor, key, value, name)


def _written(write: Primitive, tensor: Any, key: Any, value: Any, name: str | None) -> Tensor:
    (x, value), (entries, given) = operands(tensor, value), _parsed(key)
    old = STRIDED_SLICE(x, *given, key=entries)
    if old.spec.rank is not None and (extra := (value.spec.rank or 0) - old.spec.rank) > 0:
        value = squeeze(value, list(range(extra)))  # As in NumPy, if those axes have size 1.
    if not (old.spec.is_static and old.spec.shape == value.spec.shape):
        value = broadcast_to(value, shape(old))
    return write(x, value, *given, key=entries, name=name)


def _parsed(key: Any) -> tuple[Key, list[Tensor]]:
    """The attribute for a subscript, and the tensors in it."""
    if isinstance(key, list) and not any(map(_is_never_an_index, key)):
        raise TypeError(
            f"A list of indices, as in x[{brief(key)}], is ambiguous: NumPy takes those rows, and "
            "TensorFlow one index for each axis. Write tf.gather(x, [i, j]) for rows, x[i, j] for "
            "an element, or tf.boolean_mask for a mask."
        )
    given: list[Tensor] = []

    def bound(value: Any) -> Bound:
        if isinstance(value, TensorLike) and value.dtype.is_integer and not value.shape.rank:
            given.append(with_shape(as_tensor(value), ()))
            return Given(len(given) - 1)
        if value is None:
            return None
        is_integer = isinstance(value, int | np.integer | Dimension) or (
            isinstance(value, np.ndarray) and value.shape == () and value.dtype.kind in "iu"
        )
        if not is_integer or isinstance(value, bool):
            raise TypeError(
                f"Only integers, slices, None, ... and integer scalar tensors can index a tensor, "
                f"not {value!r}. Use tf.gather for several indices."
            )
        return operator.index(value)

    def entry(item: Any) -> Entry:
        if isinstance(item, slice):
            return Cut(bound(item.start), bound(item.stop), bound(item.step))
        return ... if item is ... else bound(item)

    entries = tuple(map(entry, key if isinstance(key, tuple | list) else [key]))
    if entries.count(...) > 1:
        raise ValueError("A subscript may hold only one ellipsis.")
    return entries, given
