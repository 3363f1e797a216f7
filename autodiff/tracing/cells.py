"""A cell is the memory behind an array and all its views. It holds their current elements.

A write replaces what the cell holds, so the graph stays pure. Where only a run could tell whether
two arrays share memory, their cells are *kin*: a write to one leaves the other `Lost`. That costs
nothing unless the other is read again, which it seldom is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.graph.building import at_top
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.sources import fill
from autodiff.tracing.errors import Restart, Site
from autodiff.tracing.trace import current

Strides = tuple[int, ...] | None
"""In elements. Empty for NumPy's C order, and None where the layout is not known."""

OVERLAP = "overlap"
Doubt = Site | str
"""Why two cells may be one: a staged construct, `OVERLAP`, or the name of a function."""

_LEAST_SIZE_TO_FILL = 16


class Lost(NamedTuple):
    """Stands for a value that the trace has not followed."""

    doubt: Doubt

    def fail(self) -> NoReturn:
        trace = current()
        if isinstance(self.doubt, Site):
            trace.unstage(self.doubt, "it leaves a value or an alias that differs among runs")
        if self.doubt == OVERLAP and not (trace.caution.merges_overlaps or trace.has_acted):
            trace.caution.merges_overlaps = True
            raise Restart
        trace.refuse(
            f"This array may share memory, through {self.doubt}, with one that has been written "
            "to. Make one of the two a .copy()."
        )


def strides_of(array: Array) -> Strides:
    if array.flags.c_contiguous:
        return ()
    is_whole = all(stride % array.itemsize == 0 for stride in array.strides)
    return tuple(stride // array.itemsize for stride in array.strides) if is_whole else None


def constant_of(array: Array) -> Tensor:
    """A tensor with the elements that the array has now."""
    trace = current()
    if array.dtype.kind not in "biufc" or not any(array.dtype == x.numpy for x in dtypes.ALL):
        raise TypeError(f"traced arrays cannot hold {array.dtype}")
    own = np.array(array, order="C")
    if own.size < _LEAST_SIZE_TO_FILL or own.tobytes() != own.flat[:1].tobytes() * own.size:
        return trace.constant(own)
    with at_top(trace.graph):
        return fill(own.shape, own.flat[0])


class Cell:
    """It holds a NumPy array for as long as its elements are the same in every call."""

    name = ""
    """The first variable to hold it, if a picture wants to know."""

    def __init__(self, content: Array | Tensor, strides: Strides) -> None:
        self.content: Array | Tensor | Lost = content
        self.strides = () if strides is None and len(content.shape) < 2 else strides
        self.dtype: np.dtype[Any] = (
            content.dtype.numpy if isinstance(content, Tensor) else content.dtype
        )
        self.scope = current().scope
        self.kin: dict[Cell, Doubt] = {}
        self.frozen: Doubt | None = None
        """Why it may not be written to: something holds it that would not see the change."""
        self._constant: tuple[bytes, Tensor] | None = None

    def get(self) -> Array | Tensor | Lost:
        return self.content

    def set(self, value: Array | Tensor | Lost) -> None:
        self.content = value

    def read(self) -> Array | Tensor:
        if isinstance(self.content, Lost):
            self.content.fail()
        return self.content

    def tensor(self) -> Tensor:
        content = self.read()
        if isinstance(content, Tensor):
            return content
        if self._constant is None or self._constant[0] != content.tobytes():
            self._constant = content.tobytes(), constant_of(content)
        return self._constant[1]

    @property
    def is_free(self) -> bool:
        """Whether NumPy may change its array in place, with nothing to undo and no one to tell."""
        return self.scope is current().scope and self.frozen is None and not any(self.living_kin())

    def living_kin(self) -> Iterator[Cell]:
        return (cell for cell in self.kin if cell.scope.is_open)

    def write(self, content: Tensor) -> None:
        current().check([content])
        for cell in (self, *self.living_kin()):
            if cell.frozen is not None:
                Lost(cell.frozen).fail()
        for cell in self.living_kin():
            cell.replace(Lost(self.kin[cell]))
        self.replace(content)

    def replace(self, content: Array | Tensor | Lost) -> None:
        trace = current()
        if self.scope is not trace.scope:
            trace.note(self)
        self.content = content

    def relate(self, others: Iterable[Cell], doubt: Doubt) -> None:
        for other in others:
            if other is not self:
                self.kin[other] = other.kin[self] = doubt

    def family(self) -> list[Cell]:
        """All that may be the same memory."""
        return [self, *self.living_kin()]
