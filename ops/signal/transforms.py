"""The four primitives behind every Fourier and cosine transform. SciPy computes them.

Axes count from the end. With `scaled`, a result is divided by the length of the transform.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_first_input
from autodiff.graph.primitives import Primitive
from autodiff.loops.kernels import fourier
from autodiff.ops.base import formulas

SINGLE_AND_DOUBLE = (dtypes.float32, dtypes.float64)
_TRAITS: dict[str, Any] = {"fresh": True, "calls": 8, "batching": on_first_input}


def last_sizes(x: Spec, count: int) -> specs.Sizes:
    if x.shape is not None and len(x.shape) < count:
        raise ValueError(f"the input must have rank {count} or more, not {x}")
    return (None,) * count if x.shape is None else x.shape[len(x.shape) - count :]


def with_last_sizes(x: Spec, dtype: dtypes.DType, *sizes: int | None) -> Spec:
    last_sizes(x, len(sizes))
    return Spec(dtype, None if x.shape is None else (*x.shape[: -len(sizes)], *sizes))


def checked_length(length: int | None, least: int = 1) -> int | None:
    if length is not None and length < least:
        raise ValueError(f"the length of the transform must be at least {least}, not {length}")
    return length


def _times_matrix(sympy: Any, x: Array, axis: int, count: int, entry: Callable[..., Any]) -> Array:
    """Each line along an axis, times the matrix that has `entry(j, k)` from input j to result k."""
    matrix = formulas.each(entry, np.arange(x.shape[axis])[:, None], np.arange(count))
    lines = np.moveaxis(x, axis, -1)[..., None, :]
    return np.moveaxis(formulas.product(sympy, lines, matrix)[..., 0, :], -1, axis)


def _root(sympy: Any, length: int, backward: bool, scaled: bool) -> Callable[..., Any]:
    def entry(j: int, k: int) -> Any:
        angle = (2 if backward else -2) * sympy.pi * sympy.Rational(j * k % length, length)
        return (sympy.cos(angle) + sympy.I * sympy.sin(angle)) / (length if scaled else 1)

    return entry


def _infer_fourier(x: Spec, *, axes: tuple[int, ...], **_: bool) -> Spec:
    last_sizes(x, -min(axes))
    return Spec(specs.same_dtype(x, among=dtypes.COMPLEX), x.shape)


def fourier_transform(x: Array, *, axes: tuple[int, ...], backward: bool, scaled: bool) -> Any:
    from scipy import fft

    norm = "backward" if scaled == backward else "forward"
    return (fft.ifftn if backward else fft.fftn)(x, None, axes, norm) if x.size else x.copy()


def _fourier_form(
    sympy: Any, x: Array, *, axes: tuple[int, ...], backward: bool, scaled: bool
) -> Array:
    for axis in axes:
        length = x.shape[axis]
        x = _times_matrix(sympy, x, axis, length, _root(sympy, length, backward, scaled))
    return x


FOURIER = Primitive(
    "Fourier",
    _infer_fourier,
    numpy=fourier_transform,
    native=fourier.fourier,
    any_size=True,
    sympy=_fourier_form,
    **_TRAITS,
)
"""The sum over j of x[j] exp(-2 pi i j k / n), or with `backward` of x[j] exp(2 pi i j k / n)."""


def _infer_of_real(x: Spec, *, scaled: bool) -> Spec:
    dtype = dtypes.complex_of(specs.same_dtype(x, among=SINGLE_AND_DOUBLE))
    length = checked_length(last_sizes(x, 1)[0])
    return with_last_sizes(x, dtype, None if length is None else length // 2 + 1)


def spectrum_of_real(x: Array, *, scaled: bool) -> Any:
    from scipy import fft

    return fft.rfft(x, norm="forward" if scaled else "backward")


def _of_real_form(sympy: Any, x: Array, *, scaled: bool) -> Array:
    length = x.shape[-1]
    return _times_matrix(sympy, x, -1, length // 2 + 1, _root(sympy, length, False, scaled))


FOURIER_OF_REAL = Primitive(
    "FourierOfReal",
    _infer_of_real,
    numpy=spectrum_of_real,
    native=fourier.of_real,
    any_size=True,
    sympy=_of_real_form,
    **_TRAITS,
)
"""The first n // 2 + 1 terms for real lines. The others are their conjugates."""


def _infer_to_real(z: Spec, length: Spec, *, scaled: bool) -> Spec:
    dtype = specs.same_dtype(z, among=dtypes.COMPLEX).real_dtype
    size, (count,) = checked_length((length.entries or (None,))[0]), last_sizes(z, 1)
    if size is not None and count is not None and size // 2 + 1 != count:
        raise ValueError(f"{size} real numbers do not have {count} terms")
    return with_last_sizes(z, dtype, size)


def real_from_spectrum(z: Array, length: Array, *, scaled: bool) -> Any:
    from scipy import fft

    return fft.irfft(z, int(length), norm="backward" if scaled else "forward")


def _to_real_form(sympy: Any, z: Array, length: Array, *, scaled: bool) -> Array:
    size = int(length)
    root = _root(sympy, size, True, scaled)
    total = _times_matrix(sympy, z, -1, size, lambda j, k: root(j, k) * (2 if 2 * j % size else 1))
    return formulas.each(sympy.re, total)


FOURIER_TO_REAL = Primitive(
    "FourierToReal",
    _infer_to_real,
    numpy=real_from_spectrum,
    native=fourier.to_real,
    any_size=True,
    constant_inputs=(1,),
    size_inputs=(1,),
    can_fail=lambda z, length: not length.is_known,
    sympy=_to_real_form,
    symbolic_inputs=(0,),
    **_TRAITS,
)
"""The backward transform of a spectrum of which only the first half is given. A term that is its
own conjugate, as the first is, counts with its real part alone."""


def _infer_cosine(x: Spec, *, kind: int) -> Spec:
    checked_length(last_sizes(x, 1)[0], least=2 if kind == 1 else 1)
    return Spec(specs.same_dtype(x, among=SINGLE_AND_DOUBLE + dtypes.COMPLEX), x.shape)


def cosine_transform(x: Array, *, kind: int) -> Any:
    from scipy import fft

    return fft.dct(x, kind)


def _cosine_form(sympy: Any, x: Array, *, kind: int) -> Array:
    length, half = x.shape[-1], sympy.S.Half
    period, halved = length - (kind == 1), {1: (0, length - 1), 3: (0,)}.get(kind, ())

    def entry(j: int, k: int) -> Any:
        angle = sympy.pi * (j + half * int(kind in (2, 4))) * (k + half * int(kind > 2)) / period
        return sympy.cos(angle) * (1 if j in halved else 2)

    return _times_matrix(sympy, x, -1, length, entry)


COSINE = Primitive(
    "CosineTransform", _infer_cosine, numpy=cosine_transform, sympy=_cosine_form, **_TRAITS
)
"""SciPy's DCT of one of the four kinds, along the last axis and with no normalisation."""
