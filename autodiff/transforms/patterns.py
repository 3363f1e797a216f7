"""A pattern says which elements of x each element of a tensor may depend on.

It is a sparse boolean matrix with a row for each element, in row-major order, and a column for each
element of x. A tensor of unknown size has one row that stands for all its elements.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autodiff.base.specs import Array, Spec
from autodiff.graph.tensor import Tensor

Pattern = Any
"""A `scipy.sparse.csr_array` of booleans. SciPy is imported on first use."""

MOST_ENTRIES = 200_000_000


class TooDense(Exception):
    """A pattern would not fit in memory."""

    place: str | None = None

    def at(self, place: str) -> TooDense:
        """The innermost op is the one to name."""
        self.place = self.place or place
        return self

    def __str__(self) -> str:
        return f"{self.args[0]} at the {self.place}"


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
    starts = pattern.indptr[rows]
    lengths = np.where(rows >= 0, pattern.indptr[rows + 1] - starts, 0)
    ends = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    check_count(int(ends[-1]))
    places = np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])
    return _from_rows(pattern.indices[places], ends, pattern.shape[1])


def _from_rows(columns: Array, ends: Array, width: int) -> Pattern:
    import scipy.sparse

    parts = np.ones(len(columns), bool), columns, ends.astype(columns.dtype)
    return scipy.sparse.csr_array(parts, (len(ends) - 1, width))


def rows_between(pattern: Pattern, start: int, stop: int) -> Pattern:
    ends = pattern.indptr[start : stop + 1]
    return _from_rows(pattern.indices[ends[0] : ends[-1]].copy(), ends - ends[0], pattern.shape[1])


def stacked(patterns: Sequence[Pattern]) -> Pattern:
    """The rows of one pattern after those of another."""
    check_count(sum(len(pattern.indices) for pattern in patterns))
    lengths = np.concatenate([[0], *(p.indptr[1:] - p.indptr[:-1] for p in patterns)])
    columns = np.concatenate([pattern.indices for pattern in patterns])
    return _from_rows(columns, np.cumsum(lengths), patterns[0].shape[1])


def diagonal(count: int, first: int, width: int) -> Pattern:
    """`count` rows, each of which has a column of its own, from column `first` on."""
    return _from_rows(np.arange(first, first + count), np.arange(count + 1), width)


def empty(count: int, width: int) -> Pattern:
    return _from_rows(np.arange(0), np.zeros(count + 1, int), width)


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


def check_count(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise TooDense(f"{entries:,} entries")
