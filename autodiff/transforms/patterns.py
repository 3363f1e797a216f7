"""A pattern says which elements of x each element of a tensor may depend on.

It is a sparse boolean matrix with a row for each element, in row-major order, and a column for each
element of x. A tensor of unknown size, or a list, has one row that stands for all its elements.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from autodiff.base.specs import Array, Spec
from autodiff.graph.tensor import Tensor

Pattern = Any
"""A `scipy.sparse.csr_array` of booleans. SciPy is imported on first use."""

MOST_ENTRIES = 200_000_000


class TooDense(Exception):
    """A pattern would not fit in memory."""


def has_elements(spec: Spec) -> bool:
    """Whether such a tensor's pattern has a row for each element."""
    return spec.is_static and not spec.depth


def row_count(spec: Spec) -> int:
    return spec.least_size if has_elements(spec) else 1


def numbered(tensor: Tensor) -> Array:
    """Each element's row, in the tensor's shape."""
    return np.arange(row_count(tensor.spec)).reshape(tensor.spec.static_shape)


def from_pairs(rows: Array, columns: Array, shape: tuple[int, int]) -> Pattern:
    """True at each pair of a row and a column, which broadcast."""
    import scipy.sparse

    check_count(np.broadcast(rows, columns).size)
    rows, columns = (x.ravel() for x in np.broadcast_arrays(rows, columns))
    return scipy.sparse.csr_array((np.ones(rows.size, bool), (rows, columns)), shape)


def taken(pattern: Pattern, rows: Array) -> Pattern:
    """These rows of the pattern, in order. A negative number gives an empty row."""
    rows = np.ravel(rows)
    places = np.flatnonzero(rows >= 0)
    check_count(int(np.diff(pattern.indptr)[rows[places]].sum()))
    return from_pairs(places, rows[places], (rows.size, pattern.shape[0])) @ pattern


def merged(pattern: Pattern, rows: Array, count: int) -> Pattern:
    """`count` rows, to which row k of the pattern goes as `rows[k]`, unless that is negative."""
    rows = np.ravel(rows)
    places = np.flatnonzero(rows >= 0)
    return from_pairs(rows[places], places, (count, rows.size)) @ pattern


def union(patterns: Iterable[Pattern | None]) -> Pattern | None:
    present = [pattern for pattern in patterns if pattern is not None]
    return functools.reduce(lambda a, b: a + b, present) if present else None


def spread(pattern: Pattern, count: int) -> Pattern:
    """`count` rows, each of which depends on all that any row of the pattern does."""
    return taken(merged(pattern, np.zeros(pattern.shape[0], int), 1), np.zeros(count, int))


def fitted(pattern: Pattern | None, source: Spec, target: Spec) -> Pattern | None:
    """The pattern of `target`, which has the value of `source` but maybe another static shape."""
    if pattern is None or (has_elements(source) and has_elements(target)):
        return pattern
    return spread(pattern, row_count(target))


def check_count(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise TooDense(f"{entries:,} entries")
