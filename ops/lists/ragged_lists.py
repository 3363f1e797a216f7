"""Between a tensor and a list of its consecutive blocks of rows, which may differ in length."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import equal
from autodiff.loops.functions import is_present, is_within, list_size
from autodiff.loops.grids import Grid, Lazy, Listed, uniform
from autodiff.loops.memory import Index, most
from autodiff.loops.writer import Writer
from autodiff.ops.lists import elements, lists
from autodiff.ops.lists.lists import Items, joined_rows


def _infer_concat(items: Spec, *, row_shape: Shape) -> Spec:
    if items.shape == ():
        raise ValueError("the elements are scalars, which have no axis to join along; use stack")
    row = specs.merge_shapes(items.shape and items.shape[1:], row_shape)
    rows = items.shape[0] if items.shape else None
    total = None if rows is None or items.length is None else rows * items.length
    total = 0 if items.length == 0 else total
    return items.like(None if row is None else (total, *row))


def concatenate_items(items: Items, *, result_dtype: Any, result_shape: Any) -> Array:
    for index, item in enumerate(items):
        if item is None:
            raise ValueError(f"element {index} of the TensorArray has not been written")
    return np.concatenate(items) if items else joined_rows([], result_dtype, result_shape)


def _rows_from(x: Grid, start: Index, count: Any) -> Grid:
    return Lazy(x.spec.like((count, *x.shape[1:])), lambda p: x[[start + p[0], *p[1:]]], x)


def _block_for(items: Listed, whole: Grid) -> Spec:
    """What an element must be like to lie in a tensor. A blank list has none."""
    return whole.spec.like(((items.spec.shape or (0,))[0], *whole.shape[1:]))


def _native_concat(writer: Writer, result: Spec, items: Listed, **_: Any) -> Grid:
    count, shape = writer.index(list_size(items.slot)), list[Any](result.shape or ())
    if found := {axis: writer.variable(0) for axis, n in enumerate(shape) if n is None}:
        element = result.like(items.spec.shape or (0,) * len(shape))
        with writer.loop(count) as index:
            sizes = elements.written_element(writer, element, items, index).shape
            for axis, size in found.items():
                writer.assign(size, sizes[axis] if axis else size + sizes[0])
    shape = [writer.checked_size(found[k]) if k in found else n for k, n in enumerate(shape)]
    output, end = writer.allocate(result.like(tuple(shape)), addressable=True), writer.variable(0)
    with writer.loop(count) as index:
        block = elements.written_element(writer, _block_for(items, output), items, index)
        writer.fill(_rows_from(output, end, block.shape[0]), block)
        writer.assign(end, end + block.shape[0])
    return output


LIST_CONCAT = Primitive(
    "ListConcat",
    _infer_concat,
    numpy=concatenate_items,
    native=_native_concat,
    any_size=True,
    fresh=True,
    can_fail=True,
)


def _native_lengths(writer: Writer, result: Spec, items: Listed) -> Grid:
    lengths = writer.allocate(result.like((elements.length_of(writer, result, items),)))
    writer.fill(lengths, uniform(result, 0))
    with (
        writer.loop(lengths.size) as index,
        writer.when(is_present(item := elements.find(writer, items, index))),
    ):
        block = elements.element_of(writer, items, item, items.spec.like(items.spec.shape or (0,)))
        writer.assign(lengths[[index]], block.shape[0])
    return lengths


LIST_LENGTHS = Primitive(
    "ListLengths",
    lambda items: Spec(dtypes.int64, (items.length,), _equal_lengths(items)),
    numpy="np.array([0 if item is None else len(item) for item in {0}], np.int64)",
    native=_native_lengths,
    any_size=True,
    fresh=True,
    reads_only_shape=True,
)
"""The number of rows of each element."""


def _equal_lengths(items: Spec) -> tuple[int, ...] | None:
    rows = items.shape[0] if items.shape else None
    if rows is None or not isinstance(items.length, int) or items.length > specs.MOST_ENTRIES:
        return None
    return (rows,) * items.length


def _block_spec(rows: Spec, lengths: Spec) -> Spec:
    specs.same_dtype(lengths, among=dtypes.INDICES)
    if rows.shape == ():
        raise ValueError("a scalar has no rows to split")
    sizes = {None if n is None or n < 0 else n for n in lengths.entries or [None]}
    return rows.like(rows.shape and (sizes.pop() if len(sizes) == 1 else None, *rows.shape[1:]))


def split_into_items(items: Items, rows: Array, lengths: Array, *, grows: bool) -> Items:
    if lengths.min(initial=0) < 0 or lengths.sum() != len(rows):
        raise ValueError(f"the lengths {lengths.tolist()} do not add up to the {len(rows)} rows")
    if len(lengths) != len(items) and not grows:
        raise ValueError(f"there are {len(lengths)} lengths for a TensorArray of size {len(items)}")
    blocks = np.split(rows, np.cumsum(lengths))[:-1]
    items[: len(blocks)] = blocks
    return items


def _native_split(
    writer: Writer, result: Spec, items: Listed, rows: Grid, lengths: Grid, *, grows: bool
) -> Grid:
    lengths, end = writer.reusable(lengths), writer.variable(0)
    message, total = "the lengths do not add up to the {} rows", rows.shape[0]
    with writer.loop(lengths.size) as index:
        length = writer.index(lengths[[index]])
        writer.require(is_within(length, 0, total - end + 1), message, total)
        writer.assign(end, end + length)
    writer.require(equal(end, total), message, total)
    size, message = list_size(items.slot), "there are {} lengths for a TensorArray of size {}"
    writer.require(equal(size, lengths.size) | grows, message, lengths.size, size)
    writer.assign(end, 0)
    with writer.loop(lengths.size) as index:
        count: Any = (result.shape or ())[0]
        count = writer.bounded(lengths[[index]], most(total)) if count is None else count
        elements.put(writer, items, index, _rows_from(rows, end, count))
        writer.assign(end, end + count)
    return Listed(result, items.slot)


LIST_SPLIT = Primitive(
    "ListSplit",
    lambda items, rows, lengths, *, grows: lists.holding(
        items, _block_spec(rows, lengths), None if grows else items.length
    ),
    numpy=split_into_items,
    native=_native_split,
    any_size=True,
    updates=True,
    can_fail=True,
    symbolic_inputs=(1,),
)


def concatenate_or_zeros(items: Items, lengths: Array, shape: Array, *, result_dtype: Any) -> Array:
    result = np.zeros(shape, result_dtype)
    for block, item in zip(np.split(result, np.cumsum(lengths))[:-1], items, strict=False):
        if item is not None:
            block[...] = item
    return result


def _native_concat_or_zeros(
    writer: Writer, result: Spec, items: Listed, lengths: Grid, _: Grid
) -> Grid:
    output = writer.fill(writer.allocate(result, addressable=True), uniform(result, 0))
    end, total = writer.variable(0), output.shape[0]
    with writer.loop(lengths.size) as index:
        with writer.when(is_present(item := elements.find(writer, items, index))):
            block = elements.element_of(writer, items, item, _block_for(items, output))
            fits = is_within(end, 0, total - block.shape[0] + 1)
            writer.require(fits, "the lengths do not add up to the {} rows", total)
            writer.fill(_rows_from(output, end, block.shape[0]), block)
        writer.assign(end, end + lengths[[index]])
    return output


LIST_CONCAT_OR_ZEROS = Primitive(
    "ListConcatOrZeros",
    lambda items, lengths, shape: items.like(specs.sizes_from(shape)),
    numpy=concatenate_or_zeros,
    native=_native_concat_or_zeros,
    any_size=True,
    size_inputs=(2,),
    fresh=True,
    can_fail=True,
)
"""Joins a cotangent list. The last input is the shape of the result."""
