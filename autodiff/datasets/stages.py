"""A dataset as an initialized iterator holds it: stages with the values of their arguments.

A stage begins passes, which give tickets (see `cursors`), and turns tickets into elements. Stages
are objects and not closures, since a compiled function is pickled with its iterators' positions.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from autodiff.base.errors import OutOfRangeError
from autodiff.base.specs import Array, Sizes, describe_shape
from autodiff.datasets import cursors
from autodiff.datasets.cursors import Cursor, Element


def _integer(value: Array, what: str, least: int | None = None) -> int:
    if value.ndim:
        raise ValueError(f"{what} must be a scalar, not of shape {value.shape}")
    if least is not None and value < least:
        raise ValueError(f"{what} must be at least {least}, not {value}")
    return int(value)


class Stage:
    """Unless a subclass says otherwise, a ticket is the element itself."""

    def begin(self) -> Cursor:
        raise NotImplementedError

    def element(self, ticket: Any) -> Element:
        element: Element = ticket
        return element

    def stacked(self, tickets: Array) -> Element:
        return list(map(_stack, zip(*map(self.element, tickets), strict=True)))


def _stack(arrays: Sequence[Array]) -> Array:
    for array in arrays:
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"cannot batch elements of the shapes {arrays[0].shape} and {array.shape}; "
                "use padded_batch"
            )
    return np.stack(arrays) if arrays[0].dtype == object else np.array(arrays)


class Elements:
    """A Python iterator over one pass."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._cursor = stage, stage.begin()

    def __iter__(self) -> Elements:
        return self

    def __next__(self) -> Element:
        tickets = self._cursor.read(1)
        if not len(tickets):
            raise StopIteration
        return self._stage.element(tickets[0])


def _boxing(elements: Iterator[Element]) -> Cursor:
    return cursors.Computing(partial(next, elements, None))


class Rows(Stage):
    def __init__(self, *arrays: Array) -> None:
        if len({x.shape[:1] for x in arrays}) > 1 or not arrays[0].ndim:
            shapes = ", ".join(str(x.shape) for x in arrays)
            raise ValueError(f"slicing needs tensors with the same first axis, not shapes {shapes}")
        self._arrays = arrays

    def begin(self) -> Cursor:
        return cursors.Counting(len(self._arrays[0]))

    def element(self, ticket: Any) -> Element:
        return [x[ticket, ...] for x in self._arrays]

    def stacked(self, tickets: Array) -> Element:
        return [x[tickets] for x in self._arrays]


def single(*arrays: Array) -> Stage:
    return Rows(*(x[np.newaxis] for x in arrays))


class Range(Stage):
    def __init__(self, dtype: np.dtype[Any], start: Array, stop: Array, step: Array) -> None:
        self._dtype, self._start = dtype, _integer(start, "the start of range")
        self._step = _integer(step, "the step of range")
        if not self._step:
            raise ValueError("the step of range must not be 0")
        self._count = max(0, -((self._start - _integer(stop, "the stop of range")) // self._step))
        ends = self._start, self._start + (self._count - 1) * self._step
        if self._count and dtype.kind in "iu" and np.array(ends).astype(dtype).tolist() != [*ends]:
            raise ValueError(f"{dtype} cannot hold the range from {ends[0]} to {ends[1]}")

    def begin(self) -> Cursor:
        return cursors.Counting(self._count)

    def element(self, ticket: Any) -> Element:
        return self.stacked(ticket)

    def stacked(self, tickets: Array) -> Element:
        return [np.asarray(self._start + self._step * tickets, self._dtype)]


class Generated(Stage):
    def __init__(self, generate: Callable[..., Iterator[Element]], *arguments: Array) -> None:
        self._generate, self._arguments = generate, arguments

    def begin(self) -> Cursor:
        return _boxing(self._generate(*self._arguments))


class Zip(Stage):
    def __init__(self, *sources: Stage) -> None:
        self._sources = sources

    def begin(self) -> Cursor:
        return cursors.Zipping([source.begin() for source in self._sources])

    def element(self, ticket: Any) -> Element:
        return [x for k, source in enumerate(self._sources) for x in source.element(ticket[k])]

    def stacked(self, tickets: Array) -> Element:
        sources = enumerate(self._sources)
        return [x for k, source in sources for x in source.stacked(tickets[str(k)])]


class Concatenate(Stage):
    def __init__(self, *sources: Stage) -> None:
        self._sources = sources

    def begin(self) -> Cursor:
        return _boxing(itertools.chain(*map(Elements, self._sources)))


class Map(Stage):
    def __init__(self, source: Stage, function: Callable[[Element], Element], *captures: Array):
        self._source, self._function, self._captures = source, function, captures

    def begin(self) -> Cursor:
        return cursors.Computing(partial(self._mapped, Elements(self._source)))

    def _mapped(self, elements: Elements) -> Element | None:
        element = next(elements, None)
        try:
            return element and self._function([*element, *self._captures])
        except OutOfRangeError:
            return None  # As in TensorFlow 1, that is how a function ends the pass.


class Batch(Stage):
    def __init__(self, source: Stage, size: Array, drop_remainder: Array) -> None:
        self._source, self._size = source, _integer(size, "batch_size", 1)
        self._least = self._size if _integer(drop_remainder, "drop_remainder") else 1

    def begin(self) -> Cursor:
        return cursors.Computing(partial(self._batch, self._source.begin()))

    def _batch(self, cursor: Cursor) -> Element | None:
        tickets = cursors.read_fully(cursor, self._size)
        return self._joined(tickets) if len(tickets) >= self._least else None

    def _joined(self, tickets: Array) -> Element:
        return self._source.stacked(tickets)


class PaddedBatch(Batch):
    def __init__(
        self, source: Stage, shapes: Sequence[Sizes], size: Array, drop: Array, *fillers: Array
    ) -> None:
        super().__init__(source, size, drop)
        self._shapes, self._fillers = shapes, fillers

    def _joined(self, tickets: Array) -> Element:
        columns = zip(*map(self._source.element, tickets), strict=True)
        return list(map(_padded, columns, self._shapes, self._fillers))


def _padded(arrays: Sequence[Array], shape: Sizes, filler: Array) -> Array:
    for x in arrays:
        if x.ndim != len(shape) or any(
            most is not None and size > most for size, most in zip(x.shape, shape, strict=True)
        ):
            raise ValueError(f"cannot pad the shape {x.shape} to {describe_shape(shape)}")
    sizes = [max(x.shape[k] for x in arrays) if n is None else n for k, n in enumerate(shape)]
    batch = np.full([len(arrays), *sizes], filler.item(), filler.dtype)
    for k, x in enumerate(arrays):
        corner: Any = (k, *map(slice, x.shape), ...)
        batch[corner] = x
    return batch


class Cache(Stage):
    """Keeps the elements of the first pass that is read to its end."""

    def __init__(self, source: Stage) -> None:
        self._source = source
        self._kept: list[Element] | None = None

    def begin(self) -> Cursor:
        if self._kept is None:
            return cursors.Computing(partial(self._recorded, Elements(self._source), []))
        return _boxing(iter(self._kept))

    def _recorded(self, elements: Elements, seen: list[Element]) -> Element | None:
        if (element := next(elements, None)) is None:
            self._kept = seen
        else:
            seen.append(element)
        return element


class _Choice(Stage):
    """Only chooses and orders the tickets of its source."""

    _source: Stage

    def element(self, ticket: Any) -> Element:
        return self._source.element(ticket)

    def stacked(self, tickets: Array) -> Element:
        return self._source.stacked(tickets)


class Filter(_Choice):
    def __init__(self, source: Stage, predicate: Callable[[Element], Element], *captures: Array):
        self._source, self._predicate, self._captures = source, predicate, captures

    def begin(self) -> Cursor:
        return cursors.Filtering(self._source.begin(), self._keeps)

    def _keeps(self, ticket: Any) -> bool:
        (verdict,) = self._predicate([*self.element(ticket), *self._captures])
        return bool(_integer(verdict, "the result of filter's predicate"))


class Repeat(_Choice):
    def __init__(self, source: Stage, count: Array) -> None:
        self._source, self._count = source, _integer(count, "the count of repeat")

    def begin(self) -> Cursor:
        return cursors.Repeating(self._source.begin, self._count)


class Slice(_Choice):
    def __init__(self, source: Stage, first: int, count: int | None, step: int = 1) -> None:
        self._source, self._bounds = source, (first, count, step)

    def begin(self) -> Cursor:
        return cursors.Slicing(self._source.begin(), *self._bounds)


def take(source: Stage, count: Array) -> Stage:
    number = _integer(count, "the count of take")
    return source if number < 0 else Slice(source, 0, number)


def skip(source: Stage, count: Array) -> Stage:
    number = _integer(count, "the count of skip")
    return Slice(source, 0, 0) if number < 0 else Slice(source, number, None)


def shard(source: Stage, num_shards: Array, index: Array) -> Stage:
    step, first = _integer(num_shards, "num_shards", 1), _integer(index, "the index of shard", 0)
    if first >= step:
        raise ValueError(f"the index of shard must be below num_shards, {step}, not {first}")
    return Slice(source, first, None, step)


class Shuffle(_Choice):
    def __init__(self, source: Stage, reshuffles: bool, size: Array, *seeds: Array) -> None:
        self._source, self._reshuffles = source, reshuffles
        self._size = _integer(size, "the buffer_size of shuffle", 1)
        numbers = [_integer(seed, "the seed of shuffle") % 2**64 for seed in seeds]
        self._entropy = np.random.SeedSequence(numbers or None).entropy
        self._passes = 0

    def begin(self) -> Cursor:
        if self._reshuffles:
            self._passes += 1
        seeds = np.random.SeedSequence(self._entropy, spawn_key=[self._passes])
        return cursors.Shuffling(self._source.begin(), self._size, np.random.default_rng(seeds))
