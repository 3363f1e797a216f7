"""Between a tensor and a list of its consecutive blocks of rows, which may differ in length."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import equal
from autodiff.loops.functions import is_present, is_within, list_size
from autodiff.loops.grids import Grid, Listed, uniform
from autodiff.loops.writer import Writer
from autodiff.ops.lists import lists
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


def _native_concat(writer: Writer, result: Spec, items: Listed, **_: Any) -> Grid:
    output = writer.allocate(result)
    if count := items.spec.length:
        block = result.like(items.spec.shape)
        blocks = output.viewed(result.like((count, *block.static_shape)))
        with writer.loop(count) as index:
            writer.fill(
                lists.row_at(blocks, [index]), lists.written_element(writer, block, items, index)
            )
    return output


LIST_CONCAT = Primitive(
    "ListConcat",
    _infer_concat,
    numpy=concatenate_items,
    native=_native_concat,
    fresh=True,
    can_fail=True,
)

LIST_LENGTHS = Primitive(
    "ListLengths",
    lambda items: Spec(dtypes.int64, (items.length,), _equal_lengths(items)),
    numpy="np.array([len(item) for item in {0}], np.int64)",
    native=lambda writer, result, items: uniform(result, (items.spec.shape or (0,))[0]),
    fresh=True,
    reads_only_shape=True,
)
"""The number of rows of each element."""


def _equal_lengths(items: Spec) -> tuple[int, ...] | None:
    rows = items.shape[0] if items.shape else None
    if rows is None or items.length is None or items.length > specs.MOST_ENTRIES:
        return None
    return (rows,) * items.length


def _block_spec(rows: Spec, lengths: Spec) -> Spec:
    specs.same_dtype(lengths, among=dtypes.INDICES)
    sizes = set(lengths.entries or [None])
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
    sizes = lengths.spec.integers or ()
    if min(sizes, default=0) < 0 or sum(sizes) != rows.shape[0]:
        message = f"the lengths {list(sizes)} do not add up to the {rows.shape[0]} rows"
        writer.require(False, message)
    elif sizes:
        size = writer.index(list_size(items.slot))
        message = f"there are {len(sizes)} lengths for a TensorArray of size {{}}"
        writer.require(equal(size, len(sizes)) | grows, message, size)
        blocks = writer.stored(rows).viewed(rows.spec.like((len(sizes), sizes[0], *rows.shape[1:])))
        with writer.loop(len(sizes)) as index:
            lists.put(writer, items, index, lists.row_at(blocks, [index]))
    return Listed(result, items.slot)


LIST_SPLIT = Primitive(
    "ListSplit",
    lambda items, rows, lengths, *, grows: lists.holding(
        items, _block_spec(rows, lengths), None if grows else items.length
    ),
    numpy=split_into_items,
    native=_native_split,
    constant_inputs=(2,),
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
    """The written elements have one shape here, but the unwritten ones may have any lengths."""
    output = writer.fill(writer.allocate(result, addressable=True), uniform(result, 0))
    if not (items.spec.shape and items.spec.size):
        return output
    block, end = result.like(items.spec.shape), writer.compute(0, dtypes.int64)
    rows, *row = block.static_shape
    with writer.loop(lengths.size) as index:
        start, item = writer.index(end), lists.find(writer, items, index)
        with writer.when(is_present(item)):
            found = lists.element_of(writer, items, item, block)
            fits = is_within(start, 0, output.shape[0] - rows + 1)
            writer.require(fits, f"the lengths do not add up to the {output.shape[0]} rows")
            writer.fill(output.viewed(block, start * math.prod(row)), found)
        writer.assign(end, start + lengths[[index]])
    return output


LIST_CONCAT_OR_ZEROS = Primitive(
    "ListConcatOrZeros",
    lambda items, lengths, shape: items.like(specs.sizes_from(shape)),
    numpy=concatenate_or_zeros,
    native=_native_concat_or_zeros,
    fresh=True,
    can_fail=True,
)
"""Joins a cotangent list. The last input is the shape of the result."""
