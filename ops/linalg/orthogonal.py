"""The QR decomposition, by LAPACK."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from autodiff.base.dtypes import INEXACT
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import lapack
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.gaps import undetermined
from autodiff.ops.linalg.matrices import (
    batched,
    matrix_sizes,
    nan_unless_finite,
)
from autodiff.ops.linalg.phases import with_phases
from autodiff.ops.linalg.spectra import smaller_size

__all__ = ["qr"]


def _infer_qr(x: Spec, *, full_matrices: bool) -> list[Spec]:
    batch, rows, columns = matrix_sizes(x, INEXACT)
    inner = rows if full_matrices else smaller_size(rows, columns)
    return [batched(x, batch, rows, inner), batched(x, batch, inner, columns)]


def qr_factors(x: Array, *, full_matrices: bool) -> Any:
    return nan_unless_finite(
        lambda a: np.linalg.qr(a, "complete" if full_matrices else "reduced"), x
    )


QR_FACTORS = Primitive(
    "QrFactors",
    _infer_qr,
    numpy=qr_factors,
    native=lapack.qr,
    any_size=True,
    calls=30,
    fresh=True,
    batching=on_last_axes,
)


def _expand_qr(x: Tensor, *, full_matrices: bool) -> list[Tensor]:
    q, r = QR_FACTORS.build(x, full_matrices=full_matrices).outputs
    if not full_matrices:
        return [q, r]
    rows, columns = shape(x)[-2], shape(x)[-1]
    is_extra = sources.range(rows) >= columns
    if x.dtype.is_complex:
        q = where_v2(is_extra, with_phases(q), q)
    return [undetermined(q, is_extra & (rows > columns + 1)), r]


QR = Composite("Qr", _expand_qr, infer=_infer_qr, batching=on_last_axes)


class Qr(NamedTuple):
    q: Tensor
    r: Tensor


@public
def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Qr:
    """Return q with orthonormal columns and upper triangular r, whose product is the matrix.

    The diagonal of r is real. With `full_matrices` q is square. The gradient is NaN where the
    factors are not determined: if the leading columns are dependent, and through the extra columns
    of q if there are several.

    >>> q, r = tf.qr([[3.0], [4.0]])
    >>> q.shape.as_list(), abs(r).eval().tolist()
    ([2, 1], [[5.0]])
    """
    return Qr(*QR.build(as_tensor(input), full_matrices=bool(full_matrices), name=name).outputs)
