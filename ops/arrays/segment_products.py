"""The derivatives of a product over segments, to any order."""

from __future__ import annotations

import numpy as np

from autodiff.base.specs import Array
from autodiff.graph.primitives import Primitive


def multiply_jets(a: Array, b: Array) -> Array:
    """Leibniz's rule. Entry s of a jet is the derivative along the directions in the bits of s."""
    subsets = range(len(a))
    return np.stack([sum(a[t] * b[s ^ t] for t in subsets if t & s == t) for s in subsets])


def products_of_earlier_rows(jets: Array, ids: Array) -> Array:
    """For each row, the product of those before it in its segment, found by doubling."""
    result = np.zeros_like(jets)
    result[0] = 1
    later = np.flatnonzero(ids[1:] == ids[:-1]) + 1
    result[:, later] = jets[:, later - 1]
    reach = 1
    while (later := np.flatnonzero(ids[reach:] == ids[:-reach]) + reach).size:
        result[:, later] = multiply_jets(result[:, later], result[:, later - reach])
        reach *= 2
    return result


def products_of_other_rows(ids: Array, data: Array, *directions: Array) -> Array:
    order = np.argsort(np.ravel(ids), kind="stable")
    flat = order.size, int(np.prod(data.shape[ids.ndim :]))
    order = order[np.ravel(ids)[order] >= 0]
    ids = np.ravel(ids)[order]
    jets = np.zeros((2 ** len(directions), order.size, flat[1]), data.dtype)
    for k, part in enumerate([data, *directions]):
        jets[2**k // 2] = np.reshape(part, flat)[order]
    before = products_of_earlier_rows(jets, ids)
    after = products_of_earlier_rows(jets[:, ::-1], ids[::-1])[:, ::-1]
    result = np.zeros(flat, data.dtype)
    result[order] = multiply_jets(before, after)[-1]
    return result.reshape(data.shape)


PROD_OF_OTHERS = Primitive(
    "SegmentProdOfOthers",
    lambda ids, data, *directions: data.like(data.shape),
    numpy=products_of_other_rows,
    fresh=True,
    symbolic_inputs=slice(1, None),
)
"""For each row, the product of the other rows of its segment, differentiated once along each of
the directions. It never divides, so it is right where some rows are zero."""
