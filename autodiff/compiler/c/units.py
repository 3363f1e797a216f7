"""Deals a long C file out into several that compile at the same time, and link into one library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_LEAST_COST = 3000
"""A compiler takes as long to start as to compile this much."""


class Part(NamedTuple):
    """A piece of a C file."""

    text: str
    declaration: str | None = None
    """What the other units need, if only one has the text. With None, all have it."""
    cost: int = 0
    """The characters to compile, with those of what is inlined."""


def whole(parts: Sequence[Part]) -> str:
    return "\n".join(part.text for part in parts)


def split_into_units(parts: Sequence[Part], most: int) -> list[str]:
    costs = {k: part.cost for k, part in enumerate(parts) if part.declaration is not None}
    loads = [0] * min(most, len(costs), sum(costs.values()) // _LEAST_COST)
    if len(loads) < 2:
        return [whole(parts)]
    owners = {}
    for position in sorted(costs, key=costs.__getitem__, reverse=True):
        owners[position] = loads.index(min(loads))
        loads[owners[position]] += costs[position]

    def unit(number: int) -> str:
        texts = (
            p.text if owners.get(k, number) == number else p.declaration
            for k, p in enumerate(parts)
        )
        return "\n".join(["#define INTERNAL", *filter(None, texts)])

    return list(map(unit, range(len(loads))))
