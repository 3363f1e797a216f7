"""A list's elements in the loop language: making room for one, finding it, and its sizes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Apply, equal
from autodiff.loops.functions import (
    count_work,
    is_present,
    is_within,
    list_add_item,
    list_element,
    list_ragged_room,
    list_room,
    list_set_item,
    list_size,
    list_stored_at,
    list_take_item,
)
from autodiff.loops.grids import Grid, Lazy, Listed, Stored, size_of, uniform
from autodiff.loops.memory import Address, Index, ListSlot, Place, as_index
from autodiff.loops.names import LARGEST
from autodiff.loops.writer import Writer

FIRST_SIZE = 2
"""In the header of a ragged list's element."""
NO_MEMORY = (
    "there is no memory for another element of a TensorArray, or of the stacks that a loop keeps "
    "for its gradient; while_loop(..., checkpoints=n) bounds those"
)


def count_pass_over(writer: Writer, items: Listed) -> None:
    """Bring the next look for Ctrl-C nearer, by work whose amount only the run knows."""
    cost = 1 + items.spec.least_size
    writer.call(count_work(list_size(items.slot) * cost))


def row_at(x: Grid, place: Place) -> Grid:
    """The part of `x` at a place in its first axes."""
    if not place:
        return x
    return Lazy(x.spec.like(x.shape[len(place) :]), lambda rest: x[[*place, *rest]], x)


def room_for(writer: Writer, items: Listed, index: Index, spec: Spec, *, zeroed: bool) -> Stored:
    shape, size = spec.static_shape, size_of(spec.static_shape)
    writer.require_few(size)
    how = size * spec.dtype.size, zeroed
    room = (
        list_ragged_room(items.slot, index, len(shape), *how)
        if items.is_ragged
        else list_room(items.slot, index, *how)
    )
    target = writer.borrow(spec, room)
    writer.require_memory(is_present(target.address()), NO_MEMORY)
    if items.is_ragged:
        header = writer.pointer(dtypes.int64, list_element(items.slot, index))
        for axis, n in enumerate(shape):
            writer.assign(header[FIRST_SIZE + axis], n)
    return target


def put(
    writer: Writer, items: Listed, index: Index, element: Grid, *, adding: bool = False
) -> None:
    """Set an element or add to it. The list grows to hold it."""
    if isinstance(element, Listed):
        operands = items.slot, index, element.slot
        is_done = (
            list_add_item(*operands, element.dtype.real_dtype.size)
            if adding
            else list_set_item(*operands)
        )
        writer.require_memory(is_done, NO_MEMORY)
        return
    target = room_for(writer, items, index, element.spec, zeroed=adding)
    if element.size:
        with writer.each(element.shape) as place:
            writer.assign(
                target[place], target[place] + element[place] if adding else element[place]
            )


def item_at(writer: Writer, items: Listed, address: Apply) -> Address:
    """Where the list has an element, or in a ragged list its header. NULL if it is unwritten."""
    return writer.pointer(dtypes.int64 if items.is_ragged else items.dtype, address)


def find(writer: Writer, items: Listed, index: Index) -> Address:
    return item_at(writer, items, list_element(items.slot, index))


def element_of(writer: Writer, items: Listed, item: Address, wanted: Spec) -> Stored:
    """A written element, in the list's own memory. It must have the sizes that `wanted` names."""
    sizes: Any = wanted.shape if items.spec.shape is None else items.spec.shape
    if items.is_ragged:
        sizes = [writer.bounded(item[FIRST_SIZE + axis], LARGEST) for axis in range(len(sizes))]
        item = writer.pointer(items.dtype, list_stored_at(items.slot, item[0]))
    shape = tuple(n if m is None else m for m, n in zip(wanted.shape or (), sizes, strict=True))
    for size, expected in zip(sizes, shape, strict=True):
        if size != expected:
            holes = str(("{}",) * len(shape)).replace("'", "")
            message = (
                f"elements of shapes {holes} and {holes} cannot be stacked, or read as one another"
            )
            writer.require(equal(size, expected), message, *shape, *sizes)
    grid = Stored(wanted._replace(shape=shape), item.buffer)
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


def written_element(writer: Writer, element: Spec, items: Listed, index: Index) -> Stored:
    item = find(writer, items, index)
    writer.require(is_present(item), "element {} of the TensorArray has not been written", index)
    return element_of(writer, items, item, element)


def with_row_sizes(writer: Writer, result: Spec, items: Listed, indices: Grid) -> Spec:
    """The spec of some elements as rows. Its open sizes are those of the first that is written."""
    shape: list[Any] = [*indices.shape, *(result.shape or ())[len(indices.shape) :]]
    found: dict[int, Any] = {
        axis: writer.bounded(as_index(0), LARGEST) for axis, n in enumerate(shape) if n is None
    }
    if found:
        is_found = writer.compute(equal(indices.size, 0))
        with each_index(writer, indices) as (_, index):
            item = find(writer, items, index)
            with writer.when(is_present(item) & ~is_found):
                row = element_of(writer, items, item, result.like(items.spec.shape))
                sizes = indices.shape + row.shape
                for axis, size in found.items():
                    writer.assign(size, sizes[axis])
                writer.assign(is_found, True)
        writer.require(is_found, "no element was written, and the TensorArray has no element_shape")
    return result.like(tuple(found.get(axis, n) for axis, n in enumerate(shape)))


def copy_or_zeros(writer: Writer, target: Grid, items: Listed, index: Index) -> None:
    with writer.when(is_present(item := find(writer, items, index))) as branch:
        writer.fill(target, element_of(writer, items, item, target.spec))
    with writer.into(branch.otherwise):
        writer.fill(target, uniform(target.spec, 0))


def length_of(writer: Writer, result: Spec, items: Listed) -> Any:
    """The first size of a result that has a row for each element."""
    count = (result.shape or ())[0]
    return writer.bounded(list_size(items.slot), LARGEST) if count is None else count
