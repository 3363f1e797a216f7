"""What the changing shapes of a program's calls have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autodiff.base import dtypes
from autodiff.loops.expressions import Register
from autodiff.loops.memory import Index

Shapes = tuple[Any, ...]
"""The feeds' and then the variables', with False for an uninitialized one."""

_LEAST_THAT_NEVER_BROADCASTS = 2
_LARGEST_NAMED = 1 << 28
_LEAST_BOUND = 1 << 12
_ROOM_TO_GROW = 32
"""A name has a bound, which shows that products of sizes fit in int32, and sizes the threads."""


def _ranks(shapes: Shapes) -> list[int | None]:
    return [None if shape is False else len(shape) for shape in shapes]


def _sizes(shapes: Shapes) -> list[Any]:
    return [size for shape in shapes for size in shape or ()]


class Pattern:
    """Shapes like `example`, with a name for each size that was another in an earlier call. Sizes
    that have always changed together, as `n` and `n + 1` do, share a name."""

    def __init__(self, earlier: Sequence[Shapes], example: Shapes) -> None:
        self.example, self._ranks = example, _ranks(example)
        alike = (shapes for shapes in earlier if _ranks(shapes) == self._ranks)
        columns = list(zip(*map(_sizes, (example, *alike)), strict=True))
        names: dict[tuple[int, ...], Index] = {}
        found: dict[tuple[int, ...], Any] = {}
        for column in sorted(columns):  # So a name stands for the smallest size that shares it.
            changes = tuple(size - column[0] for size in column)
            if not any(changes) or max(column) > _LARGEST_NAMED:
                found[column] = column[0]
                continue
            if changes not in names:
                least = min(_LEAST_THAT_NEVER_BROADCASTS, *column)
                most = max(_LEAST_BOUND, _ROOM_TO_GROW << max(column).bit_length())
                name = Register(dtypes.int64, 1, least, min(most, _LARGEST_NAMED), max(column))
                names[changes] = Index.of(name) - column[0]
            found[column] = names[changes] + column[0]
        self._sizes = [found[column] for column in columns]
        sizes = iter(self._sizes)
        self.shapes: Shapes = tuple(x and tuple(next(sizes) for _ in x) for x in example)

    def admits(self, shapes: Shapes) -> bool:
        if _ranks(shapes) != self._ranks:
            return False
        values: dict[Register, int] = {}
        for size, wanted in zip(_sizes(shapes), self._sizes, strict=True):
            if isinstance(wanted, Index):
                (name,), value = wanted.registers, size - wanted.constant
                is_fit = values.setdefault(name, value) == value
                if not (is_fit and name.least <= value <= (name.most or 0)):
                    return False
            elif size != wanted:
                return False
        return True
