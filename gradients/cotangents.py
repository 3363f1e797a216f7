"""The forms that a cotangent takes on its way back, and how they add up."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from autodiff.base.dtypes import DType
from autodiff.graph.building import open_function
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import IndexedSlices, add_rows, most_repeats
from autodiff.ops.base.conversion import as_indices
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.joining import concat
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.lists.cotangent_lists import LIST_ADD, LIST_CAST
from autodiff.ops.lists.lists import LIST_NEW
from autodiff.ops.math.reductions import accumulating_dtype

_LARGEST_CAST_IN_A_LOOP = 256


class Update(NamedTuple):
    """A cotangent that is zero but for a small part, kept with the way to add that in place."""

    part: Tensor
    add: Callable[[Tensor, Tensor], Tensor]
    """From a total and the part to the new total."""
    repeats: float = 1
    """The most times that it may add to one element."""


Value = Tensor | IndexedSlices | Update


class Mask(NamedTuple):
    """Where a cotangent is in use. Elsewhere it is zero, and stays so whatever multiplies it."""

    anywhere: Tensor | None = None
    """One boolean for the whole tensor, such as "this branch was taken". It passes every op."""
    elements: Value | None = None
    """Booleans that broadcast to the tensor, or in any form of a cotangent the number of uses of
    each element, so that using one row costs one row. It marks none unless `anywhere` holds."""
    is_soft: bool = False
    """Some zeros may come from a factor that merely is 0, by which one may still differentiate."""


class Cotangent(NamedTuple):
    value: Value
    """While a loop adds to it, it may have a wider dtype than its tensor."""
    mask: Mask | None = None
    """None if all of it is in use."""
    rows: IndexedSlices | None = None
    """A dense value once more, as the rows that it covers, for an optimizer to update."""


Shares = list[Cotangent | None]
"""What a rule gives each input of an op."""


def zero_cotangent(tensor: Tensor) -> Tensor:
    if tensor.spec.depth:
        return LIST_NEW(as_indices(0), dtype=tensor.dtype, depth=tensor.spec.depth)
    return zeros_like(tensor)


def is_dense(share: Cotangent) -> bool:
    parts = (share.value, share.mask and share.mask.elements)
    return not any(isinstance(part, IndexedSlices | Update) for part in parts)


def _as_update(value: IndexedSlices | Update) -> Update:
    if isinstance(value, Update):
        return value
    add = functools.partial(add_rows, indices=value.indices)
    return Update(value.values, add, most_repeats(value.indices))


def _sum_in_order(terms: Sequence[Tensor], run: int = 64) -> Tensor:
    """A long sum is built in runs of one length, so that the compiler expands only one of them."""
    total = terms[0]
    for start in range(1, len(terms), run):
        total = add_n([total, *terms[start : start + run]])
    return total


def plain_sum(tensor: Tensor, values: Sequence[Value]) -> Tensor:
    """The sum in the widest dtype among the values. Sparse ones are added last, each in place."""
    dense = [value for value in values if isinstance(value, Tensor)] or [zero_cotangent(tensor)]
    widest = max((term.dtype for term in dense), key=lambda dtype: dtype.size)
    terms = [in_dtype(term, widest) for term in dense]
    total = functools.reduce(LIST_ADD, terms) if tensor.spec.depth else _sum_in_order(terms)
    for update in (_as_update(value) for value in values if not isinstance(value, Tensor)):
        total = update.add(total, in_dtype(update.part, widest))
    return total


def dense_sum(tensor: Tensor, parts: Sequence[Cotangent]) -> Tensor:
    """The sum of cotangents of `tensor`. Many terms are added in a wider dtype."""
    values = [part.value for part in parts]
    dense = [value for value in values if isinstance(value, Tensor)]
    sparse = [_as_update(value) for value in values if not isinstance(value, Tensor)]
    wide = accumulating_dtype(tensor.dtype, len(dense) + math.fsum(x.repeats for x in sparse))
    is_cheap = len(dense) != 1 or is_cheap_to_cast(tensor)
    is_wide_already = any(term.dtype is not tensor.dtype for term in dense)
    if wide is tensor.dtype or is_wide_already or tensor.spec.depth or not is_cheap:
        return plain_sum(tensor, values)
    first = cast(dense[0], wide) if dense else zeros_like(tensor, wide)
    return cast(plain_sum(tensor, [first, *dense[1:], *sparse]), tensor.dtype)


def is_cheap_to_cast(tensor: Tensor) -> bool:
    """A cast costs the whole tensor, where a loop may pay only for the rows that it adds."""
    is_small = not tensor.spec.depth and (tensor.spec.size or math.inf) <= _LARGEST_CAST_IN_A_LOOP
    return is_small or not open_function(tensor.graph).is_in_loop


def in_dtype(total: Value, dtype: DType) -> Tensor:
    """A dense cotangent, or a list of them, in another dtype."""
    assert isinstance(total, Tensor)
    if total.dtype is dtype:
        return total
    return LIST_CAST(total, dtype=dtype) if total.spec.depth else cast(total, dtype)


def sparse_sum(parts: Sequence[Cotangent], *, in_any_form: bool = False) -> IndexedSlices | None:
    """The sum as rows, if every part is rows. `in_any_form` also takes a dense part's `rows`."""
    forms = [part.rows if in_any_form and part.rows is not None else part.value for part in parts]
    rows = [form for form in forms if isinstance(form, IndexedSlices)]
    if len(rows) < len(parts) or len(rows) == 1:
        return rows[0] if len(parts) == len(rows) else None
    widest = max((part.indices.dtype for part in rows), key=lambda dtype: dtype.size)
    indices = concat([cast(part.indices, widest) for part in rows], 0)
    return IndexedSlices(concat([part.values for part in rows], 0), indices, rows[0].dense_shape)
