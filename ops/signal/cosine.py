"""The discrete cosine transforms, of types 1 to 4."""

from __future__ import annotations

import math
from typing import Any

from autodiff.base import dtypes
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, required_integer
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.math.transcendental import rsqrt
from autodiff.ops.signal.fourier import as_signal, resized
from autodiff.ops.signal.transforms import COSINE, with_last_sizes

INVERSE_KINDS = {1: 1, 2: 3, 3: 2, 4: 4}


def with_ends_scaled(x: Tensor, kind: int, factor: float) -> Tensor:
    """Scale the elements that a transform of this kind counts once, and not twice."""
    if kind in (2, 4):
        return x
    places = sources.range(shape(x)[-1])
    is_end = equal(places, 0) | equal(places, shape(x)[-1] - 1) if kind == 1 else equal(places, 0)
    return x * where_v2(is_end, as_tensor(factor, x.dtype), 1)


def _transformed(value: Any, kind: int, n: Any, axis: Any, norm: Any, name: str) -> Tensor:
    if axis != -1:
        raise NotImplementedError(f"The axis must be -1, not {axis!r}. Transpose the input first.")
    if norm not in (None, "ortho"):
        raise ValueError(f"norm must be None or 'ortho', not {norm!r}.")
    with name_scope(name) as scope:
        x = as_signal(value, is_complex=False)
        if n is not None:
            if (length := required_integer(n, "n")) < 1:
                raise ValueError(f"n must be at least 1, or None, not {n!r}.")
            sizes = with_last_sizes(x.spec, x.dtype, length).shape
            x = with_shape(resized(x, [as_tensor(length)]), sizes)
        if norm is None:
            return COSINE(x, kind=kind, name=scope)
        y = COSINE(with_ends_scaled(x, kind, math.sqrt(2)), kind=kind)
        period = cast(2 * (shape(x)[-1] - int(kind == 1)), dtypes.float64)
        y = with_ends_scaled(y, INVERSE_KINDS[kind], math.sqrt(0.5)) * cast(rsqrt(period), x.dtype)
        return identity(y, scope)


def _kind(type: Any) -> int:
    if type not in INVERSE_KINDS:
        raise ValueError(f"The type of a cosine transform is 1, 2, 3 or 4, not {type!r}.")
    return int(type)


@public
def dct(
    input: Any,
    type: int = 2,
    n: Any = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return what `scipy.fft.dct` does, along the last axis, which is first cut or padded to `n`.

    >>> tf.signal.dct([1.0, 1.0]).eval().tolist()
    [4.0, 0.0]
    """
    return _transformed(input, _kind(type), n, axis, norm, name or "dct")


@public
def idct(
    input: Any,
    type: int = 2,
    n: Any = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the inverse of `dct` with `norm="ortho"`. Without, it is 2 n times the inverse, or for
    type 1, 2 (n - 1) times.

    >>> tf.signal.idct([4.0, 0.0]).eval().tolist()
    [4.0, 4.0]
    """
    return _transformed(input, INVERSE_KINDS[_kind(type)], n, axis, norm, name or "idct")
