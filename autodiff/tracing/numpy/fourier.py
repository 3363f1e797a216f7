"""`numpy.fft`."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.signal.fourier import resized
from autodiff.ops.signal.transforms import FOURIER, FOURIER_OF_REAL, FOURIER_TO_REAL
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    array,
    axis_of,
    delivered,
    fresh,
    inexact,
    plain,
    tensor,
    unsupported,
)
from autodiff.tracing.numpy.reshaping import moveaxis

_POWERS = {None: (0, 1), "backward": (0, 1), "ortho": (0.5, 0.5), "forward": (1, 0)}
"""Of the length, by which the forward and the inverse transform divide."""


def _lengths(x: Any, s: Any, axes: Any, kind: str) -> tuple[list[int], list[int]]:
    every = range(x.ndim) if s is None else range(-len(s), 0)
    along = [axis_of(axis, x.ndim) for axis in (every if axes is None else axes)]
    lengths = plain([x.shape[axis] for axis in along])
    if kind == "irfft":
        lengths[-1] = 2 * (lengths[-1] - 1)
    given = [None] * len(along) if s is None else s
    lengths = [own if n in (None, -1) else int(n) for n, own in zip(given, lengths, strict=True)]
    unsupported(axes=len(set(along)) < len(along), n=min(lengths) < 1)
    return along, lengths


def transform(
    kind: str, a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None
) -> Any:
    x = array(a)
    along, lengths = _lengths(x, plain(s), plain(axes), kind)
    unsupported(a=kind == "rfft" and x.dtype.kind == "c")
    last = tuple(range(-len(along), 0))
    sizes = [*lengths[:-1], lengths[-1] // 2 + 1] if kind == "irfft" else lengths
    x = moveaxis(x, along, last)
    z = tensor(
        x, np.promote_types(inexact(x.dtype), np.float32 if kind == "rfft" else np.complex64)
    )
    if tuple(sizes) != x.sizes[last[0] :]:
        z = resized(z, list(map(as_tensor, sizes)))
    power, is_inverse = _POWERS[norm][kind[0] == "i"], kind[0] == "i"
    z = FOURIER_OF_REAL(z, scaled=power == 1) if kind == "rfft" else z
    if others := last[:-1] if "r" in kind else last:
        z = FOURIER(z, axes=others, backward=is_inverse, scaled=power == 1)
    z = (
        FOURIER_TO_REAL(z, as_tensor(lengths[-1], dtypes.int32), scaled=power == 1)
        if kind == "irfft"
        else z
    )
    z = z / math.sqrt(math.prod(lengths)) if power == 0.5 else z
    return delivered(moveaxis(fresh(z), last, along).tensor, out, a)


def along_one(
    kind: str, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None
) -> Any:
    return transform(kind, a, None if n is None else [n], [axis], norm, out)


def along_two(
    kind: str, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None
) -> Any:
    return transform(kind, a, s, axes, norm, out)


def _mirrored(norm: Any) -> str:
    return {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}[norm]


RULES: dict[str, Any] = {
    kind + ending: functools.partial(rule, kind)
    for kind in ("fft", "ifft", "rfft", "irfft")
    for ending, rule in [("", along_one), ("2", along_two), ("n", transform)]
}
RULES["hfft"] = lambda a, n=None, axis=-1, norm=None: along_one(
    "irfft", np.conj(array(a)), n, axis, _mirrored(norm)
)
RULES["ihfft"] = lambda a, n=None, axis=-1, norm=None: np.conj(
    along_one("rfft", a, n, axis, _mirrored(norm))
)
RULES["fftfreq"] = lambda n, d=1.0: (
    array(np.fft.fftfreq(plain(n), 1 / plain(n)).round()) * (1.0 / (n * d))
)
RULES["rfftfreq"] = lambda n, d=1.0: array(np.arange(plain(n) // 2 + 1)) * (1.0 / (n * d))
for _name, _rule in RULES.items():
    implements(getattr(np.fft, _name))(_rule)
