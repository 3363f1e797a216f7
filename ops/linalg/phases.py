"""The phase that a complex eigenvector or singular vector is given.

LAPACK makes the first element real, which is no rule at all where that element is zero, or else
the largest, which jumps at the ties that symmetric problems have. Here the first element that is
nearly the largest is real and positive. The vectors are turned by ordinary ops, so the derivatives
are those of what is returned.
"""

from __future__ import annotations

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.complex_numbers import conj
from autodiff.ops.base.elementwise import cast, sign
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.math.cumulative import cumsum
from autodiff.ops.math.reductions import reduce_max, reduce_sum

_NEARLY = 0.9


def turns(vectors: Tensor) -> Tensor:
    """A row with the factor that gives each column its phase."""
    sizes = abs(vectors)
    is_large = sizes >= _NEARLY * reduce_max(sizes, -2, keepdims=True)
    is_first = is_large & equal(cumsum(cast(is_large, dtypes.int32), -2), 1)
    return conj(sign(reduce_sum(where_v2(is_first, vectors, 0), -2, keepdims=True)))


def with_phases(vectors: Tensor) -> Tensor:
    """Real vectors keep LAPACK's signs."""
    return vectors * turns(vectors) if vectors.dtype.is_complex else vectors
