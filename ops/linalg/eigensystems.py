"""The eigenvalues and eigenvectors of general matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import lapack
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import real
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.bordered import BORDERED, Eigensystem
from autodiff.ops.linalg.gaps import rounding, undetermined
from autodiff.ops.linalg.matrices import batched, square_size
from autodiff.ops.linalg.phases import with_phases
from autodiff.ops.math.reductions import reduce_all, reduce_max, reduce_sum

_TIE_BREAK = 1e-11 * (1 + 1.1j)
"""Orders values of one magnitude, such as a unitary matrix has, by more than their rounding."""


def _infer_eig(x: Spec, *, compute_v: bool = True, **_: Any) -> list[Spec]:
    (batch, size), result = square_size(x), Spec(dtypes.complex_of(x.dtype), None)
    values, vectors = batched(result, batch, size), batched(result, batch, size, size)
    return [values, vectors] if compute_v else [values]


def general_eigendecomposition(x: Array) -> Any:
    if not np.isfinite(x).all():
        raise ValueError("the matrix holds NaN or infinity, so it has no eigenvalues")
    return tuple(part.astype(np.complex128) for part in np.linalg.eig(x))


GENERAL_FACTORS = Primitive(
    "GeneralFactors",
    _infer_eig,
    numpy=general_eigendecomposition,
    native=lapack.eig,
    any_size=True,
    calls=30,
    fresh=True,
    can_fail=True,
    batching=on_last_axes,
)
"""For float64 or complex128, in LAPACK's order. The attribute `noise` is for the rule."""


def are_isolated(a: Tensor, values: Tensor, vectors: Tensor, noise: float) -> Tensor:
    """Whether each eigenvalue is further from the others than a relative error in `a` moves it.

    A gap alone does not tell, since rounding splits a defective eigenvalue by a root of itself. The
    eigenvalue moves by wᴴ da v, for the left eigenvector w with wᴴv = 1.
    """
    system = Eigensystem(a, values, vectors, sources.ones_like(values, dtypes.bool))
    nothing, ones = sources.zeros_like(vectors), sources.ones_like(values)
    left, _ = system.solve(BORDERED, nothing, ones, adjoint=True)
    sensitivity = reduce_sum(abs(left) * (abs(a) @ abs(vectors)), -2)
    least = noise * (sensitivity + reduce_max(abs(values), -1, keepdims=True))
    is_apart = abs(values[..., None] - values[..., None, :]) > least[..., None, :]
    return reduce_all(is_apart | eye(shape(values)[-1], dtype=dtypes.bool), -2)


def _places_by_size(values: Tensor) -> Tensor:
    """True at [i, j] if value i is the j-th by magnitude. Equal values keep their order."""
    sizes, places = abs(values) + real(_TIE_BREAK * values), sources.range(shape(values)[-1])
    own, other = sizes[..., None], sizes[..., None, :]
    is_after = (other < own) | (equal(other, own) & (places < places[:, None]))
    return equal(reduce_sum(cast(is_after, dtypes.int32), -1, keepdims=True), places)


def _expand_eig(x: Tensor, *, compute_v: bool) -> list[Tensor]:
    # The vectors are always found. Without them LAPACK may give the values in another order.
    noise, dtype = rounding(x.dtype), dtypes.complex_of(x.dtype)
    wide = cast(x, dtypes.in_double(x.dtype))
    values, vectors = GENERAL_FACTORS.build(wide, noise=noise).outputs
    is_simple = are_isolated(cast(wide, values.dtype), values, vectors, noise)
    places = _places_by_size(values)
    is_lost = reduce_all(~(places & is_simple[..., None]), -2)
    values = reduce_sum(where_v2(places, values[..., None], 0), -2)
    results = [undetermined(cast(values, dtype), is_lost)]
    if compute_v:
        vectors = with_phases(vectors @ cast(places, vectors.dtype))
        results.append(undetermined(cast(vectors, dtype), is_lost[..., None, :]))
    return results


EIG = Composite("Eig", _expand_eig, infer=_infer_eig, batching=on_last_axes)


@public
def eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the complex eigenvalues of any square matrices, and their eigenvectors as columns.

    The values rise in magnitude. Each vector has length 1, and its first element that is within a
    tenth of the largest is real and positive. The derivatives of a value that is not simple, and
    of its vector, are NaN.

    >>> values, vectors = tf.linalg.eig([[3.0, 1.0], [0.0, -2.0]])
    >>> values.eval().tolist(), vectors[:, 1].eval().real.tolist()
    ([(-2+0j), (3+0j)], [1.0, 0.0])
    """
    values, vectors = EIG.build(as_tensor(tensor), compute_v=True, name=name).outputs
    return values, vectors


@public
def eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """Return the complex eigenvalues of any square matrices, rising in magnitude.

    >>> tf.linalg.eigvals([[0.0, -1.0], [1.0, 0.0]]).eval().imag.tolist()
    [1.0, -1.0]
    """
    return EIG(as_tensor(tensor), compute_v=False, name=name)
