"""The ops on the cotangent of a list.

That is a list in which unwritten elements, and those past the end, count as zero. So the empty list
is zero, and the cotangent of one element costs one element.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, on_last_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.functions import is_present, list_add, list_clear, list_drop, list_size
from autodiff.loops.grids import Grid, Listed
from autodiff.loops.mapping import mapped
from autodiff.loops.memory import ListSlot
from autodiff.loops.writer import Writer
from autodiff.ops.base.joining import concat
from autodiff.ops.lists import elements, lists
from autodiff.ops.lists.elements import each_index, row_at
from autodiff.ops.lists.lists import Items, checked_position, joined_rows


def read_or_zeros(items: Items, indices: Array, shape: Array, *, result_dtype: Any) -> Any:
    if not indices.ndim:
        row = items[indices] if 0 <= indices < len(items) else None
        return np.zeros(shape, result_dtype) if row is None else row
    rows = [items[k] if 0 <= k < len(items) else None for k in np.ravel(indices).tolist()]
    return joined_rows(rows, result_dtype, shape.tolist())


def _native_read_or_zeros(
    writer: Writer, result: Spec, items: Listed, indices: Grid, _: Grid
) -> Grid:
    output = writer.allocate(result)
    with each_index(writer, indices) as (place, index):
        elements.copy_or_zeros(writer, row_at(output, place), items, index)
    return output


def _batched_read_or_zeros(batch: Batch, items: Tensor, indices: Tensor, shape: Tensor) -> Blocks:
    sizes = batch.prefixed(batch.count, shape)
    if not batch.varies(items) and indices.spec.rank == 0:
        return batch.again(batch.shared(items), batch.block(indices), sizes)
    if not indices.spec.rank:
        return batch.again(batch.block(items), batch.shared(indices), sizes)
    swapped = concat([sizes[1:2], sizes[:1], sizes[2:]], 0)
    return batch.moved(batch.again(batch.block(items), batch.shared(indices), swapped)[0], 1, 0)


LIST_READ_OR_ZEROS = Primitive(
    "ListReadOrZeros",
    lambda items, indices, shape: items.like(specs.sizes_from(shape)),
    numpy=read_or_zeros,
    batching=_batched_read_or_zeros,
    native=_native_read_or_zeros,
    any_size=True,
    size_inputs=(2,),
)
"""Reads a cotangent list. The last input is the shape of the result."""


def read_or_empty(items: Items, index: Any) -> Items:
    return (items[index] if index < len(items) else None) or []


LIST_READ_OR_EMPTY = Primitive(
    "ListReadOrEmpty",
    lists.element_spec,
    numpy=read_or_empty,
    batching=lists.on_list,
    native=elements.inner_list,
    any_size=True,
)
"""Reads a cotangent list whose elements are lists."""


def sum_of_items(a: Any, b: Any) -> Any:
    if a is None or b is None:
        return b if a is None else a
    return add_lists(list(a), b) if isinstance(a, list) else a + b


def add_lists(items: Items, others: Items) -> Items:
    items.extend([None] * (len(others) - len(items)))
    items[: len(others)] = map(sum_of_items, items, others)
    return items


def _native_add(writer: Writer, result: Spec, items: Listed, others: Listed) -> Grid:
    writer.require_memory(
        list_add(items.slot, others.slot, result.dtype.real_dtype.size), elements.NO_MEMORY
    )
    elements.count_pass_over(writer, others)
    return Listed(result, items.slot)


LIST_ADD = Primitive(
    "ListAdd",
    lambda a, b: specs.join(a, b)._replace(entries=None, length=None),
    numpy=add_lists,
    batching=on_last_axes,
    native=_native_add,
    updates=True,
    any_size=True,
)
"""The sum of two cotangent lists."""


def add_to_items(items: Items, rows: Any, indices: Array) -> Items:
    for index, row in zip(
        np.ravel(indices).tolist(), rows if indices.ndim else [rows], strict=True
    ):
        position = checked_position(items, index, grows=True)
        items[position] = sum_of_items(items[position], row)
    return items


def _native_add_at(writer: Writer, result: Spec, items: Listed, rows: Grid, indices: Grid) -> Grid:
    with each_index(writer, indices) as (place, index):
        writer.require(index >= 0, "index {} is negative", index)
        elements.put(writer, items, index, row_at(rows, place), adding=True)
    return Listed(result, items.slot)


LIST_ADD_AT = Primitive(
    "ListAddAt",
    lambda items, rows, indices: lists.holding(
        items, lists.row_spec(rows, indices).without_entries()
    ),
    numpy=add_to_items,
    batching=lists.batched_write,
    native=_native_add_at,
    updates=True,
    can_fail=True,
    symbolic_inputs=(1,),
    any_size=True,
)
"""Adds to the elements of a cotangent list."""


def clear_items(items: Items, indices: Array) -> Items:
    for index in np.ravel(indices).tolist() if indices.ndim else [int(indices)]:
        if 0 <= index < len(items):
            items[index] = None
    return items


def _native_clear(writer: Writer, result: Spec, items: Listed, indices: Grid) -> Grid:
    with each_index(writer, indices) as (_, index):
        writer.call(list_clear(items.slot, index))
    return Listed(result, items.slot)


LIST_CLEAR = Primitive(
    "ListClear",
    lambda items, indices: items,
    numpy=clear_items,
    batching=lists.on_list,
    native=_native_clear,
    updates=True,
    any_size=True,
)
"""Sets elements of a cotangent list to zero."""


def cast_items(items: Items, *, dtype: Any) -> Items:
    return [None if item is None else item.astype(dtype) for item in items]


def _native_cast(writer: Writer, result: Spec, items: Listed, **_: Any) -> Grid:
    output, element = Listed(result, ListSlot()), items.spec.like(items.spec.shape)
    writer.call(list_drop(output.slot))
    if items.spec.blank:
        return output
    with writer.loop(writer.index(list_size(items.slot))) as index:
        item = elements.find(writer, items, index)
        with writer.when(is_present(item)):
            found = elements.element_of(writer, items, item, element)
            elements.put(
                writer,
                output,
                index,
                mapped(writer, result.like(found.shape), lambda x: x, [found]),
            )
    elements.count_pass_over(writer, items)
    return output


LIST_CAST = Primitive(
    "ListCast",
    lambda items, *, dtype: items._replace(dtype=dtype, entries=None, length=None),
    numpy=cast_items,
    batching=lists.on_list,
    native=_native_cast,
    fresh=True,
    any_size=True,
)
"""A cotangent list of tensors, in another float dtype."""
