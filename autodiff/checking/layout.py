"""Tensors as one long vector of real numbers, in which a complex element takes two places.

A gradient is d/dx + i d/dy. So in this form its product with a step is the change that it claims,
whether the function is holomorphic or not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.real_views import complex_numbers, count_of_reals, flat_reals
from autodiff.base.specs import Array

_PARTS = "real", "imag"


class Place(NamedTuple):
    tensor: int
    element: tuple[int, ...]
    part: str | None
    """Of a complex element."""


class Layout:
    """The places of some tensors' elements in the vector."""

    def __init__(self, names: Sequence[str], arrays: Sequence[Any]) -> None:
        self.names, self.shapes = list(names), list(map(np.shape, arrays))
        self._is_complex = list(map(np.iscomplexobj, arrays))
        self._starts = np.cumsum([0, *map(count_of_reals, arrays)])

    def _stretches(self, vector: Array) -> list[Array]:
        return np.split(vector, self._starts[1:-1])

    def split(self, vector: Array) -> list[Array]:
        triples = zip(self._stretches(vector), self.shapes, self._is_complex, strict=False)
        return [
            (complex_numbers(part) if is_complex else part).reshape(shape)
            for part, shape, is_complex in triples
        ]

    def zeros(self, tensor: int) -> Array:
        return np.zeros(self.shapes[tensor], complex if self._is_complex[tensor] else float)

    def sizes(self, vector: Array) -> Array:
        """For each place, the modulus of its element, since both parts are rounded alike."""
        pairs = zip(self.split(vector), self._is_complex, strict=True)
        return joined(np.repeat(np.abs(x), 2 if is_complex else 1) for x, is_complex in pairs)

    def spread(self, summary: Callable[[Array], Any], vector: Array) -> Array:
        """For each place, the summary of all those of its tensor."""
        return joined(np.full(part.size, summary(part)) for part in self._stretches(vector))

    def locate(self, position: int) -> Place:
        k = int(np.searchsorted(self._starts, position, side="right")) - 1
        offset, part = int(position - self._starts[k]), None
        if self._is_complex[k]:
            offset, part = offset // 2, _PARTS[offset % 2]
        return Place(k, tuple(map(int, np.unravel_index(offset, self.shapes[k]))), part)

    def describe(self, position: int) -> str:
        k, index, part = self.locate(position)
        return describe_element(self.names[k], index, part)


def describe_element(name: str, index: tuple[int, ...], part: str | None) -> str:
    element = f"{name}{list(index) or ''}"
    return f"{part}({element})" if part else element


def joined(arrays: Iterable[Any]) -> Array:
    return concatenated(map(flat_reals, arrays))


def concatenated(arrays: Iterable[Any]) -> Array:
    """Complex numbers stay whole."""
    return np.concatenate([np.zeros(0), *map(np.ravel, arrays)])
