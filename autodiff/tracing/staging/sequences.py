"""What a staged `for` can go through: anything with a length, and an item for each index."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from autodiff.tracing.cells import Lost
from autodiff.tracing.errors import Site
from autodiff.tracing.integers import LARGEST
from autodiff.tracing.staging import forms
from autodiff.tracing.staging.rows import Rows, item_form, rows_in
from autodiff.tracing.trace import current
from autodiff.tracing.values import HELD, Scalar, Traced, TracedArray, is_number, is_python_number

LEAST_ITEMS_TO_STACK = 17
"""A shorter list may well hold layers or options, which do better as they are."""


class Indexed(NamedTuple):
    length: Any
    item: Callable[[Any], Any]
    sources: tuple[Any, ...] = ()
    """The lists and the iterators that it reads."""


class Range:
    """A `range` with a traced end."""

    def __init__(self, start: Any, stop: Any, step: int) -> None:
        self.start, self.stop, self.step = start, stop, step

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return range

    def settled(self) -> range:
        return range(self.start, self.stop, self.step)

    def length(self) -> Any:
        distance = self.stop - self.start if self.step > 0 else self.start - self.stop
        return current().apply(max, (distance + (abs(self.step) - 1)) // abs(self.step), 0)

    def item(self, index: Any) -> Any:
        """For an index below the length, which tells more of the item than arithmetic does."""
        value = self.start + index * self.step
        if isinstance(value, Scalar) and value.span:
            start, stop = (
                x.span if isinstance(x, Scalar) else value.span.of_constant(x)
                for x in (self.start, self.stop)
            )
            assert start and stop
            low, high = (start.low, stop.high - 1) if self.step > 0 else (stop.low + 1, start.high)
            return Scalar(
                value.tensor,
                True,
                value.span._replace(low=max(low, value.span.low), high=min(high, value.span.high)),
            )
        return value

    def __iter__(self) -> Iterator[int]:
        return iter(self.settled())

    def __reversed__(self) -> Iterator[int]:
        return reversed(self.settled())

    def __len__(self) -> int:
        return len(self.settled())

    def __getitem__(self, key: Any) -> Any:
        return self.settled()[key]

    def __eq__(self, other: object) -> bool:
        return self.settled() == other

    def __hash__(self) -> int:
        return hash(self.settled())


class Walk:
    """A call of `zip` or one of its kin, which is made only if no staged loop takes its place."""

    def __init__(
        self,
        function: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        start: Callable[[], Iterator[Any]],
    ) -> None:
        self.function, self.args, self.kwargs, self._start = function, args, kwargs, start
        self.begun: Iterator[Any] | Lost | None = None

    def __iter__(self) -> Walk:
        return self

    def __next__(self) -> Any:
        if isinstance(self.begun, Lost):
            self.begun.fail()
        if self.begun is None:
            self.begun = self._start()
        return next(self.begun)


def _zipped(parts: list[Indexed], strict: bool = False) -> Indexed:
    lengths = [part.length for part in parts]
    if strict and len(set(map(operator.index, lengths))) > 1:
        raise ValueError("the lengths differ")
    return Indexed(
        current().apply(min, lengths[0], *lengths), lambda k: tuple(part.item(k) for part in parts)
    )


def _product(parts: list[Indexed], repeat: int = 1) -> Indexed:
    parts = parts * repeat
    lengths = [operator.index(part.length) for part in parts]
    strides = [max(1, math.prod(lengths[axis + 1 :])) for axis in range(len(parts))]
    axes = list(zip(parts, lengths, strides, strict=True))
    return Indexed(
        math.prod(lengths), lambda k: tuple(x.item(k // step % n) for x, n, step in axes)
    )


def _enumerated(parts: list[Indexed], start: Any = 0) -> Indexed:
    return Indexed(parts[0].length, lambda k: (start + k, parts[0].item(k)))


def _reversed(parts: list[Indexed]) -> Indexed:
    backwards = Range(parts[0].length - 1, -1, -1)
    return Indexed(parts[0].length, lambda k: parts[0].item(backwards.item(k)))


def _counted(parts: list[Indexed], start: Any = 0, step: Any = 1) -> Indexed:
    return Indexed(LARGEST // 2**10, lambda k: start + k * step)


WALKS: dict[Any, tuple[int | None, Callable[..., Indexed]]] = {
    zip: (None, _zipped),
    enumerate: (1, _enumerated),
    reversed: (1, _reversed),
    itertools.product: (None, _product),
    itertools.count: (0, _counted),
}
"""For each function, how many of its arguments are sequences, and what it makes of them."""


def indexed(items: Any, site: Site) -> Indexed | None:
    kind = type(items)
    if kind is range and max(abs(items.start), abs(items.stop)) < LARGEST // 4:
        return Indexed(len(items), Range(items.start, items.stop, items.step).item)
    if kind is Range:
        return Indexed(items.length(), items.item)
    if kind is TracedArray and items.ndim and items.dtype in HELD:
        return Indexed(items.shape[0], items.__getitem__)
    if kind in (list, tuple) and (rows := rows_in(items) or stacked(items, site)):
        return Indexed(rows.length(), rows.at, (items,))
    if kind is not Walk or items.begun is not None or current().is_older(items):
        return None
    count, combine = WALKS[items.function]
    given = items.args[:count]
    parts = list(filter(None, (indexed(x, site) for x in given)))
    if len(parts) < len(given) or not (
        parts or all(map(_is_integer, [*items.args, *items.kwargs.values()]))
    ):
        return None
    whole = combine(parts, *items.args[len(given) :], **items.kwargs)
    return whole._replace(sources=(items, *(x for part in parts for x in part.sources)))


def _is_integer(value: Any) -> bool:
    return is_python_number(value) and isinstance(value, int)


def stacked(items: Any, site: Site, least: int = LEAST_ITEMS_TO_STACK) -> Rows | None:
    """The items of a long list, if they are all alike."""
    if len(items) < least or len({x.__class__ for x in items}) > 1:
        return None
    if all(is_number(x) and not isinstance(x, Traced) for x in items):
        return Rows.of(
            list(items), forms.Number(np.asarray(items[0]).dtype, is_python_number(items[0])), site
        )
    item = item_form(None, list(items))
    return None if isinstance(item, forms.Gone) else Rows.of(list(items), item, site)
