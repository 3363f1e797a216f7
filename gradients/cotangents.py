"""The forms that a cotangent takes on its way back, and how they add up."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import as_indices
from autodiff.ops.cotangent_lists import LIST_ADD
from autodiff.ops.elementwise import add_n, cast
from autodiff.ops.indexing import IndexedSlices
from autodiff.ops.joining import concat
from autodiff.ops.lists import LIST_NEW
from autodiff.ops.logic import logical_or
from autodiff.ops.sources import zeros_like


class Update(NamedTuple):
    """A cotangent that is zero but for a small part, kept as the way to add that part in place."""

    add_to: Callable[[Tensor], Tensor]


class Cotangent(NamedTuple):
    value: Tensor | IndexedSlices | Update
    mask: Tensor | None = None
    """False, after broadcasting, where the value is zero because `where` did not select it.
    Such a zero stays zero when a rule multiplies it by NaN. None is true throughout.
    A scalar mask, such as "this branch was taken", passes every op, loop and branch."""
    rows: IndexedSlices | None = None
    """A dense value once more, as the rows that it covers, for an optimizer to update."""


def zero_cotangent(tensor: Tensor) -> Tensor:
    if tensor.spec.depth:
        return LIST_NEW(as_indices(0), dtype=tensor.dtype, depth=tensor.spec.depth)
    return zeros_like(tensor)


def joint_mask(parts: Sequence[Cotangent], *, whole: bool = False) -> Tensor | None:
    """The mask of a sum. With `whole`, only a scalar one will do, which suits any shape."""
    masks = [part.mask for part in parts]
    if any(mask is None or (whole and mask.spec.rank != 0) for mask in masks):
        return None
    return functools.reduce(logical_or, dict.fromkeys(masks))


def _sum_in_order(terms: Sequence[Tensor], run: int = 64) -> Tensor:
    """A long sum is built in runs of one length, so that the compiler expands only one of them."""
    total = terms[0]
    for start in range(1, len(terms), run):
        total = add_n([total, *terms[start : start + run]])
    return total


def dense_sum(tensor: Tensor, parts: Sequence[Cotangent]) -> Tensor:
    """The sum of cotangents of `tensor`. The sparse ones are added last, each in place."""
    dense = [part.value for part in parts if isinstance(part.value, Tensor)]
    if len(dense) > 1:
        total = functools.reduce(LIST_ADD, dense) if tensor.spec.depth else _sum_in_order(dense)
    else:
        total = dense[0] if dense else zero_cotangent(tensor)
    for part in parts:
        if isinstance(part.value, Update):
            total = part.value.add_to(total)
        elif isinstance(part.value, IndexedSlices):
            total = part.value._add_to(total)
    return total


def sparse_sum(parts: Sequence[Cotangent], *, in_any_form: bool = False) -> IndexedSlices | None:
    """The sum as rows, if every part is rows. `in_any_form` also takes a dense part's `rows`."""
    forms = [part.rows if in_any_form and part.rows is not None else part.value for part in parts]
    rows = [form for form in forms if isinstance(form, IndexedSlices)]
    if len(rows) < len(parts) or len(rows) == 1:
        return rows[0] if len(parts) == len(rows) else None
    widest = max((part.indices.dtype for part in rows), key=lambda dtype: dtype.size)
    indices = concat([cast(part.indices, widest) for part in rows], 0)
    return IndexedSlices(concat([part.values for part in rows], 0), indices, rows[0].dense_shape)
