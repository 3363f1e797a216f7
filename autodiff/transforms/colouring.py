"""Which columns, and which rows, of a sparse Jacobian can share a sweep.

Columns with no row in common get one colour, and one forward sweep gives them all, as Curtis,
Powell and Reid saw. Rows share reverse sweeps likewise. One full row would give every column a
colour of its own, so the fullest rows go in reverse and the rest forward, where that is fewer.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from autodiff.base.specs import Array
from autodiff.transforms.patterns import Pattern, taken

_LARGE_CLIQUE = 100
_MOST_EDGES_TO_PEEL = 20_000


class Colouring(NamedTuple):
    """An entry comes from the reverse sweep of its row if that has one, else from its column's."""

    rows: Array
    """For each row the number of its reverse sweep, or -1."""
    columns: Array
    """For each column the number of its forward sweep, or -1."""

    @property
    def reverse_sweeps(self) -> int:
        return int(self.rows.max(initial=-1)) + 1

    @property
    def forward_sweeps(self) -> int:
        return int(self.columns.max(initial=-1)) + 1

    @property
    def sweeps(self) -> int:
        return self.reverse_sweeps + self.forward_sweeps


def colour(pattern: Pattern, mode: str) -> Colouring:
    """The colouring for a mode. For "auto", the best of those that could take fewest sweeps."""
    lengths = np.diff(pattern.indptr)
    if mode != "auto":
        return _split(pattern, np.full(len(lengths), mode == "reverse"))
    # No fewer sweeps will do than the fullest column of the reversed rows has entries, plus those
    # of the fullest other row. Try a limit on a forward row's length at each power of two.
    longest = int(lengths.max(initial=0))
    limits = dict.fromkeys([0, longest, *(2**k for k in range(longest.bit_length()))])
    bounds = {limit: _least_sweeps(pattern, lengths > limit) for limit in limits}
    best: Colouring | None = None
    for limit in sorted(bounds, key=bounds.__getitem__):
        # A mixed plan builds two loops, so it must save more than a little.
        cost = 1 if limit in (0, longest) else 2
        if best is None or cost * bounds[limit] < best.sweeps:
            found = _split(pattern, lengths > limit)
            best = found if best is None or found.sweeps < best.sweeps else best
    assert best is not None
    return best


def _only(pattern: Pattern, rows: Array) -> Pattern:
    return taken(pattern, np.where(rows, np.arange(len(rows)), -1))


def _least_sweeps(pattern: Pattern, is_reversed: Array) -> int:
    lengths = np.diff(pattern.indptr)
    heights = np.bincount(pattern.indices[np.repeat(is_reversed, lengths)])
    return int(heights.max(initial=0) + lengths[~is_reversed].max(initial=0))


def _split(pattern: Pattern, is_reversed: Array) -> Colouring:
    return Colouring(
        _column_colours(_only(pattern, is_reversed).T.tocsr()),
        _column_colours(_only(pattern, ~is_reversed)),
    )


def _column_colours(pattern: Pattern) -> Array:
    """A colour for each column that has entries, such that no row holds one colour twice."""
    import networkx as nx
    import scipy.sparse

    used = np.unique(pattern.indices)
    least = np.diff(pattern.indptr).max(initial=0)
    colours = np.full(pattern.shape[1], -1, np.int32)
    colours[used] = np.arange(len(used))
    if least == len(used) or (least > _LARGE_CLIQUE and 2 * least > len(used)):
        return colours  # Little could be saved, and the graph would have nearly every edge.
    clashes = scipy.sparse.triu(pattern.T @ pattern, 1).tocoo()
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(used.tolist())
    graph.add_edges_from(zip(clashes.row.tolist(), clashes.col.tolist(), strict=True))
    # The order of the columns is best for a band, and the other orders for irregular patterns.
    strategies: list[Any] = [lambda graph, _: iter(graph), "largest_first"]
    if clashes.nnz <= _MOST_EDGES_TO_PEEL:
        strategies.append("smallest_last")
    for strategy in strategies:
        if colours.max() >= least:
            found = nx.greedy_color(graph, strategy)
            if max(found.values()) < colours.max():
                colours[list(found)] = list(found.values())
    return colours
