"""Grids: the inputs and results of a primitive's native form.

A native form returns a `Lazy` grid where it can, which says how to compute the element at an
index. The compiler fuses by leaving such a grid unstored until another op asks for its elements.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Literal, Number, Register
from autodiff.loops.memory import (
    Address,
    Buffer,
    Element,
    Index,
    ListSlot,
    Place,
    Size,
    Storage,
    as_size,
    flat_index,
    most,
)


@dataclass(eq=False)
class Grid:
    """A value in native code. `grid[place]` is an element.

    Only for an op that takes `any_size` may a size be an `Index`, which cannot be compared by `<`.
    """

    spec: Spec

    reads: frozenset[Storage] = frozenset()
    """The storage that must stay as it is for as long as the grid is used."""
    cost: int = 0
    """The length of the chain of arithmetic behind each element."""

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.spec.static_shape

    @property
    def size(self) -> Any:
        return size_of(self.shape)

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    def __getitem__(self, place: Place) -> Number:
        raise TypeError(f"a {self.spec} has no elements of its own")

    def broadcast(self, place: Place) -> Number:
        """The element that broadcasting puts at a place of a larger shape."""
        own = place[len(place) - len(self.shape) :]
        return self[[0 if size == 1 else i for i, size in zip(own, self.shape, strict=True)]]


class Stored(Grid):
    """Elements in row-major order in a buffer, or one element in a register."""

    def __init__(self, spec: Spec, storage: Register | Buffer, start: Index | None = None) -> None:
        super().__init__(spec, frozenset([storage]))
        self.storage = storage
        self.start = start or Index()

    def __getitem__(self, place: Place) -> Register | Element:
        if isinstance(self.storage, Register):
            return self.storage
        return Element(self.storage, self.start + flat_index(place, self.shape))

    def address(self, offset: Size = 0) -> Address:
        assert isinstance(self.storage, Buffer)
        return Address(self.storage, self.start + offset)

    def viewed(self, spec: Spec, offset: Size = 0) -> Stored:
        """The same memory, from `offset` on, under another shape."""
        view = Stored(spec, self.storage, self.start + offset)
        view.reads = self.reads
        return view


class Lazy(Grid):
    def __init__(self, spec: Spec, element: Callable[[Place], Number], *sources: Grid) -> None:
        reads = frozenset[Storage]().union(*(source.reads for source in sources))
        super().__init__(spec, reads, max((source.cost for source in sources), default=0))
        self.element = element
        self.height: int = 1 + max((getattr(s, "height", 0) for s in sources), default=0)

    def __getitem__(self, place: Place) -> Number:
        return self.element(place)


class Listed(Grid):
    """A list, held in a slot."""

    def __init__(self, spec: Spec, slot: ListSlot) -> None:
        super().__init__(spec, frozenset([slot]))
        self.slot = slot

    @property
    def is_ragged(self) -> bool:
        """Whether each element is stored with sizes of its own."""
        return None in (self.spec.shape or ())


class Attempt(NamedTuple):
    """From a native form that takes only some cases. The NumPy form fills in the others."""

    results: Sequence[Stored]
    is_done: Number


class Layout(NamedTuple):
    start: Address
    strides: tuple[Size, ...]
    """In elements, and 0 for an axis of size 1."""


def size_of(shape: Sequence[Any]) -> Any:
    return as_size(math.prod(shape))


def row_major(shape: Sequence[Size]) -> tuple[Any, ...]:
    return tuple(size_of(shape[k + 1 :]) if most(n) > 1 else 0 for k, n in enumerate(shape))


def uniform(spec: Spec, value: Any) -> Lazy:
    """A grid of one number."""
    return Lazy(spec, lambda _: Literal(value, spec.dtype))
