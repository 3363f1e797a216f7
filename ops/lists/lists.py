"""Lists of tensors, or of lists: the stacks of loops and the storage of `TensorArray`s.

In NumPy a list is a Python list with None for each unwritten element, and its elements never
change. In the loop language it is held by a `ListSlot`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.errors import ResourceExhaustedError
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import Number
from autodiff.loops.functions import (
    count_work,
    is_present,
    is_within,
    list_add_item,
    list_bytes_at,
    list_create,
    list_drop,
    list_element,
    list_room,
    list_set_item,
    list_size,
    list_take_item,
)
from autodiff.loops.grids import Grid, Lazy, Listed, Stored, uniform
from autodiff.loops.memory import Address, Index, ListSlot, Place
from autodiff.loops.writer import Writer

Items = list[Any]
_MOST_BYTES_TO_COPY = 1024
NO_MEMORY = (
    "there is no memory for another element of a TensorArray, or of the stacks that a loop keeps "
    "for its gradient; while_loop(..., checkpoints=n) bounds those"
)


def require_memory(writer: Writer, is_done: Number) -> None:
    writer.require(is_done, NO_MEMORY, error=ResourceExhaustedError)


def count_pass_over(writer: Writer, items: Listed) -> None:
    """Bring the next look for Ctrl-C nearer, by work whose amount only the run knows."""
    cost = 1 + items.spec.least_size
    writer.call(count_work(list_size(items.slot) * cost))


def row_at(x: Grid, place: Place) -> Grid:
    """The part of `x` at a place in its first axes."""
    if not place:
        return x
    return Lazy(x.spec.like(x.shape[len(place) :]), lambda rest: x[[*place, *rest]], x)


def row_spec(rows: Spec, indices: Spec) -> Spec:
    """The spec of what a write of `rows` puts at each index."""
    specs.same_dtype(indices, among=dtypes.INTEGERS)
    if indices.rank == 0:
        return rows
    if rows.shape is not None and not specs.compatible(rows.shape[:1], indices.shape):
        raise ValueError(f"the indices, {indices}, must be one for each row of {rows}")
    return rows.like(None if rows.shape is None else rows.shape[1:])


def holding(items: Spec, element: Spec, length: int | None = None) -> Spec:
    """The spec of a list after `element` joins it."""
    specs.same_dtype(items, element)
    joined = specs.join(items, element._replace(depth=element.depth + 1))
    return joined._replace(length=length)


def element_spec(items: Spec, indices: Spec) -> Spec:
    """The spec of what a read at a scalar or a vector of indices gives."""
    specs.same_dtype(indices, among=dtypes.INTEGERS)
    element = items._replace(depth=items.depth - 1, length=None)
    if indices.rank == 0:
        return element
    known = items.shape is not None and indices.shape is not None
    return items.like((indices.shape or ()) + (items.shape or ()) if known else None)


def _infer_new(size: Spec, *, dtype: DType, depth: int) -> Spec:
    specs.same_dtype(size, among=dtypes.INDICES)
    specs.with_rank(size, 0, "the size")
    (length,) = specs.sizes_from(size) or (None,)
    return Spec(dtype, None, None, depth, length, blank=True)


def new_list(size: Any) -> Items:
    if size < 0:
        raise ValueError(f"the size {size} is negative")
    return [None] * int(size)


def _native_new(writer: Writer, result: Spec, size: Grid, **_: Any) -> Grid:
    slot = ListSlot()
    if not size.spec.is_known:
        writer.require(size[()] >= 0, "the size {} is negative", size[()])
    require_memory(writer, list_create(slot, size[()]))
    count_pass_over(writer, Listed(result, slot))
    return Listed(result, slot)


LIST_NEW = Primitive(
    "ListNew",
    _infer_new,
    numpy=new_list,
    spell=lambda size, **_: "[]" if size.integers == (0,) else None,
    native=_native_new,
    fresh=True,
    can_fail=lambda size: not size.is_known,
)

LIST_SIZE = Primitive(
    "ListSize",
    lambda items: Spec(dtypes.int32, (), None if items.length is None else (items.length,)),
    numpy="np.int32(len({0}))",
    native=lambda writer, result, items: Stored(
        result, writer.compute(list_size(items.slot), dtypes.int32)
    ),
    fresh=True,
    reads_only_shape=True,
)


def _room(writer: Writer, items: Listed, index: Index, spec: Spec, *, zeroed: bool) -> Stored:
    target = writer.borrow(spec, list_room(items.slot, index, spec.least_bytes, zeroed))
    require_memory(writer, is_present(target.address()))
    return target


def put(
    writer: Writer, items: Listed, index: Index, element: Grid, *, adding: bool = False
) -> None:
    """Set an element or add to it. The list grows to hold it."""
    if isinstance(element, Listed):
        operands = items.slot, index, element.slot
        is_done = (
            list_add_item(*operands, element.dtype.size) if adding else list_set_item(*operands)
        )
        require_memory(writer, is_done)
        return
    target = _room(writer, items, index, element.spec, zeroed=adding)
    if element.size:
        with writer.each(element.shape) as place:
            writer.assign(
                target[place], target[place] + element[place] if adding else element[place]
            )


def borrowed(writer: Writer, element: Spec, items: Listed, index: Index) -> Stored:
    """The element in the list's own memory. Its address is NULL if it is unwritten."""
    grid = writer.borrow(element, list_element(items.slot, index))
    grid.reads |= items.reads
    return grid


def inner_list(writer: Writer, result: Spec, items: Listed, index: Grid) -> Grid:
    slot = ListSlot()
    writer.call(list_take_item(slot, items.slot, index[()]))
    return Listed(result, slot)


@contextmanager
def each_index(writer: Writer, indices: Grid) -> Iterator[tuple[Place, Index]]:
    with writer.loops(indices.shape) as place:
        yield place, writer.index(indices[place])


def require_inside(writer: Writer, items: Listed, index: Index) -> None:
    size = writer.index(list_size(items.slot))
    message = "index {} is not in [0, {}), the size of the TensorArray"
    writer.require(is_within(index, 0, size), message, index, size)


def append(items: Items, element: Any) -> Items:
    items.append(element)
    return items


def _native_append(writer: Writer, result: Spec, items: Listed, element: Grid) -> Grid:
    """A large value is computed in its place on the stack, which nothing else moves meanwhile."""

    def end() -> Index:
        return writer.index(list_size(items.slot))

    def room() -> Address:
        return _room(writer, items, end(), element.spec, zeroed=False).address()

    is_large = not element.spec.depth and element.spec.least_bytes > _MOST_BYTES_TO_COPY
    if not (is_large and writer.relocate(element, room)):
        put(writer, items, end(), element)
    return Listed(result, items.slot)


LIST_APPEND = Primitive(
    "ListAppend", holding, numpy=append, native=_native_append, updates=True, symbolic_inputs=(1,)
)
"""Pushes one iteration's value on a loop's stack."""


def _native_history_read(writer: Writer, result: Spec, items: Listed, index: Grid) -> Grid:
    """Unlike a `TensorArray`, a history surely has the element."""
    if result.depth:
        return inner_list(writer, result, items, index)
    offset = writer.index(index[()]) * result.least_bytes
    grid = writer.borrow(result, list_bytes_at(items.slot, offset))
    grid.reads |= items.reads
    return grid


HISTORY_READ = Primitive(
    "HistoryRead",
    element_spec,
    numpy="{0}[{1}]",
    native=_native_history_read,
    can_fail=True,
)
"""Reads a stack at an iteration that ran, so there is nothing to check. It may not move."""


def checked_position(items: Items, index: Any, grows: bool = False) -> int:
    if 0 <= index < len(items):
        return int(index)
    if index < 0 or not grows:
        raise IndexError(f"index {index} is not in [0, {len(items)}), the size of the TensorArray")
    items.extend([None] * (index + 1 - len(items)))
    return int(index)


def write_items(items: Items, rows: Array, indices: Array, *, grows: bool) -> Items:
    if indices.ndim == 0:
        items[checked_position(items, int(indices), grows)] = rows
        return items
    if len(np.unique(indices)) < len(indices):
        raise ValueError("an index is written twice at once")
    for index, position in zip(indices.tolist(), range(len(rows)), strict=True):
        items[checked_position(items, index, grows)] = rows[position, ...]
    return items


def _infer_write(items: Spec, rows: Spec, indices: Spec, *, grows: bool) -> Spec:
    return holding(
        items, row_spec(rows, indices).without_entries(), None if grows else items.length
    )


def _native_write(
    writer: Writer, result: Spec, items: Listed, rows: Grid, indices: Grid, *, grows: bool
) -> Grid:
    indices, seen = writer.reusable(indices), Listed(result, ListSlot())
    if indices.shape:
        writer.call(list_drop(seen.slot))
    with each_index(writer, indices) as (place, index):
        with writer.when((index < 0) | (not grows)):
            require_inside(writer, items, index)
        if indices.shape:
            unseen = ~is_present(list_element(seen.slot, index))
            writer.require(unseen, "an index is written twice at once")
            require_memory(writer, is_present(list_room(seen.slot, index, 0, False)))
        put(writer, items, index, row_at(rows, place))
    return Listed(result, items.slot)


LIST_WRITE = Primitive(
    "ListWrite",
    _infer_write,
    numpy=write_items,
    native=_native_write,
    updates=True,
    can_fail=True,
    symbolic_inputs=(1,),
)
"""Sets the element at a scalar index, or one for each row at a vector of indices."""


def joined_rows(rows: Items, dtype: Any, shape: Any) -> Array:
    """The rows as one array, with zeros for None. `shape` is what is known of the result's."""
    first = next((row for row in rows if row is not None), None)
    if first is None:
        if shape is None or (rows and None in shape[1:]):
            raise ValueError("no element was written, and the TensorArray has no element_shape")
        first = np.empty([0 if size is None else size for size in shape[1:]])
    result = np.full((len(rows), *first.shape), b"" if dtype is np.object_ else 0, dtype)
    for position, row in enumerate(rows):
        if row is not None and row.shape != first.shape:
            raise ValueError(f"elements of shapes {first.shape} and {row.shape} cannot be stacked")
        if row is not None:
            result[position, ...] = row
    return result


def read_items(items: Items, indices: Array, *, result_dtype: Any, result_shape: Any) -> Any:
    rows = [items[checked_position(items, index)] for index in np.ravel(indices).tolist()]
    for index, row in zip(np.ravel(indices), rows, strict=True):
        if row is None:
            raise ValueError(f"element {index} of the TensorArray has not been written")
    return joined_rows(rows, result_dtype, result_shape) if indices.ndim else rows[0]


def _with_element_shape(items: Spec, element_shape: Shape) -> Spec:
    return items._replace(shape=specs.merge_shapes(items.shape, element_shape))


def _infer_read(items: Spec, indices: Spec, *, element_shape: Shape) -> Spec:
    return element_spec(_with_element_shape(items, element_shape), indices)


def written_element(writer: Writer, element: Spec, items: Listed, index: Index) -> Stored:
    found = borrowed(writer, element, items, index)
    message = "element {} of the TensorArray has not been written"
    writer.require(is_present(found.address()), message, index)
    return found


def _native_read(writer: Writer, result: Spec, items: Listed, indices: Grid, **_: Any) -> Grid:
    element = result.like(result.static_shape[len(indices.shape) :])
    output = writer.allocate(result) if indices.shape else None
    with each_index(writer, indices) as (place, index):
        require_inside(writer, items, index)
        found = written_element(writer, element, items, index)
        if output is not None:
            writer.fill(row_at(output, place), found)
    return found if output is None else output


LIST_READ = Primitive("ListRead", _infer_read, numpy=read_items, native=_native_read, can_fail=True)


def copy_or_zeros(writer: Writer, target: Grid, items: Listed, index: Index) -> None:
    found = borrowed(writer, target.spec, items, index)
    with writer.when(is_present(found.address())) as branch:
        writer.fill(target, found)
    with writer.into(branch.otherwise):
        writer.fill(target, uniform(target.spec, 0))


def _infer_stack(items: Spec, *, element_shape: Shape) -> Spec:
    shape = _with_element_shape(items, element_shape).shape
    return items.like(None if shape is None else (items.length, *shape))


def _native_stack(writer: Writer, result: Spec, items: Listed, **_: Any) -> Grid:
    output = writer.allocate(result)
    with writer.loop(output.shape[0]) as index:
        copy_or_zeros(writer, row_at(output, [index]), items, index)
    return output


LIST_STACK = Primitive(
    "ListStack",
    _infer_stack,
    numpy=joined_rows,
    spell=lambda items, **_: "{kernel}({0}, {result_dtype}, {result_shape})",
    native=_native_stack,
    fresh=True,
    can_fail=True,
)
"""All the elements as one tensor, with zeros for unwritten ones."""
