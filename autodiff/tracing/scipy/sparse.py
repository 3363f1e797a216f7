"""Products of one of SciPy's sparse matrices with an array."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from autodiff.ops.arrays.segments import unsorted_segment_sum
from autodiff.tracing.dispatch import apply, implements
from autodiff.tracing.numpy.operands import array, fresh, plain, tensor, unsupported
from autodiff.tracing.outside import outside
from autodiff.tracing.plain import adopted
from autodiff.tracing.trace import current


def _entries(matrix: Any) -> tuple[Any, ...]:
    listed = matrix.tocoo()
    return listed.row, listed.col, listed.data, listed.shape


def _times(matrix: Any, x: Any, *, is_transposed: bool = False) -> Any:
    is_older = id(matrix) in current().outside_objects
    rows, columns, values, sizes = (
        outside().derived(_entries, matrix) if is_older else adopted(_entries(matrix.copy()))
    )
    (rows, columns), (height, width) = (
        ((columns, rows), sizes[::-1]) if is_transposed else ((rows, columns), sizes)
    )
    unsupported(x=x.ndim not in (1, 2) or x.shape[0] != width)
    terms = values[(..., *[None] * (x.ndim - 1))] * x[columns]
    return fresh(unsorted_segment_sum(tensor(terms), tensor(rows), plain(height)))


def product(a: Any, b: Any) -> Any:
    return (
        _times(a, array(b)) if sparse.issparse(a) else _times(b, array(a).T, is_transposed=True).T
    )


def operation(name: str, a: Any, b: Any) -> Any:
    """`a @ b` or `a * b`, of which one is sparse. NotImplemented unless it is a matrix product."""
    matrix, other = (a, b) if sparse.issparse(a) else (b, a)
    is_product = name == "matmul" or (isinstance(matrix, sparse.spmatrix) and np.ndim(other) > 0)
    return apply(product, a, b) if is_product else NotImplemented


implements(product, always=True)(product)
implements(sparse.csr_array.dot, always=True)(product)
