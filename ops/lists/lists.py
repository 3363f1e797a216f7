"""Lists of tensors, or of lists: the stacks of loops and the storage of `TensorArray`s.

In NumPy a list is a Python list with None for each unwritten element, and its elements never
change. In the loop language it is held by a `ListSlot`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.batches import Batch, Blocks, Unbatchable, on_last_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.functions import (
    is_present,
    list_bytes_at,
    list_create,
    list_drop,
    list_element,
    list_room,
    list_size,
)
from autodiff.loops.grids import Grid, Lazy, Listed, Stored
from autodiff.loops.memory import Address, Index, ListSlot, as_index, most
from autodiff.loops.writer import Writer
from autodiff.ops.lists.elements import (
    FIRST_SIZE,
    NO_MEMORY,
    copy_or_zeros,
    count_pass_over,
    each_index,
    element_of,
    inner_list,
    item_at,
    length_of,
    put,
    require_inside,
    room_for,
    row_at,
    with_row_sizes,
    written_element,
)

Items = list[Any]
_MOST_BYTES_TO_COPY = 1024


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


def batched_write(batch: Batch, items: Tensor, rows: Tensor, indices: Tensor, **_: Any) -> Blocks:
    """The block of a list is a list of blocks."""
    block = batch.moved(batch.block(rows), 0, 1) if indices.spec.rank else batch.block(rows)
    return batch.again(batch.block(items), block, batch.shared(indices))


def _batched_read(batch: Batch, items: Tensor, indices: Tensor, **attributes: Any) -> Blocks:
    (result,) = batch.results
    if not batch.varies(items) and indices.spec.rank == 0 and not result.depth:
        return LIST_READ(batch.shared(items), batch.block(indices), element_shape=result.shape)
    if not indices.spec.rank:
        return batch.again(batch.block(items), batch.shared(indices), **dict.fromkeys(attributes))
    rows = batch.again(batch.block(items), batch.shared(indices), element_shape=_in_block(result))
    return batch.moved(rows[0], 1, 0)


def _in_block(rows: Spec) -> Shape:
    """What is known of the block of one of these rows."""
    return (None, *(rows.shape or ())[1:])


def _batched_stack(batch: Batch, items: Tensor, **_: Any) -> Blocks:
    """An empty list cannot tell how many elements its blocks would have."""
    (known,), (_count, *sizes) = (
        batch.count.spec.integers or (None,),
        _in_block(batch.results[0]) or (),
    )
    if known is None:
        raise Unbatchable
    return batch.moved(batch.again(batch.block(items), element_shape=(known, *sizes))[0], 1, 0)


def on_list(batch: Batch, items: Tensor, *others: Tensor, **_: Any) -> Blocks:
    """The batching rule of an op that does not look into the elements of a list."""
    return batch.again(batch.block(items), *map(batch.shared, others))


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
    writer.require_memory(list_create(slot, size[()]), NO_MEMORY)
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
    any_size=True,
    size_inputs=(0,),
)

LIST_SIZE = Primitive(
    "ListSize",
    lambda items: Spec(dtypes.int32, (), None if items.length is None else (items.length,)),
    numpy="np.int32(len({0}))",
    batching=on_list,
    native=lambda writer, result, items: Stored(
        result, writer.compute(list_size(items.slot), dtypes.int32)
    ),
    fresh=True,
    reads_only_shape=True,
    any_size=True,
)


def append(items: Items, element: Any) -> Items:
    items.append(element)
    return items


def _native_append(writer: Writer, result: Spec, items: Listed, element: Grid) -> Grid:
    """A large value is computed in its place on the stack, which nothing else moves meanwhile."""

    def end() -> Index:
        return writer.index(list_size(items.slot))

    def room() -> Address:
        return room_for(writer, items, end(), element.spec, zeroed=False).address()

    is_large = not element.spec.depth and most(element.spec.least_bytes) > _MOST_BYTES_TO_COPY
    is_large &= not items.is_ragged
    if not (is_large and writer.relocate(element, room)):
        put(writer, items, end(), element)
    return Listed(result, items.slot)


LIST_APPEND = Primitive(
    "ListAppend",
    holding,
    numpy=append,
    batching=on_last_axes,
    native=_native_append,
    updates=True,
    symbolic_inputs=(1,),
    any_size=True,
)
"""Pushes one iteration's value on a loop's stack."""


def _native_history_read(writer: Writer, result: Spec, items: Listed, index: Grid) -> Grid:
    """Unlike a `TensorArray`, a history surely has the element."""
    if result.depth:
        return inner_list(writer, result, items, index)
    stride = 8 * (FIRST_SIZE + (result.rank or 0)) if items.is_ragged else items.spec.least_bytes
    item = item_at(writer, items, list_bytes_at(items.slot, writer.index(index[()]) * stride))
    return element_of(writer, items, item, result)


HISTORY_READ = Primitive(
    "HistoryRead",
    element_spec,
    numpy="{0}[{1}]",
    batching=_batched_read,
    native=_native_history_read,
    can_fail=True,
    any_size=True,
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
            writer.require_memory(is_present(list_room(seen.slot, index, 0, False)), NO_MEMORY)
        put(writer, items, index, row_at(rows, place))
    return Listed(result, items.slot)


LIST_WRITE = Primitive(
    "ListWrite",
    _infer_write,
    numpy=write_items,
    batching=batched_write,
    native=_native_write,
    updates=True,
    can_fail=True,
    symbolic_inputs=(1,),
    any_size=True,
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


def _native_read(writer: Writer, result: Spec, items: Listed, indices: Grid, **_: Any) -> Grid:
    indices = writer.reusable(indices)
    output = (
        writer.allocate(with_row_sizes(writer, result, items, indices)) if indices.shape else None
    )
    element = result if output is None else result.like(output.shape[len(indices.shape) :])
    with each_index(writer, indices) as (place, index):
        require_inside(writer, items, index)
        found = written_element(writer, element, items, index)
        if output is not None:
            writer.fill(row_at(output, place), found)
    return found if output is None else output


LIST_READ = Primitive(
    "ListRead",
    _infer_read,
    numpy=read_items,
    batching=_batched_read,
    native=_native_read,
    can_fail=True,
    any_size=True,
)


def _infer_stack(items: Spec, *, element_shape: Shape) -> Spec:
    shape = _with_element_shape(items, element_shape).shape
    return items.like(None if shape is None else (items.length, *shape))


def _native_stack(writer: Writer, result: Spec, items: Listed, **_: Any) -> Grid:
    count = length_of(writer, result, items)
    every = Lazy(Spec(dtypes.int64, (count,)), lambda place: as_index(place[0]))
    output = writer.allocate(with_row_sizes(writer, result, items, every))
    with writer.loop(count) as index:
        copy_or_zeros(writer, row_at(output, [index]), items, index)
    return output


LIST_STACK = Primitive(
    "ListStack",
    _infer_stack,
    numpy=joined_rows,
    batching=_batched_stack,
    spell=lambda items, **_: "{kernel}({0}, {result_dtype}, {result_shape})",
    native=_native_stack,
    fresh=True,
    can_fail=True,
    any_size=True,
)
"""All the elements as one tensor, with zeros for unwritten ones."""
