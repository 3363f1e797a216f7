"""What is known of a traced Python integer. It spares checks, and gives `a[i : i + 3]` its size."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

LARGEST = 2**62
"""A traced Python integer stays this near 0. Past that a run fails, and Python computes it."""


class Span(NamedTuple):
    low: int
    high: int
    terms: frozenset[tuple[int, int]] = frozenset()
    """With `offset`, the integer as a sum: the ids of some tensors, and their factors."""
    offset: int = 0

    @classmethod
    def of_constant(cls, value: int) -> Span:
        return cls(value, value, frozenset(), value)

    @classmethod
    def of_unknown(cls, tensor: object, low: int = -LARGEST, high: int = LARGEST) -> Span:
        return cls(low, high, frozenset([(id(tensor), 1)]))

    def plus(self, other: Span) -> Span:
        factors = Counter(dict(self.terms))
        factors.update(dict(other.terms))
        terms, offset = frozenset(x for x in factors.items() if x[1]), self.offset + other.offset
        if not terms:
            return Span.of_constant(offset)
        return Span(self.low + other.low, self.high + other.high, terms, offset)

    def times(self, factor: int) -> Span:
        low, high = sorted([self.low * factor, self.high * factor])
        terms = frozenset((key, own * factor) for key, own in self.terms if factor)
        return Span(low, high, terms, self.offset * factor)

    def is_within(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high
