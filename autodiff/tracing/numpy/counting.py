"""Counts and weighted sums in bins."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autodiff.ops.arrays.segments import unsorted_segment_sum
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    FLOAT64,
    INT64,
    array,
    dtype_of,
    fresh,
    inexact,
    plain,
    size_of,
    tensor,
    unsupported,
)
from autodiff.tracing.numpy.ordering import searchsorted
from autodiff.tracing.numpy.reshaping import flat
from autodiff.tracing.trace import current


@implements(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    bins = array(x)
    unsupported(x=bins.ndim != 1 or bins.dtype.kind not in "iub")
    bins = bins.astype(INT64)
    current().demand(tensor(bins >= 0), "bincount takes no negative numbers")
    terms = tensor(np.ones_like(bins)) if weights is None else tensor(weights, FLOAT64)
    count = size_of(np.maximum(bins.max(initial=-1) + 1, minlength))
    return fresh(unsorted_segment_sum(terms, bins.tensor, count))


@implements(np.histogram_bin_edges)
def _edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if array(bins).ndim:
        current().demand(tensor(array(bins)[:-1] <= array(bins)[1:]), "bins must rise")
        return array(bins)
    x = array(a)
    low, high = (x.min(), x.max()) if range is None else range
    current().demand(tensor(np.isfinite(high - low) & (low <= high)), "the range must be finite")
    margin = 0.5 * (low == high)
    return array(np.linspace(low - margin, high + margin, int(bins) + 1, dtype=inexact(x.dtype)))


@implements(np.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    x, edges = flat(array(a)), _edges(a, bins, range)
    count = len(edges) - 1
    places = searchsorted(edges, x, "right") - 1 - (x == edges[-1])
    terms = np.ones_like(places) if weights is None else flat(array(weights))
    inside = np.where(places < count, places, -1)
    totals = fresh(unsorted_segment_sum(tensor(terms, dtype_of(terms)), tensor(inside), count))
    return (
        totals / (edges[1:] - edges[:-1]).astype(FLOAT64) / totals.sum() if density else totals
    ), edges


@implements(np.unravel_index)
def _unravel_index(indices: Any, shape: Any, order: str = "C") -> Any:
    rest, sizes, places = (
        indices if isinstance(indices, np.integer) else array(indices),
        np.atleast_1d(plain(shape)).tolist(),
        [],
    )
    unsupported(order=order != "C", indices=dtype_of(indices).kind not in "iu")
    current().demand(tensor((rest >= 0) & (rest < math.prod(sizes))), "an index is out of bounds")
    for size in reversed(sizes):
        rest, place = np.divmod(rest, size)
        places.append(place)
    return tuple(reversed(places))
