"""Cuts a long C file into several that compile at the same time, and link into the same library."""

from __future__ import annotations

import re

_DEFINITION = re.compile(r"^((?:EXPORT|KERNEL|PART|SELDOM|TASK) [^{};]*) \{\n.*?^\}\n", re.M | re.S)
_LEAST_COST = 3000
"""A compiler takes as long to start as to compile this much."""


def _cost(definition: str) -> int:
    """Characters, and more for what expands: unrolled kernels, and the inlined vector functions."""
    inlined = len(re.findall(r"vector_|logistic|sech_", definition))
    return len(definition) * (2 if definition.startswith("KERNEL") else 1) + 800 * inlined


def split_into_units(source: str, most: int) -> list[str]:
    """Each unit defines some of the functions that are never inlined, and declares the others."""
    costs = {match.start(): _cost(match[0]) for match in _DEFINITION.finditer(source)}
    loads = [0] * min(most, sum(costs.values()) // _LEAST_COST)
    if len(loads) < 2:
        return [source]
    owners = {}
    for start in sorted(costs, key=costs.__getitem__, reverse=True):
        owners[start] = loads.index(min(loads))
        loads[owners[start]] += costs[start]

    def unit(number: int) -> str:
        text = _DEFINITION.sub(
            lambda m: m[0] if owners[m.start()] == number else m[1] + ";\n", source
        )
        return "#define INTERNAL\n" + text

    return [unit(number) for number in sorted(set(owners.values()))]
