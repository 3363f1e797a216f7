"""Deals a long C file out into several that compile at the same time, and link into one library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_LEAST_COST = 3000
"""A compiler takes as long to start as to compile this much."""
_MOST_COST = 100_000
"""About a second, at most."""


class Part(NamedTuple):
    """A piece of a C file."""

    text: str
    declaration: str | None = None
    """What the other units need, if only one has the text. With None, all have it."""
    cost: int = 0
    """The characters to compile, with those of what is inlined."""
    is_fixed: bool = False
    """It belongs to the run-time library, which is the same for many programs."""


def whole(parts: Sequence[Part]) -> str:
    return "\n".join(part.text for part in parts)


def fixed_unit(parts: Sequence[Part]) -> str:
    return whole([part for part in parts if part.is_fixed])


def split_into_units(parts: Sequence[Part], at_once: int) -> list[str]:
    """The units besides the fixed one, of which so many compile at the same time."""
    own = {k: p for k, p in enumerate(parts) if p.declaration is not None and not p.is_fixed}
    total = sum(part.cost for part in own.values())
    most = at_once * (1 + total // (at_once * _MOST_COST))
    loads = [0] * max(1, min(most, len(own), total // _LEAST_COST))
    owners = {}
    for position in sorted(own, key=lambda k: -own[k].cost):
        owners[position] = loads.index(min(loads))
        loads[owners[position]] += own[position].cost

    def unit(number: int) -> str:
        texts = (
            p.text if p.declaration is None or owners.get(k) == number else p.declaration
            for k, p in enumerate(parts)
        )
        return "\n".join(filter(None, texts))

    return list(map(unit, range(len(loads))))
