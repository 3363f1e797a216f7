"""Sparsity rules for the ops on lists, which keep each item's pattern under its index."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.specs import Spec
from autodiff.graph.op_types import OpType
from autodiff.ops.lists import cotangent_lists, lists, ragged_lists
from autodiff.transforms.constants import Value
from autodiff.transforms.facts import Elements, Fact, Items, fitted, joined
from autodiff.transforms.patterns import empty, has_elements, row_count, rows_between, stacked


class Integers(NamedTuple):
    spec: Spec
    value: Value

    def places(self) -> list[int | None] | None:
        """The elements, with None for each unknown one, if their number is known."""
        if self.value is not None:
            return list(np.ravel(self.value).tolist())
        return [None] * self.spec.least_size if self.spec.is_static else None


ListRule = Callable[..., Fact | None]
"""From the result's spec, a fact for each float input and `Integers` for each other one, to the
result's fact. It gives None where it cannot tell."""

LIST_RULES: dict[OpType, ListRule] = {}


def _rule_of(*definitions: OpType) -> Callable[[ListRule], ListRule]:
    def register(rule: ListRule) -> ListRule:
        LIST_RULES.update(dict.fromkeys(definitions, rule))
        return rule

    return register


def _item(items: Items, index: int | None, spec: Spec) -> Any:
    named = items.at.values() if index is None else [items.at.get(index)]
    found = joined([*named, items.anywhere])
    if found is None and spec.depth:
        return Items({})
    if found is None:
        return Elements(None, spec, np.zeros(spec.static_shape, bool) if spec.is_static else None)
    return fitted(found, spec) if isinstance(found, Elements) else found


def _row_spec(items: Items, rows: Spec) -> Spec:
    """That of each of the rows, which an item may tell."""
    spec = rows.like(None if rows.shape is None else rows.shape[1:])
    first = next(iter(items.at.values()), items.anywhere)
    return first.spec if isinstance(first, Elements) and not spec.is_static else spec


def _concatenated(parts: Sequence[Elements], spec: Spec) -> Elements | None:
    """A tensor whose elements are those of one part after those of another."""
    sizes = [part.spec.size for part in parts]
    if not parts or None in sizes or sum(part.spec.least_size for part in parts) != spec.size:
        return None
    masks = [np.ones(x.spec.least_size, bool) if x.support is None else x.support for x in parts]
    support = np.concatenate(masks, axis=None).reshape(spec.static_shape)
    width = next((part.pattern.shape[1] for part in parts if part.pattern is not None), None)
    if width is None:
        return Elements(None, spec, support)
    rows = [empty(row_count(x.spec), width) if x.pattern is None else x.pattern for x in parts]
    return Elements(stacked(rows), spec, support)


def _rows_of(whole: Elements, start: int, stop: int, shape: tuple[int, ...]) -> Elements:
    size = int(np.prod(whole.spec.static_shape[1:]))
    pattern, support = whole.pattern, whole.support
    return Elements(
        None if pattern is None else rows_between(pattern, start * size, stop * size),
        whole.spec.like(shape),
        None if support is None else support[start:stop].reshape(shape),
    )


def _gathered(result: Spec, items: Items, indices: Sequence[int | None]) -> Fact | None:
    spec = _row_spec(items, result)
    if spec.shape is None:
        return None
    found = {k: _item(items, k, spec) for k in set(indices)}
    return _concatenated([found[k] for k in indices], spec.like((len(indices), *spec.shape)))


@_rule_of(
    lists.LIST_READ,
    lists.HISTORY_READ,
    cotangent_lists.LIST_READ_OR_ZEROS,
    cotangent_lists.LIST_READ_OR_EMPTY,
)
def _read(
    result: Spec, items: Items, indices: Integers, shape: Integers | None = None
) -> Fact | None:
    if shape is not None and shape.value is not None:
        result = result.like(tuple(shape.value.tolist()))
    if indices.spec.rank == 0:
        found: Fact = _item(items, None if indices.value is None else int(indices.value), result)
        return found
    return _gathered(result, items, places) if (places := indices.places()) else None


@_rule_of(lists.LIST_STACK)
def _stack(result: Spec, items: Items) -> Fact | None:
    length = (result.shape and result.shape[0]) or items.length
    return _gathered(result, items, range(length)) if length else None


def _placed(rows: Fact, indices: Integers) -> list[tuple[int | None, Fact]] | None:
    """What a write puts at each index."""
    if indices.spec.rank == 0:
        return [(None if indices.value is None else int(indices.value), rows)]
    places = indices.places()
    if places is None or not isinstance(rows, Elements) or not has_elements(rows.spec):
        return None
    if rows.spec.static_shape[:1] != (len(places),):
        return None
    shape = rows.spec.static_shape[1:]
    return [(index, _rows_of(rows, k, k + 1, shape)) for k, index in enumerate(places)]


def _put(items: Items, placed: Sequence[tuple[int | None, Fact]], *, adds: bool) -> Items:
    at, length = dict(items.at), items.length
    for index, item in placed:
        length = None if index is None or length is None else max(length, index + 1)
        if index is not None:
            at[index] = (adds and joined([at.get(index), item])) or item
    return Items(at, joined([items.anywhere, *(x for k, x in placed if k is None)]), length)


@_rule_of(lists.LIST_WRITE)
def _write(result: Spec, items: Items, rows: Fact, indices: Integers) -> Fact | None:
    placed = _placed(rows, indices)
    return None if placed is None else _put(items, placed, adds=False)


@_rule_of(cotangent_lists.LIST_ADD_AT)
def _add_at(result: Spec, items: Items, rows: Fact, indices: Integers) -> Fact | None:
    placed = _placed(rows, indices)
    return None if placed is None else _put(items, placed, adds=True)


@_rule_of(cotangent_lists.LIST_CLEAR)
def _clear(result: Spec, items: Items, indices: Integers) -> Fact:
    at = dict(items.at)
    for index in indices.places() or ():
        if index is not None:
            at.pop(index, None)
    return items._replace(at=at)


@_rule_of(cotangent_lists.LIST_ADD, cotangent_lists.LIST_CAST)
def _sum(result: Spec, *terms: Items) -> Fact | None:
    return joined(terms)


@_rule_of(ragged_lists.LIST_CONCAT)
def _concat(result: Spec, items: Items) -> Fact | None:
    parts = [_item(items, k, result.like(None)) for k in range(items.length or 0)]
    if not parts or not all(part.spec.is_static and part.spec.rank for part in parts):
        return None
    shapes = [part.spec.static_shape for part in parts]
    return _concatenated(parts, result.like((sum(shape[0] for shape in shapes), *shapes[0][1:])))


@_rule_of(ragged_lists.LIST_CONCAT_OR_ZEROS)
def _concat_or_zeros(result: Spec, items: Items, lengths: Integers, _: Integers) -> Fact | None:
    if lengths.value is None or not result.is_static:
        return None
    shapes = [(count, *result.static_shape[1:]) for count in lengths.value.tolist()]
    return _concatenated([_item(items, k, result.like(x)) for k, x in enumerate(shapes)], result)


@_rule_of(ragged_lists.LIST_SPLIT)
def _split(result: Spec, items: Items, rows: Elements, lengths: Integers) -> Fact | None:
    counts = lengths.value
    if counts is None or not has_elements(rows.spec) or (counts < 0).any():
        return None
    height, *sizes = rows.spec.static_shape
    if counts.sum() != height:
        return None
    bounds = zip(np.cumsum(counts).tolist(), counts.tolist(), strict=True)
    blocks = [_rows_of(rows, end - count, end, (count, *sizes)) for end, count in bounds]
    return _put(items, list(enumerate(blocks)), adds=False)
