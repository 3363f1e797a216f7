"""The product with a scalar, which leaves the rows of a sparse gradient sparse."""

from __future__ import annotations

from typing import Any

from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.elementwise import multiply
from autodiff.ops.base.identities import with_shape

__all__ = ["scalar_mul"]


@public
def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Tensor | IndexedSlices:
    """Return scalar * x, as `IndexedSlices` if x is.

    >>> tf.scalar_mul(2, [1.0, 2.5]).eval().tolist()
    [2.0, 5.0]
    """
    is_sparse = isinstance(x, IndexedSlices)
    values, factor = operands(x.values if is_sparse else x, scalar)
    if factor.spec.rank not in (0, None):
        raise ValueError(f"scalar_mul takes a scalar first, not {factor.spec}. Use tf.multiply.")
    product = multiply(with_shape(factor, ()), values, name=name)
    return IndexedSlices(product, x.indices, x.dense_shape) if is_sparse else product
