"""The steps from a cell to a view of it. Each can be read through, and most written through."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodiff.base.specs import Array, merge_shapes
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.scattering import tensor_scatter_nd_update
from autodiff.ops.arrays.subscripts import slice_add, slice_update
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.complex_numbers import PAIR, imag, real
from autodiff.ops.base.conversion import as_indices
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.shaping import reshape, shape, squeeze, transpose
from autodiff.tracing.trace import current


class Step:
    is_static = True
    """Whether NumPy can take it, and gives a view."""

    def read(self, whole: Tensor) -> Tensor:
        raise NotImplementedError

    def on_array(self, whole: Array) -> Array:
        raise NotImplementedError

    def put(self, whole: Tensor, part: Tensor) -> Tensor:
        """The whole, with this part of it replaced."""
        raise ValueError("assignment destination is read-only")

    def write(self, whole: Tensor, part: Tensor) -> Tensor:
        """The same for a part that may need broadcasting."""
        return self.put(whole, stretched(part, self.read(whole)))


def stretched(value: Tensor, target: Tensor) -> Tensor:
    """The value as an assignment to the target takes it."""
    if target.spec.is_static and value.spec.shape == target.spec.shape:
        return value
    extra = len(value.shape) - len(target.shape)
    value = squeeze(value, list(range(extra))) if extra > 0 else value
    if value.spec.rank and not (value.spec.is_static and target.spec.is_static):
        current().keep(broadcast_to(_blank(value), shape(target)))
    return with_shape(broadcast_to(value, shape(target)), target.spec.shape)


def _blank(x: Tensor) -> Tensor:
    return broadcast_to(False, shape(x))


def demand_broadcast(*operands: Tensor) -> None:
    """Sizes that only the run knows must fit together, even if nothing uses the result."""
    arrays = [x for x in operands if x.spec.size != 1]
    if len(arrays) > 1 and not all(x.spec.is_static for x in arrays):
        current().keep(functools.reduce(operator.or_, map(_blank, arrays)))


def is_whole_axis(item: Any) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


def holds_tensor(item: Any) -> bool:
    parts = (item.start, item.stop, item.step) if isinstance(item, slice) else (item,)
    return any(isinstance(part, Tensor) for part in parts)


@dataclass
class Subscript(Step):
    key: tuple[Any, ...]
    """An integer or a slice for every axis, which may hold tensors, and None for new axes."""
    lengths: tuple[int | None, ...] | None = None
    """What is known of the result's sizes, which slices with tensors in them do not show."""

    def __post_init__(self) -> None:
        self.is_static = not any(map(holds_tensor, self.key))

    def read(self, whole: Tensor) -> Tensor:
        part = whole if all(map(is_whole_axis, self.key)) else whole[self.key]
        if part is not whole and self._only_reshapes(whole, part):
            return reshape(whole, part.spec.static_shape)
        return with_shape(part, merge_shapes(part.spec.shape, self.lengths))

    def _only_reshapes(self, whole: Tensor, part: Tensor) -> bool:
        """The gradient of a reshape is cheaper than that of a slice."""
        is_forward = all(x.step is None for x in self.key if isinstance(x, slice))
        is_whole = whole.spec.is_static and whole.spec.size == part.spec.size
        return self.is_static and is_forward and is_whole

    def on_array(self, whole: Array) -> Array:
        return whole[(*self.key, ...)]

    def write(self, whole: Tensor, part: Tensor) -> Tensor:
        if all(map(is_whole_axis, self.key)):
            return stretched(part, whole)
        old = self.read(whole)
        return slice_update(whole, self.key, stretched(part, old))

    def add(self, whole: Tensor, part: Tensor) -> Tensor:
        """The gradient passes through an addition, where a write would clear and refill it."""
        return slice_add(whole, self.key, stretched(part, self.read(whole)))

    def then(self, following: Subscript) -> Subscript | None:
        """Both as one, so that `a[i][j] = x` costs an element and not a row."""
        if not all(is_whole_axis(x) or not isinstance(x, slice | None) for x in self.key):
            return None
        pending, key = list(following.key), []
        for item in self.key:
            while pending and pending[0] is None:
                key.append(pending.pop(0))
            key.append(pending.pop(0) if isinstance(item, slice) else item)
        return Subscript((*key, *pending), following.lengths)


@dataclass
class Transpose(Step):
    order: Sequence[int]

    def read(self, whole: Tensor) -> Tensor:
        return transpose(whole, self.order)

    def on_array(self, whole: Array) -> Array:
        return whole.transpose(self.order)

    def put(self, whole: Tensor, part: Tensor) -> Tensor:
        return transpose(part, np.argsort(self.order).tolist())


@dataclass
class Reshape(Step):
    sizes: Sequence[Any]

    def __post_init__(self) -> None:
        self.is_static = not any(map(holds_tensor, self.sizes))

    def read(self, whole: Tensor) -> Tensor:
        return reshape(whole, as_indices(list(self.sizes)))

    def on_array(self, whole: Array) -> Array:
        return whole.reshape(self.sizes)

    def put(self, whole: Tensor, part: Tensor) -> Tensor:
        return with_shape(reshape(part, shape(whole)), whole.spec.shape)


@dataclass
class Part(Step):
    """The real or the imaginary parts of complex numbers."""

    is_imaginary: bool

    def read(self, whole: Tensor) -> Tensor:
        return imag(whole) if self.is_imaginary else real(whole)

    def on_array(self, whole: Array) -> Array:
        return whole.imag if self.is_imaginary else whole.real

    def put(self, whole: Tensor, part: Tensor) -> Tensor:
        return PAIR(real(whole), part) if self.is_imaginary else PAIR(part, imag(whole))


@dataclass
class Picked(Step):
    """Any elements, by their flat positions."""

    positions: Array
    is_static = False

    def read(self, whole: Tensor) -> Tensor:
        return gather(reshape(whole, [-1]), self.positions)

    def put(self, whole: Tensor, part: Tensor) -> Tensor:
        places, flat = self.positions.reshape(-1, 1), reshape(whole, [-1])
        return reshape(tensor_scatter_nd_update(flat, places, reshape(part, [-1])), shape(whole))


@dataclass
class ReadOnly(Step):
    """A view that NumPy does not let one write through, such as a broadcast or a diagonal."""

    of_tensor: Callable[[Tensor], Tensor]
    of_array: Callable[[Array], Array] | None

    def __post_init__(self) -> None:
        self.is_static = self.of_array is not None

    def read(self, whole: Tensor) -> Tensor:
        return self.of_tensor(whole)

    def on_array(self, whole: Array) -> Array:
        assert self.of_array is not None
        return self.of_array(whole)


def written(whole: Tensor, steps: Sequence[Step], part: Tensor) -> Tensor:
    if not steps:
        return stretched(part, whole)
    first, *others = steps
    return first.write(whole, written(first.read(whole), others, part) if others else part)
